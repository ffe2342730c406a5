//! What an edit of a Tenant's terms does to the claims and accesses that it serves.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::Namespace;
use kube::ResourceExt;
use tenantry_api::{
    Tenant, non_empty,
    self_service::{BucketAccess, BucketClaim},
};
use tenantry_iam::preview::check_claim;
use tenantry_tenant::preview::Change;

use super::changes::{change, differences, settings};
use crate::{
    cluster::Cluster,
    consent::{Place, TenantPlace, admits, binding, lends},
    exit::Failure,
    lookup::Seen,
    manifest::Manifests,
};

/// None if the terms change, and the user may not list what they apply to.
pub async fn affected(
    cluster: &Cluster,
    manifests: &Manifests,
    [old, new]: [&Tenant; 2],
) -> Result<Option<Vec<Change>>, Failure> {
    if old.spec.self_service.is_none() || (old.spec.self_service == new.spec.self_service && loans(old) == loans(new)) {
        return Ok(Some(Vec::new()));
    }
    let (Some(namespaces), Some(claims), Some(accesses)) = (
        listed(cluster.look_up_all::<Namespace>(None).await?),
        listed(cluster.look_up_all::<BucketClaim>(None).await?),
        listed(cluster.look_up_all::<BucketAccess>(None).await?),
    ) else {
        return Ok(None);
    };
    // For each namespace that is admitted now, whether it still would be.
    let stays = |it: &Namespace| {
        let labels = it.labels().clone().into_iter().chain(manifests.labels(&it.name_any())).collect();
        (it.name_any(), admits(new, &labels))
    };
    let admitted: BTreeMap<_, _> = namespaces.iter().filter(|it| admits(old, it.labels())).map(stays).collect();
    let not_admitted = || vec!["its namespace is no longer admitted".to_owned()];

    let (mut changes, mut revoked, tenant) = (Vec::new(), BTreeSet::new(), TenantPlace::of(new));
    for claim in claims.iter().filter(|it| binding(it).is_some_and(|it| it.0 == tenant)) {
        let (place, borrowed) = (Place::of(claim), non_empty(&claim.spec.existing_bucket));
        let is_lent = |by: &Tenant| borrowed.is_none_or(|bucket| lends(&by.spec, bucket, &place.namespace));
        let (action, details) = match admitted.get(&place.namespace).filter(|_| is_lent(old)) {
            None => continue,
            Some(false) => ("revoke", not_admitted()),
            Some(true) if !is_lent(new) => {
                ("revoke", vec![format!("bucket {} is no longer lent to it", claim.bucket_name())])
            }
            Some(true) => match new_refusals(claim, [old, new]) {
                refusals if !refusals.is_empty() => ("refuse", refusals),
                _ if borrowed.is_some() => continue,
                _ => ("update", differences(&settings(claim, Some(old)), &settings(claim, Some(new)))),
            },
        };
        changes.extend((!details.is_empty()).then(|| change(action, "BucketClaim", place.to_string(), details)));
        revoked.extend((action == "revoke").then_some(place));
    }
    // An access to a lent bucket needs the loan too, whichever namespace the claim is in.
    let borrowed: BTreeMap<_, _> =
        claims.iter().filter_map(|it| Some((Place::of(it), non_empty(&it.spec.existing_bucket)?))).collect();
    for access in &accesses {
        let place = Place::of(access);
        let served_by = access.status.as_ref().and_then(|it| it.tenant_ref.as_ref());
        let is_served = served_by.is_some_and(|it| TenantPlace::named(it, &place.namespace) == tenant);
        let claims = access.spec.buckets.iter().map(|it| Place::of_claim(it, &place.namespace));
        let is_recalled =
            |bucket: &&str| [old, new].map(|by| lends(&by.spec, bucket, &place.namespace)) == [true, false];
        let is_lost = |claim: &Place| revoked.contains(claim) || borrowed.get(claim).is_some_and(is_recalled);
        let details = match admitted.get(&place.namespace).filter(|_| is_served) {
            None => continue,
            Some(false) => not_admitted(),
            Some(true) => claims.filter(is_lost).map(|it| format!("the bucket of {it}")).collect(),
        };
        changes.extend((!details.is_empty()).then(|| change("revoke", "BucketAccess", place.to_string(), details)));
    }
    // Only so many lines are printed, and these matter most.
    changes.sort_by_key(|it| it.action != "revoke");
    Ok(Some(changes))
}

fn listed<K>(seen: Seen<Vec<K>>) -> Option<Vec<K>> {
    seen.permitted().ok().map(Option::unwrap_or_default)
}

fn loans(tenant: &Tenant) -> BTreeSet<(&String, &String)> {
    let buckets = tenant.spec.buckets.iter();
    buckets.flat_map(|bucket| bucket.claimable_by.iter().flatten().map(|it| (&bucket.name, it))).collect()
}

fn new_refusals(claim: &BucketClaim, tenants: [&Tenant; 2]) -> Vec<String> {
    let [before, after] = tenants.map(|it| check_claim(claim, Some(&it.spec)));
    after.into_iter().filter(|it| it.is_error && !before.contains(it)).map(|it| it.message).collect()
}
