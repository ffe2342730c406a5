//! Turns a team's spec into entries, within what the Tenant allows. No I/O.

use serde::Serialize;
use tenantry_api::{
    iam::{self, Anonymous, BucketDeletionPolicy},
    names::is_object_name,
    non_empty,
    self_service::{
        BucketAccessSpec, BucketClaimSpec, BucketSettings, MAX_SPEC_BYTES, Permission, SelfService,
        names::{self, CLAIM_TAG, DELETED_TAG, NAMESPACE_TAG},
    },
};
use tenantry_minio::bucket::Tags;

use crate::{Problem, Reason, formats, item::require};

const RESERVED_TAGS: [&str; 3] = [NAMESPACE_TAG, CLAIM_TAG, DELETED_TAG];

/// A claim's namespace and name.
pub type Claimant<'a> = (&'a str, &'a str);

pub fn check_size(spec: &impl Serialize) -> Result<(), Problem> {
    let bytes = serde_json::to_vec(spec).map_or(0, |json| json.len());
    let message = format!("the spec takes {bytes} bytes as JSON, and the limit is {MAX_SPEC_BYTES}; shorten it");
    require(bytes <= MAX_SPEC_BYTES, Reason::TooLarge, message)
}

/// The tags by which a claim knows its bucket without the record.
pub fn owner_tags((namespace, name): Claimant<'_>) -> Tags {
    [(NAMESPACE_TAG.into(), namespace.into()), (CLAIM_TAG.into(), name.into())].into()
}

/// The name of the bucket that a spec asks for.
pub fn bucket_name((namespace, name): Claimant<'_>, spec: &BucketClaimSpec) -> String {
    let stated = non_empty(&spec.existing_bucket).or(non_empty(&spec.bucket_name));
    stated.map_or_else(|| names::bucket(namespace, name), Into::into)
}

fn permit(consent: &SelfService, permission: Permission, what: &str) -> Result<(), Problem> {
    let message = format!(
        "the Tenant does not allow {what}; remove that, or ask the administrator to add {permission:?} to \
         selfService.allow"
    );
    require(consent.allows(permission), Reason::NotAllowed, message)
}

/// Checks the name of a bucket that is about to be bound.
pub fn check_chosen_name((namespace, name): Claimant<'_>, bucket: &str, consent: &SelfService) -> Result<(), Problem> {
    if bucket == names::bucket(namespace, name) {
        return Ok(());
    }
    permit(consent, Permission::ChosenNames, "bucketName")?;
    let message = "bucketName ends as a derived name does, and those are kept for their own claims; choose another";
    require(!names::is_derived_bucket(bucket), Reason::InvalidName, message)
}

/// Checks a claim that has `existingBucket`.
pub fn check_borrower(spec: &BucketClaimSpec) -> Result<(), Problem> {
    let is_bare = spec.settings == BucketSettings::default()
        && non_empty(&spec.bucket_name).is_none()
        && spec.deletion_policy.unwrap_or_default() == BucketDeletionPolicy::Retain;
    let message = "the Tenant keeps the settings of an existingBucket, and no claim deletes it; remove the settings, \
                   bucketName and deletionPolicy";
    require(is_bare, Reason::InvalidSetting, message)
}

/// Whether the Tenant's entries lend a bucket to a namespace. If two entries have its name, both must.
pub fn is_lent<'a>(entries: impl Iterator<Item = &'a iam::Bucket>, namespace: &str) -> bool {
    let mut entries = entries.peekable();
    entries.peek().is_some() && entries.all(|entry| entry.claimable_by.iter().flatten().any(|it| it == namespace))
}

/// The same words whether or not the bucket exists.
pub fn not_lent(bucket: &str, namespace: &str) -> Problem {
    Reason::NotLent.because(format!(
        "the Tenant lends no bucket {bucket:?} to namespace {namespace}; ask the administrator to list it under that \
         bucket's claimableBy"
    ))
}

/// The entry of a claim's own bucket, and the first fault of its spec. The entry leaves out what is not allowed, so
/// that a bucket which is bound loses it. `is_locked` is `None` for a bucket that is yet to be made.
pub fn bucket_entry(
    claimant: Claimant<'_>,
    bucket: &str,
    spec: &BucketClaimSpec,
    consent: &SelfService,
    is_locked: Option<bool>,
) -> (iam::Bucket, Option<Problem>) {
    let (mut own, mut defaults) = (spec.settings.clone(), consent.defaults.clone().unwrap_or_default());
    let mut fault = None;
    let mut is_refused = |is_asked: bool, permission, what| {
        let refusal = permit(consent, permission, what).err().filter(|_| is_asked);
        refusal.map(|problem| fault.get_or_insert(problem)).is_some()
    };
    is_refused(spec.deletion_policy == Some(BucketDeletionPolicy::Delete), Permission::Delete, "deletionPolicy Delete");
    own.anonymous.take_if(|it| is_refused(*it != Anonymous::None, Permission::Anonymous, "anonymous access"));
    own.notifications.take_if(|all| is_refused(!all.is_empty(), Permission::Notifications, "notifications"));
    let locks = own.object_lock == Some(true) || own.retention.iter().any(|it| *it != iam::Retention::default());
    let keeps_retention = is_refused(locks, Permission::ObjectLock, "objectLock or retention");

    // A default that came later asks nothing impossible of a bucket that exists.
    defaults.object_lock.take_if(|_| is_locked.is_some());
    defaults.retention.take_if(|_| !own.object_lock.or(is_locked).or(defaults.object_lock).unwrap_or_default());
    let mut entry = own.entry(bucket, &defaults);
    entry.quota.get_or_insert_with(|| k8s_openapi::apimachinery::pkg::api::resource::Quantity("0".into()));
    entry.lifecycle.get_or_insert_default();
    entry.anonymous.get_or_insert(Anonymous::None);
    entry.encryption.get_or_insert_default();
    entry.notifications.get_or_insert_default();
    if keeps_retention {
        (entry.object_lock, entry.retention) = (None, None);
    } else if entry.object_lock.or(is_locked) == Some(true) {
        entry.retention.get_or_insert_default();
    }
    if own.tags.iter().any(|tags| RESERVED_TAGS.iter().any(|key| tags.contains_key(*key))) {
        let message = format!("only the operator sets the tags {}; remove them", RESERVED_TAGS.join(", "));
        fault.get_or_insert(Reason::InvalidSetting.because(message));
    }
    let tags = entry.tags.get_or_insert_default();
    tags.remove(DELETED_TAG);
    tags.extend(owner_tags(claimant));
    (entry, fault)
}

/// Checks how the credentials are delivered. Each grant is checked when it is given.
pub fn check_delivery(spec: &BucketAccessSpec) -> Result<(), Problem> {
    for (field, name) in [("secretName", &spec.secret_name), ("serviceAccountName", &spec.service_account_name)] {
        let is_valid =
            |name: &str| is_object_name(name) && name.split('.').all(|it| !it.is_empty() && it.trim_matches('-') == it);
        let message =
            format!("{field} is not a valid name; use a-z, 0-9, '-' and '.', with a letter or digit at each end");
        require(non_empty(name).is_none_or(is_valid), Reason::InvalidName, message)?;
    }
    let has_secret = non_empty(&spec.secret_name).is_some() || spec.template.is_some() || spec.rotation.is_some();
    let is_both = non_empty(&spec.service_account_name).is_some() && (has_secret || spec.format.is_some());
    let message = "serviceAccountName makes no Secret; remove it, or secretName, format, template and rotation";
    require(!is_both, Reason::InvalidSetting, message)?;
    let check = |template| formats::check_template(spec.format.unwrap_or_default(), template);
    spec.template.iter().try_for_each(check).map_err(|fault| Reason::InvalidTemplate.because(fault))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(spec: &str, consent: &str, is_locked: Option<bool>) -> (iam::Bucket, Option<Reason>) {
        let consent = serde_saphyr::from_str(&format!("{{namespaceSelector: {{}}, {consent}}}")).unwrap();
        let (entry, fault) =
            bucket_entry(("ns", "c"), "b", &serde_saphyr::from_str(spec).unwrap(), &consent, is_locked);
        (entry, fault.map(|it| it.reason))
    }

    #[test]
    fn an_omitted_setting_takes_the_default_or_is_cleared() {
        let (entry, fault) = entry("versioning: Suspended", "defaults: {quota: 1Gi, versioning: Enabled}", None);
        assert_eq!((entry.quota.unwrap().0.as_str(), entry.versioning), ("1Gi", Some(iam::Versioning::Suspended)));
        assert_eq!((entry.lifecycle, entry.anonymous, fault), (Some(vec![]), Some(Anonymous::None), None));
    }

    #[test]
    fn what_is_not_allowed_is_reported_and_left_out() {
        let cases = [
            ("anonymous: Download", "Anonymous"),
            ("notifications: [{arn: a, events: [e]}]", "Notifications"),
            ("objectLock: true", "ObjectLock"),
            ("retention: {mode: Compliance, days: 1}", "ObjectLock"),
            ("deletionPolicy: Delete", "Delete"),
        ];
        for (spec, permission) in cases {
            assert_eq!(entry(spec, "", None), (entry("{}", "", None).0, Some(Reason::NotAllowed)), "{spec}");
            assert_eq!(entry(spec, &format!("allow: [{permission}]"), None).1, None, "{spec}");
        }
    }

    #[test]
    fn a_default_lock_is_asked_only_of_new_buckets() {
        let defaults = "defaults: {objectLock: true, retention: {mode: Governance, days: 1}}";
        let asked = |is_locked| {
            let (entry, _) = entry("{}", defaults, is_locked);
            (entry.object_lock, entry.retention.is_some())
        };
        assert_eq!([None, Some(true), Some(false)].map(asked), [(Some(true), true), (None, true), (None, false)]);
    }

    #[test]
    fn no_claim_passes_its_bucket_off_as_another_s() {
        let (entry, fault) = entry("tags: {tenantry.dev/namespace: other}", "", None);
        assert_eq!((entry.tags, fault), (Some(owner_tags(("ns", "c"))), Some(Reason::InvalidSetting)));
        let consent = serde_saphyr::from_str("{namespaceSelector: {}, allow: [ChosenNames]}").unwrap();
        let check = |bucket: &str| check_chosen_name(("ns", "c"), bucket, &consent).is_ok();
        assert!(check("logs") && check(&names::bucket("ns", "c")) && !check(&names::bucket("other", "c")));
    }
}
