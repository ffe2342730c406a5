//! Takes away what no entry gives any more, whatever else is wrong with it: a user's login, a bucket's policy and rules,
//! and a part of a policy.

use std::collections::{BTreeMap, BTreeSet};

use tenantry_api::iam;
use tenantry_minio::{Error, iam::Login};

use super::{Interrupted, Pass, Store, remove::unsettled};
use crate::{
    Change, Kind, Outcome, Reason, Verb,
    concurrent::{each, each_write},
    plan::{
        Fate, Step, claims,
        revocation::{PolicyState, close, withdraw},
    },
    policy::{Comparison, Scope},
    record::Fingerprint,
    validate::{self, Bucket, Declared, Desired, Policy, closed_buckets, disabled_users},
};

/// An item that access is taken from.
pub(super) struct Target<'a> {
    pub name: &'a str,
    pub label: &'a str,
}

/// By name, the policies that are written only once their holders are ready for them.
pub(super) type LaterPolicies = BTreeMap<String, PolicyState>;

impl<S: Store> Pass<'_, S> {
    /// Takes the steps that were found for some items. A failure is reported, and holds up no other item.
    pub(super) async fn revoke(
        &mut self,
        kind: Kind,
        found: Vec<(Target<'_>, Result<Vec<Step>, Error>)>,
    ) -> Result<(), Interrupted> {
        let (mut work, mut failures) = (Vec::new(), Vec::new());
        for (target, steps) in found {
            match self.judge(kind, target.name, None, steps).await? {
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
            self.look_again();
        }
        for (label, problem) in failures {
            let problem = problem.reason.because(format!("access could not be taken away: {}", problem.message));
            self.report.removals.push(Outcome::undeclared(kind, label.into(), problem));
        }
        Ok(())
    }

    /// By name in MinIO, the label of the entry that answers for each recorded or declared item.
    pub(super) fn labels<T>(&self, kind: Kind, declared: &[Declared<T>]) -> BTreeMap<String, String> {
        let recorded = self.record.entries(kind).map(|(name, entry)| (name, entry.label(name)));
        let recorded = recorded.filter(|(_, label)| self.inputs.roster.declares(kind, label));
        let claimed = claims(kind, self.record, &unsettled(declared));
        recorded.chain(claimed).map(|(name, label)| (name.into(), label.into())).collect()
    }

    /// Ends logins that are removed, disabled or rotated, and closes buckets.
    pub(super) async fn shut_out(&mut self, desired: &Desired) -> Result<(), Interrupted> {
        if !self.inputs.info.services.has_ldap() {
            self.shut_out_users(desired).await?;
        }
        let due = desired.buckets.iter().enumerate().filter(|(_, it)| !self.is_settled(it)).map(|(index, _)| index);
        let due = Vec::from_iter(due);
        self.confine_buckets(&desired.buckets, &due, false).await?;

        // Declaring a bucket again brings its policy back, so that need not wait out the grace period.
        let mut doomed = self.dropped(Kind::Bucket, &unsettled(&desired.buckets));
        doomed.retain(|it| {
            matches!(it.fate, Fate::Scheduled(_)) && self.record.get(Kind::Bucket, &it.name).is_some_and(|it| it.public)
        });
        let (client, observer) = (self.inputs.client, &self.observer);
        let found = look(&doomed, |it| async move {
            let stored =
                if observer.has_bucket(&it.name).await? { client.bucket_policy(&it.name).await? } else { None };
            Ok(Vec::from_iter(stored.and_then(|stored| close(&it.name, &stored, None, false))))
        });
        let targets = doomed.iter().map(|it| Target { name: &it.name, label: &it.label });
        self.revoke(Kind::Bucket, targets.zip(found.await).collect()).await
    }

    async fn shut_out_users(&mut self, desired: &Desired) -> Result<(), Interrupted> {
        let users = &desired.users;
        let (labels, disabled) = (self.labels(Kind::User, users), disabled_users(self.inputs.spec));
        let named = BTreeMap::from_iter(users.iter().filter_map(|user| Some((user.name.as_ref()?, user))));
        let dropped = self.dropped(Kind::User, &unsettled(users));
        // With the credentials to set, or with none to disable.
        let mut due = Vec::new();
        for it in dropped.iter().filter(|it| matches!(it.fate, Fate::Remove(_))) {
            due.push((Target { name: &it.name, label: &it.label }, None));
        }
        for (name, label) in &labels {
            let user = named.get(name).filter(|user| user.label == *label);
            let is_managed = self.record.get(Kind::User, name).is_some_and(|it| it.applied.is_some() && !it.inherited);
            let login = desired.login(label, name).filter(|_| is_managed);
            if !user.is_some_and(|user| self.is_settled(user)) && (disabled.contains(label) || login.is_some()) {
                due.push((Target { name, label }, login.filter(|_| !disabled.contains(label))));
            }
        }
        let client = self.inputs.client;
        let found = look(&due, |(target, credentials)| async move {
            let Some(credentials) = credentials else {
                let user = match client.user(target.name).await {
                    Err(error) if error.code() == Some("XMinioIAMActionNotAllowed") => None,
                    answer => answer?,
                };
                return Ok(Vec::from_iter(user.filter(|user| user.enabled).map(|_| Step::DisableUser)));
            };
            let is_rotated = client.try_login(credentials).await? == Login::WrongSecret;
            Ok(Vec::from_iter(
                is_rotated.then(|| Step::SetPassword { credentials: (*credentials).clone(), enabled: true }),
            ))
        })
        .await;
        self.revoke(Kind::User, due.into_iter().map(|(target, _)| target).zip(found).collect()).await
    }

    /// Converges the `chosen` buckets. Those that MinIO did not take keep no policy or rule beyond their entries.
    pub(super) async fn converge_buckets(
        &mut self,
        buckets: &[Declared<Bucket>],
        chosen: impl Fn(usize) -> bool,
    ) -> Result<(), Interrupted> {
        self.converge(buckets, &chosen).await?;
        let pending = BTreeMap::from_iter(self.pending(Kind::Bucket).map(|(index, problem)| (index, problem.reason)));
        let mut due = Vec::new();
        for (index, bucket) in buckets.iter().enumerate().filter(|(index, _)| chosen(*index)) {
            let (Some(name), Ok(wanted)) = (&bucket.name, &bucket.wanted) else { continue };
            if pending.contains_key(&index) {
                due.extend(S::WRITES.then_some(index));
            } else if wanted.is_versioned() {
                self.references.0.insert((Kind::Bucket, name.clone()), Ok(None));
            }
        }
        for index in self.confine_buckets(buckets, &due, true).await? {
            let Some(Declared { name: Some(name), wanted: Ok(wanted), .. }) = buckets.get(index) else { continue };
            if let Some(entry) = self.record.get_mut(Kind::Bucket, name)
                && pending.get(&index) == Some(&Reason::NotApplied)
            {
                entry.withdrawn = wanted.lifecycle().map(Fingerprint::of);
            }
        }
        Ok(())
    }

    /// Gives the places of those that had a rule withdrawn.
    async fn confine_buckets(
        &mut self,
        buckets: &[Declared<Bucket>],
        due: &[usize],
        were_tried: bool,
    ) -> Result<Vec<usize>, Interrupted> {
        let (spec, closed) = (self.inputs.spec, closed_buckets(self.inputs.spec));
        let entry = |index: &usize| {
            Some((*index, spec.buckets.get(*index)?, buckets.get(*index).filter(|it| it.name.is_some())?))
        };
        let due = Vec::from_iter(due.iter().filter_map(entry));
        let found = look(&due, |(_, entry, declared)| {
            self.confinement(entry, closed.contains(&entry.name), were_tried || declared.wanted.is_err(), were_tried)
        })
        .await;
        let withdraws = |steps: &Vec<Step>| steps.iter().any(|step| step.part() == Some("lifecycle"));
        let withdrawn = due.iter().zip(&found).filter(|(_, steps)| steps.as_ref().is_ok_and(withdraws));
        let withdrawn = withdrawn.map(|((index, ..), _)| *index).collect();
        let targets = due.iter().map(|(_, entry, _)| Target { name: &entry.name, label: &entry.name });
        self.revoke(Kind::Bucket, targets.zip(found).collect()).await.map(|()| withdrawn)
    }

    async fn confinement(
        &self,
        entry: &iam::Bucket,
        is_closed: bool,
        is_pending: bool,
        was_tried: bool,
    ) -> Result<Vec<Step>, Error> {
        let (client, name) = (self.inputs.client, &entry.name);
        // Of a bucket that is not managed yet, only the express wish to close it counts.
        let is_managed = is_pending && self.record.get(Kind::Bucket, name).is_some();
        let policy = if is_closed { Some(None) } else { validate::anonymous_access(entry).ok().flatten() };
        let policy = policy.filter(|policy| is_managed || policy.is_none());
        let rules = entry.lifecycle.as_deref().filter(|_| is_managed);
        let mut steps = Vec::new();
        if (policy.is_none() && rules.is_none()) || !self.observer.has_bucket(name).await? {
            return Ok(steps);
        }
        if let Some(wanted) = policy {
            steps.extend(client.bucket_policy(name).await?.and_then(|stored| close(name, &stored, wanted, was_tried)));
        }
        if let Some(rules) = rules {
            let valid = validate::lifecycle_rules(rules, &self.inputs.server()).into_iter().flatten().collect();
            steps.extend(withdraw(&client.bucket_lifecycle(name).await?, &valid));
        }
        Ok(steps)
    }

    /// Converges the policies that give their holders nothing new, and names the others.
    pub(super) async fn narrow_policies(
        &mut self,
        policies: &[Declared<Policy>],
    ) -> Result<LaterPolicies, Interrupted> {
        let edited = policies.iter().filter(|it| !self.is_settled(it));
        let edited = Vec::from_iter(edited.filter_map(|it| Some((it.name.as_ref()?, it.wanted.as_ref().ok()?))));
        let client = self.inputs.client;
        let state = |(name, wanted): &(&String, &Policy)| {
            let (name, wanted) = ((*name).clone(), (*wanted).clone());
            async move {
                Ok(match client.policy(&name).await?.map(|stored| wanted.document.compare(&stored, Scope::Identity)) {
                    // Its bucket may get versioning in this very pass.
                    None if wanted.appends() => PolicyState::New,
                    None | Some(Comparison::Same | Comparison::Narrower) => PolicyState::Ready,
                    Some(Comparison::Wider | Comparison::Different) => PolicyState::Widening,
                })
            }
        };
        let states = look(&edited, state).await.into_iter().map(|state| state.unwrap_or(PolicyState::Widening));
        let mut later = LaterPolicies::from_iter(edited.iter().map(|(name, _)| (*name).clone()).zip(states));
        later.retain(|_, state| *state != PolicyState::Ready);
        let is_later = |index| {
            policies.get(index).and_then(|it: &Declared<_>| it.name.as_ref()).is_some_and(|it| later.contains_key(it))
        };
        self.converge(policies, |index| !is_later(index)).await?;
        Ok(later)
    }

    /// Converges the `later` policies, and again those that waited for a bucket's versioning.
    pub(super) async fn widen_policies(
        &mut self,
        policies: &[Declared<Policy>],
        later: &LaterPolicies,
    ) -> Result<(), Interrupted> {
        let waiting = self.pending(Kind::Policy).filter(|(_, problem)| problem.reason == Reason::VersioningRequired);
        let mut due = BTreeSet::from_iter(waiting.map(|(index, _)| index));
        let is_blocked = self.report.removals.iter().any(|failure| failure.kind != Kind::Bucket);
        for (index, policy) in policies.iter().enumerate() {
            match policy.name.as_ref().and_then(|name| later.get(name)) {
                Some(PolicyState::Widening) if is_blocked => {
                    let message =
                        "it would give more to an item that access could not be taken from; see that one's reason";
                    self.conclude(index, policy, Some(Reason::DependencyPending.because(message)));
                }
                state => due.extend(state.map(|_| index)),
            }
        }
        self.converge(policies, |index| due.contains(&index)).await
    }
}

/// Reads for each of `items`, several at a time. Each has its own result.
pub(super) async fn look<'a, T, R, F>(items: &'a [T], read: impl Fn(&'a T) -> F) -> Vec<Result<R, Error>>
where
    F: Future<Output = Result<R, Error>>,
{
    // With the server away, each read would wait out its deadline.
    let outcome = each(items, |item| {
        let reading = read(item);
        async {
            match reading.await {
                Err(error @ Error::Unreachable(_)) => Err(error),
                other => Ok(other),
            }
        }
    });
    outcome.await.unwrap_or_else(|error| items.iter().map(|_| Err(error.clone())).collect())
}
