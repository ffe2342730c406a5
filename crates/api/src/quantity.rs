//! Kubernetes quantities, compared by value: the API server stores `1000m` as `1` and `1024Mi` as `1Gi`.

use k8s_openapi::apimachinery::pkg::api::resource::Quantity;

/// The schema's pattern for a quantity that is written as a string.
pub(crate) const PATTERN: &str = r"^[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$";

const NANOS_PER_UNIT: u128 = 1_000_000_000;

/// A quantity in whole units, rounded up. `None` if it is malformed, negative or too large.
pub fn bytes(quantity: &Quantity) -> Option<u64> {
    nanos(&quantity.0)?.div_ceil(NANOS_PER_UNIT).try_into().ok()
}

/// Whether both texts are quantities of one value.
pub fn same(left: &str, right: &str) -> bool {
    nanos(left).is_some_and(|value| nanos(right) == Some(value))
}

/// Billionths are the finest that Kubernetes keeps.
fn nanos(text: &str) -> Option<u128> {
    let text = text.strip_prefix('+').unwrap_or(text);
    let end = text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len());
    let (number, suffix) = text.split_at_checked(end)?;
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits: u128 = format!("{whole}{fraction}").parse().ok()?;

    let (binary, decimal): (u32, i32) = match suffix {
        "" => (0, 0),
        "n" => (0, -9),
        "u" => (0, -6),
        "m" => (0, -3),
        "k" => (0, 3),
        "M" => (0, 6),
        "G" => (0, 9),
        "T" => (0, 12),
        "P" => (0, 15),
        "E" => (0, 18),
        "Ki" => (10, 0),
        "Mi" => (20, 0),
        "Gi" => (30, 0),
        "Ti" => (40, 0),
        "Pi" => (50, 0),
        "Ei" => (60, 0),
        other => (0, other.strip_prefix(['e', 'E'])?.parse().ok()?),
    };
    let scaled = digits.checked_mul(1 << binary)?;
    let exponent = decimal.checked_add(9)?.checked_sub(fraction.len().try_into().ok()?)?;
    let power = 10u128.checked_pow(exponent.unsigned_abs())?;
    if exponent < 0 { Some(scaled.div_ceil(power)) } else { scaled.checked_mul(power) }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn read(text: &str) -> Option<u64> {
        bytes(&Quantity(text.into()))
    }

    #[test]
    fn reads_every_notation() {
        for (text, expected) in [
            ("1", 1),
            ("1Ki", 1024),
            ("1.5Gi", 3 << 29),
            ("2G", 2_000_000_000),
            ("1e3", 1000),
            ("100m", 1),
            (".5k", 500),
        ] {
            assert_eq!(read(text), Some(expected), "{text}");
        }
        for text in ["", "Gi", "-1", "1GB", "1.2.3", "1 Gi", "99999Ei", "1e999999999999"] {
            assert_eq!(read(text), None, "{text}");
        }
    }

    #[test]
    fn compares_by_value() {
        assert!(same("1000m", "1") && same("0.5", "500m") && same("1024Mi", "1Gi"));
        assert!(!same("1G", "1Gi") && !same("abc", "abc"));
    }

    proptest! {
        #[test]
        fn never_panics(text in "[-+0-9.eEkKMGi]{0,50}|\\PC*") {
            read(&text);
        }

        #[test]
        fn plain_numbers_round_trip(value: u64) {
            prop_assert_eq!(read(&value.to_string()), Some(value));
        }
    }
}
