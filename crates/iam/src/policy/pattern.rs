//! The patterns of policies, in which `*` stands for any text, slashes included, and `?` for one character.

use std::collections::BTreeSet;

pub const ANY: &str = "*";

/// What is left of `pattern` in each of the ways that it can take in `text`, which may itself be a pattern.
pub fn remainders<'a>(pattern: &'a str, text: &str) -> BTreeSet<&'a str> {
    let with_stars_skipped = |rest: &'a str| std::iter::successors(Some(rest), |rest| rest.strip_prefix('*'));
    let advance = |rest: &'a str, next: char| match rest.chars().next()? {
        '*' => Some(rest),
        '?' if next != '*' => rest.strip_prefix('?'),
        _ => rest.strip_prefix(next),
    };
    text.chars().fold(with_stars_skipped(pattern).collect(), |all: BTreeSet<_>, next| {
        all.into_iter().filter_map(|rest| advance(rest, next)).flat_map(with_stars_skipped).collect()
    })
}

/// Whether `outer` matches all that `inner` does. In doubt it does not.
pub fn covers(outer: &str, inner: &str) -> bool {
    if outer.contains(['*', '?']) { remainders(outer, inner).contains("") } else { outer == inner }
}

/// Whether some text matches both. In doubt one does.
pub fn overlaps(one: &str, other: &str) -> bool {
    match (one.split_once(['*', '?']), other.split_once(['*', '?'])) {
        (Some((one, _)), Some((other, _))) => one.starts_with(other) || other.starts_with(one),
        _ => covers(one, other) || covers(other, one),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_star_crosses_slashes_and_a_question_mark_takes_one_character() {
        assert!(covers("a*z", "a/b/z") && covers("a?c", "aéc") && covers("a**", "a") && covers("a/*", "a/b?*"));
        assert!(!covers("a?", "a") && !covers("a?", "a*") && !covers("a/b*", "a/*") && !covers("a", "ab"));
        assert_eq!(Vec::from_iter(remainders("*/docs/*", "logs/")), ["*/docs/*", "/docs/*", "docs/*"]);
    }

    proptest! {
        #[test]
        fn what_is_said_of_two_patterns_holds_for_each_text(one in "[ab*?]{0,4}", other in "[ab*?]{0,4}", text in "[ab]{0,4}") {
            let (first, second) = (covers(&one, &text), covers(&other, &text));
            prop_assert!(!(covers(&one, &other) && second) || first);
            prop_assert!(!(first && second) || overlaps(&one, &other));
        }
    }
}
