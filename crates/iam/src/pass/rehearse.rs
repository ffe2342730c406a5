//! A pass that observes and plans, and takes every step as done in place of doing it.

use tenantry_api::iam::Versioning;
use tenantry_minio::bucket::Contents;

use super::{Inputs, Interrupted, Pass, Store};
use crate::{
    Change, Kind, Outcome, Problem, Reason, Record, Report, Verb,
    concurrent::each,
    observe::{Observe, Observer},
    plan::{Dropped, Fate, References, dropped},
    validate::{Declared, Desired},
};

struct Nowhere;

impl Store for Nowhere {
    async fn save(&mut self, _: &Record) -> Result<(), tenantry_runtime::Error> {
        Ok(())
    }
}

/// What [`super::sync`] would report if MinIO took every step. `record` is bound to these servers.
pub async fn rehearse(inputs: Inputs<'_>, mut record: Record) -> Result<Report, Interrupted> {
    let client = inputs.client;
    client.await_iam().await.map_err(Interrupted::Loading)?;
    let Desired { tiers, replication, buckets, policies, groups, users, keys, bindings } = inputs.desired(&mut record);

    let mut report = Report::default();
    let mut pass = Pass {
        inputs,
        record: &mut record,
        store: &mut Nowhere,
        report: &mut report,
        observer: Observer::new(client),
        references: References::default(),
    };
    pass.foresee(&tiers).await?;
    pass.foresee(&buckets).await?;
    pass.foresee(&policies).await?;
    pass.foresee(&groups).await?;
    pass.foresee(&users).await?;
    pass.foresee(&keys).await?;
    pass.foresee(&bindings).await?;
    pass.foresee(&replication).await?;
    pass.count_on_versioning();
    for kind in [
        Kind::LdapBinding,
        Kind::AccessKey,
        Kind::User,
        Kind::Group,
        Kind::Policy,
        Kind::Replication,
        Kind::Bucket,
        Kind::Tier,
    ] {
        pass.foresee_removals(kind);
    }
    Ok(report)
}

impl Pass<'_, Nowhere> {
    async fn foresee<T: Observe>(&mut self, declared: &[Declared<T>]) -> Result<(), Interrupted> {
        let jobs = self.jobs(declared);
        self.look_up_references(&jobs).await?;
        let decisions = each(&jobs, |job| self.decide(job, self.record.get(T::KIND, job.name))).await?;
        let mut problems = std::collections::BTreeMap::new();
        for (job, decision) in jobs.iter().zip(decisions) {
            let problem = decision.map_or_else(Some, |decision| {
                self.claim(job, &decision.plan);
                let steps = Vec::from_iter(&decision.plan.steps);
                self.report.changes.extend((!steps.is_empty()).then(|| decision.change(job, &steps)));
                self.confirm(job, decision.plan)
            });
            problems.extend(problem.map(|problem| (job.index, problem)));
        }
        for (index, declared) in declared.iter().enumerate() {
            self.conclude(declared, problems.remove(&index).or_else(|| declared.wanted.as_ref().err().cloned()));
        }
        Ok(())
    }

    /// Replication was judged by its bucket as that is now, and not as this pass leaves it.
    fn count_on_versioning(&mut self) {
        let Report { outcomes, changes, .. } = &mut *self.report;
        for bucket in &self.inputs.spec.buckets {
            let is_versioned = bucket.versioning == Some(Versioning::Enabled) || bucket.object_lock == Some(true);
            let is_changed = changes
                .iter()
                .any(|it| (it.kind, &it.label) == (Kind::Bucket, &bucket.name) && it.verb != Verb::Adopted);
            let mut of_bucket =
                outcomes.iter_mut().filter(|it| (it.kind, &it.label) == (Kind::Replication, &bucket.name));
            let waits = |it: &mut Problem| matches!(it.reason, Reason::VersioningRequired | Reason::DependencyPending);
            if is_versioned && is_changed && of_bucket.any(|it| it.problem.take_if(waits).is_some()) {
                changes.push(Change::whole(Verb::Created, Kind::Replication, &bucket.name));
            }
        }
    }

    fn foresee_removals(&mut self, kind: Kind) {
        let has_ldap = self.inputs.info.services.has_ldap();
        for Dropped { label, replaced, fate, .. } in
            dropped(kind, self.record, self.inputs.roster, &self.report.outcomes, has_ldap)
        {
            let (verb, contents) = match fate {
                Fate::Release => (Verb::Retained, None),
                Fate::Remove(Contents::Keep) => (Verb::Removed, Some("once it is empty")),
                Fate::Remove(Contents::Destroy) => (Verb::Removed, Some("with all its objects")),
                Fate::Wait(problem) => {
                    let problem = Some(problem);
                    self.report.removals.push(Outcome { kind, label, name: None, problem, warning: None });
                    continue;
                }
            };
            let parts = [replaced.then_some("former access key"), contents.filter(|_| kind == Kind::Bucket)];
            self.report.changes.push(Change { verb, kind, label, parts: parts.into_iter().flatten().collect() });
        }
    }
}
