//! The Certificate from which cert-manager issues and renews the servers' certificate.

use std::net::IpAddr;

use serde::Serialize;
use tenantry_api::IssuerRef;

use crate::{
    kinds::Kind,
    plan::{
        stage::{Inputs, Output},
        workload::InForce,
    },
    render::manifest::{Manifest, named},
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Spec<'a> {
    secret_name: String,
    issuer_ref: Option<IssuerRef>,
    common_name: Option<String>,
    subject: Option<Subject>,
    dns_names: Vec<&'a String>,
    ip_addresses: Vec<&'a String>,
    duration: Option<String>,
    private_key: PrivateKey,
    usages: [&'a str; 2],
}

#[derive(Serialize)]
struct Subject {
    organizations: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct PrivateKey {
    algorithm: &'static str,
    size: u32,
    rotation_policy: &'static str,
}

pub fn plan(inputs: &Inputs<'_>, in_force: &InForce, out: &mut Output) {
    let Some(subject) = &in_force.certificates.for_cert_manager else { return };
    let config = inputs.spec.cert_config.clone().unwrap_or_default();
    let (ip_addresses, dns_names) = subject.names.iter().partition(|name| name.parse::<IpAddr>().is_ok());
    let spec = Spec {
        secret_name: inputs.names.cert_manager_secret(),
        issuer_ref: config.issuer_ref,
        common_name: config.common_name,
        subject: Some(Subject { organizations: config.organization_name }).filter(|it| !it.organizations.is_empty()),
        dns_names,
        ip_addresses,
        duration: config.duration,
        private_key: PrivateKey { algorithm: "ECDSA", size: 256, rotation_policy: "Always" },
        usages: ["digital signature", "server auth"],
    };
    out.want(Manifest::custom(Kind::CERTIFICATE, named(inputs.names.tls_secret()), spec));
}
