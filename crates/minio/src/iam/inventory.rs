//! Which users, groups and policies there are.

use std::collections::BTreeMap;

use serde::de::IgnoredAny;
use serde_json::Value;

use super::{
    Names,
    archive::{read, secret_keys},
};
use crate::{Client, Error, Secret};

#[derive(Clone, Default)]
pub struct Inventory {
    /// Each local user's secret key, by its access key.
    pub users: BTreeMap<String, Secret>,
    pub groups: Names,
    /// The documents, built-in ones among them.
    pub policies: BTreeMap<String, Value>,
}

impl Client {
    pub async fn inventory(&self) -> Result<Inventory, Error> {
        let mut archive = self.export_archive().await?;
        Ok(Inventory {
            users: secret_keys(&mut archive)?,
            groups: read::<IgnoredAny>(&mut archive, "groups")?.into_keys().collect(),
            policies: read(&mut archive, "policies")?,
        })
    }
}
