//! The users that a Tenant had when it was taken over from MinIO's operator.
//!
//! That operator read their Secrets once and never again. So a user that is gone, disabled or has another password may
//! be so on purpose, and is left as it is found until someone states anew what it should be.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};
use tenantry_minio::Credentials;
use tenantry_runtime::digest;

use crate::declarations::{Entries, has_only_a_name};

/// How a user differs from what its Secret would make.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Difference {
    Missing,
    Disabled,
    OtherPassword,
    /// It lacks `consoleAdmin`.
    OtherPolicies,
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Missing => "does not exist in MinIO",
            Self::Disabled => "is disabled in MinIO",
            Self::OtherPassword => "has another password than its Secret",
            Self::OtherPolicies => "does not have policy consoleAdmin",
        })
    }
}

/// The users that are left as found, by Secret. Each has a digest of the credentials that were first seen there.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Inherited(BTreeMap<String, Option<String>>);

impl Inherited {
    pub fn of(entries: Entries<'_>) -> Self {
        Self(candidates(entries).map(|secret| (secret.clone(), None)).collect())
    }

    /// Forgets the entries that are gone, and notes the Secrets that are seen for the first time. A Secret that appears
    /// late does not count as changed, because it may come from a backup, with the very password that was revoked.
    pub fn follow(&mut self, entries: Entries<'_>, credentials_in: impl Fn(&str) -> Option<Credentials>) {
        self.0.retain(|secret, _| entries.users.iter().any(|user| user.name == *secret));
        for (secret, first) in self.0.iter_mut().filter(|(_, first)| first.is_none()) {
            *first = credentials_in(secret).as_ref().map(fingerprint);
        }
    }

    /// Whether `secret` still holds what it held at first.
    pub fn holds(&self, secret: &str, credentials: &Credentials) -> bool {
        self.0.get(secret).is_some_and(|first| *first == Some(fingerprint(credentials)))
    }

    pub fn release(&mut self, secret: &str) {
        self.0.remove(secret);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// Unlike an entry's fingerprint, this is the same in every build, so that an upgrade never looks like a changed
/// Secret.
fn fingerprint(credentials: &Credentials) -> String {
    digest(&[&credentials.access_key, credentials.secret_key.expose()])
}

pub fn candidates(entries: Entries<'_>) -> impl Iterator<Item = &String> {
    entries.users.iter().filter(|user| has_only_a_name(user)).map(|user| &user.name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stored_digests_keep_their_meaning() {
        // printf '["alice","long enough"]' | sha256sum
        let stored: Inherited = serde_json::from_str(r#"{"seen":"9cbfffeced206d5f","unseen":null}"#).unwrap();
        let credentials = Credentials::new("alice", "long enough");
        assert!(stored.holds("seen", &credentials));
        assert!(!stored.holds("seen", &Credentials::new("alice", "another one")));
        assert!(!stored.holds("unseen", &credentials) && !stored.holds("added", &credentials));
    }
}
