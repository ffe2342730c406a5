//! What can be said of a BucketClaim or a BucketAccess with no server to ask.

use tenantry_api::{
    StringMap, Tenant, TenantSpec,
    iam::Access,
    non_empty,
    self_service::{BucketAccess, BucketAccessSpec, BucketClaim, NamespaceLimits, Permission, SelfService},
};

use super::Remark;
use crate::{
    Problem, Reason, buckets,
    claims::{grants, limits, route, validate},
    policy::check_prefix,
    server::Server,
};

fn errors(checks: impl IntoIterator<Item = (String, Result<(), Problem>)>) -> Vec<Remark> {
    let error =
        |(path, check): (_, Result<(), Problem>)| Some(Remark { path, message: check.err()?.message, is_error: true });
    checks.into_iter().filter_map(error).collect()
}

/// Checks a claim. With no `tenant`, everything is taken to be allowed.
pub fn check_claim(claim: &BucketClaim, tenant: Option<&TenantSpec>) -> Vec<Remark> {
    use Permission::{Anonymous, ChosenNames, Delete, Notifications, ObjectLock};
    let allow = Some(vec![Anonymous, ChosenNames, Delete, Notifications, ObjectLock]);
    let open = SelfService { allow, ..SelfService::default() };
    let (spec, bucket) = (&claim.spec, claim.bucket_name());
    let [namespace, name] =
        [&claim.metadata.namespace, &claim.metadata.name].map(|it| it.as_deref().unwrap_or_default());
    let secret = BucketAccessSpec { secret_name: spec.secret_name.clone(), ..BucketAccessSpec::default() };
    let mut checks = vec![("spec", validate::check_size(spec)), ("spec.secretName", validate::check_delivery(&secret))];
    checks.extend(spec.tenant_ref.iter().map(|it| ("spec.tenantRef.kind", route::named(it, namespace).map(drop))));
    match tenant.map_or(Some(&open), |tenant| tenant.self_service.as_ref()) {
        None => {
            let problem = Reason::NotAdmitted.because("the Tenant has no selfService; ask the administrator to add it");
            checks.push(("spec.tenantRef", Err(problem)));
        }
        Some(_) if non_empty(&spec.existing_bucket).is_some() => {
            let lent = if tenant.is_none_or(|it| lends(it, &bucket, namespace)) {
                Ok(())
            } else {
                Err(validate::not_lent(&bucket, namespace))
            };
            checks.extend([("spec", validate::check_borrower(spec)), ("spec.existingBucket", lent)]);
        }
        Some(consent) => {
            let (entry, fault) = validate::bucket_entry((namespace, name), &bucket, spec, consent, None);
            let server = Server { has_kms: true, ..Server::default() };
            let limits = NamespaceLimits { buckets: None, ..consent.limits.clone().unwrap_or_default() };
            let fits = |quota| limits::check_bucket(&limits, limits::Used::default(), None, quota);
            checks.extend([
                ("spec.bucketName", validate::check_chosen_name((namespace, name), &bucket, consent)),
                ("spec", fault.map_or(Ok(()), Err)),
                ("spec", buckets::validate(&entry, &server, false, false).map(drop)),
                ("spec.quota", entry.quota.iter().flat_map(buckets::quota).try_for_each(fits)),
            ]);
        }
    }
    errors(checks.into_iter().map(|(path, check)| (path.into(), check)))
}

pub fn check_access(BucketAccess { spec, .. }: &BucketAccess) -> Vec<Remark> {
    let prefixes = spec.buckets.iter().enumerate().map(|(index, grant)| {
        let check = check_prefix(grant.prefix.as_deref().unwrap_or_default());
        (format!("spec.buckets[{index}].prefix"), check.map_err(|fault| Reason::InvalidPolicy.because(fault)))
    });
    let whole = [validate::check_size(spec), validate::check_delivery(spec)].map(|check| ("spec".into(), check));
    errors(whole.into_iter().chain(prefixes))
}

/// Whether a Tenant admits a namespace with these labels.
pub fn admits(tenant: &Tenant, labels: &StringMap) -> bool {
    let namespace = route::Namespace { name: "", labels: Some(labels) };
    tenant.spec.self_service.iter().any(|it| namespace.is_admitted_by(&it.namespace_selector) == Ok(true))
}

pub fn lends(tenant: &TenantSpec, bucket: &str, namespace: &str) -> bool {
    validate::is_lent(tenant.buckets.iter().filter(|it| it.name == bucket), namespace)
}

/// Whether a BucketAccess in `namespace` may have this much of the claim's bucket.
pub fn shares(claim: &BucketClaim, namespace: &str, wanted: Access) -> bool {
    claim.metadata.namespace.as_deref() == Some(namespace)
        || grants::shared(claim.spec.shared_with.as_deref().unwrap_or_default(), namespace, wanted) == Some(wanted)
}
