//! Policies, users, groups, access keys and LDAP mappings. Removing what is already gone succeeds.

mod account;
mod archive;
mod fields;
mod groups;
mod identities;
mod inventory;
mod keys;
mod mappings;
mod policies;
mod users;

pub use account::Account;
pub use archive::Export;
pub use fields::Names;
pub use groups::Group;
pub use identities::{Identities, KeyIdentity};
pub use inventory::Inventory;
pub use keys::{AccessKey, Limits, confining, unrestricted};
pub use mappings::Holder;
pub use users::{Login, User};
