//! Finds what no entry declares: credentials that open the Tenant, and buckets that its policies name.

use std::collections::{BTreeMap, BTreeSet};

use super::{Interrupted, Pass, Store};
use crate::{
    Change, Depth, Kind, Outcome, Reason, Verb,
    concurrent::each_read,
    plan::{Item, Step},
    validate::{Declared, Desired, User, looks_generated},
};

/// Status lists no more than this.
const MAX_UNMANAGED: usize = 50;

impl<S: Store> Pass<'_, S> {
    /// Counts the access keys that users have made for themselves, and deletes them where an entry says so.
    pub(super) async fn review_keys(&mut self, desired: &Desired) -> Result<(), Interrupted> {
        let managed = |(index, user): (usize, &'_ Declared<User>)| {
            let name = user
                .name
                .clone()
                .filter(|name| self.record.get(Kind::User, name).is_some_and(|it| it.label(name) == user.label))?;
            Some((index, name, user.wanted.as_ref().ok()?.prunes_keys))
        };
        let users = Vec::from_iter(desired.users.iter().enumerate().filter_map(managed));
        let has_changed = self.revocations.iter().chain(&self.report.changes).any(|change| change.kind == Kind::User);
        let is_due = self.inputs.depth.is_sweep() || (has_changed && users.iter().any(|(.., prunes)| *prunes));
        if users.is_empty() || !is_due {
            return Ok(());
        }
        let declared = BTreeSet::from_iter(desired.keys.iter().filter_map(|key| key.name.as_ref()));
        let by_user = self.observer.keys().await.map(|keys| {
            let mut by_user = BTreeMap::<_, Vec<_>>::new();
            for (name, key) in keys {
                if !declared.contains(name) && self.record.get(Kind::AccessKey, name).is_none() {
                    by_user.entry(key.parent.clone()).or_default().push(name.clone());
                }
            }
            by_user
        });
        let by_user = self.classify(Kind::Policy, "", None, by_user).await?;
        // A declared key whose Secret cannot be read may be any of its user's keys, so none of those is deleted.
        let unknown = BTreeSet::from_iter(desired.keys.iter().filter(|key| key.name.is_none()).map(|key| &key.label));
        let unsure = self.inputs.declarations.entries.users.iter();
        let unsure = unsure.filter(|it| it.access_keys.iter().flatten().any(|key| unknown.contains(&key.name)));
        let unsure = BTreeSet::from_iter(unsure.map(|user| &user.name));

        for (index, name, prunes) in users {
            let Some(Declared { label, wanted: Ok(wanted), .. }) = desired.users.get(index) else { continue };
            let mut keys = match &by_user {
                Ok(by_user) => by_user.get(&name).cloned().unwrap_or_default(),
                Err(problem) => {
                    self.report
                        .removals
                        .extend(prunes.then(|| Outcome::undeclared(Kind::User, label.clone(), problem.clone())));
                    continue;
                }
            };
            if prunes && !unsure.contains(label) && !keys.is_empty() {
                keys = self.prune(label, keys).await?;
            }
            if let Some(entry) = self.record.get_mut(Kind::User, &name)
                && let Some(outcome) = self.outcomes.get_mut(&Kind::User).and_then(|all| all.get_mut(&index))
            {
                entry.undeclared_keys = Some(keys.len()).filter(|count| *count > 0);
                outcome.warning = wanted.warning(entry);
            }
        }
        Ok(())
    }

    /// Warns of policies that name a bucket which is neither declared nor there, as a misspelt `Deny` denies nothing.
    pub(super) async fn review_policies(&mut self, desired: &Desired) {
        let declared = BTreeSet::from_iter(desired.buckets.iter().map(|bucket| bucket.label.as_str()));
        for (index, policy) in desired.policies.iter().enumerate() {
            for bucket in policy.wanted.iter().flat_map(|it| it.document.buckets()).filter(|it| !declared.contains(it))
            {
                if self.observer.has_bucket(bucket).await == Ok(false)
                    && let Some(outcome) = self.outcomes.get_mut(&Kind::Policy).and_then(|all| all.get_mut(&index))
                {
                    outcome.warning = Some(Reason::UnknownBucket.because(format!(
                        "it names bucket {bucket}, which does not exist; declare that under buckets, or correct the name"
                    )));
                    break;
                }
            }
        }
    }

    /// Deletes a user's undeclared keys, and returns those that could not be deleted.
    async fn prune(&mut self, label: &str, keys: Vec<String>) -> Result<Vec<String>, Interrupted> {
        self.store.confirm().await?;
        let mut left = Vec::new();
        for name in keys {
            match self.carry_out(Kind::AccessKey, &name, &[Step::RemoveKey]).await?.failure {
                None => {
                    let parts = ["undeclared access keys deleted"].into();
                    self.report.changes.push(Change { parts, ..Change::whole(Verb::Updated, Kind::User, label) });
                }
                Some(problem) => {
                    self.report.removals.push(Outcome::undeclared(Kind::User, label.into(), problem));
                    left.push(name);
                }
            }
        }
        Ok(left)
    }

    /// Warns of generated users that an earlier, lost record managed, for as long as they exist.
    pub(super) async fn review_unmanaged(&mut self, users: &[Declared<User>]) -> Result<(), Interrupted> {
        let client = self.inputs.client;
        if self.record.unsearched
            && let Ok(inventory) = self.classify(Kind::Policy, "", None, client.inventory().await).await?
        {
            let found = inventory.users.into_keys().filter(|name| looks_generated(name));
            self.record.unmanaged =
                found.filter(|name| self.record.get(Kind::User, name).is_none()).take(MAX_UNMANAGED).collect();
            self.record.unsearched = false;
        }
        let mut names = Vec::from_iter(std::mem::take(&mut self.record.unmanaged));
        names.retain(|name| {
            self.record.get(Kind::User, name).is_none() && users.iter().all(|it| it.name.as_ref() != Some(name))
        });
        let found = match self.inputs.depth {
            Depth::Sweep | Depth::Resume => each_read(&names, |name| client.user(name)).await,
            Depth::Changes(_) => Vec::new(),
        };
        for (index, name) in names.into_iter().enumerate() {
            if !matches!(found.get(index), Some(Ok(None))) {
                let warning = Reason::Unmanaged.because(
                    "a user with generated credentials was in the data before the operator's record, and they still \
                     work; restore the Secrets that were kept with the volumes, or see mc admin user list and remove it",
                );
                let label = format!("{}...", name.chars().take(4).collect::<String>());
                let warning = Some(warning);
                self.report.unmanaged.push(Outcome { kind: Kind::User, label, name: None, problem: None, warning });
                self.record.unmanaged.insert(name);
            }
        }
        Ok(())
    }
}
