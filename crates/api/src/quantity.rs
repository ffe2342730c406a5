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

/// Whether `stored` is `written` as a list of resources keeps it, rounded up to thousandths.
pub fn is_rounded(stored: &str, written: &str) -> bool {
    const STEP: u128 = NANOS_PER_UNIT / 1000;
    let rounded = nanos(written).and_then(|value| value.checked_next_multiple_of(STEP));
    rounded.is_some() && nanos(stored) == rounded
}

/// Reads a quantity in billionths, which are the finest unit that Kubernetes keeps.
fn nanos(text: &str) -> Option<u128> {
    let text = text.strip_prefix('+').unwrap_or(text);
    let end = text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len());
    let (number, suffix) = text.split_at_checked(end)?;
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if whole.is_empty() && fraction.is_empty() {
        return None;
    }
    // Trailing zeros would only overflow the digits.
    let fraction = fraction.trim_end_matches('0');
    let digits: u128 = format!("0{whole}{fraction}").parse().ok()?;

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
    let power = 10u128.checked_pow(exponent.unsigned_abs());
    if exponent < 0 { Some(scaled.div_ceil(power.unwrap_or(u128::MAX))) } else { scaled.checked_mul(power?) }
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
        for text in ["", ".", "Gi", "-1", "1GB", "1.2.3", "1 Gi", "99999Ei", "1e999999999999"] {
            assert_eq!(read(text), None, "{text}");
        }
    }

    #[test]
    fn compares_by_value() {
        assert!(same("1000m", "1") && same("0.5", "500m") && same("1024Mi", "1Gi"));
        assert!(is_rounded("63m", "0.0625") && is_rounded("1", "1000m") && !is_rounded("62m", "0.0625"));
        assert!(!same("1G", "1Gi") && !same("abc", "abc"));
    }

    const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
    const BINARY: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

    proptest! {
        #[test]
        fn never_panics(
            text in prop_oneof![
                PATTERN.trim_matches(['^', '$']),
                "[0-9]\\.?[0-9]{0,3}e-?214748364[0-9]",
                "[-+0-9.eEkKMGié]{0,8}|\\PC*",
            ],
        ) {
            prop_assert!(read(&text).is_none() || same(&text, &text));
        }

        #[test]
        fn plain_numbers_round_trip(value: u64) {
            prop_assert_eq!(read(&value.to_string()), Some(value));
        }

        #[test]
        fn decimal_notations_agree(value in 0..1_000_000u64, step in 0..DECIMAL.len(), zeros in "0{0,45}") {
            let (suffix, exponent) = (DECIMAL[step], 3 * step as i32 - 9);
            let plain = format!("{value}{suffix}");
            for other in [
                format!("{value}{}n", "000".repeat(step)),
                format!("+{zeros}{value}.{zeros}{suffix}"),
                format!("{value}e{exponent}"),
                format!(".{value:06}{zeros}E{:+}", exponent + 6),
            ] {
                prop_assert!(same(&plain, &other), "{plain} and {other}");
                prop_assert!(!same(&format!("{}{suffix}", value + 1), &other), "{plain} and {other}");
            }
        }

        #[test]
        fn binary_suffixes_are_exact(quarters in 0..100u32, step in 0..BINARY.len(), zeros in "0{0,45}") {
            let text = format!("{}.{:02}{zeros}{}", quarters / 4, quarters % 4 * 25, BINARY[step]);
            prop_assert_eq!(read(&text), (u128::from(quarters) << (10 * step)).div_ceil(4).try_into().ok());
        }

        #[test]
        fn the_finest_step_is_a_billionth(value in 1..1000, exponent in 12..99) {
            let (tiny, zero) = (format!("{value}e-{exponent}"), format!("0e-{exponent}"));
            prop_assert!(same(&tiny, "1n") && same(&zero, "0"));
        }
    }
}
