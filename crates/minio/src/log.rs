//! What a server has logged.

use std::time::Duration;

use http::Method;
use serde_json::Value;

use crate::{Client, Error};

/// MinIO sends what it has kept at once, and then follows the log for ever.
const READ_FOR: Duration = Duration::from_millis(700);
const MOST_BYTES: usize = 256 << 10;

impl Client {
    /// The servers' last errors and warnings, oldest first, each after the part of MinIO that logged it, as in
    /// `notify: dial tcp`. They may quote any setting.
    pub async fn logged_errors(&self) -> Result<Vec<String>, Error> {
        let request = self.admin(Method::GET, "log").query("limit", "100").query("logType", "ALL").query("node", "");
        Ok(errors(&request.sample(READ_FOR, MOST_BYTES).await?.0))
    }
}

fn errors(log: &[u8]) -> Vec<String> {
    let describe = |entry: Value| {
        let message = entry.pointer("/error/message")?.as_str()?;
        let part = entry.pointer("/api/name").and_then(Value::as_str).unwrap_or_default();
        // MinIO ends each message with the Go type of its error.
        let message = message.rsplit_once(" (*").map_or(message, |(text, _)| text);
        Some(format!("{}: {message}", part.trim_start_matches("SYSTEM.")))
    };
    serde_json::Deserializer::from_slice(log).into_iter().map_while(Result::ok).filter_map(describe).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_log_that_is_cut_short_gives_its_whole_errors() {
        let log = r#"{"ConsoleMsg": "hello"} {"api": {"name": "SYSTEM.notify"}, "error": {"message": "no (*net.OpError)"}} {"err"#;
        assert_eq!(super::errors(log.as_bytes()), ["notify: no"]);
    }
}
