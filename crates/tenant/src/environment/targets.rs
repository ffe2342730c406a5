//! The identity providers, audit targets and notification targets that an environment sets up.

use std::{collections::BTreeSet, fmt};

use tenantry_api::{StringMap, settings::Purpose};

/// MinIO's name for a target whose variables end in no name.
pub const UNNAMED: &str = "_";
const NOTIFICATION_KINDS: [&str; 10] =
    ["amqp", "elasticsearch", "kafka", "mqtt", "mysql", "nats", "nsq", "postgresql", "redis", "webhook"];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TargetId {
    pub purpose: Purpose,
    /// As in an ARN.
    pub kind: String,
    pub name: String,
}

impl TargetId {
    pub fn new(purpose: Purpose, kind: &str, name: &str) -> Self {
        Self { purpose, kind: kind.into(), name: name.into() }
    }

    /// MinIO's name for the group of settings, such as `notify_postgres`.
    pub fn subsystem(&self) -> String {
        let start = match self.purpose {
            Purpose::Identity => "identity",
            Purpose::Audit => "audit",
            Purpose::Notification => "notify",
        };
        format!("{start}_{}", if self.kind == "postgresql" { "postgres" } else { &self.kind })
    }

    pub fn variable(&self, key: &str) -> String {
        let name = format!("MINIO_{}_{key}", self.subsystem()).to_ascii_uppercase();
        if self.name == UNNAMED { name } else { format!("{name}_{}", self.name) }
    }

    pub fn value<'a>(&self, environment: &'a StringMap, key: &str) -> Option<&'a str> {
        environment.get(&self.variable(key)).map(|it| it.trim()).filter(|it| !it.is_empty())
    }

    /// Its variables in `environment`.
    pub fn settings<'a>(&self, environment: &'a StringMap) -> Vec<(&'a String, &'a String)> {
        let names = BTreeSet::from_iter(super::known::keys(&self.subsystem()).map(|key| self.variable(key)));
        environment.iter().filter(|(name, _)| names.contains(*name)).collect()
    }

    /// Whether it runs in the servers' own pods, as a side car does.
    pub fn is_local(&self, environment: &StringMap) -> bool {
        let is_local = |value: &str| ["localhost", "127.0.0.1", "[::1]"].iter().any(|host| value.contains(host));
        self.settings(environment).into_iter().any(|(name, value)| !name.contains("REDIRECT") && is_local(value))
    }

    /// The role of an OpenID provider that has a role policy.
    pub fn role(&self, environment: &StringMap, region: &str) -> Option<String> {
        self.value(environment, "role_policy")?;
        Some(tenantry_minio::role_arn(region, self.value(environment, "client_id")?))
    }

    pub fn is_open_id(&self) -> bool {
        self.kind == "openid"
    }
}

impl fmt::Display for TargetId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { purpose, kind, name } = self;
        match purpose {
            Purpose::Identity if self.is_open_id() => write!(f, "OpenID provider {name}"),
            Purpose::Identity => f.write_str("the LDAP directory"),
            Purpose::Audit => write!(f, "audit target {name} ({kind})"),
            Purpose::Notification => write!(f, "notification target {name} ({kind})"),
        }
    }
}

/// How MinIO reads a switch.
pub fn switch(value: &str) -> Option<bool> {
    match value {
        "1" | "t" | "T" | "true" | "TRUE" | "True" | "on" | "ON" | "On" => Some(true),
        "0" | "f" | "F" | "false" | "FALSE" | "False" | "off" | "OFF" | "Off" => Some(false),
        _ if value.eq_ignore_ascii_case("enabled") => Some(true),
        _ => value.eq_ignore_ascii_case("disabled").then_some(false),
    }
}

pub fn of(environment: &StringMap) -> BTreeSet<TargetId> {
    // Each has a key without which MinIO does not set it up.
    let kinds = [(Purpose::Identity, "openid", "config_url"), (Purpose::Identity, "ldap", "server_addr")]
        .into_iter()
        .chain(["webhook", "kafka"].map(|kind| (Purpose::Audit, kind, "enable")))
        .chain(NOTIFICATION_KINDS.map(|kind| (Purpose::Notification, kind, "enable")));
    let mut found = BTreeSet::new();
    for (purpose, kind, key) in kinds {
        let start = TargetId::new(purpose, kind, UNNAMED).variable(key);
        let ends = environment.keys().filter_map(|name| name.strip_prefix(&start));
        let names = ends.filter_map(|end| if end.is_empty() { Some(UNNAMED) } else { end.strip_prefix('_') });
        let is_on = |id: &TargetId| {
            id.value(environment, key).is_some() && id.value(environment, "enable").and_then(switch) != Some(false)
        };
        found.extend(names.map(|name| TargetId::new(purpose, kind, name)).filter(is_on));
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::render::manifest::map;

    #[test]
    fn targets_are_found_by_the_variable_that_turns_them_on() {
        let environment = map([
            ("MINIO_NOTIFY_POSTGRES_ENABLE_DB", "on"),
            ("MINIO_NOTIFY_POSTGRES_TABLE_DB", "t"),
            ("MINIO_NOTIFY_POSTGRES_TABLE_DB2", "t"),
            ("MINIO_NOTIFY_REDIS_ENABLE", "off"),
            ("MINIO_AUDIT_WEBHOOK_ENABLE", "true"),
            ("MINIO_IDENTITY_OPENID_CONFIG_URL_a", "https://a"),
            ("MINIO_IDENTITY_OPENID_CONFIG_URL_b", ""),
        ]);
        let found = Vec::from_iter(of(&environment));
        let expected = ["OpenID provider a", "audit target _ (webhook)", "notification target DB (postgresql)"];
        assert_eq!(Vec::from_iter(found.iter().map(ToString::to_string)), expected);
        assert_eq!(found[2].settings(&environment).len(), 2);
    }
}
