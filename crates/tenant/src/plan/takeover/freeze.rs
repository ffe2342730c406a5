//! The settings that a tenant of MinIO's operator runs with.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::{EnvVar, Pod};
use serde::Deserialize;
use serde_json::{Value, json};
use tenantry_api::{Pool, StringMap, names, non_empty};
use tenantry_minio::{Error, Info};
use tenantry_pki::bundle;
use tenantry_runtime::Trust;

use crate::{
    environment::{
        self, is_shared,
        sidecar::{self, Computed, WEBHOOK},
    },
    kinds::Kind,
    observe::Child,
    plan::{Planner, drift},
    pods,
    problem::{Problem, Reason, some_of},
    record::{Ids, Inherited, Settings, Takeover},
    render::{layout, security},
};

fn mismatch(what: impl std::fmt::Display, remedy: &str) -> Problem {
    Reason::TakeoverMismatch.because(format!("{what}, so the tenant is left untouched; {remedy}"))
}

impl<'a> Planner<'a> {
    /// Puts the settings as found into the record, and returns their environment. `None` if MinIO's operator never
    /// came to start a server.
    pub(super) fn freeze(&mut self) -> Result<Option<StringMap>, Problem> {
        (self.record.takeover, self.record.left_out) = (Some(Takeover::Adopting), None);
        self.refuse_others_claims()?;
        let Some((mut settings, mut computed)) = self.settings_as_found()? else { return Ok(None) };
        environment::require_root_access(&computed.all)?;
        let verified = self.found_pods().any(pods::is_running);
        let ours = environment::resolve(&self.tenant, &self.seen.sources, &settings.cluster_domain).unwrap_or_default();
        if verified {
            let info = self.verify(&settings, &mut computed, &ours)?;
            self.note_release(info);
            self.record.deployment_id = Some(info.deployment_id.clone());
            self.record.parity = u32::try_from(info.backend.parity).ok();
        } else if computed.generated.remove(WEBHOOK).is_some() {
            computed.all.remove(WEBHOOK);
        }
        let Computed { mut all, generated } = computed;
        if let Some(name) = [names::ROOT_USER, names::ROOT_PASSWORD]
            .into_iter()
            .find(|name| all.get(*name).is_none_or(String::is_empty))
        {
            return Err(mismatch(format!("{name} is not set"), "export it in config.env"));
        }
        all.extend(ours.into_iter().filter(|(name, _)| !is_shared(name)));

        let keeps_sidecar = generated.contains_key(WEBHOOK);
        let ids =
            self.tenant.spec.pools.iter().filter_map(|pool| Some((pool.name.clone(), ids(self.set_of(pool)?, pool))));
        settings.inherited = Some(Inherited { verified, keeps_sidecar, ids: ids.collect() });
        (settings.generated, settings.environment) = (generated, self.copy_name(&all));
        self.record.pools = self.tenant.spec.pools.iter().map(|pool| (pool.name.clone(), pool.clone())).collect();
        (self.record.settings, self.record.formatted, self.record.warm) = (Some(settings), true, verified);
        Ok(Some(all))
    }

    fn set_of(&self, pool: &Pool) -> Option<&'a Child> {
        self.seen.children.get(Kind::StatefulSet, &self.names.pool(&pool.name))
    }

    fn found_pods(&self) -> impl Iterator<Item = &'a Pod> + use<'a> {
        self.seen.legacy.pods.iter().chain(&self.seen.pods)
    }

    /// As far as Kubernetes tells.
    pub(super) fn settings_as_found(&self) -> Result<Option<(Settings, Computed)>, Problem> {
        let Some(first) = self.seen.children.pool_sets().find(|set| set.inherited) else { return Ok(None) };
        let spec = &self.tenant.spec;
        let env = |container| first.container(container).and_then(|it| Vec::<EnvVar>::deserialize(it.get("env")?).ok());
        let domain =
            env("sidecar").into_iter().flatten().find(|it| it.name == "CLUSTER_DOMAIN").and_then(|it| it.value);
        let settings = Settings {
            epoch: self.record.settings.as_ref().map_or(0, |earlier| earlier.epoch),
            image: self.image_as_found(first)?,
            tls: spec.tls(),
            cluster_domain: non_empty(&domain).map_or_else(|| self.wanted_domains().cluster_domain, Into::into),
            mount_path: spec.mount_path().into(),
            sub_path: layout::sub_path(spec),
            pools: spec.pools.iter().map(|pool| pool.name.clone()).collect(),
            ids_as_written: spec.pools.iter().map(|pool| pool.name.clone()).collect(),
            ..Settings::default()
        };
        self.check_sets(&settings)?;
        let arguments = layout::arguments(self.names, &settings, &spec.pools.iter().collect::<Vec<_>>()).join(" ");
        let own = env(names::CONTAINER).unwrap_or_default();
        let computed = sidecar::compute(&self.tenant, &self.seen.sources, &own, &settings.cluster_domain, arguments)?;
        if !computed.generated.contains_key("MINIO_ARGS") {
            return Err(mismatch(
                "MINIO_ARGS is set by hand",
                "remove it, so that spec.pools tells what the servers run",
            ));
        }
        Ok(Some((settings, computed)))
    }

    /// Pods count before templates. MinIO refuses a peer with another binary.
    fn image_as_found(&self, set: &Child) -> Result<String, Problem> {
        let image =
            |pod: &Pod| pod.spec.as_ref()?.containers.iter().find(|it| it.name == names::CONTAINER)?.image.clone();
        let images: BTreeSet<_> = self.found_pods().filter(|pod| pods::is_running(pod)).filter_map(image).collect();
        if images.len() > 1 {
            let images = some_of(&Vec::from_iter(images));
            return Err(mismatch(
                format!("the servers run several images ({images})"),
                "let MinIO's operator finish its upgrade",
            ));
        }
        let in_template = set.image(names::CONTAINER).unwrap_or_default();
        Ok(images.into_iter().next().unwrap_or_else(|| in_template.into()))
    }

    /// A server that started on other claims or paths would take its drives for empty.
    fn check_sets(&self, settings: &Settings) -> Result<(), Problem> {
        let (pools, restore) = (&self.tenant.spec.pools, "make spec.pools describe what runs");
        let is_listed = |set: &&Child| pools.iter().any(|pool| self.names.pool(&pool.name) == set.name());
        if let Some(set) = self.seen.children.pool_sets().find(|set| !is_listed(set)) {
            return Err(mismatch(format!("StatefulSet {} belongs to no pool in the spec", set.name()), restore));
        }
        for pool in pools {
            let Some(set) = self.set_of(pool) else {
                return Err(mismatch(
                    format!("pool {} has no StatefulSet", pool.name),
                    "add that pool after the takeover",
                ));
            };
            let differs = |what: &str| {
                Err(mismatch(format!("StatefulSet {} differs from the spec in {what}", set.name()), restore))
            };
            let (server, drives) = (json!(set.container(names::CONTAINER)), layout::drives(pool, &settings.mount_path));
            let claims: Value = drives.iter().map(|(name, _)| json!({"metadata": {"name": name}})).collect();
            let mounts: Value = drives.iter().map(|(name, path)| json!({"name": name, "mountPath": path})).collect();
            let console = json!({"args": [format!(":{}", names::console_port(settings.tls))]});
            match () {
                () if ![0, pool.servers.into()].contains(&set.number("/spec/replicas")) => {
                    differs("its number of servers")
                }
                () if !drift::contains(&set.body, &json!({"spec": {"volumeClaimTemplates": claims}})) => {
                    differs("its claims' names")
                }
                () if !drift::contains(&server, &json!({"volumeMounts": mounts})) => {
                    differs("where its drives are mounted")
                }
                () if !drift::contains(
                    &set.body,
                    &json!({"spec": {"selector": {"matchLabels": pool.selector_labels}}}),
                ) =>
                {
                    differs("its selector")
                }
                () if !drift::contains(&server, &console) => differs("whether TLS is on"),
                () => Ok(()),
            }?;
        }
        Ok(())
    }

    pub(super) fn trust_as_found(&mut self, settings: &Settings) -> Result<Option<Trust>, Problem> {
        if !settings.tls {
            return Ok(None);
        }
        // Only what the certificates are is of use here, and not what would be done about them.
        let before = (std::mem::take(&mut self.plan), self.wanted.clone(), self.rendered.clone());
        let (material, now) = (self.gather_certificates(), self.seen.now);
        (self.plan, self.wanted, self.rendered) = before;
        let hosts = self.hosts(settings, &self.tenant.spec.pools.iter().collect::<Vec<_>>());
        let cause = material.problems.iter().find(|it| it.reason != Reason::CertificatePending);
        let (_, name) = material.lead(&hosts, now).map_err(|problem| cause.cloned().unwrap_or(problem))?;
        let service = self.names.service_host("minio", &settings.cluster_domain);
        let is_served = material.serves(&service);
        let anchors: Vec<_> = material.serving.iter().flat_map(|(_, it)| material.anchors(it, now)).collect();
        Ok(Some(Trust { name: if is_served { service } else { name }, roots: bundle(&anchors) }))
    }

    /// Checks `computed` against what every server that is online says of itself.
    fn verify(&mut self, settings: &Settings, computed: &mut Computed, ours: &StringMap) -> Result<&'a Info, Problem> {
        self.trust_as_found(settings)?;
        let stop_all = "or scale every pool's StatefulSet to 0, to have the servers start anew from the spec";
        let unverified = |why: &dyn std::fmt::Display| {
            Reason::TakeoverUnverified.because(format!(
                "the settings cannot be checked against the running servers ({why}); bring them up, {stop_all}"
            ))
        };
        let info = match self.seen.legacy.inquiry.as_ref().and_then(|inquiry| inquiry.answer.as_ref()) {
            Some(Ok(info)) if info.mode == "online" => info,
            Some(Ok(_)) => return Err(unverified(&"they are still starting")),
            Some(Err(Error::Refused { status: 403, .. })) => {
                let what =
                    format!("the servers refuse the {} and {} of config.env", names::ROOT_USER, names::ROOT_PASSWORD);
                return Err(mismatch(what, &format!("restore those that they started with, {stop_all}")));
            }
            Some(Err(error)) => return Err(unverified(error)),
            None => return Err(unverified(&"config.env exports no root credentials, or no pod has an address")),
        };
        let reports: Vec<_> = info.servers.iter().map(|server| &server.variables).filter(|it| !it.is_empty()).collect();
        if reports.is_empty() {
            return Err(unverified(&"this release of MinIO does not list its variables"));
        }
        let differing = Vec::from_iter(computed.compare(&reports, ours));
        if differing.is_empty() {
            return Ok(info);
        }
        Err(mismatch(
            format!("the running servers differ from the Tenant and its Secret in {}", differing.join(", ")),
            &format!("restore what they started with and change it after the takeover, {stop_all}"),
        ))
    }
}

fn ids(set: &Child, pool: &Pool) -> Ids {
    Ids {
        chosen: security::chosen_ids(pool),
        pod: security::ids_in(set.body.pointer("/spec/template/spec/securityContext")),
        container: security::ids_in(set.container(names::CONTAINER).and_then(|it| it.get("securityContext"))),
    }
}
