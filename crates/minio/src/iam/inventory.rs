//! Which users, groups and policies there are.

use std::collections::BTreeMap;

use serde::{Deserialize, de::IgnoredAny};
use serde_json::Value;

use super::{Names, archive::read};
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
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Account {
            secret_key: Secret,
        }
        let mut archive = self.export_archive().await?;
        let users = read::<Account>(&mut archive, "users")?;
        Ok(Inventory {
            users: users.into_iter().map(|(name, account)| (name, account.secret_key)).collect(),
            groups: read::<IgnoredAny>(&mut archive, "groups")?.into_keys().collect(),
            policies: read(&mut archive, "policies")?,
        })
    }
}
