//! How MinIO writes lists of names, and the status of an account.

use std::collections::BTreeSet;

use serde::{Deserialize, Deserializer};

/// Names of policies, groups or users.
pub type Names = BTreeSet<String>;

pub fn comma_separated<'de, D: Deserializer<'de>>(d: D) -> Result<Names, D::Error> {
    let text = String::deserialize(d)?;
    Ok(text.split(',').map(str::trim).filter(|name| !name.is_empty()).map(String::from).collect())
}

pub fn join(names: &Names) -> String {
    names.iter().map(String::as_str).collect::<Vec<_>>().join(",")
}

/// Users and groups say `enabled`, and access keys say `on`.
pub fn is_enabled<'de, D: Deserializer<'de>>(d: D) -> Result<bool, D::Error> {
    Ok(matches!(String::deserialize(d)?.as_str(), "enabled" | "on"))
}
