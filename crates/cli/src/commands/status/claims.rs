//! The state of BucketClaims and BucketAccesses, as data. No I/O.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::Resource;
use serde::Serialize;
use tenantry_api::{
    conditions::READY,
    self_service::{BucketAccess, BucketAccessStatus, BucketClaim, BucketClaimStatus},
};
use tenantry_tenant::preview::Finding;

use crate::consent::Place;

#[derive(Serialize)]
pub struct ObjectSummary<Status> {
    pub namespace: String,
    pub name: String,
    pub ready: bool,
    pub problems: Vec<Finding>,
    /// The object's own status, unchanged.
    pub status: Status,
}

pub type ClaimSummary = ObjectSummary<BucketClaimStatus>;
pub type AccessSummary = ObjectSummary<BucketAccessStatus>;

impl From<BucketClaim> for ClaimSummary {
    fn from(claim: BucketClaim) -> Self {
        let status = claim.status.clone().unwrap_or_default();
        Self::new(&claim, problems(&claim, status.observed_generation, &status.conditions), status)
    }
}

impl From<BucketAccess> for AccessSummary {
    fn from(access: BucketAccess) -> Self {
        let status = access.status.clone().unwrap_or_default();
        Self::new(&access, problems(&access, status.observed_generation, &status.conditions), status)
    }
}

impl<Status> ObjectSummary<Status> {
    fn new(object: &impl Resource, problems: Vec<Finding>, status: Status) -> Self {
        let Place { namespace, name } = Place::of(object);
        Self { namespace, name, ready: problems.is_empty(), problems, status }
    }
}

/// The message of a false condition has the cause and the remedy.
fn problems(object: &impl Resource, observed: Option<i64>, conditions: &[Condition]) -> Vec<Finding> {
    let ready = conditions.iter().find(|it| it.type_ == READY);
    let unobserved = (ready.is_none() || observed != object.meta().generation).then(|| Finding {
        reason: "NotObserved".into(),
        message:
            "the operator has not looked at this spec yet; if this lasts, ask your administrator whether Tenantry \
                  runs, and watches both this namespace and the Tenant's"
                .into(),
    });
    let refusal = ready.filter(|it| it.status != "True");
    unobserved
        .into_iter()
        .chain(refusal.map(|it| Finding { reason: it.reason.clone(), message: it.message.clone() }))
        .collect()
}
