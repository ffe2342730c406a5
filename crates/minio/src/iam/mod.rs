//! Policies, users, groups, access keys and LDAP mappings. Removing what is already gone succeeds.

mod archive;
mod groups;
mod inventory;
mod keys;
mod mappings;
mod policies;
mod users;

use std::collections::BTreeSet;

pub use archive::Export;
pub use groups::Group;
pub use inventory::Inventory;
pub use keys::{AccessKey, Limits, confining, unrestricted};
pub use mappings::Holder;
use serde::{Deserialize, Deserializer};
pub use users::{Login, User};

/// Names of policies, groups or users.
pub type Names = BTreeSet<String>;

fn comma_separated<'de, D: Deserializer<'de>>(d: D) -> Result<Names, D::Error> {
    let text = String::deserialize(d)?;
    Ok(text.split(',').map(str::trim).filter(|name| !name.is_empty()).map(String::from).collect())
}

fn join(names: &Names) -> String {
    names.iter().map(String::as_str).collect::<Vec<_>>().join(",")
}

/// Users and groups say `enabled`, and access keys say `on`.
fn is_enabled<'de, D: Deserializer<'de>>(d: D) -> Result<bool, D::Error> {
    Ok(matches!(String::deserialize(d)?.as_str(), "enabled" | "on"))
}
