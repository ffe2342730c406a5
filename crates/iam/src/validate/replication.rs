//! A bucket's replication rules. MinIO stores them as one document, so they are one item, in which each fails alone.

use tenantry_api::{iam, non_empty};
use tenantry_minio::{
    Credentials,
    bucket::{Destination, Selection},
};

use super::{credentials::remote_credentials, tiers::endpoint};
use crate::{Problem, Reason, Sources, buckets, item::require};

#[derive(Clone, Hash)]
pub struct Replication {
    pub rules: Vec<Rule>,
}

#[derive(Clone, Hash)]
pub struct Rule {
    pub id: String,
    pub route: Result<Route, Problem>,
}

#[derive(Clone, Hash)]
pub struct Route {
    pub destination: Destination,
    pub selection: Selection,
    /// A rule whose target exists already keeps working if these cannot be read.
    pub credentials: Result<Credentials, Problem>,
}

/// Each entry's id.
pub fn rule_ids(entries: &[iam::ReplicationRule]) -> impl Iterator<Item = String> {
    entries.iter().zip(1..).map(|(it, number)| non_empty(&it.id).map_or_else(|| format!("rule-{number}"), String::from))
}

pub fn replication(entries: &[iam::ReplicationRule], sources: &Sources) -> Replication {
    let mut rules = Vec::<Rule>::new();
    for (entry, id) in entries.iter().zip(rule_ids(entries)) {
        let route = route(entry, &id, sources).and_then(|route| {
            rules.iter().zip(entries).try_for_each(|(earlier, its_entry)| {
                require(earlier.id != id, Reason::Duplicate, "an earlier rule has this id; give each its own")?;
                let Ok(Route { destination, .. }) = &earlier.route else { return Ok(()) };
                let is_same = *destination == route.destination && its_entry.credentials == entry.credentials;
                let message = format!(
                    "MinIO keeps one target for each host, and rule {} has another scheme, bucket or Secret for this \
                     one; make them the same",
                    earlier.id
                );
                require(
                    is_same || destination.endpoint.host != route.destination.endpoint.host,
                    Reason::Duplicate,
                    message,
                )
            })?;
            Ok(route)
        });
        rules.push(Rule { id, route });
    }
    Replication { rules }
}

fn route(entry: &iam::ReplicationRule, id: &str, sources: &Sources) -> Result<Route, Problem> {
    let prefix = entry.prefix.clone().unwrap_or_default();
    let is_text = |text: &str, limit| text.len() <= limit && !text.contains(char::is_control);
    let message = "id takes up to 255 bytes and prefix 1024, with no control character";
    require(is_text(id, 255) && is_text(&prefix, 1024), Reason::InvalidSetting, message)?;
    buckets::check_name(&entry.bucket)?;
    Ok(Route {
        destination: Destination { endpoint: endpoint(&entry.endpoint)?, bucket: entry.bucket.clone() },
        selection: Selection {
            prefix,
            delete_markers: entry.deletes == Some(true),
            version_deletes: entry.version_deletes == Some(true),
            existing_objects: entry.existing_objects != Some(false),
        },
        credentials: remote_credentials(&entry.credentials, sources),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::rules;

    #[test]
    fn each_rule_fails_alone() {
        let checked = rules(&[
            "endpoint: 'https://a', bucket: logs",
            "endpoint: 'https://A:443/', bucket: logs, prefix: x/",
            "endpoint: 'https://a', bucket: other",
            "endpoint: 'http://a', bucket: logs",
            "endpoint: 'https://b', bucket: logs, id: rule-1",
            "endpoint: b, bucket: logs",
            "endpoint: 'https://b', bucket: Logs",
            "endpoint: 'https://b', bucket: logs, prefix: \"\\0\"",
            "endpoint: 'https://b', bucket: logs",
        ]);
        let reasons: Vec<_> = checked.rules.into_iter().map(|rule| rule.route.err().map(|it| it.reason)).collect();
        let [duplicate, setting, name] = [Reason::Duplicate, Reason::InvalidSetting, Reason::InvalidName].map(Some);
        assert_eq!(reasons, [None, None, duplicate, duplicate, duplicate, setting, name, setting, None]);
    }
}
