//! Changes of the KMS. What it encrypted is unreadable without it, so none goes ahead unapproved, and its key is kept.

use std::collections::BTreeSet;

use tenantry_api::StringMap;
use tenantry_runtime::digest;

use super::{Action, Planner, settings::Change, workload::Workload};
use crate::{
    environment::kms::{self, KEY_FILE, KEY_VOLUME},
    problem::some_of,
};

const OF_THE_FILE: [&str; 2] = [KEY_FILE, KEY_VOLUME];

impl Planner<'_> {
    /// The KMS that servers with `environment` would have if they started now, in the form of the record.
    pub(super) fn kms_of(&self, environment: &StringMap) -> StringMap {
        let settings = kms::settings(&self.tenant.spec, &self.seen.sources, environment);
        settings.into_iter().map(|(name, value)| (name, self.record.fingerprint(&value))).collect()
    }

    /// Records the KMS of the environment in force, and keeps its key.
    pub(super) fn note_kms(&mut self, environment: &StringMap) {
        let now = self.kms_of(environment);
        let mut in_force = now.clone();
        // The key file has no copy, so only the record knows what the servers started with.
        let recorded = self.record.kms.iter().flatten().find(|(name, _)| OF_THE_FILE.contains(&name.as_str()));
        if let Some((name, fingerprint)) = recorded {
            in_force.retain(|name, _| !OF_THE_FILE.contains(&name.as_str()));
            in_force.insert(name.clone(), fingerprint.clone());
        }
        if let Some(name) = self.key_secret(&in_force).filter(|name| in_force == now && !self.is_kept(name)) {
            let mut data = kms::settings(&self.tenant.spec, &self.seen.sources, environment);
            data.insert("version".into(), "1".into());
            let message = format!("Stored the KMS's key in Secret {name}, which is kept with the volumes");
            self.plan.groundwork.push(Action::Keep { name, role: "kms", data }.announced("KmsKeyKept", message));
        }
        self.record.kms = Some(in_force);
    }

    /// Whether a pod that was made from the spec now would read another key from its file.
    pub(super) fn key_file_changes(&self, running: &Workload) -> bool {
        let both = running.environment.as_ref().zip(self.record.kms.as_ref());
        both.is_some_and(|(environment, in_force)| {
            let now = self.kms_of(environment);
            OF_THE_FILE.iter().any(|name| in_force.get(*name).is_some_and(|old| now.get(*name) != Some(old)))
        })
    }

    /// What `change` may cost, if it touches a KMS that may have encrypted something.
    pub(super) fn kms_warning(&self, change: &Change) -> Option<String> {
        if !self.record.formatted {
            return None;
        }
        let Some(old) = &self.record.kms else {
            return Some(
                "the environment that the servers last ran is lost, and if it had another KMS, nothing that this \
                 encrypted can be read afterwards"
                    .into(),
            );
        };
        let new = self.kms_of(&change.environment);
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
        let kept = self.key_secret(old).filter(|name| self.is_kept(name));
        Some(cost + &kept.map(|name| format!("; Secret {name} keeps the old key")).unwrap_or_default())
    }

    /// The Secret for a KMS, unless its settings only say where the keys are.
    fn key_secret(&self, kms: &StringMap) -> Option<String> {
        let is_secret = |name: &String| name == KEY_FILE || name.ends_with("_KEY") || name.ends_with("_PASSWORD");
        kms.keys().any(is_secret).then(|| self.names.child(&format!("kms-{}", digest(kms))))
    }

    /// Whether the Secret exists, or will before the record is stored.
    fn is_kept(&self, secret: &str) -> bool {
        self.seen.kept.iter().any(|kept| kept.name.as_deref() == Some(secret))
            || self
                .plan
                .groundwork
                .iter()
                .any(|step| matches!(&step.action, Action::Keep { name, .. } if name == secret))
    }
}
