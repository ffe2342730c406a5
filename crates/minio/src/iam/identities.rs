//! Everyone whom the server knows, with all that gives them their rights, from one export.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::{
    AccessKey, Group, Holder, Names, User,
    archive::{Mapping, local_users, read},
};
use crate::{Client, Error, request::null_as_default};

#[derive(Clone, Default)]
pub struct Identities {
    /// The documents, built-in ones among them.
    pub policies: BTreeMap<String, Value>,
    pub users: BTreeMap<String, User>,
    /// The local groups. Unlike in [`Client::group`], a disabled one has its policies.
    pub groups: BTreeMap<String, Group>,
    /// MinIO leaves out the key of site replication.
    pub access_keys: BTreeMap<String, KeyIdentity>,
    /// The policies of names that are not local: those of an LDAP directory, and of past logins through STS.
    pub mappings: BTreeMap<(Holder, String), Names>,
}

/// An access key, with what it keeps of the login that made it.
#[derive(Clone, Deserialize)]
pub struct KeyIdentity {
    #[serde(flatten)]
    pub key: AccessKey,
    #[serde(default, deserialize_with = "null_as_default")]
    pub groups: Names,
    #[serde(default, deserialize_with = "null_as_default")]
    pub claims: BTreeMap<String, Value>,
}

impl Client {
    pub async fn identities(&self) -> Result<Identities, Error> {
        let archive = &mut self.export_archive().await?;
        let mut all = Identities {
            policies: read(archive, "policies")?,
            users: local_users(archive)?,
            groups: read(archive, "groups")?,
            access_keys: read(archive, "svcaccts")?,
            mappings: BTreeMap::new(),
        };
        for (name, Mapping { policy }) in read(archive, "group_mappings")? {
            match all.groups.get_mut(&name) {
                Some(group) => group.policies = policy,
                None => drop(all.mappings.insert((Holder::Group, name), policy)),
            }
        }
        for (name, Mapping { policy }) in read(archive, "stsuser_mappings")? {
            all.mappings.insert((Holder::User, name), policy);
        }
        Ok(all)
    }
}
