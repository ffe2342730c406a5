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
    /// How many buckets and objects were checked.
    pub checked: usize,
    /// How many of them are still damaged or missing on some drive.
    pub unhealed: usize,
    /// Whether the server that heals could not reach a drive. It goes on, and calls the heal finished.
    pub skipped_a_drive: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Status {
    summary: String,
    #[serde(default)]
    detail: String,
    #[serde(default, deserialize_with = "null_as_default")]
    items: Vec<Item>,
}

#[derive(Deserialize)]
struct Item {
    #[serde(default, deserialize_with = "null_as_default")]
    after: Drives,
}

#[derive(Default, Deserialize)]
struct Drives {
    #[serde(default, deserialize_with = "null_as_default")]
    drives: Vec<Drive>,
}

#[derive(Deserialize)]
struct Drive {
    #[serde(default)]
    state: String,
}

impl Item {
    fn ends(&self, states: &[&str]) -> bool {
        self.after.drives.iter().any(|drive| states.contains(&drive.state.as_str()))
    }
}

impl From<Status> for HealProgress {
    fn from(Status { summary, detail, items }: Status) -> Self {
        Self {
            finished: summary == "finished",
            failure: (summary == "stopped").then_some(detail),
            checked: items.len(),
            unhealed: items.iter().filter(|item| item.ends(&["missing", "corrupt"])).count(),
            skipped_a_drive: items.iter().any(|item| item.ends(&["offline"])),
        }
    }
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
        let status: Status = self.admin(Method::POST, "heal/").query("clientToken", token).send().await?.json()?;
        Ok(status.into())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_finished_heal_may_have_healed_nothing() {
        let item = |state: &str| json!({"type": "object", "after": {"drives": [{"state": "ok"}, {"state": state}]}});
        let progress =
            |items| HealProgress::from(Status::deserialize(json!({"Summary": "finished", "Items": items})).unwrap());
        let finished = HealProgress { finished: true, ..HealProgress::default() };
        assert_eq!(progress(json!(null)), finished);
        assert_eq!(
            progress(json!([item("ok"), item("offline"), item("missing"), {"after": {"drives": null}}])),
            HealProgress { checked: 4, unhealed: 1, skipped_a_drive: true, ..finished }
        );
    }
}
