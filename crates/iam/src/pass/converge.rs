//! Makes MinIO match the declared items of one kind: observe, plan, record, apply, read back.

use std::collections::{BTreeMap, BTreeSet};

use super::{Attempt, Interrupted, Pass, Progress, Store};
use crate::{
    Depth, Kind, Problem, Reason,
    concurrent::{each, each_write},
    declarations::Origin,
    item::require,
    observe::Observe,
    plan::{Plan, References, Situation, Step},
    record::{Entry, Fingerprint},
    report::{Change, Outcome, Verb},
    sources::unreadable,
    validate::{Declared, Desired, Tier},
};

/// How many items are written before an edit can end the pass.
const BATCH: usize = 250;

/// A valid entry that this pass looks at.
struct Job<'a, T> {
    /// The entry's index in the list of its kind.
    index: usize,
    label: &'a str,
    name: &'a str,
    wanted: &'a T,
    fingerprint: Fingerprint,
    predecessor: Option<String>,
}

struct Decision {
    plan: Plan,
    exists: bool,
}

impl Decision {
    fn change<T: Observe>(&self, job: &Job<'_, T>, done: &[&Step]) -> Change {
        let verb = match self.plan.entry.applied {
            Some(applied) if applied == job.fingerprint && !self.plan.entry.partial => Verb::Repaired,
            _ if self.exists => Verb::Updated,
            _ => Verb::Created,
        };
        let parts = done.iter().filter_map(|step| step.part()).filter(|_| self.exists).collect();
        Change { parts, ..Change::whole(verb, T::KIND, job.label) }
    }
}

impl<S: Store> Pass<'_, S> {
    /// Converges the entries whose indexes are `chosen`. If an entry is converged twice, its last outcome is reported.
    pub(super) async fn converge<T: Observe>(
        &mut self,
        declared: &[Declared<T>],
        chosen: impl Fn(usize) -> bool,
    ) -> Result<(), Interrupted> {
        let jobs = self.jobs(declared, &chosen);
        self.look_up_references(&jobs).await?;
        let decisions = each(&jobs, |job| self.decide(job, self.record.get(T::KIND, job.name), false)).await?;

        let mut problems = BTreeMap::new();
        let mut work = Vec::new();
        // For each job that changed the record, the entry from before, to restore if the record cannot be saved.
        let mut replaced = BTreeMap::new();
        for (job, decision) in jobs.iter().zip(decisions) {
            let before = self.record.get(T::KIND, job.name).cloned();
            match decision.and_then(|decision| self.claim(job, &decision.plan).map(|()| decision)) {
                Ok(decision) if !decision.plan.steps.is_empty() => {
                    replaced
                        .extend((before.as_ref() != self.record.get(T::KIND, job.name)).then_some((job.index, before)));
                    work.push((job, decision));
                }
                Ok(decision) => problems.extend(self.confirm(job, decision.plan).map(|it| (job.index, it))),
                Err(problem) => problems.extend([(job.index, problem)]),
            }
        }
        if !replaced.is_empty()
            && let Err(problem) = self.try_save().await?
        {
            for (job, _) in work.extract_if(.., |(job, _)| replaced.contains_key(&job.index)) {
                match replaced.get(&job.index).cloned().flatten() {
                    Some(entry) => self.record.insert(T::KIND, job.name, entry),
                    None => self.record.forget(T::KIND, job.name),
                }
                problems.insert(job.index, problem.clone());
            }
        }
        for (number, batch) in work.chunks(BATCH).enumerate() {
            // The waiting edit may revoke access, so this pass stops. The next pass does the remaining work.
            if number > 0 && self.store.is_superseded() {
                self.save().await?;
                return Err(tenantry_runtime::Error::Outdated.into());
            }
            problems.extend(self.apply_batch(batch).await?);
        }
        for (index, declared) in declared.iter().enumerate().filter(|(index, _)| chosen(*index)) {
            let problem = problems.remove(&index).or_else(|| declared.wanted.as_ref().err().cloned());
            self.set_outcome(index, declared, problem);
        }
        Ok(())
    }

    /// Saves the record. If the API server refuses, only the work that had to be recorded first is held up.
    pub(super) async fn try_save(&mut self) -> Attempt<()> {
        match self.save().await {
            Err(Interrupted::Kubernetes(error)) if error.needs_a_person() => Ok(Err(unreadable(error))),
            other => other.map(Ok),
        }
    }

    /// Marks the tiers that MinIO has as declared, so that lifecycle rules may use them. The others are tried at the
    /// end.
    pub(super) async fn check_tiers(&mut self, tiers: &[Declared<Tier>]) -> Result<(), Interrupted> {
        let jobs = self.jobs(tiers, &|_| true);
        let decisions = each(&jobs, |job| self.decide(job, self.record.get(Kind::Tier, job.name), false)).await?;
        let is_in_place = |it: &Decision| it.plan.steps.is_empty() && it.plan.obstacle.is_none();
        let unready = jobs.iter().zip(decisions).filter(|(_, decision)| !decision.as_ref().is_ok_and(is_in_place));
        let unready = BTreeSet::from_iter(unready.map(|(job, _)| job.index));
        for (index, tier) in tiers.iter().enumerate() {
            self.note_reference(tier, tier.wanted.is_ok() && !unready.contains(&index));
        }
        Ok(())
    }

    /// Applies plans and reads the items back. Returns each problem with its job's index.
    async fn apply_batch<T: Observe>(
        &mut self,
        work: &[(&Job<'_, T>, Decision)],
    ) -> Result<Vec<(usize, Problem)>, Interrupted> {
        self.confirm_before(&Vec::from_iter(work.iter().flat_map(|(_, decision)| &decision.plan.steps))).await?;
        let progress =
            each_write(T::KIND, work, |(job, decision)| self.carry_out(T::KIND, job.name, &decision.plan.steps))
                .await?;
        self.reset_observer();
        for ((job, _), progress) in work.iter().zip(&progress) {
            if let Some(entry) = self.record.get_mut(T::KIND, job.name) {
                entry.sent.extend(progress.done.iter().filter_map(|step| step.sent()));
            }
        }
        let work: Vec<_> = work.iter().zip(progress).collect();
        let checked = each(&work, |((job, it), progress)| self.read_back(job, it, progress)).await?;

        let mut problems = Vec::new();
        for (((job, decision), Progress { done, failure }), checked) in work.into_iter().zip(checked) {
            // Steps that had no effect are not reported, because every pass would report them again.
            if checked.is_ok() || (failure.is_some() && !done.is_empty()) {
                self.report.changes.push(decision.change(job, &done));
            }
            problems.extend(checked.map_or_else(Some, |plan| self.confirm(job, plan)).map(|it| (job.index, it)));
        }
        Ok(problems)
    }

    fn jobs<'d, T: Observe>(&self, declared: &'d [Declared<T>], chosen: &impl Fn(usize) -> bool) -> Vec<Job<'d, T>> {
        let mut by_secret = BTreeMap::<_, Vec<_>>::new();
        for (name, entry) in self.record.entries(T::KIND) {
            entry.secret.iter().for_each(|secret| by_secret.entry(secret.as_str()).or_default().push(name));
        }
        let job = |(index, declared): (usize, &'d Declared<T>)| {
            let (label, name, wanted) = (&declared.label, declared.name.as_deref()?, declared.wanted.as_ref().ok()?);
            let fingerprint = Fingerprint::of(&(label, wanted));
            let is_done = self.record.get(T::KIND, name).is_some_and(|it| it.applied == Some(fingerprint));
            if is_done && matches!(self.inputs.depth, Depth::Changes(due) if !due.contains(&(T::KIND, label.clone()))) {
                return None;
            }
            // If the Secret held several access keys before, the predecessor is the one that was in use.
            let earlier = by_secret.get(label.as_str()).into_iter().flatten().filter(|other| **other != name);
            let predecessor =
                earlier.max_by_key(|other| self.record.get(T::KIND, other).map(|it| it.applied.is_some()));
            Some(Job { index, label, name, wanted, fingerprint, predecessor: predecessor.map(ToString::to_string) })
        };
        declared.iter().enumerate().filter(|(index, _)| chosen(*index)).filter_map(job).collect()
    }

    /// Finds the policies and groups that entries name and the Tenant does not declare.
    async fn look_up_references<T: Observe>(&mut self, jobs: &[Job<'_, T>]) -> Result<(), Interrupted> {
        let named = jobs.iter().flat_map(|job| job.wanted.references()).map(|(kind, name)| (kind, name.clone()));
        let unknown = Vec::from_iter(named.filter(|key| !self.references.0.contains_key(key)).collect::<BTreeSet<_>>());
        let found = each(&unknown, |(kind, name)| self.look_up(*kind, name)).await?;
        self.references.0.extend(unknown.into_iter().zip(found));
        Ok(())
    }

    async fn look_up(&self, kind: Kind, name: &str) -> Attempt<Option<serde_json::Value>> {
        let found = self.classify(kind, name, None, self.observer.reference(kind, name).await).await?;
        let found = found.map_err(|problem| problem.reason.because(format!("{kind} {name}: {}", problem.message)));
        Ok(found.and_then(|found| found.ok_or_else(|| References::unknown(kind, name))))
    }

    async fn decide<T: Observe>(&self, job: &Job<'_, T>, entry: Option<&Entry>, is_new: bool) -> Attempt<Decision> {
        let situation = Situation {
            label: job.label,
            entry,
            predecessor: job.predecessor.as_deref().and_then(|name| Some((name, self.record.get(T::KIND, name)?))),
            unchanged: entry.is_some_and(|entry| entry.applied == Some(job.fingerprint)),
            is_new,
            references: &self.references,
            record: self.record,
            now: self.now,
        };
        let found = job.wanted.observe(job.name, &self.observer, &situation).await;
        Ok(self.classify(T::KIND, job.name, None, found).await?.and_then(|found| {
            Ok(Decision { plan: job.wanted.plan(found.as_ref(), &situation)?, exists: T::exists(found.as_ref()) })
        }))
    }

    fn claim<T: Observe>(&mut self, job: &Job<'_, T>, plan: &Plan) -> Result<(), Problem> {
        let entry = Entry { deletion: self.inputs.declarations.deletion(T::KIND, job.label), ..plan.entry.clone() };
        let may_adopt = T::KIND != Kind::Bucket || self.inputs.declarations.origin == Origin::Administrator;
        require(may_adopt || !entry.adopted, Reason::BucketTaken, "a bucket of that name exists; choose another")?;
        // A new access key in a Secret is a revocation, and frees the room of the old one.
        if self.record.get(T::KIND, job.name).is_none() && job.predecessor.is_none() {
            let message =
                "the record of what the operator manages is full; remove other entries, or shorten their names";
            require(self.take_room(entry.size(job.name)), Reason::RecordFull, message)?;
            self.record.insert(T::KIND, job.name, entry.clone());
            self.report.changes.extend(entry.adopted.then(|| Change::whole(Verb::Adopted, T::KIND, job.label)));
        }
        // The user stops being inherited only now, so that a failed edit that is taken back revives no deleted user.
        if T::KIND == Kind::User && !plan.entry.inherited {
            self.record.inherited.iter_mut().for_each(|inherited| inherited.release(job.label));
        }
        self.update(T::KIND, job.name, entry);
        Ok(())
    }

    fn take_room(&mut self, bytes: usize) -> bool {
        let room = self.room.get_or_insert_with(|| self.record.room());
        room.checked_sub(bytes).map(|left| *room = left).is_some()
    }

    /// Updates the record. It omits a key's policy that does not fit, and that key is not recreated until its entry
    /// names one.
    fn update(&mut self, kind: Kind, name: &str, mut entry: Entry) {
        let before = self.record.get(kind, name);
        if entry.limits.is_some() && before.is_none_or(|before| before.limits != entry.limits) {
            let growth = entry.size(name).saturating_sub(before.map_or(0, |before| before.size(name)));
            if !self.take_room(growth) {
                entry.limits.iter_mut().for_each(|limits| limits.policy = None);
            }
        }
        self.record.insert(kind, name, entry);
    }

    /// Plans again after the steps, and reports a problem if anything is left to do.
    async fn read_back<T: Observe>(
        &self,
        job: &Job<'_, T>,
        Decision { plan, exists }: &Decision,
        progress: &Progress<'_>,
    ) -> Attempt<Plan> {
        if let Some(problem) = &progress.failure {
            return Ok(Err(problem.clone()));
        }
        let entry = self.record.get(T::KIND, job.name).cloned().unwrap_or_default();
        if !S::WRITES {
            return Ok(Ok(Plan { entry, steps: Vec::new(), obstacle: plan.obstacle.clone() }));
        }
        let decision = self.decide(job, Some(&Entry { applied: Some(job.fingerprint), ..entry }), !exists).await?;
        Ok(decision.and_then(|Decision { plan, .. }| match plan.steps.first() {
            None => Ok(plan),
            Some(step) => Err(Reason::NotApplied.because(format!(
                "MinIO accepted {}, but does not show it as declared; look for something else that writes it",
                step.part().map_or_else(|| "it".into(), |part| format!("its {part}"))
            ))),
        }))
    }

    /// Records that a plan has no steps left. Returns the obstacle that kept part of the entry undone, if any.
    fn confirm<T: Observe>(&mut self, job: &Job<'_, T>, plan: Plan) -> Option<Problem> {
        let entry = Entry {
            deletion: self.inputs.declarations.deletion(T::KIND, job.label),
            creating: false,
            applied: Some(job.fingerprint),
            partial: plan.obstacle.is_some(),
            ..plan.entry
        };
        self.update(T::KIND, job.name, entry);
        plan.obstacle
    }

    pub(super) fn set_outcome<T: Observe>(&mut self, index: usize, declared: &Declared<T>, problem: Option<Problem>) {
        let (kind, Declared { label, name, wanted }) = (T::KIND, declared);
        self.note_reference(declared, problem.is_none());
        let entry = name.as_ref().and_then(|name| self.record.get(kind, name));
        let warning = wanted.as_ref().ok().zip(entry).and_then(|(wanted, entry)| wanted.warning(entry));
        let outcome = Outcome { kind, label: label.clone(), name: name.clone(), problem, warning };
        self.outcomes.entry(kind).or_default().insert(index, outcome);
    }

    fn note_reference<T: Observe>(&mut self, declared: &Declared<T>, is_ready: bool) {
        if let (kind @ (Kind::Policy | Kind::Group | Kind::Tier), Some(name)) = (T::KIND, &declared.name) {
            let pending = || Reason::DependencyPending.because(format!("{kind} {name} is pending; see its reason"));
            self.references.0.insert((kind, name.clone()), if is_ready { Ok(None) } else { Err(pending()) });
        }
    }

    /// Whether no edit is left to apply to the entry's item.
    pub(super) fn is_settled<T: Observe>(&self, declared: &Declared<T>) -> bool {
        !matches!(self.inputs.depth, Depth::Resume) && self.is_unchanged(declared)
    }

    /// The kinds and labels of the unchanged entries that access can be taken from.
    pub(super) fn unchanged<'d>(&self, desired: &'d Desired) -> BTreeSet<(Kind, &'d String)> {
        let Desired { buckets, groups, users, keys, bindings, .. } = desired;
        (self.unchanged_of(buckets).chain(self.unchanged_of(groups)).chain(self.unchanged_of(users)))
            .chain(self.unchanged_of(keys))
            .chain(self.unchanged_of(bindings))
            .collect()
    }

    fn unchanged_of<'d, T: Observe>(&self, declared: &'d [Declared<T>]) -> impl Iterator<Item = (Kind, &'d String)> {
        declared.iter().filter(|it| self.is_unchanged(it)).map(|it| (T::KIND, &it.label))
    }

    /// Whether the record says that the entry, as it is now, has been carried out in full.
    fn is_unchanged<T: Observe>(&self, Declared { label, name, wanted }: &Declared<T>) -> bool {
        let entry = name.as_ref().and_then(|name| self.record.get(T::KIND, name)).filter(|entry| !entry.partial);
        let fingerprint = |wanted| Some(Fingerprint::of(&(label, wanted)));
        entry.zip(wanted.as_ref().ok()).is_some_and(|(entry, wanted)| entry.applied == fingerprint(wanted))
    }
}
