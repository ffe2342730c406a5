//! Inputs for unit tests.

use tenantry_api::{StringMap, TenantSpec};
use tenantry_minio::iam::Names;

use crate::{
    Kind, Problem, Record, Sources,
    plan::{Item, Plan, References, Situation},
    record::{Entry, Fingerprint},
    validate::{Replication, replication},
};

pub fn spec(yaml: &str) -> TenantSpec {
    serde_saphyr::from_str(yaml).unwrap()
}

pub fn names(names: &[&str]) -> Names {
    names.iter().map(ToString::to_string).collect()
}

/// One Secret.
pub fn sources(name: &str, data: &[(&str, &str)]) -> Sources {
    let mut sources = Sources::default();
    let data: StringMap = data.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect();
    sources.add_secret(name, data.into());
    sources
}

/// Replication rules, each from its fields but `credentials`.
pub fn rules(entries: &[&str]) -> Replication {
    let entry = |fields| serde_saphyr::from_str(&format!("{{credentials: {{name: s}}, {fields}}}")).unwrap();
    replication(&Vec::from_iter(entries.iter().map(entry)), &sources("s", &[("username", "u"), ("password", "p")]))
}

/// An item's surroundings, in which policy and group `known` are ready, policy `torn` and tier `LATE` are pending and
/// user `alice` is in sync.
pub struct Fixture {
    entry: Option<Entry>,
    predecessor: Option<Entry>,
}

impl Fixture {
    pub fn new() -> Self {
        Self { entry: None, predecessor: None }
    }

    pub fn recorded(entry: Entry) -> Self {
        Self { entry: Some(entry), predecessor: None }
    }

    pub fn succeeding(predecessor: Entry) -> Self {
        Self { entry: None, predecessor: Some(predecessor) }
    }

    pub fn plan<T: Item>(&self, wanted: &T, found: Option<&T::Found>) -> Result<Plan, Problem> {
        let mut record = Record::default();
        record.insert(Kind::User, "alice", Entry { applied: Some(Fingerprint::of(&0)), ..Entry::default() });
        let situation = Situation {
            label: "label",
            entry: self.entry.as_ref(),
            predecessor: self.predecessor.as_ref().map(|entry| ("old", entry)),
            unchanged: false,
            is_new: false,
            references: &References(
                [
                    ((Kind::Policy, "known".into()), Ok(None)),
                    ((Kind::Group, "known".into()), Ok(None)),
                    ((Kind::Policy, "torn".into()), Err(crate::Reason::DependencyPending.because(""))),
                    ((Kind::Tier, "LATE".into()), Err(crate::Reason::DependencyPending.because(""))),
                ]
                .into(),
            ),
            record: &record,
            now: "2025-01-01T00:00:00Z".parse().unwrap(),
        };
        wanted.plan(found, &situation)
    }
}
