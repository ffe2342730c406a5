//! Errors that come from another site. MinIO passes them on as text, under a code that often misleads.

use tenantry_minio::Error;

use crate::{Problem, Reason, plan::Step};

/// Returns a problem only if the step made MinIO call another site, and that call failed.
pub fn explain(step: &Step, error: &Error) -> Option<Problem> {
    let subject = match step {
        Step::Connect { rule, .. } | Step::SetTargetCredentials { rule, .. } => format!("rule {rule}: "),
        Step::SetRules(_) => "MinIO changes a bucket's rules only while all their targets work: ".into(),
        Step::AddTier { .. } | Step::SetTierCredentials { .. } => String::new(),
        Step::RemoveTier if error.code() == Some("XMinioAdminTierBackendNotEmpty") => return Some(tier_not_empty()),
        Step::RemoveTier => "its entry was removed, and it is deleted once it is seen to be empty: ".into(),
        _ => return None,
    };
    let problem = failure(error, step.remote_access_key())?;
    Some(problem.reason.because(subject + &problem.message))
}

/// Explains why MinIO could not use another site, with `access_key` hidden. Returns `None` if the fault is MinIO's own.
pub fn failure(error: &Error, access_key: Option<&str>) -> Option<Problem> {
    let unreachable = |cause: &str| {
        let remedy = match cause.contains("x509") {
            true => "add its CA to externalCaCertSecret, and use a name that its certificate has",
            false => "check the endpoint, and that the servers may connect to it",
        };
        Reason::TargetUnreachable.because(format!("MinIO cannot reach the target: {cause}; {remedy}"))
    };
    let (code, message) = match error {
        Error::Refused { code, message, .. } => (code.as_str(), message),
        Error::Unreachable(_) => return Some(unreachable("no answer in time")),
        _ => return None,
    };
    let text = cause(message, access_key);
    let refused = |message: &str| Reason::TargetRefused.because(message);
    // Go's network errors quote the request's method and URL.
    let is_network = ["Get", "Head", "Put", "Delete"].iter().any(|verb| message.contains(&format!("{verb} \"http")));
    Some(match code {
        _ if is_network || code == "XMinioBackendDown" => unreachable(&text),
        "RemoteTargetNotVersionedError" => Reason::VersioningRequired
            .because("replication needs versioning on both sides; enable it on the target's bucket"),
        "XMinioAdminRemoteTargetNotFoundError" => refused("the target has no such bucket; create it, with versioning"),
        "ReplicationDestinationMissingLockError" => {
            refused("this bucket has object lock, so the target's needs it too, and credentials that may see that")
        }
        "XMinioAdminRemoteIdenticalToSource" => refused("the target is this very bucket; name another"),
        "XMinioAdminRemoteAlreadyExists" | "XMinioAdminBucketRemoteAlreadyExists" => {
            Reason::Duplicate.because("MinIO keeps one target for each host, and another rule still uses this one's")
        }
        "XMinioAdminTierBackendInUse" => refused(
            "the remote bucket holds objects whose names start with this prefix; give the tier an empty prefix of its own",
        ),
        "XMinioAdminReplicationRemoteConnectionError" if text.contains("Health check") => {
            unreachable("it does not answer /minio/health/live, and MinIO replicates only to another MinIO")
        }
        _ if code.contains("Tier") || code.contains("Remote") => {
            refused(&format!("the target answered: {text}; check the bucket, the credentials and their rights there"))
        }
        _ => return None,
    })
}

pub fn tier_not_empty() -> Problem {
    Reason::TierNotEmpty.because(
        "its entry was removed, but it holds objects, which cannot be read without it; to leave it in MinIO, add the entry with \
         deletionPolicy: Retain, then remove it again",
    )
}

/// Returns the part of a message that is about the other site. The part before it quotes the access key.
fn cause(message: &str, access_key: Option<&str>) -> String {
    let inner = message.split_once("\n\t").or_else(|| message.split_once(" (")).map(|(_, inner)| inner);
    let cause = inner.map_or(message, |inner| inner.strip_suffix(')').unwrap_or(inner)).trim_end_matches('.');
    access_key.map_or_else(|| cause.into(), |key| cause.replace(key, "***"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn explained(cause: &str) -> Problem {
        let message = format!("Remote service connection error (credentials: the-key invalid \n\t{cause})");
        let code = "XMinioAdminReplicationRemoteConnectionError".into();
        failure(&Error::Refused { status: 503, code, message }, Some("the-key")).unwrap()
    }

    #[test]
    fn one_code_is_told_apart_by_its_cause_and_no_access_key_is_quoted() {
        for (cause, reason, remedy) in [
            ("Get \"http://a/b\": connection refused", Reason::TargetUnreachable, "check the endpoint"),
            ("Get \"https://a/b\": tls: x509: unknown authority", Reason::TargetUnreachable, "externalCaCertSecret"),
            ("Access Denied for the-key.", Reason::TargetRefused, "Access Denied for ***; check"),
        ] {
            let problem = explained(cause);
            assert!(problem.reason == reason && problem.message.contains(remedy), "{problem}");
            assert!(!problem.message.contains("the-key"), "{problem}");
        }
    }
}
