//! cert-manager, which issues and renews by itself.

use std::net::IpAddr;

use serde_json::json;
use tenantry_pki::Subject;

use crate::{
    kinds::Kind,
    plan::{
        Planner,
        material::{Supplied, read_serving},
    },
    problem::{Problem, Reason},
    render::trimmed,
};

impl Planner<'_> {
    pub(super) fn ask_cert_manager(&mut self, subject: &Subject) -> (Option<Supplied>, Result<(), Problem>) {
        let (name, secret) = (self.names.tls_secret(), self.names.cert_manager_secret());
        let read = self.seen.sources.secret(&secret).map(|source| read_serving(&secret, source, self.seen.now));
        let supplied = read.clone().and_then(Result::ok);
        if self.seen.children.unknown_kinds.contains(&Kind::Certificate) {
            let message = "cert-manager's Certificate CRD is not installed; install cert-manager, or choose another certConfig.issuer";
            return (supplied, Err(Reason::CrdMissing.because(message)));
        }
        let config = self.tenant.spec.cert_config.clone().unwrap_or_default();
        let (addresses, hosts): (Vec<_>, Vec<_>) =
            subject.names.iter().partition(|name| name.parse::<IpAddr>().is_ok());
        let spec = json!({
            "secretName": secret,
            "issuerRef": config.issuer_ref,
            "commonName": config.common_name,
            "subject": trimmed(json!({"organizations": config.organization_name})),
            "dnsNames": hosts,
            "ipAddresses": addresses,
            "duration": config.duration,
            "privateKey": {"algorithm": "ECDSA", "size": 256, "rotationPolicy": "Always"},
            "usages": ["digital signature", "server auth"],
        });
        self.want(Kind::Certificate, json!({"metadata": {"name": name}, "spec": trimmed(spec)}));

        let conditions = self
            .seen
            .children
            .get(Kind::Certificate, &name)
            .and_then(|it| it.body.pointer("/status/conditions")?.as_array());
        let not_ready =
            conditions.into_iter().flatten().filter(|it| it.get("status").is_some_and(|status| status == "False"));
        let detail: String = not_ready.filter_map(|it| Some(format!(": {}", it.get("message")?.as_str()?))).collect();
        let outcome = match read {
            Some(Err(problem)) => Err(problem),
            Some(Ok(it)) if subject.names.iter().all(|name| it.pair.leaf.covers(name)) => Ok(()),
            _ => Err(Reason::CertificatePending
                .because(format!("waiting for cert-manager to issue Certificate {name} into Secret {secret}{detail}"))),
        };
        (supplied, outcome)
    }
}
