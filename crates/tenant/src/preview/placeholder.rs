//! What signers would deliver, and what Secrets that cannot be seen might hold.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, PersistentVolumeClaimStatus};
use kube::api::ObjectMeta;
use serde_json::from_value;
use tenantry_api::{
    StringMap, Tenant,
    names::{self, Names},
};
use tenantry_pki::{Authority, Certificate, Subject};
use tenantry_runtime::Source;

use crate::{
    keys::{CLUSTER_AUTHORITY, ORDER, PRIVATE_KEY},
    kinds::Kind,
    observed::{Child, Observed},
    render::manifest::{Manifest, secret},
    simulation::at,
};

const LIFETIME: Duration = Duration::from_hours(365 * 24);
/// The Secret in which the simulation keeps its CA. No real Secret can have this name.
const AUTHORITY: &str = "(stand-in)";

pub fn source(pairs: &[(&str, &str)]) -> Arc<Source> {
    Arc::new(pairs.iter().map(|&(key, value)| (key.into(), value.into())).collect::<StringMap>().into())
}

/// A claim that has a volume.
pub fn claim(name: &str) -> PersistentVolumeClaim {
    let status = PersistentVolumeClaimStatus { phase: Some("Bound".into()), ..Default::default() };
    let metadata = ObjectMeta { name: Some(name.into()), ..Default::default() };
    PersistentVolumeClaim { metadata, spec: None, status: Some(status) }
}

/// A `kubernetes.io/tls` Secret. All of them are from one CA.
pub fn certificate(names: Vec<String>, seen: &mut Observed) -> Option<Arc<Source>> {
    let authority = match seen.sources.secret(AUTHORITY) {
        Some(it) => Authority(tenantry_pki::Pair::parse(it.data.get("tls.crt")?, it.data.get("tls.key")?).ok()?),
        None => Authority::generate(AUTHORITY, seen.now).ok()?,
    };
    let own = source(&[("tls.crt", &authority.0.chain_pem()), ("tls.key", authority.0.key_pem())]);
    seen.sources.secrets.insert(AUTHORITY.into(), own);
    let subject = Subject { common_name: "stand-in".into(), organisation: None, names };
    let pair = authority.issue(&subject, seen.now, LIFETIME).ok()?;
    let root = authority.certificate().pem();
    Some(source(&[("tls.crt", &pair.chain_pem()), ("tls.key", pair.key_pem()), (names::CA_KEY, &root)]))
}

fn leaf(pem: &str, now: Timestamp) -> Option<Certificate> {
    Certificate::parse_all(pem.as_bytes()).ok()?.into_iter().next().filter(|leaf| leaf.is_current(now))
}

/// Stores what the cluster's signer would issue. Its last certificate is used again if that names the servers, since
/// one from another CA would bring restarts that the real one does not.
pub fn sign(tenant: &Tenant, subject: &Subject, seen: &mut Observed) -> Option<()> {
    let names = Names::of(tenant);
    let order = seen.children.secret(&names.request_secret())?.remove(ORDER)?;
    let is_for_kes = subject.names.iter().all(|name| name.trim_start_matches("*.").starts_with(&names.kes_service()));
    let target = if is_for_kes { names.kes_tls_secret() } else { names.tls_secret() };
    let extra = tenant.spec.cert_config.clone().unwrap_or_default().dns_names;
    let any_service = format!("*.{}.svc.", names.namespace);
    let still_serves = |stored: &StringMap| {
        let mut servers = subject
            .names
            .iter()
            .filter(|name| name.starts_with("*.") && !extra.contains(name) && !name.starts_with(&any_service));
        let leaf = stored.get("public.crt").and_then(|pem| leaf(pem, seen.now));
        !stored.contains_key(names::CA_KEY) && leaf.is_some_and(|leaf| servers.all(|name| leaf.names.contains(name)))
    };
    let mut data = match seen.children.secret(&target).filter(still_serves) {
        Some(stored) => stored,
        None => {
            let issued = certificate(subject.names.clone(), seen)?;
            let cluster = seen.sources.config_maps.get(CLUSTER_AUTHORITY).and_then(|map| map.text(names::CA_KEY));
            let roots = format!("{}\n{}", cluster.unwrap_or_default(), issued.text(names::CA_KEY)?);
            seen.sources.config_maps.insert(CLUSTER_AUTHORITY.into(), source(&[(names::CA_KEY, &roots)]));
            [
                ("public.crt".into(), issued.text("tls.crt")?.into()),
                (PRIVATE_KEY.into(), issued.text("tls.key")?.into()),
            ]
            .into()
        }
    };
    data.insert(ORDER.into(), order);
    let mut child =
        Child::new(Kind::SECRET, from_value(Manifest::from(secret(&target, "certificate", &data)).object).ok()?);
    if let Some(old) = seen.children.get(Kind::SECRET, &target) {
        child.metadata = old.metadata.clone();
    }
    seen.children.insert(child);
    Some(())
}

/// Fills the Secret of each Certificate that has none yet. Returns whether there was one.
pub fn answer_for_cert_manager(seen: &mut Observed) -> bool {
    let order = |certificate: &Child| {
        let names: [Vec<String>; 2] = ["/spec/dnsNames", "/spec/ipAddresses"].map(|list| at(&certificate.body, list));
        let secret = certificate.body.pointer("/spec/secretName")?.as_str()?;
        seen.sources.secret(secret).is_none().then(|| (secret.to_owned(), names.concat()))
    };
    let orders: Vec<_> = seen.children.of_kind(Kind::CERTIFICATE).filter_map(order).collect();
    let mut answered = false;
    for (secret, names) in orders {
        let issued = certificate(names, seen);
        answered |= issued.is_some();
        seen.sources.secrets.extend(issued.map(|issued| (secret, issued)));
    }
    answered
}
