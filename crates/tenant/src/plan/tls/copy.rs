//! What the servers serve and trust, and how that changes with no failed request.
//!
//! MinIO reloads a serving certificate while it runs, and reads authorities only when it starts. So a new CA takes
//! three steps, and each pass works out from the pods which one is due. First every pod comes to trust both CAs. Then
//! the leaf is swapped. Once every pod is seen to serve the new leaf, the old CA is dropped.

use k8s_openapi::api::core::v1::Secret;
use tenantry_api::{
    StringMap,
    names::{self, Names},
};
use tenantry_pki::{Certificate, bundle};
use tenantry_runtime::digest;

use super::{
    certificates::{Certificates, TlsSecret},
    hosts,
    sources::{CLIENT, FileNames, SERVING, authority_key, certificates_in, fingerprints},
};
use crate::{
    keys::{ISSUERS, PRIVATE_KEY, PUBLIC_CERTIFICATE, certificate_key},
    observed::Observed,
    plan::stage::Inputs,
    pods,
    problem::Problem,
    record::{Mounted, Record, Settings},
    render::manifest::{immutable_secret, map, secret},
};

#[derive(Debug, Default)]
pub struct CertificatesCopy {
    pub mounted: Mounted,
    pub files: StringMap,
    /// The content of [`Mounted::trust`], unless that stays as it is.
    trust: Option<String>,
    /// The leaves in the copy that a server may show to the operator.
    pub leaves: Vec<Certificate>,
    /// Whether the copy holds what the sources do, and no earlier CA is trusted any more.
    pub is_final: bool,
    /// Why the sources cannot be used.
    pub problem: Option<Problem>,
}

impl CertificatesCopy {
    pub fn secrets(&self, names: Names<'_>) -> impl Iterator<Item = Secret> + use<> {
        let copy = (!self.files.is_empty()).then(|| secret(&names.certificates_copy(), "certificates", &self.files));
        let trust = self.mounted.trust.as_ref().zip(self.trust.as_ref());
        trust.map(|(name, pem)| immutable_secret(name, "trust", &map([(names::CA_KEY, pem)]))).into_iter().chain(copy)
    }
}

/// What the servers end up serving.
struct Goal {
    /// By key of the certificates copy.
    files: StringMap,
    /// The paths of those that are mounted.
    paths: Vec<String>,
    /// What a peer must trust to accept them.
    anchors: Vec<Certificate>,
}

/// The copy for servers with `settings`. `all_start` says that no running server has to cope with it.
pub fn next_copy(
    inputs: &Inputs<'_>,
    record: &Record,
    settings: &Settings,
    found: &Certificates,
    all_start: bool,
) -> CertificatesCopy {
    let old = inputs.own_secret(&inputs.names.certificates_copy());
    let mut copy = CertificatesCopy { is_final: true, ..Default::default() };
    let mut trusted: Vec<_> = found.authorities.iter().flat_map(|(_, found)| found).cloned().collect();
    if settings.tls {
        match goal(inputs, record, settings, found) {
            Ok(goal) => copy = step_towards(inputs.seen, goal, old, all_start, &mut trusted),
            Err(problem) => {
                let (mounted, leaves) = (record.mounted.clone(), leaves(&old));
                return CertificatesCopy { mounted, leaves, files: old, problem: Some(problem), ..Default::default() };
            }
        }
    } else if inputs.seen.server_pods().any(|pod| !pods::annotation(pod, names::CERTIFICATES).is_empty()) {
        // Servers that are about to stop still need these.
        copy.files.extend(old.into_iter().filter(|(key, _)| is_serving_file(key) || key == names::CA_KEY));
    }
    for (prefix, secret) in &found.clients {
        copy.files.extend(files_of(prefix, CLIENT, secret));
        copy.mounted.files.extend(CLIENT.map(|name| format!("{prefix}{name}")));
    }
    for (path, content) in &found.files {
        copy.files.insert(certificate_key(path), content.clone());
        copy.mounted.files.push(path.clone());
    }
    copy.files.extend(found.authorities.iter().map(|(secret, found)| (authority_key(secret), bundle(found))));
    copy.files.retain(|_, content| !content.is_empty());

    trusted.extend(found.kes.iter().flat_map(|kes| kes.trusted.iter().cloned()));
    copy.trust = Some(bundle(&trusted)).filter(|pem| !pem.is_empty());
    copy.mounted.trust = copy.trust.as_ref().map(|pem| inputs.names.child(&format!("trust-{}", digest(pem))));
    copy.mounted.fulfilled.clone_from(&record.mounted.fulfilled);
    copy
}

fn goal(inputs: &Inputs<'_>, record: &Record, settings: &Settings, found: &Certificates) -> Result<Goal, Problem> {
    let pools = record.pools_of(settings);
    let (default, name) = found.default_pair(inputs, settings, &pools)?;
    // With bucketDNS, MinIO takes every name in the namespace but its Service's for a bucket's.
    let service = inputs.names.service_host(inputs.spec.service_name(), &settings.cluster_domain);
    let name = if found.serves(&service) && inputs.has_bucket_dns(settings) { service } else { name };
    // A certificate that only has public names is never seen by a peer, so its renewal must restart nothing.
    let inside = [hosts::of_servers(inputs, settings, &pools), hosts::of_services(inputs, settings)].concat();
    let is_inside = |it: &&TlsSecret| it.pair == default.pair || inside.iter().any(|name| it.pair.leaf.covers(name));
    let pairs = found.serving.iter().map(|(_, secret)| secret).filter(is_inside);
    let anchors = pairs.flat_map(|it| found.anchors(it, inputs.seen.now)).collect();

    let (chain, key) = (default.pair.chain_pem(), default.pair.key_pem());
    let mut files = map([(names::SERVER_NAME_KEY, &name), (PUBLIC_CERTIFICATE, &chain), (PRIVATE_KEY, key)]);
    let mut paths = Vec::from(SERVING.map(String::from));
    for (directory, secret) in &found.serving {
        files.extend(files_of(&format!("{directory}/"), SERVING, secret));
        if found.serving.len() > 1 {
            paths.extend(SERVING.map(|name| format!("{directory}/{name}")));
        }
    }
    Ok(Goal { files, paths, anchors })
}

/// The next step from the `old` copy. It adds the authorities that the servers need for that step to `trusted`.
fn step_towards(
    seen: &Observed,
    goal: Goal,
    old: StringMap,
    all_start: bool,
    trusted: &mut Vec<Certificate>,
) -> CertificatesCopy {
    let Goal { mut files, paths, mut anchors } = goal;
    let serves_now =
        !all_start && certificates_in(&old, PUBLIC_CERTIFICATE).first().is_some_and(|it| it.is_current(seen.now));
    let outgoing: Vec<_> =
        certificates_in(&old, names::CA_KEY).into_iter().filter(|it| !anchors.contains(it)).collect();
    let trusts_them = |pod| anchors.iter().all(|it| pods::annotation(pod, pods::ANCHORS).contains(&it.fingerprint()));
    let is_swapped = !serves_now || seen.server_pods().all(trusts_them);
    if !is_swapped {
        // MinIO looks for further pairs only when it starts, so a new directory is mounted already. It holds the old
        // default pair for now, since its own could be offered to a peer that does not trust it yet.
        let old_file = |key: &str| old.get(key).or_else(|| old.get(key.rsplit('_').next()?));
        let interim = files.iter().map(|(key, new)| (key.clone(), old_file(key).unwrap_or(new).clone()));
        files = old.clone().into_iter().filter(|(key, _)| is_serving_file(key)).chain(interim).collect();
    }

    let leaves = leaves(&files);
    let all_serve = pods_serving_another(seen, &leaves).is_empty() && seen.healthy_processes().is_some();
    let is_final = is_swapped && (outgoing.is_empty() || !serves_now || all_serve);
    if !is_final {
        anchors.extend(outgoing);
    }
    files.insert(names::CA_KEY.into(), bundle(&anchors));
    let mounted = Mounted { files: paths, anchors: fingerprints(&anchors), ..Mounted::default() };
    trusted.extend(anchors);
    CertificatesCopy { mounted, files, leaves, is_final, ..Default::default() }
}

/// The ready pods that serve none of `leaves`.
pub fn pods_serving_another(seen: &Observed, leaves: &[Certificate]) -> Vec<String> {
    let serves_one =
        |name: &str| seen.servers.served.get(name).is_some_and(|it| it.as_ref().is_ok_and(|it| leaves.contains(it)));
    seen.server_pods()
        .filter(|pod| pods::is_ready(pod))
        .map(pods::name)
        .filter(|it| !serves_one(it))
        .map(Into::into)
        .collect()
}

fn leaves(files: &StringMap) -> Vec<Certificate> {
    let chains = files.keys().filter(|key| key.ends_with(PUBLIC_CERTIFICATE));
    chains.filter_map(|key| certificates_in(files, key).into_iter().next()).collect()
}

fn is_serving_file(key: &str) -> bool {
    key.starts_with("hostname-") || SERVING.contains(&key) || key == names::SERVER_NAME_KEY
}

/// A pair's entries in the copy. The authorities that came with it are kept too, in case its source goes missing.
fn files_of(
    prefix: &str,
    [chain, key]: FileNames,
    TlsSecret { pair, authorities, .. }: &TlsSecret,
) -> [(String, String); 3] {
    [(chain, pair.chain_pem()), (key, pair.key_pem().into()), (ISSUERS, bundle(authorities))]
        .map(|(name, content)| (certificate_key(&format!("{prefix}{name}")), content))
}
