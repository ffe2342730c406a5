//! Inputs for unit tests.

use tenantry_api::TenantSpec;
use tenantry_minio::iam::Names;

use crate::{
    Kind, Problem, Record,
    plan::{Item, Plan, References, Situation},
    record::{Entry, Fingerprint},
};

pub fn spec(yaml: &str) -> TenantSpec {
    serde_saphyr::from_str(yaml).unwrap()
}

pub fn names(names: &[&str]) -> Names {
    names.iter().map(ToString::to_string).collect()
}

/// An item's surroundings, in which policy `known` is ready and user `alice` is in sync.
pub struct Around {
    entry: Option<Entry>,
    predecessor: Option<Entry>,
}

impl Around {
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
            references: &References([((Kind::Policy, "known".into()), Ok(None))].into()),
            record: &record,
        };
        wanted.plan(found, &situation)
    }
}
