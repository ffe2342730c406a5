//! Restricts access keys. Each key holds its own copy of its policy.

use jiff::Timestamp;
use tenantry_minio::{
    Credentials, Secret,
    iam::{AccessKey, Limits},
};

use crate::{
    plan::Step,
    policy::{Comparison, Document, Scope},
};

/// The policy that a key's entry names.
pub enum Limit {
    Omitted,
    Known(Document),
    /// It is unknown or pending. `is_new` says that the key has never had it.
    Unavailable {
        is_new: bool,
    },
}

/// What can be read from a key's entry, whether or not the entry is valid.
pub struct KeyEntry {
    pub limit: Limit,
    pub expires: Option<Timestamp>,
    /// The secret key in the entry's Secret, if that Secret holds this very access key.
    pub secret_key: Option<Secret>,
    /// Whether the entry is listed under another user than the one that owns the key.
    pub has_moved: bool,
    pub is_valid: bool,
}

/// `user_changes` says that this pass may change what the key's user can do.
pub fn restrict_key(name: &str, held: &AccessKey, entry: KeyEntry, user_changes: bool, now: Timestamp) -> Vec<Step> {
    let ends_sooner = entry.expires.filter(|wanted| held.limits.expires.is_none_or(|held| *wanted < held));
    let disable = || vec![Step::DisableKey(held.limits.policy.clone())];
    let narrower = match (entry.limit, &held.limits.policy) {
        _ if !held.enabled => return Vec::new(),
        _ if entry.has_moved || ends_sooner.is_some_and(|expires| expires <= now) => return disable(),
        (Limit::Unavailable { is_new }, stored) if is_new || stored.is_none() || user_changes => return disable(),
        (Limit::Known(document), None) => Some(document),
        (Limit::Known(document), Some(stored)) => match document.compare(stored, Scope::Identity) {
            Comparison::Narrower => Some(document),
            Comparison::Different if user_changes || !entry.is_valid => return disable(),
            _ => None,
        },
        _ => None,
    };
    let secret_key = entry.secret_key.unwrap_or_else(|| held.secret_key.clone());
    let policy = narrower.as_ref().map(Document::to_json).or(held.limits.policy.clone());
    let due = [
        (secret_key != held.secret_key, "secret key", None),
        (narrower.is_some(), "policy", None),
        (ends_sooner.is_some() && !entry.is_valid, "expiry", ends_sooner),
    ];
    let update = |(_, what, expires)| Step::UpdateKey {
        credentials: Credentials { access_key: name.into(), secret_key: secret_key.clone() },
        limits: Limits { policy: policy.clone(), expires },
        what,
    };
    due.into_iter().filter(|(is_due, ..)| *is_due).map(update).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn reading(prefix: &str) -> Document {
        let statement =
            json!({"Effect": "Allow", "Action": "s3:GetObject", "Resource": format!("arn:aws:s3:::{prefix}*")});
        Document::parse(&json!({"Statement": statement}), Scope::Identity).unwrap()
    }

    fn pending(limit: Limit) -> KeyEntry {
        KeyEntry { limit, expires: None, secret_key: None, has_moved: false, is_valid: false }
    }

    fn parts(entry: KeyEntry, user_changes: bool) -> Vec<&'static str> {
        let limits = Limits { policy: Some(reading("a/").to_json()), expires: None };
        let held = AccessKey { parent: "alice".into(), secret_key: Secret::new("old"), enabled: true, limits };
        restrict_key("key", &held, entry, user_changes, Timestamp::UNIX_EPOCH).iter().filter_map(Step::part).collect()
    }

    #[test]
    fn a_pending_key_is_narrowed_or_disabled_and_never_widened() {
        assert_eq!(parts(pending(Limit::Known(reading("a/b/"))), false), ["policy"]);
        assert_eq!(parts(pending(Limit::Known(reading(""))), true), [""; 0]);
        assert_eq!(parts(pending(Limit::Unavailable { is_new: false }), false), [""; 0]);
        assert_eq!(parts(KeyEntry { expires: Some(Timestamp::MAX), ..pending(Limit::Omitted) }, false), ["expiry"]);
        for (entry, user_changes) in [
            (pending(Limit::Known(reading("b/"))), false),
            (KeyEntry { is_valid: true, ..pending(Limit::Known(reading("b/"))) }, true),
            (pending(Limit::Unavailable { is_new: true }), false),
            (pending(Limit::Unavailable { is_new: false }), true),
            (KeyEntry { has_moved: true, ..pending(Limit::Omitted) }, false),
            (KeyEntry { expires: Some(Timestamp::UNIX_EPOCH), ..pending(Limit::Omitted) }, false),
        ] {
            assert_eq!(parts(entry, user_changes), ["status"]);
        }
    }
}
