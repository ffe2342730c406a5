//! The children stage: the objects that are rendered from the spec, and that go when the Tenant does.
//!
//! Each kind has a file and a row in [`CHILDREN`]. Its row has the controller list, watch, repair and prune it.

mod bucket_dns;
mod ca_config_map;
mod certificate;
mod disruption_budgets;
mod metrics_token;
mod network_policies;
mod service_account;
mod service_monitor;
mod services;
mod statefulsets;

use k8s_openapi::api::policy::v1::PodDisruptionBudget;

use super::{
    stage::{Inputs, Output},
    workload::InForce,
};
use crate::kinds::Kind;

/// Asks for the children of one kind.
type Builder = fn(&Inputs<'_>, &InForce, &mut Output);

#[derive(PartialEq)]
enum Need {
    Essential,
    /// The servers can serve while the operator may not write this kind, so status only notes that.
    Dispensable,
}

/// Children are written in this order. The ServiceAccount comes before the StatefulSets, whose pods are refused without
/// it.
const CHILDREN: &[(Kind, Need, Builder)] = &[
    (Kind::SERVICE_ACCOUNT, Need::Dispensable, service_account::plan),
    (Kind::SECRET, Need::Essential, statefulsets::retain_secrets),
    (Kind::CONFIG_MAP, Need::Dispensable, ca_config_map::plan),
    (Kind::SERVICE, Need::Essential, services::plan),
    (network_policies::KIND, Need::Essential, network_policies::plan),
    (Kind::STATEFUL_SET, Need::Essential, statefulsets::plan),
    (Kind::of::<PodDisruptionBudget>(), Need::Dispensable, disruption_budgets::plan),
    (Kind::CERTIFICATE, Need::Essential, certificate::plan),
    (Kind::SERVICE_MONITOR, Need::Dispensable, service_monitor::plan),
];

pub fn plan(inputs: &Inputs<'_>, in_force: &InForce, out: &mut Output) {
    CHILDREN.iter().for_each(|(.., build)| build(inputs, in_force, out));
    // There can be thousands of these, so the other children go first.
    bucket_dns::plan(inputs, in_force, out);
}

pub fn child_kinds() -> impl Iterator<Item = Kind> {
    CHILDREN.iter().map(|(kind, ..)| *kind)
}

pub fn is_dispensable(kind: Kind) -> bool {
    CHILDREN.iter().any(|(it, need, _)| *it == kind && *need == Need::Dispensable)
}
