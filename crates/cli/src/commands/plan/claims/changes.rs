//! What the operator does about the difference between two specs. No I/O.

use std::collections::{BTreeMap, BTreeSet};

use kube::{Resource, ResourceExt};
use serde::Serialize;
use serde_json::{Value, json};
use tenantry_api::{
    Tenant,
    iam::{Bucket, BucketDeletionPolicy},
    non_empty,
    self_service::{BucketAccess, BucketClaim, CredentialsStatus, Format, names::ROTATE},
};
use tenantry_tenant::preview::Change;

use crate::consent::{Place, binding};

pub fn change(action: &str, kind: &str, name: impl Into<String>, details: Vec<String>) -> Change {
    Change { action: action.into(), kind: kind.into(), name: name.into(), details }
}

/// Without the Tenant, its defaults are not known.
pub fn of_claim(before: Option<&BucketClaim>, after: &BucketClaim, tenant: Option<&Tenant>) -> Vec<Change> {
    // A claim that is not bound has had no effect.
    let before = before.filter(|it| binding(it).is_some());
    let (bucket, wanted) = (after.bucket_name(), settings(after, tenant));
    let mut changes = Vec::new();
    match (before, non_empty(&after.spec.existing_bucket)) {
        (None, Some(_)) => changes.push(change("bind", "Bucket", &bucket, Vec::new())),
        (None, None) => changes.push(change("create", "Bucket", &bucket, differences(&Bucket::default(), &wanted))),
        (Some(before), None) => {
            let details = differences(&settings(before, tenant), &wanted);
            changes.extend((!details.is_empty()).then(|| change("update", "Bucket", &bucket, details)));
        }
        (Some(_), Some(_)) => {}
    }

    let policy = |claim: &BucketClaim| claim.spec.deletion_policy.unwrap_or_default();
    if before.map(policy).unwrap_or_default() != policy(after) && non_empty(&after.spec.existing_bucket).is_none() {
        let effect = match policy(after) {
            BucketDeletionPolicy::Retain => "keeps the bucket",
            BucketDeletionPolicy::DeleteIfEmpty => "deletes the bucket once it is empty",
            BucketDeletionPolicy::Delete => "deletes the bucket with all its objects",
        };
        changes.push(change(
            "set",
            "DeletionPolicy",
            word(policy(after)),
            vec![format!("deleting the claim {effect}")],
        ));
    }

    let shares = |claim: &BucketClaim| {
        by_name(claim.spec.shared_with.iter().flatten().map(|it| (it.namespace.clone(), word(it.access))))
    };
    changes.extend(rights("Namespace", &before.map(shares).unwrap_or_default(), &shares(after)));

    let secret =
        |claim: &BucketClaim| Vec::from_iter(non_empty(&claim.spec.secret_name).map(|it| ("Secret", it.into())));
    let served = before.filter(|it| has_credentials(it.status.as_ref().and_then(|it| it.credentials.as_ref())));
    changes.extend(outputs(&served.map(secret).unwrap_or_default(), &secret(after), &[]));
    changes.extend(served.and_then(|before| rotation(before, after, &secret(after))));
    changes
}

pub fn of_access(before: Option<&BucketAccess>, after: &BucketAccess) -> Vec<Change> {
    let before = before.filter(|it| has_credentials(it.status.as_ref().and_then(|it| it.credentials.as_ref())));
    let grants = |access: &BucketAccess| {
        by_name(access.spec.buckets.iter().map(|it| {
            let prefix = non_empty(&it.prefix).map(|prefix| format!(" under {prefix:?}")).unwrap_or_default();
            (Place::of_claim(it, &Place::of(access).namespace).to_string(), format!("{}{prefix}", word(it.access)))
        }))
    };
    let mut changes = rights("BucketClaim", &before.map(grants).unwrap_or_default(), &grants(after));

    let shape = |access: &BucketAccess| {
        let (spec, first) = (&access.spec, access.spec.buckets.first());
        let first = first.map(|it| Place::of_claim(it, &Place::of(access).namespace).to_string());
        json!({"format": spec.format.unwrap_or_default(), "template": spec.template, "rotation": spec.rotation, "bucket": first})
    };
    let details = differences(&before.map(shape), &shape(after));
    changes.extend(outputs(&before.map(made_for).unwrap_or_default(), &made_for(after), &details));
    changes.extend(before.and_then(|before| rotation(before, after, &made_for(after))));
    changes
}

/// The claim's bucket as a Tenant would declare it, but with no name.
pub fn settings(claim: &BucketClaim, tenant: Option<&Tenant>) -> Bucket {
    let defaults = tenant.and_then(|it| it.spec.self_service.as_ref()?.defaults.clone());
    claim.spec.settings.entry("", &defaults.unwrap_or_default())
}

/// A phrase for each field that differs, with its values unless they are lists or maps. A template may hold a credential.
pub fn differences(old: &impl Serialize, new: &impl Serialize) -> Vec<String> {
    let (old, new) = (json!(old), json!(new));
    let fields: BTreeSet<_> = [&old, &new].into_iter().filter_map(Value::as_object).flat_map(|it| it.keys()).collect();
    let describe = |field: &String| match (old.get(field).unwrap_or_default(), new.get(field).unwrap_or_default()) {
        (old, new) if old == new => None,
        (_, Value::Null) => Some(format!("{field} omitted")),
        (_, Value::Array(_) | Value::Object(_)) => Some(field.clone()),
        (Value::Null, new) => Some(format!("{field} {}", word(new))),
        (old, new) => Some(format!("{field} from {} to {}", word(old), word(new))),
    };
    fields.into_iter().filter_map(describe).collect()
}

fn word(value: impl Serialize) -> String {
    match json!(value) {
        Value::String(text) => text,
        other => other.to_string(),
    }
}

fn has_credentials(status: Option<&CredentialsStatus>) -> bool {
    status.is_some_and(|it| it.secret_name.is_some() || it.service_account_name.is_some())
}

type Rights = BTreeMap<String, BTreeSet<String>>;

fn by_name(entries: impl Iterator<Item = (String, String)>) -> Rights {
    let mut rights = Rights::new();
    entries.for_each(|(name, right)| rights.entry(name).or_default().extend([right]));
    rights
}

fn rights(kind: &str, old: &Rights, new: &Rights) -> Vec<Change> {
    let list = |rights: &BTreeSet<String>| Vec::from_iter(rights.iter().map(String::as_str)).join(" and ");
    let describe = |name: &String| match (old.get(name).map(list), new.get(name).map(list)) {
        (None, Some(new)) => Some(change("grant", kind, name, vec![new])),
        (Some(old), None) => Some(change("revoke", kind, name, vec![old])),
        (Some(old), Some(new)) if old != new => {
            Some(change("regrant", kind, name, vec![format!("from {old} to {new}")]))
        }
        _ => None,
    };
    BTreeSet::from_iter(old.keys().chain(new.keys())).into_iter().filter_map(describe).collect()
}

/// The kind and the name of what carries an object's credentials.
type Output = (&'static str, String);

fn made_for(access: &BucketAccess) -> Vec<Output> {
    if let Some(account) = non_empty(&access.spec.service_account_name) {
        return vec![("ServiceAccount", account.into())];
    }
    let name = non_empty(&access.spec.secret_name).map_or_else(|| access.name_any(), String::from);
    // Loki's holds the CA, which a Tenant has unless TLS is off or its certificate is a public one.
    let config_map = matches!(access.spec.format, Some(Format::ObjectBucketClaim | Format::Loki))
        .then(|| ("ConfigMap", name.clone()));
    [("Secret", name)].into_iter().chain(config_map).collect()
}

fn outputs(old: &[Output], new: &[Output], details: &[String]) -> Vec<Change> {
    let made = new.iter().filter_map(|output @ (kind, name)| match (*kind, old.contains(output)) {
        ("ServiceAccount", false) => Some(change("grant", kind, name, vec!["sessions from STS".into()])),
        ("Secret", true) if !details.is_empty() => Some(change("update", kind, name, details.into())),
        ("Secret", false) if old.is_empty() => Some(change("create", kind, name, details.into())),
        (_, false) => Some(change("create", kind, name, Vec::new())),
        (_, true) => None,
    });
    let gone = old.iter().filter(|it| !new.contains(it));
    let end = |(kind, name): &Output| {
        change(if *kind == "ServiceAccount" { "revoke" } else { "delete" }, kind, name, Vec::new())
    };
    made.chain(gone.map(end)).collect()
}

fn rotation<K: Resource>(before: &K, after: &K, outputs: &[Output]) -> Option<Change> {
    let asked = after.annotations().get(ROTATE).filter(|it| !it.is_empty())?;
    let (kind, name) = outputs.iter().find(|it| it.0 == "Secret")?;
    (before.annotations().get(ROTATE) != Some(asked)).then(|| change("rotate", kind, name, Vec::new()))
}
