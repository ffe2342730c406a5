//! A bucket's replication rules, and the targets that they name by ARN.

use std::fmt;

use http::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Client, Credentials, Error, Remote, xml::Element};

const NO_TARGET: &str = "XMinioAdminRemoteTargetNotFoundError";
const NO_RULES: &str = "ReplicationConfigurationNotFoundError";

/// A bucket at another site.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Destination {
    pub endpoint: Remote,
    pub bucket: String,
}

/// A destination that MinIO has credentials for. A bucket can have one for each host.
#[derive(Clone)]
pub struct Target {
    pub arn: String,
    pub destination: Destination,
    pub access_key: String,
    /// Whether the target answers. It is `None` until MinIO monitors the target, which starts with the first object.
    pub online: Option<bool>,
}

/// What a rule replicates.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Selection {
    pub prefix: String,
    pub delete_markers: bool,
    pub version_deletes: bool,
    pub existing_objects: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ReplicationRule {
    pub id: String,
    /// Each rule has its own priority. Among the rules that send an object to one target, the highest wins.
    pub priority: u32,
    pub arn: String,
    pub selection: Selection,
    /// The stored rule, if it is disabled or says more than these fields can. It is written back as it was.
    pub foreign: Option<Foreign>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Foreign(Element);

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.endpoint, self.bucket)
    }
}

impl ReplicationRule {
    /// `role` is the one target of a whole configuration in the older form.
    pub(super) fn read(mut rule: Element, role: &str) -> Self {
        let priority = rule.take_value(&["Priority"]).unwrap_or_default();
        let own = rule.take_text(&["Destination", "Bucket"]);
        let original = rule.clone();
        let mut is_on = |path: &[&str]| rule.take_text(&[path, &["Status"]].concat()) == "Enabled";
        let is_usual = is_on(&[]) & is_on(&["SourceSelectionCriteria", "ReplicaModifications"]);
        let selection = Selection {
            delete_markers: is_on(&["DeleteMarkerReplication"]),
            version_deletes: is_on(&["DeleteReplication"]),
            existing_objects: is_on(&["ExistingObjectReplication"]),
            prefix: rule.take_text(&["Filter", "Prefix"]) + &rule.take_text(&["Filter", "And", "Prefix"]),
        };
        Self {
            id: rule.take_text(&["ID"]),
            priority,
            arn: if role.is_empty() { own } else { role.into() },
            selection,
            foreign: (!is_usual || rule.has_content()).then_some(Foreign(original)),
        }
    }

    pub(super) fn write(&self) -> Element {
        let switch = |name, on| Element::new(name).field("Status", if on { "Enabled" } else { "Disabled" });
        let Selection { prefix, delete_markers, version_deletes, existing_objects } = &self.selection;
        let mut rule = match &self.foreign {
            Some(Foreign(original)) => original.clone(),
            None => switch("Rule", true).field("ID", &self.id).with([
                Element::new("Filter").field("Prefix", prefix),
                switch("DeleteMarkerReplication", *delete_markers),
                switch("DeleteReplication", *version_deletes),
                switch("ExistingObjectReplication", *existing_objects),
                // If two buckets replicate to each other, this sends tags and retention that are set on a replica back.
                Element::new("SourceSelectionCriteria").with([switch("ReplicaModifications", true)]),
            ]),
        };
        let destination = rule.take(&["Destination"]).unwrap_or_else(|| Element::new("Destination"));
        rule.field("Priority", self.priority).with([destination.field("Bucket", &self.arn)])
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Listed {
    arn: String,
    endpoint: String,
    secure: bool,
    targetbucket: String,
    credentials: Value,
    is_online: bool,
    total_downtime: i64,
    last_online: String,
}

impl From<Listed> for Target {
    fn from(listed: Listed) -> Self {
        let as_stored = Remote { secure: listed.secure, host: listed.endpoint };
        let endpoint = Remote::parse(&as_stored.to_string()).unwrap_or(as_stored);
        let is_watched = listed.is_online || listed.total_downtime > 0 || !listed.last_online.starts_with("0001-");
        Self {
            arn: listed.arn,
            destination: Destination { endpoint, bucket: listed.targetbucket },
            access_key: listed.credentials.get("accessKey").and_then(Value::as_str).unwrap_or_default().into(),
            online: is_watched.then_some(listed.is_online),
        }
    }
}

impl Client {
    pub async fn replication_rules(&self, bucket: &str) -> Result<Vec<ReplicationRule>, Error> {
        let mut document = self.setting(bucket, "replication", NO_RULES).await?;
        let role = document.take_text(&["Role"]);
        Ok(document.take_all("Rule").into_iter().map(|rule| ReplicationRule::read(rule, &role)).collect())
    }

    /// MinIO calls the target of every rule first. With no rules, it removes all the bucket's targets too.
    pub async fn set_replication_rules(&self, bucket: &str, rules: &[ReplicationRule]) -> Result<(), Error> {
        let document = Element::new("ReplicationConfiguration").with(rules.iter().map(ReplicationRule::write));
        match self.set(bucket, "replication", (!rules.is_empty()).then_some(document)).await {
            // The rules are gone, and there was no target to remove.
            Err(error) if rules.is_empty() && error.code() == Some(NO_TARGET) => Ok(()),
            other => other,
        }
    }

    pub async fn targets(&self, bucket: &str) -> Result<Vec<Target>, Error> {
        let request =
            self.admin(Method::GET, "list-remote-targets").query("bucket", bucket).query("type", "replication");
        let listed: Option<Vec<Listed>> = request.send().await?.json()?;
        Ok(listed.into_iter().flatten().map(Target::from).collect())
    }

    /// Adds a target, or gives the one with `arn` this destination and these credentials, both at once. MinIO first
    /// checks that they work and that both buckets have versioning. Gives the target's ARN.
    pub async fn put_target(
        &self,
        bucket: &str,
        arn: Option<&str>,
        destination: &Destination,
        credentials: &Credentials,
    ) -> Result<String, Error> {
        let body = json!({
            "type": "replication",
            "arn": arn,
            "sourcebucket": bucket,
            "endpoint": destination.endpoint.host,
            "secure": destination.endpoint.secure,
            "targetbucket": destination.bucket,
            "credentials": {"accessKey": credentials.access_key, "secretKey": credentials.secret_key.expose()},
            "api": "s3v4",
            "path": "auto",
        });
        let request = self.admin(Method::PUT, "set-remote-target").query("bucket", bucket);
        let request = if arn.is_some() { request.query("creds", "true").query("update", "true") } else { request };
        request.sealed(&body)?.send().await?.json()
    }

    /// Removes a target. MinIO refuses while a rule names it, and it is no error if the target is already gone.
    pub async fn remove_target(&self, bucket: &str, arn: &str) -> Result<(), Error> {
        let request = self.admin(Method::DELETE, "remove-remote-target").query("arn", arn).query("bucket", bucket);
        request.send_unless(NO_TARGET).await.map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rule() -> ReplicationRule {
        let selection = Selection { prefix: "a&b/".into(), delete_markers: true, ..Selection::default() };
        ReplicationRule { id: "dr".into(), priority: 7, arn: "arn".into(), selection, foreign: None }
    }

    #[test]
    fn a_rule_round_trips() {
        assert_eq!(ReplicationRule::read(rule().write(), ""), rule());
        assert_eq!(ReplicationRule::read(rule().write(), "role").arn, "role");
    }

    #[test]
    fn a_rule_that_says_more_is_written_back_whole() {
        for (from, to) in [
            ("<Rule><Status>Enabled", "<Rule><Status>Disabled"),
            ("</Filter>", "<Tag><Key>k</Key></Tag></Filter>"),
            ("</Destination>", "<StorageClass>COLD</StorageClass></Destination>"),
        ] {
            let text = rule().write().to_string().replace(from, to);
            let stored = ReplicationRule::read(Element::parse(text.as_bytes()).unwrap(), "");
            assert!(stored.foreign.is_some(), "{to}");
            assert_eq!(ReplicationRule::read(stored.write(), ""), stored);
        }
    }
}
