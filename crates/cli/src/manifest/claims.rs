//! BucketClaims and BucketAccesses, checked with no cluster.

use serde::Serialize;
use tenantry_api::{StringMap, Tenant, non_empty, self_service::BucketClaim};
use tenantry_iam::preview::{self, check_access, check_claim};

use super::Manifests;
use crate::consent::{Place, TenantPlace, admits, named_tenant, own_labels};

/// The bucket that a claim asks for.
#[derive(Serialize)]
pub struct ClaimedBucket {
    pub namespace: String,
    pub claim: String,
    pub bucket: String,
    /// Whether the bucket's name depends on a namespace that is not from the manifest.
    #[serde(skip)]
    pub is_namespace_assumed: bool,
}

impl Manifests {
    /// Runs the controller's checks, with a claim's Tenant if the files have it. Returns each claim's bucket.
    pub fn check_claims(&mut self) -> Vec<ClaimedBucket> {
        let (mut remarks, mut buckets) = (Vec::new(), Vec::new());
        let views = self.externals.iter().map(|it| it.object.as_tenant());
        let tenants = Vec::from_iter(self.tenants.iter().map(|it| it.tenant.clone()).chain(views));
        for written in &self.claims {
            let (claim, Place { namespace, name }) = (&written.object, Place::of(&written.object));
            let tenant = self.tenant_of(claim, &tenants);
            remarks.extend(check_claim(claim, tenant.map(|it| &it.spec)).into_iter().map(|it| written.remark(it)));
            let is_left_out = |tenant: &&Tenant| {
                tenant.spec.self_service.is_some()
                    && self.namespaces.contains_key(&namespace)
                    && !admits(tenant, &self.labels(&namespace))
            };
            remarks.extend(tenant.filter(is_left_out).map(|tenant| {
                let message = format!(
                    "{} does not admit namespace {namespace} with the labels that these files give it; \
                     match its selfService.namespaceSelector",
                    TenantPlace::of(tenant)
                );
                written.remark(preview::Remark { path: "spec.tenantRef".into(), message, is_error: false })
            }));
            let is_named =
                [&claim.spec.existing_bucket, &claim.spec.bucket_name].into_iter().any(|it| non_empty(it).is_some());
            let is_namespace_assumed = !written.names_namespace && !is_named;
            buckets.push(ClaimedBucket { namespace, claim: name, bucket: claim.bucket_name(), is_namespace_assumed });
        }
        for written in &self.accesses {
            remarks.extend(check_access(&written.object).into_iter().map(|it| written.remark(it)));
        }
        self.remarks.extend(remarks);
        buckets
    }

    /// The labels that a namespace has as far as the files say.
    pub fn labels(&self, namespace: &str) -> StringMap {
        self.namespaces.get(namespace).cloned().into_iter().flatten().chain(own_labels(namespace)).collect()
    }

    fn tenant_of<'a>(&self, claim: &BucketClaim, tenants: &'a [Tenant]) -> Option<&'a Tenant> {
        let mut tenants = tenants.iter();
        if let Some(named) = named_tenant(claim) {
            return tenants.rfind(|it| TenantPlace::of(it) == named);
        }
        let labels = self.labels(&Place::of(claim).namespace);
        let mut admitting = tenants.filter(|it| admits(it, &labels));
        admitting.next().filter(|_| admitting.next().is_none())
    }
}
