//! Brings the declared items of one kind in line: observe, plan, record, apply, read back.

use std::collections::{BTreeMap, BTreeSet};

use super::{Attempt, Depth, Interrupted, Pass, Store};
use crate::{
    Kind, Problem, Reason,
    concurrent::each,
    observe::Observe,
    plan::{Plan, References, Situation, Step},
    record::{Entry, Fingerprint},
    report::{Change, Outcome, Verb},
    validate::Declared,
};

/// A valid entry that this pass looks at.
struct Job<'a, T> {
    /// Its place among the entries of its kind.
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

impl<S: Store> Pass<'_, S> {
    pub(super) async fn converge<T: Observe>(&mut self, declared: &[Declared<T>]) -> Result<(), Interrupted> {
        let jobs = self.jobs(declared);
        self.look_up_references(&jobs).await?;
        let decisions = each(&jobs, |job| self.decide(job, self.record.get(T::KIND, job.name))).await?;

        let mut problems = BTreeMap::new();
        let mut work = Vec::new();
        for (job, decision) in jobs.iter().zip(decisions) {
            match decision {
                Ok(decision) if decision.plan.steps.is_empty() => {
                    self.claim(job, &decision);
                    problems.insert(job.index, self.confirm(job, decision.plan));
                }
                Ok(decision) => work.push((job, self.claim(job, &decision), decision.plan.steps)),
                Err(problem) => drop(problems.insert(job.index, Some(problem))),
            }
        }

        if !work.is_empty() {
            self.save().await?;
            let applied = each(&work, |(job, _, steps)| self.carry_out(T::KIND, job.name, steps)).await?;
            self.look_again();
            let work: Vec<_> = work.into_iter().zip(applied).collect();
            let checked = each(&work, |((job, ..), applied)| self.read_back(job, applied)).await?;
            for (((job, change, _), _), checked) in work.into_iter().zip(checked) {
                let problem = match checked {
                    Ok(plan) => {
                        self.report.changes.push(change);
                        self.confirm(job, plan)
                    }
                    Err(problem) => Some(problem),
                };
                problems.insert(job.index, problem);
            }
        }

        for (index, declared) in declared.iter().enumerate() {
            self.conclude(declared, problems.remove(&index).unwrap_or_else(|| declared.wanted.as_ref().err().cloned()));
        }
        Ok(())
    }

    fn jobs<'d, T: Observe>(&self, declared: &'d [Declared<T>]) -> Vec<Job<'d, T>> {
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
            // Of several, the one that was in use.
            let earlier = by_secret.get(label.as_str()).into_iter().flatten().filter(|other| **other != name);
            let predecessor =
                earlier.max_by_key(|other| self.record.get(T::KIND, other).map(|it| it.applied.is_some()));
            Some(Job { index, label, name, wanted, fingerprint, predecessor: predecessor.map(ToString::to_string) })
        };
        declared.iter().enumerate().filter_map(job).collect()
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
        let found = self.judge(kind, name, None, self.observer.reference(kind, name).await).await?;
        let found = found.map_err(|problem| problem.reason.because(format!("{kind} {name}: {}", problem.message)));
        Ok(found.and_then(|found| found.ok_or_else(|| References::unknown(kind, name))))
    }

    async fn decide<T: Observe>(&self, job: &Job<'_, T>, entry: Option<&Entry>) -> Attempt<Decision> {
        let situation = Situation {
            label: job.label,
            entry,
            predecessor: job.predecessor.as_deref().and_then(|name| Some((name, self.record.get(T::KIND, name)?))),
            unchanged: entry.is_some_and(|entry| entry.applied == Some(job.fingerprint)),
            references: &self.references,
            record: self.record,
        };
        let found = job.wanted.observe(job.name, &self.observer, &situation).await;
        Ok(self.judge(T::KIND, job.name, None, found).await?.and_then(|found| {
            Ok(Decision { plan: job.wanted.plan(found.as_ref(), &situation)?, exists: T::exists(found.as_ref()) })
        }))
    }

    /// Puts an item in the record, and says what its steps will have changed.
    fn claim<T: Observe>(&mut self, job: &Job<'_, T>, decision: &Decision) -> Change {
        let Decision { plan, exists } = decision;
        let change = |verb, parts| Change { verb, kind: T::KIND, label: job.label.into(), parts };
        if self.record.get(T::KIND, job.name).is_none() && plan.entry.adopted {
            self.report.changes.push(change(Verb::Adopted, BTreeSet::new()));
        }
        let deletion = self.inputs.roster.deletion(T::KIND, job.label);
        self.record.insert(T::KIND, job.name, Entry { deletion, ..plan.entry.clone() });

        let parts = plan.steps.iter().filter_map(Step::part).filter(|_| *exists).collect();
        match plan.entry.applied {
            Some(applied) if applied == job.fingerprint && !plan.entry.partial => change(Verb::Repaired, parts),
            _ if *exists => change(Verb::Updated, parts),
            _ => change(Verb::Created, parts),
        }
    }

    /// Plans again after the steps. There must be nothing left to do.
    async fn read_back<T: Observe>(&self, job: &Job<'_, T>, applied: &Result<(), Problem>) -> Attempt<Plan> {
        if let Err(problem) = applied {
            return Ok(Err(problem.clone()));
        }
        let entry = self.record.get(T::KIND, job.name).cloned().unwrap_or_default();
        let decision = self.decide(job, Some(&Entry { applied: Some(job.fingerprint), ..entry })).await?;
        Ok(decision.and_then(|Decision { plan, .. }| match plan.steps.first() {
            None => Ok(plan),
            Some(step) => Err(Reason::NotApplied.because(format!(
                "MinIO accepted {}, but does not show it as declared; look for something else that writes it",
                step.part().map_or_else(|| "it".into(), |part| format!("its {part}"))
            ))),
        }))
    }

    /// Records that a plan has no steps left, and gives what it had to leave undone.
    fn confirm<T: Observe>(&mut self, job: &Job<'_, T>, plan: Plan) -> Option<Problem> {
        let entry = Entry {
            deletion: self.inputs.roster.deletion(T::KIND, job.label),
            creating: false,
            applied: Some(job.fingerprint),
            partial: plan.obstacle.is_some(),
            ..plan.entry
        };
        self.record.insert(T::KIND, job.name, entry);
        plan.obstacle
    }

    fn conclude<T: Observe>(&mut self, declared: &Declared<T>, problem: Option<Problem>) {
        let (kind, Declared { label, name, wanted }) = (T::KIND, declared);
        if let (Kind::Policy | Kind::Group, Some(name)) = (kind, name) {
            let pending = || Reason::DependencyPending.because(format!("{kind} {name} is pending; see its reason"));
            self.references.0.insert((kind, name.clone()), problem.as_ref().map_or(Ok(None), |_| Err(pending())));
        }
        let entry = name.as_ref().and_then(|name| self.record.get(kind, name));
        let warning = wanted.as_ref().ok().zip(entry).and_then(|(wanted, entry)| wanted.warning(entry));
        self.report.outcomes.push(Outcome { kind, label: label.clone(), name: name.clone(), problem, warning });
    }
}
