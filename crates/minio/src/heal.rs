//! Healing every object.

use http::Method;
use serde::Deserialize;

use crate::{Client, Error, request::null_as_default};

/// What a heal has done since it was last asked.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HealProgress {
    pub finished: bool,
    /// Why it stopped early, if it did.
    pub failure: Option<String>,
    /// Buckets and objects looked at.
    pub checked: usize,
}

impl Client {
    /// Starts a heal of everything, in place of any that is running, and returns its token.
    pub async fn start_heal(&self) -> Result<String, Error> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Started {
            client_token: String,
        }
        let request = self.admin(Method::POST, "heal/").query("forceStart", "true");
        let started: Started = request.body(r#"{"recursive":true,"scanMode":1}"#).send().await?.json()?;
        Ok(started.client_token)
    }

    /// Collects a heal's results. MinIO pauses a heal whose results nobody collects.
    pub async fn heal_progress(&self, token: &str) -> Result<HealProgress, Error> {
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Status {
            summary: String,
            #[serde(default)]
            detail: String,
            #[serde(default, deserialize_with = "null_as_default")]
            items: Vec<serde::de::IgnoredAny>,
        }
        let status: Status = self.admin(Method::POST, "heal/").query("clientToken", token).send().await?.json()?;
        Ok(HealProgress {
            finished: status.summary == "finished",
            failure: (status.summary == "stopped").then_some(status.detail),
            checked: status.items.len(),
        })
    }
}
