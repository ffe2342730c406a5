//! Revokes access that no entry gives any more, even if the entry is invalid. `plan::revocation` makes the decisions.

mod buckets;
mod candidates;
mod holders;
mod logins;
mod policies;

use std::collections::{BTreeMap, BTreeSet};

use tenantry_minio::Error;

use super::{Interrupted, Pass, Store, remove::unsynced_claims};
use crate::{
    Change, Kind, Outcome, Verb,
    concurrent::each_write,
    plan::{Step, claims},
    validate::Declared,
};

/// An item that access is taken from.
struct Target<'a> {
    name: &'a str,
    label: &'a str,
}

impl<S: Store> Pass<'_, S> {
    /// Takes the steps that were found for some items. A failure is reported, and holds up no other item.
    async fn revoke(
        &mut self,
        kind: Kind,
        found: Vec<(Target<'_>, Result<Vec<Step>, Error>)>,
    ) -> Result<(), Interrupted> {
        let (mut work, mut failures) = (Vec::new(), Vec::new());
        for (target, steps) in found {
            match self.classify(kind, target.name, None, steps).await? {
                Ok(steps) => work.extend((!steps.is_empty()).then_some((target, steps))),
                Err(problem) => failures.push((target.label, problem)),
            }
        }
        let progress = each_write(kind, &work, |(target, steps)| self.carry_out(kind, target.name, steps)).await?;
        for ((target, _), progress) in work.iter().zip(progress) {
            let parts = BTreeSet::from_iter(progress.done.iter().filter_map(|step| step.part()));
            let change = Change { parts, ..Change::whole(Verb::Updated, kind, target.label) };
            self.revocations.extend((!progress.done.is_empty()).then_some(change));
            failures.extend(progress.failure.map(|problem| (target.label, problem)));
            self.reset_observer();
        }
        for (label, problem) in failures {
            let problem = problem.reason.because(format!("access could not be taken away: {}", problem.message));
            self.report.removals.push(Outcome::undeclared(kind, label.into(), problem));
        }
        Ok(())
    }

    /// Maps each recorded or declared item's name in MinIO to the label of the entry that is responsible for it.
    fn labels<T>(&self, kind: Kind, declared: &[Declared<T>]) -> BTreeMap<String, String> {
        let recorded = self.record.entries(kind).map(|(name, entry)| (name, entry.label(name)));
        let recorded = recorded.filter(|(_, label)| self.inputs.declarations.declares(kind, label));
        let claimed = claims(kind, self.record, &unsynced_claims(declared));
        recorded.chain(claimed).map(|(name, label)| (name.into(), label.into())).collect()
    }
}
