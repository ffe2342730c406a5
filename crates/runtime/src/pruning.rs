//! Holds a controller back from a spec that has lost fields without an edit.
//!
//! Under another Tenant CRD the API server hides the fields that its schema lacks, and drops them for good at the next
//! write. Either would look like the removal of all that they declared.

use std::{
    collections::BTreeSet,
    sync::Arc,
    time::{Duration, Instant},
};

use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::{
    api::{Patch, PatchParams},
    core::DeserializeGuard,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tenantry_api::{
    Tenant,
    names::{self, Names},
};

use crate::{Context, Controller, Doing, Error, Next, Owner, Record, Severity, digest, record};

const POLL_EVERY: Duration = Duration::from_secs(15);
/// Kubernetes drops an Event after an hour.
const REPEAT_EVERY: Duration = Duration::from_secs(1800);
const FOREIGN_CRD: &str = "the Tenant CRD is not Tenantry's and hides Tenantry's fields, so nothing is changed, status \
    included; stop what applied it, such as a release of MinIO's operator, and apply Tenantry's CRD again";

/// What a Tenant's spec was when it was last known to be whole.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct SpecRecord {
    tenant_uid: String,
    generation: i64,
    spec_digest: String,
    /// The fields that are set, two levels deep, such as `users.policies`.
    fields: BTreeSet<String>,
    /// Pruning has been seen since, so not even a new generation may lack one of `fields`.
    pruned: bool,
}

impl Record for SpecRecord {
    const VERSION: u32 = 1;
}

impl SpecRecord {
    fn of(tenant: &Tenant) -> Self {
        let mut spec = without_defaults(serde_json::to_value(&tenant.spec).unwrap_or_default()).unwrap_or_default();
        // These are turned on by `{}`.
        let switches =
            [("networkPolicy", tenant.spec.network_policy.is_some()), ("kms", tenant.spec.built_in_kms().is_some())];
        for (name, _) in switches.into_iter().filter(|(_, is_on)| *is_on) {
            if let Some(fields) = spec.as_object_mut() {
                fields.entry(name).or_insert(true.into());
            }
        }
        let mut fields = BTreeSet::new();
        for (name, value) in spec.as_object().into_iter().flatten() {
            let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
            let inner: BTreeSet<_> = items.iter().filter_map(Value::as_object).flat_map(|it| it.keys()).collect();
            fields.extend(inner.into_iter().map(|inner| format!("{name}.{inner}")).chain([name.clone()]));
        }
        Self {
            tenant_uid: tenant.metadata.uid.clone().unwrap_or_default(),
            generation: tenant.metadata.generation.unwrap_or_default(),
            spec_digest: digest(&spec),
            fields,
            pruned: false,
        }
    }

    /// Why `seen` may be a pruned form of this spec. `lost_conditions` says that it was written under another CRD.
    fn objection(&self, seen: &Self, lost_conditions: bool) -> Option<String> {
        let lost = Vec::from_iter(self.fields.difference(&seen.fields).map(String::as_str));
        let is_pruned = match seen.generation == self.generation {
            true => seen.spec_digest != self.spec_digest,
            false => !lost.is_empty() && (self.pruned || lost_conditions),
        };
        let what = if lost.is_empty() { "changed".into() } else { format!("lost {}", lost.join(", ")) };
        is_pruned.then(|| {
            format!(
                "another Tenant CRD has pruned the spec, so nothing is changed; apply the whole Tenant again, or \
                 accept it as it is with annotation {}={}. It has {what}",
                names::ACCEPT_SPEC,
                seen.generation
            )
        })
    }
}

/// Removes the values that only state a default, because a later release serialises more of them.
fn without_defaults(value: Value) -> Option<Value> {
    let value: Value = match value {
        Value::Array(items) => items.into_iter().filter_map(without_defaults).collect(),
        Value::Object(fields) => {
            fields.into_iter().filter_map(|(name, it)| Some((name, without_defaults(it)?))).collect()
        }
        other => other,
    };
    Some(value).filter(|it| ![Value::Null, json!(false), json!(""), json!([]), json!({})].contains(it))
}

enum Hold {
    ForeignCrd,
    SpecPruned(String),
}

/// A controller that does nothing while its Tenant's spec is pruned.
pub struct Unpruned<C, F> {
    make: F,
    /// The controller. It is dropped while it is held back, because what it remembers goes stale.
    inner: Option<C>,
    /// The generation that the last pass found whole.
    checked: Option<i64>,
    reported: Option<(&'static str, Instant)>,
}

/// Makes controllers that do nothing while their Tenant's spec is pruned.
pub fn unless_pruned<C, F: Fn() -> C + Clone>(make: F) -> impl Fn() -> Unpruned<C, F> {
    move || Unpruned { make: make.clone(), inner: None, checked: None, reported: None }
}

impl<C: Controller, F: Fn() -> C + Send + 'static> Controller for Unpruned<C, F> {
    const OWNER: Owner = C::OWNER;

    async fn reconcile(&mut self, cx: &Context) -> Next {
        let generation = cx.tenant.metadata.generation;
        let is_checked = self.checked.take() == generation && cx.is_tick;
        let hold = match if is_checked { Ok(None) } else { check(cx).await } {
            Ok(hold) => hold,
            Err(error) if error.needs_a_person() => {
                cx.report_stalled(error.reason(), &error.to_string()).await;
                return Next::Retry;
            }
            Err(error) => {
                tracing::debug!(%error, "cannot check the spec");
                return Next::Retry;
            }
        };
        cx.metrics.set_pruned(&cx.tenant, hold.is_some());
        let (reason, message) = match &hold {
            None => {
                (self.checked, self.reported) = (generation, None);
                return self.inner.get_or_insert_with(&self.make).reconcile(cx).await;
            }
            // Writing status would store the Tenant without its hidden fields. Unwritten, they return with our CRD.
            Some(Hold::ForeignCrd) => ("ForeignCrd", FOREIGN_CRD),
            Some(Hold::SpecPruned(message)) => {
                cx.report_stalled("SpecPruned", message).await;
                ("SpecPruned", message.as_str())
            }
        };
        self.inner = None;
        if C::OWNER == Owner::Tenant
            && self.reported.is_none_or(|(reported, at)| reported != reason || at.elapsed() > REPEAT_EVERY)
        {
            self.reported = Some((reason, Instant::now()));
            cx.event(Severity::Warning, reason, message).await;
        }
        Next::After(POLL_EVERY)
    }
}

async fn check(cx: &Context) -> Result<Option<Hold>, Error> {
    let mut probed = cx.worker.probed.lock().await;
    let name = Names::of(&cx.tenant).record("spec");
    let seen = SpecRecord::of(&cx.tenant);
    let recorded = load(cx, &name).await?.filter(|it| it.tenant_uid == seen.tenant_uid);
    let status = cx.tenant.status.as_ref();
    // No other schema has conditions, so a Tenant that shows some was read under ours.
    let shows_conditions = status.is_some_and(|it| !it.conditions.is_empty());
    let lost_conditions = !shows_conditions && status.is_some_and(|it| it.current_state.is_some());
    let is_accepted = cx.tenant.annotation(names::ACCEPT_SPEC) == Some(&seen.generation.to_string());
    // Any write to the Tenant gives the worker another one.
    probed.take_if(|(tenant, at)| !tenant.ptr_eq(&Arc::downgrade(&cx.tenant)) || at.elapsed() > POLL_EVERY);
    let hold = if !shows_conditions && probed.is_none() && !schema_is_ours(cx).await? {
        Some(Hold::ForeignCrd)
    } else {
        if !shows_conditions {
            probed.get_or_insert_with(|| (Arc::downgrade(&cx.tenant), Instant::now()));
        }
        let recorded = recorded.as_ref().filter(|_| !is_accepted);
        recorded.and_then(|it| it.objection(&seen, lost_conditions)).map(Hold::SpecPruned)
    };
    let next = match (&hold, recorded.clone()) {
        (Some(_), recorded) => recorded.map(|it| SpecRecord { pruned: true, ..it }),
        // The other controller has already recorded a later generation.
        (None, Some(recorded)) if recorded.generation > seen.generation => Some(recorded),
        (None, _) => Some(seen),
    };
    if let Some(next) = next.filter(|next| recorded.as_ref() != Some(next)) {
        match store(cx, &name, &next).await {
            // The pass goes on without the record, because a quota on Secrets must not delay a revocation.
            Err(error) if hold.is_none() && !error.is_terminating() => tracing::warn!("{error}"),
            outcome => outcome?,
        }
    }
    Ok(hold)
}

/// Tests the schema with a dry run. That needs no right to CRDs, and is answered by the very schema that prunes.
async fn schema_is_ours(cx: &Context) -> Result<bool, Error> {
    let (api, params) = (cx.api::<DeserializeGuard<Tenant>>(), PatchParams::default().dry_run());
    let probe = Patch::Merge(json!({"status": {"iam": {"pendingCount": 0}}}));
    match api.patch_status(cx.tenant.name(), &params, &probe).await.doing(|| "check the Tenant's schema".into()) {
        // MinIO's own schema requires most of its status.
        Err(error) if error.code() == Some(422) && error.to_string().contains("Required value") => Ok(false),
        answer => match answer?.0 {
            Ok(fresh) if fresh.status.as_ref().is_none_or(|it| it.iam.is_none()) => Ok(false),
            Ok(fresh) if fresh.spec == cx.tenant.spec => Ok(true),
            _ => Err(Error::Outdated),
        },
    }
}

async fn load(cx: &Context, name: &str) -> Result<Option<SpecRecord>, Error> {
    let Some(secret) = cx.secret(name).await? else { return Ok(None) };
    let bytes =
        secret.data.get(record::KEY).ok_or_else(|| Error::Foreign { kind: "Secret".into(), name: name.into() })?;
    record::decode(bytes).map(Some).map_err(|problem| Error::Record { name: name.into(), problem })
}

/// Writes the record. Its Secret lacks the Tenant's label, as neither controller owns it, and goes with the Tenant.
async fn store(cx: &Context, name: &str, value: &SpecRecord) -> Result<(), Error> {
    let mut secret = Secret::default();
    secret.metadata.name = Some(name.into());
    let labels = [(names::MANAGED_BY, names::OPERATOR), (names::ROLE, "spec-record")];
    secret.metadata.labels = Some(labels.map(|(key, value)| (key.into(), value.into())).into());
    secret.metadata.owner_references = Some(vec![cx.owner_reference()]);
    secret.data = Some([(record::KEY.into(), ByteString(record::encode(name, value)?))].into());
    let params = PatchParams::apply(names::OPERATOR).force();
    let written = cx.write_secret(name, cx.api().patch(name, &params, &Patch::Apply(secret))).await;
    cx.note_terminating(written.doing(|| format!("write Secret {name}"))).map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(generation: i64, spec: Value) -> SpecRecord {
        SpecRecord::of(&serde_json::from_value(json!({"metadata": {"generation": generation}, "spec": spec})).unwrap())
    }

    fn whole(generation: i64) -> SpecRecord {
        at(generation, json!({"users": [{"name": "a", "policies": ["p"]}], "groups": [{"name": "g"}]}))
    }

    fn pruned(generation: i64) -> SpecRecord {
        at(generation, json!({"users": [{"name": "a"}]}))
    }

    #[test]
    fn a_spec_may_change_only_with_its_generation() {
        let message = whole(1).objection(&pruned(1), false).unwrap();
        assert!(message.ends_with("accept-spec=1. It has lost groups, groups.name, users.policies"), "{message}");
        assert_eq!(whole(1).objection(&whole(1), true), None);
        assert_eq!(whole(1).objection(&pruned(2), false), None, "an edit");
    }

    #[test]
    fn an_edit_that_met_another_schema_counts_only_if_it_is_whole() {
        let marked = SpecRecord { pruned: true, ..whole(1) };
        assert!(marked.objection(&pruned(2), false).is_some());
        assert!(whole(1).objection(&pruned(2), true).is_some(), "while the operator was away");
        assert_eq!(marked.objection(&whole(2), true), None);
    }

    #[test]
    fn version_1_holds_only_what_was_stated() {
        // printf '{"users":[{"name":"a"}]}' | sha256sum
        let stored = br#"{"version":1,"tenantUid":"","generation":1,"specDigest":"4b4c498da957552c",
            "fields":["users","users.name"],"pruned":false}"#;
        let spec = json!({"users": [{"name": "a", "groups": []}], "features": {"bucketDNS": false}, "image": ""});
        assert_eq!(record::decode(stored), Ok(at(1, spec)));
    }

    #[test]
    fn a_field_that_is_turned_on_by_being_there_is_missed() {
        let record = |spec| SpecRecord::of(&serde_json::from_value(json!({"spec": spec})).unwrap());
        let whole = record(json!({"image": "i", "networkPolicy": {}, "kms": {"builtIn": {}}}));
        assert!(whole.objection(&record(json!({"image": "i"})), false).unwrap().ends_with("lost kms, networkPolicy"));
    }
}
