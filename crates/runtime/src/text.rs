//! Text as people save it, and text for messages.

use std::borrow::{Borrow, Cow};

/// The text of a file in UTF-8, or in UTF-16 with a byte order mark, as PowerShell writes it. `None` if it is neither.
pub fn decode(bytes: &[u8]) -> Option<Cow<'_, str>> {
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(bytes);
    (!is_damaged && !text.contains('\0')).then_some(text)
}

/// `text` without the byte order mark that an editor put at its start.
pub fn without_bom(text: &str) -> &str {
    text.trim_start_matches('\u{feff}')
}

/// A value that was saved as a file, without its byte order mark and the white space around it.
pub fn trim(text: &str) -> &str {
    without_bom(text).trim()
}

/// At most `bytes` of `text`. It ends in `...` if some was cut.
pub fn clip(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.into();
    }
    format!("{}...", text.get(..text.floor_char_boundary(bytes.saturating_sub(3))).unwrap_or_default())
}

/// The first `shown` of `items`, and how many more there are.
pub fn some_of(items: &[impl Borrow<str>], shown: usize) -> String {
    match items.split_at_checked(shown) {
        Some((first, rest)) if !rest.is_empty() => format!("{} and {} more", first.join(", "), rest.len()),
        _ => items.join(", "),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clipping_never_splits_a_character() {
        assert_eq!(clip("ééééé", 8), "éé...");
        assert_eq!(clip("éééé", 8), "éééé");
    }

    #[test]
    fn a_long_list_ends_with_a_count() {
        assert_eq!([2, 3].map(|shown| some_of(&["a", "b", "c"], shown)), ["a, b and 1 more", "a, b, c"]);
    }
}
