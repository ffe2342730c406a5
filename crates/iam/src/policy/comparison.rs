//! Decides whether one document allows more than another. In doubt, it counts as allowing more.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Document, Scope, statement::Statement};

/// What putting one document in place of another does to access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Same,
    Narrower,
    Wider,
    /// The new document may allow some things more and others less.
    Different,
}

impl Document {
    /// How this document compares with a stored one.
    pub(crate) fn compare(&self, stored: &Value, scope: Scope<'_>) -> Comparison {
        let Ok(stored) = Self::from_object(stored, scope) else { return Comparison::Different };
        match (self.is_within(&stored), stored.is_within(self)) {
            (true, true) => Comparison::Same,
            (true, false) => Comparison::Narrower,
            (false, true) => Comparison::Wider,
            (false, false) => Comparison::Different,
        }
    }

    fn is_within(&self, other: &Self) -> bool {
        self.with_effect(false).all(|statement| other.covers(statement))
            && other.with_effect(true).all(|statement| self.covers(statement))
    }

    fn with_effect(&self, deny: bool) -> impl Iterator<Item = &Statement> {
        self.statements.iter().map(|(_, statement)| statement).filter(move |statement| statement.deny == deny)
    }

    /// Whether statements of the same effect apply to every request that `inner` applies to.
    fn covers(&self, inner: &Statement) -> bool {
        inner.actions.iter().all(|action| {
            let outer = Vec::from_iter(self.with_effect(inner.deny).filter(|outer| {
                matches(&outer.actions, action)
                    && (outer.conditions.is_empty() || outer.conditions == inner.conditions)
                    && inner.principals.iter().all(|principal| matches(&outer.principals, principal))
            }));
            let names = |resource| outer.iter().any(|outer| !outer.excludes && matches(&outer.resources, resource));
            outer.iter().any(|outer| (outer.excludes, &outer.resources) == (inner.excludes, &inner.resources))
                || (!inner.excludes && !inner.resources.is_empty() && inner.resources.iter().all(|it| names(it)))
        })
    }
}

fn matches(patterns: &BTreeSet<String>, text: &str) -> bool {
    patterns.contains(text) || patterns.iter().any(|it| it.strip_suffix('*').is_some_and(|it| text.starts_with(it)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{Comparison::*, *};

    /// Statements as `Effect action resource`, with `!` before a NotResource and `if` after one with a condition.
    fn document(text: &str) -> Value {
        let statement = |text: &str| {
            let words = Vec::from_iter(text.split(' '));
            let (key, name) = words[2].strip_prefix('!').map_or(("Resource", words[2]), |it| ("NotResource", it));
            let condition = words.get(3).map(|_| json!({"Bool": {"aws:SecureTransport": true}}));
            json!({"Effect": words[0], "Action": words[1], key: format!("arn:aws:s3:::{name}"), "Condition": condition})
        };
        json!({"Statement": Vec::from_iter(text.split(", ").map(statement))})
    }

    #[test]
    fn only_what_is_shown_to_give_nothing_is_narrower() {
        for (new, stored, expected) in [
            ("Allow s3:GetObject a/*, Allow s3:GetObject a/b", "Allow s3:GetObject a/*", Same),
            ("Allow s3:GetObject a/b/*", "Allow s3:* a/*", Narrower),
            ("Allow s3:* a/* if", "Allow s3:* a/*", Narrower),
            ("Allow s3:* *, Deny s3:* a/*", "Allow s3:* *", Narrower),
            ("Allow s3:* *, Deny s3:* a/* if", "Allow s3:* *, Deny s3:* a/*", Wider),
            ("Allow s3:* a/*, Allow s3:* b/*", "Allow s3:* a/*", Wider),
            ("Allow s3:* !a/*", "Allow s3:* a/*", Different),
            ("Allow s3:* b/*", "Allow s3:* a/*", Different),
        ] {
            let found = Document::parse(&document(new), Scope::Identity).unwrap();
            assert_eq!(found.compare(&document(stored), Scope::Identity), expected, "{new} for {stored}");
        }
    }
}
