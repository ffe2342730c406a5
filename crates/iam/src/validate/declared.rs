use std::collections::BTreeSet;

use tenantry_api::self_service::names::is_reserved;

use crate::{Kind, Problem, Reason, declarations::Origin, item::require};

/// One entry.
pub struct Declared<T> {
    /// What status calls it.
    pub label: String,
    /// Its name in MinIO, unless that is unknown or belongs to another entry.
    pub name: Option<String>,
    pub wanted: Result<T, Problem>,
}

impl<T> Declared<T> {
    pub fn and_then<U>(self, check: impl FnOnce(T) -> Result<U, Problem>) -> Declared<U> {
        Declared { label: self.label, name: self.name, wanted: self.wanted.and_then(check) }
    }
}

/// Checks entries that state their own name. If two have the same name, the first wins.
pub fn named<E, T>(
    kind: Kind,
    entries: &[E],
    check: impl FnMut(&E) -> (String, Result<T, Problem>),
) -> Vec<Declared<T>> {
    let mut seen = BTreeSet::new();
    let declare = |(label, wanted): (String, _)| {
        if seen.insert(label.clone()) {
            return Declared { name: Some(label.clone()), label, wanted };
        }
        let message = format!("an earlier entry declares {kind} {label} too, and that one holds; remove one of them");
        Declared { label, name: None, wanted: Err(Reason::Duplicate.because(message)) }
    };
    entries.iter().map(check).map(declare).collect()
}

/// MinIO joins the names of policies with commas, trims them, and makes paths of them.
pub fn check_name(what: &str, name: &str) -> Result<(), Problem> {
    let plain = !name.contains(|c: char| c.is_control() || ",/\\".contains(c)) && name.trim() == name;
    require(
        plain && !matches!(name, "" | "." | "..") && name.len() <= 255,
        Reason::InvalidName,
        format!("{name:?} cannot name a {what}; use 1 to 255 bytes with no comma, slash or surrounding space"),
    )
}

/// Keeps the administrator's entries off the users and policies of teams, so that each item has one writer.
pub fn check_unreserved(what: &str, name: &str, origin: Origin) -> Result<(), Problem> {
    let message = format!("{what} has the form that is reserved for BucketClaims and BucketAccesses; choose another");
    require(origin == Origin::Team || !is_reserved(name), Reason::InvalidName, message)
}
