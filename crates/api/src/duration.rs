//! Durations as Kubernetes manifests write them: `30s`, `2m`, `1h30m`.

use std::time::Duration;

/// The schema's pattern for a duration.
pub const PATTERN: &str = r"^([0-9]{1,6}h)?([0-9]{1,6}m)?([0-9]{1,8}s)?$";

/// Reads a duration, or gives `None` for anything else.
pub fn parse(text: &str) -> Option<Duration> {
    text.parse::<jiff::SignedDuration>().ok()?.try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_what_the_pattern_admits() {
        assert_eq!(parse("30s"), Some(Duration::from_secs(30)));
        assert_eq!(parse("1h30m"), Some(Duration::from_secs(5400)));
        assert_eq!(parse("0s"), Some(Duration::ZERO));
        assert_eq!([parse(""), parse("5"), parse("-1m")], [None; 3]);
    }
}
