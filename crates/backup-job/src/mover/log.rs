//! What rclone tells in its log, and what its errors mean.

use serde::Deserialize;
use tenantry_minio::Error;

use crate::failure::{Failure, Side, reason};

const MAX_CAUSE_CHARS: usize = 300;

#[derive(Debug, PartialEq)]
pub enum Line {
    /// The totals so far.
    Copied {
        objects: u64,
        bytes: u64,
    },
    Failed(Failure),
}

/// `to` is the side that is written to. Gives `None` for a line that does not matter.
pub fn read(line: &str, to: Side) -> Option<Line> {
    #[derive(Deserialize)]
    struct Record {
        level: String,
        msg: String,
        stats: Option<Stats>,
    }
    #[derive(Deserialize)]
    struct Stats {
        bytes: u64,
        transfers: u64,
    }
    match serde_json::from_str(line) {
        Ok(Record { stats: Some(stats), .. }) => Some(Line::Copied { objects: stats.transfers, bytes: stats.bytes }),
        Ok(Record { level, .. }) if matches!(level.as_str(), "debug" | "info" | "notice" | "warning") => None,
        Ok(Record { msg, .. }) => failure(&msg, to).map(Line::Failed),
        // It could not even set up its log.
        Err(_) => (!line.trim().is_empty()).then(|| Line::Failed(unexplained(line))),
    }
}

fn failure(message: &str, to: Side) -> Option<Failure> {
    let after = |mark: &str| message.split_once(mark).map(|(_, rest)| rest);
    let word = |mark: &str| after(mark)?.split([',', ':', ' ']).next();
    let from = if to == Side::Target { Side::Tenant } else { Side::Target };
    let side = match word("operation error S3: ") {
        Some("GetObject" | "HeadObject") => from,
        Some(_) => to,
        None => return Some(unexplained(message)),
    };
    let error = match word("StatusCode: ").and_then(|status| status.parse().ok()) {
        // The object is there already, and was not to be overwritten.
        Some(412) => return None,
        Some(status @ 300..) => {
            let (code, text) =
                after("api error ").and_then(|it| it.split_once(": ")).unwrap_or(("Error", "no details"));
            Error::Refused { status, code: clip(code), message: clip(text) }
        }
        // What comes before the cause is the URL.
        _ => Error::Unreachable(clip(message.rsplit("\": ").next().unwrap_or(message))),
    };
    Some(side.failure(&error))
}

pub fn unexplained(cause: &str) -> Failure {
    let message =
        format!("rclone failed ({}). If it fails again, check the Job's image and memory limit.", clip(cause));
    Failure::transient(reason::MOVER_FAILED, message)
}

fn clip(text: &str) -> String {
    text.trim().chars().take(MAX_CAUSE_CHARS).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reason(operation: &str, rest: &str, to: Side) -> Option<String> {
        let msg = format!("Failed to copy: operation error S3: {operation}, https response error StatusCode: {rest}");
        match read(&serde_json::json!({"level": "error", "msg": msg}).to_string(), to)? {
            Line::Failed(failure) => Some(failure.reason),
            Line::Copied { .. } => panic!("an error was taken for progress"),
        }
    }

    #[test]
    fn an_error_is_laid_at_the_server_that_gave_it() {
        let full = "400, RequestID: 1, api error XMinioAdminBucketQuotaExceeded: Bucket quota exceeded";
        let away = "0, RequestID: , request send failed, Get \"http://a/QuotaExceeded\": connection refused";
        assert_eq!(reason("PutObject", full, Side::Target).unwrap(), reason::TARGET_FULL);
        assert_eq!(reason("UploadPart", full, Side::Tenant).unwrap(), reason::TENANT_FULL);
        assert_eq!(reason("GetObject", away, Side::Target).unwrap(), reason::SOURCE_UNAVAILABLE);
        assert_eq!(reason("GetObject", away, Side::Tenant).unwrap(), reason::TARGET_UNREACHABLE);
        assert_eq!(reason("PutObject", "412, api error PreconditionFailed: no", Side::Tenant), None);
    }
}
