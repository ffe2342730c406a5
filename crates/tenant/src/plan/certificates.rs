//! What the servers serve and trust, and how that changes with no failed request.
//!
//! MinIO reloads a serving certificate while it runs, and reads authorities only when it starts. So a new CA takes
//! three stages, each found again from what the pods are: every pod comes to trust both, the leaf is swapped, and once
//! every pod is seen to serve it, the old CA is dropped.

use std::collections::BTreeSet;

use serde_json::Value;
use tenantry_api::{
    Pool, StringMap,
    names::{self, Names},
};
use tenantry_pki::{Certificate, bundle};
use tenantry_runtime::digest;

use super::{
    Planner,
    material::{Hosts, Material, Supplied, authority_key},
};
use crate::{
    pods,
    problem::Problem,
    record::{Mounted, Settings},
    render::{self, layout, pod::certificate_key},
};

#[derive(Debug, Default)]
pub(super) struct Deployment {
    pub mounted: Mounted,
    /// The certificates copy.
    pub files: StringMap,
    /// The content of [`Mounted::trust`], unless that stays as it is.
    trust: Option<String>,
    /// The leaves in the copy that a server may greet the operator with.
    pub leaves: Vec<Certificate>,
    /// Whether the copy holds what the sources do, and no earlier CA is trusted any more.
    pub is_final: bool,
    /// Why the sources cannot be used.
    pub problem: Option<Problem>,
}

/// What the servers end up serving.
struct Goal {
    /// By key of the certificates copy.
    files: StringMap,
    /// Those of them that are mounted.
    paths: Vec<String>,
    /// What a peer must trust to accept them.
    anchors: Vec<Certificate>,
}

impl Deployment {
    pub fn secrets(&self, names: Names<'_>) -> impl Iterator<Item = Value> + use<> {
        let copy =
            (!self.files.is_empty()).then(|| render::secret(&names.certificates_copy(), "certificates", &self.files));
        let trust = self.mounted.trust.as_ref().zip(self.trust.clone());
        let trust =
            trust.map(|(name, pem)| render::immutable_secret(name, "trust", &[(names::CA_KEY.into(), pem)].into()));
        trust.into_iter().chain(copy)
    }
}

fn leaves(files: &StringMap) -> Vec<Certificate> {
    let chains = files.iter().filter(|(key, _)| key.ends_with("public.crt"));
    chains.filter_map(|(_, pem)| Certificate::parse_all(pem.as_bytes()).ok()?.into_iter().next()).collect()
}

fn is_serving_file(key: &str) -> bool {
    key.starts_with("hostname-") || ["public.crt", "private.key", names::SERVER_NAME_KEY].contains(&key)
}

/// A pair's files by path, with the authorities that came with it for when its source goes missing.
fn files_of(prefix: &str, (chain, key): (&str, &str), supplied: &Supplied) -> [(String, String); 3] {
    let Supplied { pair, authorities, .. } = supplied;
    [(chain, pair.chain_pem()), (key, pair.key_pem().into()), ("issuers.crt", bundle(authorities))]
        .map(|(name, content)| (certificate_key(&format!("{prefix}{name}")), content))
}

impl Planner<'_> {
    pub(super) fn hosts(&self, settings: &Settings, pools: &[&Pool]) -> Hosts {
        let domain = layout::peer_domain(self.names, settings);
        let pods = pools.iter().flat_map(|pool| layout::pods(self.names, pool));
        Hosts { all: pods.map(|pod| format!("{pod}.{domain}")).collect(), is_alone: layout::is_alone(pools) }
    }

    /// `fresh` says that no running server has to cope with the result.
    pub(super) fn deployment(&self, settings: &Settings, material: &Material, fresh: bool) -> Deployment {
        let copy = self.seen.children.secret(&self.names.certificates_copy()).unwrap_or_default();
        let mut deployment = Deployment { is_final: true, ..Deployment::default() };
        let mut trusted: Vec<_> = material.authorities.iter().flat_map(|(_, found)| found).cloned().collect();
        if settings.tls {
            match self.goal(settings, material) {
                Ok(goal) => deployment = self.stage(goal, copy, fresh, &mut trusted),
                Err(problem) => {
                    let (mounted, leaves) = (self.record.mounted.clone(), leaves(&copy));
                    return Deployment {
                        mounted,
                        leaves,
                        files: copy,
                        problem: Some(problem),
                        ..Deployment::default()
                    };
                }
            }
        } else if self.seen.server_pods().any(|pod| !pods::annotation(pod, names::CERTIFICATES).is_empty()) {
            // Servers that are about to stop still need these.
            deployment.files.extend(copy.into_iter().filter(|(key, _)| is_serving_file(key) || key == names::CA_KEY));
        }
        for (prefix, supplied) in &material.clients {
            deployment.files.extend(files_of(prefix, ("client.crt", "client.key"), supplied));
            deployment.mounted.files.extend(["client.crt", "client.key"].map(|name| format!("{prefix}{name}")));
        }
        for (path, content) in &material.files {
            deployment.files.insert(certificate_key(path), content.clone());
            deployment.mounted.files.push(path.clone());
        }
        trusted.extend(material.kes.iter().flat_map(|kes| kes.trusted.iter().cloned()));
        deployment
            .files
            .extend(material.authorities.iter().map(|(secret, found)| (authority_key(secret), bundle(found))));
        deployment.files.retain(|_, content| !content.is_empty());

        deployment.trust = Some(bundle(&trusted)).filter(|pem| !pem.is_empty());
        deployment.mounted.trust =
            deployment.trust.as_ref().map(|pem| self.names.child(&format!("trust-{}", digest(pem))));
        deployment.mounted.fulfilled.clone_from(&self.record.mounted.fulfilled);
        deployment
    }

    fn goal(&self, settings: &Settings, material: &Material) -> Result<Goal, Problem> {
        let (hosts, now) = (self.hosts(settings, &self.pools_of(settings)), self.seen.now);
        let (lead, server_name) = material.lead(&hosts, now)?;
        // With bucketDNS, MinIO takes every other name in the namespace for a bucket's.
        let service = self.names.service_host(self.tenant.spec.service_name(), &settings.cluster_domain);
        let is_served = material.serves(&service);
        let server_name = if is_served && self.has_bucket_names(settings) { service } else { server_name };
        // A certificate that only has public names is never seen by a peer, so its renewal must restart nothing.
        let inside = [hosts.all, self.service_names(settings)].concat();
        let is_inside = |it: &&Supplied| it.pair == lead.pair || inside.iter().any(|name| it.pair.leaf.covers(name));
        let pairs = material.serving.iter().map(|(_, supplied)| supplied).filter(is_inside);
        let anchors = pairs.flat_map(|it| material.anchors(it, now)).collect();

        let mut files = StringMap::from([(names::SERVER_NAME_KEY.into(), server_name)]);
        files
            .extend([("public.crt".into(), lead.pair.chain_pem()), ("private.key".into(), lead.pair.key_pem().into())]);
        let mut paths = vec!["public.crt".to_owned(), "private.key".to_owned()];
        for (directory, supplied) in &material.serving {
            files.extend(files_of(&format!("{directory}/"), ("public.crt", "private.key"), supplied));
            if material.serving.len() > 1 {
                paths.extend(["public.crt", "private.key"].map(|name| format!("{directory}/{name}")));
            }
        }
        Ok(Goal { files, paths, anchors })
    }

    /// The next stage from `copy` towards `goal`. It adds the authorities that the servers need for it to `trusted`.
    fn stage(&self, goal: Goal, copy: StringMap, fresh: bool, trusted: &mut Vec<Certificate>) -> Deployment {
        let Goal { mut files, paths, mut anchors } = goal;
        let held =
            |key: &str| copy.get(key).and_then(|pem| Certificate::parse_all(pem.as_bytes()).ok()).unwrap_or_default();
        let nothing_to_lose = fresh || !held("public.crt").first().is_some_and(|leaf| leaf.is_current(self.seen.now));
        let outgoing: Vec<_> = held(names::CA_KEY).into_iter().filter(|old| !anchors.contains(old)).collect();
        let trusts_them =
            |pod| anchors.iter().all(|it| pods::annotation(pod, pods::ANCHORS).contains(&it.fingerprint()));
        let swapped = nothing_to_lose || self.seen.server_pods().all(trusts_them);
        if !swapped {
            // MinIO looks for further pairs only when it starts, so a new directory is mounted already. It holds the old
            // pair for now, since its own could be offered to a peer that does not trust it yet.
            let old_lead = |key: &str| copy.get(key.rsplit('_').next()?);
            let interim =
                files.iter().map(|(key, new)| (key.clone(), copy.get(key).or(old_lead(key)).unwrap_or(new).clone()));
            files = copy.clone().into_iter().filter(|(key, _)| is_serving_file(key)).chain(interim).collect();
        }

        let leaves = leaves(&files);
        let all_serve = self.pods_serving_another(&leaves).is_empty() && self.seen.whole().is_some();
        let is_final = swapped && (outgoing.is_empty() || nothing_to_lose || all_serve);
        if !is_final {
            anchors.extend(outgoing);
        }
        files.insert(names::CA_KEY.into(), bundle(&anchors));
        let fingerprints: BTreeSet<_> = anchors.iter().map(Certificate::fingerprint).collect();
        trusted.extend(anchors);
        let mounted = Mounted { files: paths, anchors: fingerprints.into_iter().collect(), ..Mounted::default() };
        Deployment { mounted, files, leaves, is_final, ..Deployment::default() }
    }

    pub(super) fn pods_serving_another(&self, leaves: &[Certificate]) -> Vec<String> {
        let serves_one = |name: &String| {
            self.seen.servers.served.get(name).is_some_and(|it| it.as_ref().is_ok_and(|it| leaves.contains(it)))
        };
        self.seen
            .server_pods()
            .filter(|pod| pods::is_ready(pod))
            .map(|pod| pods::name(pod).to_owned())
            .filter(|name| !serves_one(name))
            .collect()
    }
}
