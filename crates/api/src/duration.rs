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
    use proptest::{option, prelude::*};

    use super::*;

    #[test]
    fn reads_what_the_pattern_admits() {
        assert_eq!(parse("30s"), Some(Duration::from_secs(30)));
        assert_eq!(parse("1h30m"), Some(Duration::from_secs(5400)));
        assert_eq!(parse("0s"), Some(Duration::ZERO));
        assert_eq!([parse(""), parse("5"), parse("-1m")], [None; 3]);
    }

    proptest! {
        #[test]
        fn the_parts_add_up(
            hours in option::of("[0-9]{1,6}"),
            minutes in option::of("[0-9]{1,6}"),
            seconds in option::of("[0-9]{1,8}"),
        ) {
            let (mut text, mut total) = (String::new(), None);
            for (digits, unit, length) in [(hours, "h", 3600), (minutes, "m", 60), (seconds, "s", 1)] {
                let Some(digits) = digits else { continue };
                *total.get_or_insert(0) += digits.parse::<u64>().unwrap() * length;
                text.extend([&digits, unit]);
            }
            prop_assert_eq!(parse(&text), total.map(Duration::from_secs));
        }

        #[test]
        fn whatever_the_pattern_admits_is_read(text in PATTERN.trim_matches(['^', '$'])) {
            prop_assert_eq!(parse(&text).is_some(), !text.is_empty());
        }

        #[test]
        fn never_panics(text in "[-+]?(PT)?([0-9]{1,20}(\\.[0-9]{0,10})?([hmsdHS:]|[mµn]s) ?){1,3}(ago)?|\\PC*") {
            parse(&text);
        }
    }
}
