//! Narrows policies before their holders are restricted, and widens them afterwards.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use tenantry_minio::iam::Names;

use crate::{
    Kind, Reason,
    concurrent::{each, each_read},
    pass::{Interrupted, Pass, Store},
    plan::revocation::{PolicyChange, PolicyState},
    policy::{Comparison, Document, Scope, has_effect},
    validate::{Declared, Desired, Policy},
};

/// The policies, by name, that are written only after their holders have been restricted.
pub type LaterPolicies = BTreeMap<String, PolicyState>;

impl<S: Store> Pass<'_, S> {
    /// Converges the policies that give their holders nothing new, and returns the others.
    pub(in crate::pass) async fn narrow_policies(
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
        let states = each_read(&edited, state).await.into_iter().map(|state| state.unwrap_or(PolicyState::Widening));
        let mut later = LaterPolicies::from_iter(edited.iter().map(|(name, _)| (*name).clone()).zip(states));
        later.retain(|_, state| *state != PolicyState::Ready);
        let is_later = |index| {
            policies.get(index).and_then(|it: &Declared<_>| it.name.as_ref()).is_some_and(|it| later.contains_key(it))
        };
        self.converge(policies, |index| !is_later(index)).await?;
        Ok(later)
    }

    /// Converges the `later` policies, and again those that waited for a bucket's versioning.
    pub(in crate::pass) async fn widen_policies(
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
                    self.set_outcome(index, policy, Some(Reason::DependencyPending.because(message)));
                }
                state => due.extend(state.map(|_| index)),
            }
        }
        self.converge(policies, |index| due.contains(&index)).await
    }

    /// Says how each named policy changes. Also returns the document that each available one has after this pass.
    pub(super) async fn policy_changes(
        &self,
        desired: &Desired,
        later: &LaterPolicies,
        names: Names,
    ) -> Result<(BTreeMap<String, PolicyChange>, BTreeMap<String, Document>), Interrupted> {
        let declared =
            BTreeMap::from_iter(desired.policies.iter().filter_map(|it| Some((it.name.as_ref()?, &it.wanted))));
        let (names, client) = (Vec::from_iter(names), self.inputs.client);
        let stored =
            each(
                &names,
                |name| async move { self.classify(Kind::Policy, name, None, client.policy(name).await).await },
            );
        let (mut changes, mut documents) = (BTreeMap::new(), BTreeMap::new());
        for (name, stored) in names.iter().zip(stored.await?) {
            let wanted = declared.get(name).and_then(|it| it.as_ref().ok()).map(|it| it.document.clone());
            let is_pending = self.references.0.get(&(Kind::Policy, name.clone())).is_some_and(Result::is_err);
            let state = match later.get(name) {
                Some(state) => *state,
                None if !is_pending && (wanted.is_some() || matches!(stored, Ok(Some(_)))) => PolicyState::Ready,
                None => PolicyState::Unavailable,
            };
            let versions = Vec::from_iter(stored.iter().flatten().cloned().chain(wanted.iter().map(Document::to_json)));
            let has = |effect| stored.is_err() || versions.iter().any(|it: &Value| has_effect(it, effect));
            changes.insert(name.clone(), PolicyChange { state, allows: has("Allow"), denies: has("Deny") });
            let document = wanted.or_else(|| Document::parse(versions.first()?, Scope::Identity).ok());
            documents.extend(document.filter(|_| state != PolicyState::Unavailable).map(|it| (name.clone(), it)));
        }
        Ok((changes, documents))
    }
}
