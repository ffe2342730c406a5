//! The answer, as text.

use std::fmt;

use serde_json::json;
use tenantry_iam::preview::{Grantee, Objects, Operation, Use};
use tenantry_runtime::text::some_of;

use super::Summary;
use crate::output::{findings, table};

const ACTIONS_SHOWN: usize = 2;

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let head = ["KIND", "NAME", "ACCESS", "POLICIES", "NOTES"].map(String::from);
        let rows = self.answer.grantees.iter().map(|it| {
            let notes =
                it.made_by_hand.then_some("made by hand").into_iter().chain(it.notes.iter().map(String::as_str));
            let cells =
                [word(it.kind), it.name.clone(), access(it, self.access), join(&it.policies, ","), join(notes, "; ")];
            // Whoever makes a user or a key chooses its name.
            cells.map(|cell| if cell.is_empty() { "-".into() } else { cell.replace(char::is_control, "\u{fffd}") })
        });
        writeln!(f, "{}", table("", &Vec::from_iter([head].into_iter().chain(rows))))?;
        writeln!(f, "{}", join(self.notes, "\n"))?;
        match join(&self.answer.policies, ", ").as_str() {
            "" => writeln!(f, "No policy grants this access.")?,
            policies => writeln!(f, "These policies grant this access, or part of it: {policies}")?,
        }
        findings(f, "Warnings", &self.warnings)
    }
}

/// The text and the data use the same words.
fn word(value: impl serde::Serialize) -> String {
    json!(value).as_str().unwrap_or_default().into()
}

fn join(items: impl IntoIterator<Item = impl ToString>, separator: &str) -> String {
    Vec::from_iter(items.into_iter().map(|it| it.to_string())).join(separator)
}

fn access(grantee: &Grantee, wanted: Use) -> String {
    let of = |operation: Operation| {
        let own = Vec::from_iter(grantee.rights.iter().filter(|it| it.operation == operation).map(|it| &it.objects));
        (!own.is_empty()).then(|| (word(operation), extent(&own)))
    };
    let mut parts = match wanted.operations().map(of) {
        [Some((one, extent)), Some((other, same))] if extent == same => vec![format!("{one}, {other}{extent}")],
        each => each.into_iter().flatten().map(|(operation, extent)| operation + &extent).collect(),
    };
    if !grantee.indirect.is_empty() {
        let more = if parts.is_empty() { "" } else { "more " };
        parts.push(format!("{more}indirectly, with {}", some_of(&grantee.indirect, ACTIONS_SHOWN)));
    }
    parts.join("; ")
}

/// It is empty for the whole bucket, and else starts with a space.
fn extent(all: &[&Objects]) -> String {
    let is_partial = all.iter().all(|it| it.pattern != "*");
    let one = |it: &&Objects| {
        let except = (!it.except.is_empty()).then(|| format!("except {}", join(it.except.iter().map(place), " and ")));
        let own = (it.pattern != "*").then(|| place(&it.pattern));
        join(own.into_iter().chain(except).chain(it.conditional.then(|| "under conditions".into())), " ")
    };
    match join(all.iter().map(one), ", or ") {
        text if text.is_empty() => text,
        text => format!("{} {text}", if is_partial { " only" } else { "" }),
    }
}

fn place(pattern: impl AsRef<str>) -> String {
    let pattern = pattern.as_ref();
    match pattern.strip_suffix('*').filter(|prefix| !prefix.contains(['*', '?'])) {
        Some(prefix) => format!("under prefix {prefix}"),
        None => format!("for {pattern}"),
    }
}

#[cfg(test)]
mod tests {
    use tenantry_iam::preview::{Answer, GranteeKind, Operation::*, Right};

    use super::*;

    fn right(operation: Operation, pattern: &str, except: &[&str], conditional: bool) -> Right {
        let except = except.iter().map(ToString::to_string).collect();
        Right { operation, objects: Objects { pattern: pattern.into(), except, conditional } }
    }

    fn grantee(rights: Vec<Right>, indirect: Vec<&'static str>) -> Grantee {
        let (kind, name, policies, notes) = (GranteeKind::LdapUser, "cn=a\n".into(), ["p".into()].into(), Vec::new());
        Grantee { kind, name, made_by_hand: true, rights, indirect, policies, notes }
    }

    #[test]
    fn partial_access_says_how_far_it_goes() {
        let whole = |operation| right(operation, "*", &[], false);
        for (rights, indirect, expected) in [
            (vec![whole(Download), whole(List)], vec![], "download, list"),
            (vec![right(Download, "a/*", &[], false), whole(List)], vec![], "download only under prefix a/; list"),
            (
                vec![right(Download, "*", &["a/*", "*.key"], false)],
                vec![],
                "download except for *.key and under prefix a/",
            ),
            (
                vec![right(List, "*", &[], true), right(List, "a*", &[], false)],
                vec![],
                "list under conditions, or under prefix a",
            ),
            (vec![], vec!["a", "b", "c"], "indirectly, with a, b and 1 more"),
            (vec![whole(List)], vec!["a"], "list; more indirectly, with a"),
        ] {
            assert_eq!(access(&grantee(rights, indirect), Use::Read), expected);
        }
    }

    #[test]
    fn the_table_is_followed_by_what_it_cannot_show() {
        let grantees = vec![grantee(vec![right(Upload, "*", &[], false)], Vec::new())];
        let (answer, notes) = (Answer { grantees, policies: ["p".into()].into() }, [super::super::OPENID]);
        let text = Summary { bucket: "b".into(), access: Use::Write, answer, notes, warnings: Vec::new() }.to_string();
        assert_eq!(text.lines().nth(1), Some("LDAPUser  cn=a\u{fffd}  upload  p         made by hand"));
        assert!(text.contains("OpenID") && text.ends_with("or part of it: p\n"), "{text}");
    }
}
