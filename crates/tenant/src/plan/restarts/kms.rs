//! Changes of the KMS. What it encrypted is unreadable without it, so each change needs an approval, and its key is
//! kept.

use std::collections::BTreeSet;

use tenantry_api::StringMap;
use tenantry_runtime::digest;

use crate::{
    environment::kms::{self, KEY_FILE, KEY_VOLUME},
    plan::{
        stage::{Action, Inputs, Output},
        workload::Workload,
    },
    problem::some_of,
    record::Record,
};

const OF_THE_FILE: [&str; 2] = [KEY_FILE, KEY_VOLUME];

/// The names of the kept Secrets that exist, or will before the record is stored.
pub struct KeptKeys(BTreeSet<String>);

impl KeptKeys {
    pub fn of(inputs: &Inputs<'_>) -> Self {
        Self(inputs.seen.kept.iter().filter_map(|secret| secret.name.clone()).collect())
    }
}

/// The KMS that servers with `environment` would have if they started now, in the form of [`Record::kms`].
pub fn fingerprints(inputs: &Inputs<'_>, record: &Record, environment: &StringMap) -> StringMap {
    let settings = kms::settings(inputs.spec, &inputs.seen.sources, environment);
    settings.into_iter().map(|(name, value)| (name, record.fingerprint(&value))).collect()
}

/// The KMS of the environment in force. Its key is stored in a Secret that is kept with the volumes.
pub fn in_force(
    inputs: &Inputs<'_>,
    record: &Record,
    environment: &StringMap,
    keys: &mut KeptKeys,
    out: &mut Output,
) -> StringMap {
    let now = fingerprints(inputs, record, environment);
    let mut in_force = now.clone();
    // The key file has no copy, so only the record knows what the servers started with.
    let recorded = record.kms.iter().flatten().find(|(name, _)| OF_THE_FILE.contains(&name.as_str()));
    if let Some((name, fingerprint)) = recorded {
        in_force.retain(|name, _| !OF_THE_FILE.contains(&name.as_str()));
        in_force.insert(name.clone(), fingerprint.clone());
    }
    if let Some(name) = key_secret(inputs, &in_force).filter(|name| in_force == now && keys.0.insert(name.clone())) {
        let mut data = kms::settings(inputs.spec, &inputs.seen.sources, environment);
        data.insert("version".into(), "1".into());
        let message = format!("Stored the KMS's key in Secret {name}, which is kept with the volumes");
        out.step_before_record(Action::CreateKeptSecret { name, role: "kms", data }.with_event("KmsKeyKept", message));
    }
    in_force
}

/// Whether a pod that was made from the spec now would read another key from its file.
pub fn key_file_changes(inputs: &Inputs<'_>, record: &Record, running: &Workload) -> bool {
    let both = running.environment.as_ref().zip(record.kms.as_ref());
    both.is_some_and(|(environment, in_force)| {
        let now = fingerprints(inputs, record, environment);
        OF_THE_FILE.iter().any(|name| in_force.get(*name).is_some_and(|old| now.get(*name) != Some(old)))
    })
}

/// What a new `environment` may cost, if it changes a KMS that may have encrypted something.
pub fn warning(inputs: &Inputs<'_>, record: &Record, environment: &StringMap, keys: &KeptKeys) -> Option<String> {
    if !record.formatted {
        return None;
    }
    let Some(old) = &record.kms else {
        return Some(
            "the environment that the servers last ran is lost, and if it had another KMS, nothing that this \
                 encrypted can be read afterwards"
                .into(),
        );
    };
    let new = fingerprints(inputs, record, environment);
    if old.is_empty() || *old == new {
        return None;
    }
    let differing: BTreeSet<_> = old.keys().chain(new.keys()).filter(|it| old.get(*it) != new.get(*it)).collect();
    let cost = if new.is_empty() {
        "the KMS is removed, after which nothing that it encrypted can be read".to_owned()
    } else {
        let differing = some_of(&Vec::from_iter(differing.into_iter().cloned()));
        format!(
            "the KMS changes in {differing}, after which nothing that it encrypted can be read without the same keys"
        )
    };
    let kept = key_secret(inputs, old).filter(|name| keys.0.contains(name));
    Some(cost + &kept.map(|name| format!("; Secret {name} keeps the old key")).unwrap_or_default())
}

/// The name of the Secret that keeps a KMS's key. `None` if its settings only say where the keys are.
fn key_secret(inputs: &Inputs<'_>, kms: &StringMap) -> Option<String> {
    let is_secret = |name: &String| name == KEY_FILE || name.ends_with("_KEY") || name.ends_with("_PASSWORD");
    kms.keys().any(is_secret).then(|| inputs.names.child(&format!("kms-{}", digest(kms))))
}
