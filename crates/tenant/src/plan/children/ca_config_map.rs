//! The ConfigMap in which applications find the CA to trust.

use k8s_openapi::api::core::v1::ConfigMap;
use tenantry_api::names::CA_KEY;

use crate::{
    plan::{
        stage::{Inputs, Output},
        workload::InForce,
    },
    render::manifest::{map, named},
};

pub fn plan(inputs: &Inputs<'_>, InForce { workload, .. }: &InForce, out: &mut Output) {
    if let Some(bundle) =
        workload.as_ref().filter(|it| it.settings.tls).and_then(|it| it.certificates.files.get(CA_KEY))
    {
        let (metadata, data) = (named(inputs.names.ca_config_map()), Some(map([(CA_KEY, bundle)])));
        out.want(ConfigMap { metadata, data, ..Default::default() });
    }
}
