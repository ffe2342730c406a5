//! How to spell a key for rclone.
//!
//! Whatever a remote's encoding is, rclone reads the names that it is given in its standard one, where look-alikes
//! stand for control characters and for a slash within a name. With the remote's encoding set to `Raw`, the decoded
//! name is the key.

const QUOTE: char = '‛';
/// U+2400 stands for NUL, U+2401 for the next control character, and so on.
const FIRST_SYMBOL: u32 = 0x2400;

/// The result has no line break, and does not end with a slash, which rclone would trim.
pub fn spell(key: &str) -> String {
    let (path, slash) = key.strip_suffix('/').map_or((key, ""), |path| (path, "／"));
    let mut segments: Vec<_> = path.split('/').map(|segment| (segment, "")).collect();
    if let Some((_, end)) = segments.last_mut() {
        *end = slash;
    }
    let spell_segment = |(segment, end): (&str, &str)| match (segment, end) {
        ("．", "") => "‛．".to_owned(),
        ("．．", "") => "‛．‛．".to_owned(),
        _ => segment.chars().flat_map(spell_character).flatten().chain(end.chars()).collect(),
    };
    segments.into_iter().map(spell_segment).collect::<Vec<_>>().join("/")
}

fn spell_character(character: char) -> [Option<char>; 2] {
    match character {
        '\0'..='\x1f' => [None, char::from_u32(FIRST_SYMBOL + u32::from(character))],
        '\x7f' => [None, Some('␡')],
        '␀'..='␟' | '␡' | '／' | QUOTE => [Some(QUOTE), Some(character)],
        _ => [None, Some(character)],
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn look_alikes_are_told_from_what_they_stand_for() {
        assert_eq!(spell(" a/#b;*\\ "), " a/#b;*\\ ");
        assert_eq!(spell("\n␊‛\x7f"), "␊‛␊‛‛␡");
        assert_eq!(spell("．/．．/a．/／/"), "‛．/‛．‛．/a．/‛／／");
    }

    proptest! {
        #[test]
        fn each_key_is_one_line_of_its_own(a in "[a/／‛．␊\n\r]{1,4}", b in "[a/／‛．␊\n\r]{1,4}") {
            prop_assert_eq!(spell(&a) == spell(&b), a == b);
            prop_assert!(!spell(&a).contains(['\n', '\r']));
        }
    }
}
