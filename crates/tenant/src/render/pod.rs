//! A server pod, and the pod that tries an image.

use k8s_openapi::api::core::v1::{EnvVar, PodAntiAffinity};
use serde_json::{Value, json};
use tenantry_api::{
    NameRef, Pool, StringMap, Tenant,
    names::{self, Names},
    non_empty,
};

use super::{
    is_empty, merged,
    security::{self, Contexts},
    trimmed,
};
use crate::{
    environment, pods,
    record::{Mounted, Settings},
};

pub const CERTIFICATES_DIRECTORY: &str = "/tmp/certs";
/// The path, under the certificates directory, of what vouches for KES.
pub const KES_AUTHORITY: &str = "CAs/kes.crt";
/// The path, under the certificates directory, of the SFTP host key. A pod that has it serves SFTP.
pub const SFTP_KEY: &str = "sftp.key";
/// Long enough for a pod to leave its Services before the server stops taking requests.
const LEAVE_SECONDS: u32 = 5;

/// What one pool's pods are rendered from.
pub struct Server<'a> {
    pub tenant: &'a Tenant,
    pub pool: &'a Pool,
    pub settings: &'a Settings,
    pub mounted: &'a Mounted,
    /// The environment copy's content, which overrides `spec.env`.
    pub copied: &'a StringMap,
    /// Whether the pod only shows that it can run, and exits.
    pub joining: bool,
    /// Whether a pod that starts now finds its peers serving.
    pub among_peers: bool,
    /// The last request for a restart.
    pub restart: Option<&'a str>,
}

/// The key, in the certificates copy, of a file under the certificates directory.
pub fn certificate_key(path: &str) -> String {
    path.replace('/', "_")
}

impl Server<'_> {
    pub fn is_ordered(&self) -> bool {
        !self.joining && non_empty(&self.tenant.spec.pod_management_policy) == Some("OrderedReady")
    }

    /// The labels that pick out the pool's pods.
    pub fn pool_labels(&self) -> Value {
        json!({names::TENANT: self.tenant.name(), names::POOL: self.pool.name})
    }

    pub fn selector(&self) -> Value {
        let console = json!({names::CONSOLE: Names::of(self.tenant).console_service()});
        merged([json!(self.pool.selector_labels), self.pool_labels(), console])
    }

    pub fn own_labels(&self) -> Value {
        merged([json!(self.tenant.spec.pools_metadata.as_ref().map(|it| &it.labels)), json!(self.pool.labels)])
    }

    pub fn own_annotations(&self) -> Value {
        merged([
            json!(self.tenant.spec.pools_metadata.as_ref().map(|it| &it.annotations)),
            json!(self.pool.annotations),
        ])
    }

    pub fn template(&self) -> Value {
        let (spec, pool, names) = (&self.tenant.spec, self.pool, Names::of(self.tenant));
        let side_cars = spec.side_cars.clone().unwrap_or_default();
        let contexts = security::of_servers(spec, pool, self.settings);
        let containers = side_cars.containers.iter().map(|it| json!(it));
        let containers = std::iter::once(self.container(&contexts)).chain(containers);
        let own = json!({
            "containers": containers.map(|it| self.with_additional_mounts(it)).collect::<Value>(),
            "initContainers": spec.init_containers.iter().map(|it| self.with_additional_mounts(json!(it))).collect::<Value>(),
            "volumes": self.volumes(),
            "nodeSelector": pool.node_selector,
            "affinity": trimmed(json!(pool.affinity)),
            "topologySpreadConstraints": self.spread(),
            "schedulerName": self.scheduler(),
            "priorityClassName": spec.priority_class_name,
            "terminationGracePeriodSeconds": pool.termination_grace_period_seconds,
        });
        let labels = merged([self.own_labels(), self.selector(), json!(names.labels())]);
        json!({
            "metadata": {"labels": labels, "annotations": self.annotations()},
            "spec": trimmed(merged([surroundings(self.tenant, pool, &contexts), own])),
        })
    }

    fn annotations(&self) -> Value {
        let prometheus =
            self.is_scraped().then(|| super::monitor::annotations(super::monitor::NODE_PATH, self.settings.tls));
        let scratch = json!({"cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes": "tenantry-tmp"});
        merged([scratch, json!(prometheus), self.own_annotations(), self.marks()])
    }

    /// The annotations by which the operator knows what a pod runs.
    pub fn marks(&self) -> Value {
        let Settings { tls, epoch, .. } = *self.settings;
        trimmed(json!({
            pods::EPOCH: if self.joining { pods::JOINING.into() } else { epoch.to_string() },
            pods::REVISION: self.revision(),
            pods::TRUST: self.mounted.trust,
            pods::ANCHORS: self.mounted.anchors.join(","),
            names::ENVIRONMENT: self.settings.environment,
            names::CERTIFICATES: tls.then(|| Names::of(self.tenant).certificates_copy()),
            names::CLUSTER_DOMAIN: self.settings.cluster_domain,
            names::RESTART: self.restart,
        }))
    }

    /// Annotations invite a scrape only once the servers would answer it.
    pub(super) fn is_scraped(&self) -> bool {
        self.tenant.spec.public_metrics()
            && self.copied.get("MINIO_PROMETHEUS_AUTH_TYPE").is_some_and(|it| it == "public")
    }

    fn container(&self, contexts: &Contexts) -> Value {
        let spec = &self.tenant.spec;
        let console = names::console_port(self.settings.tls);
        let sftp = self.mounted.files.iter().any(|path| path == SFTP_KEY);
        let ports = [
            ("minio", Some(names::SERVER_PORT)),
            ("console", Some(console)),
            ("sftp", sftp.then_some(names::SFTP_PORT)),
        ];
        let port = |(name, number): (&str, Option<u16>)| {
            Some(json!({"name": format!("{name}-port"), "containerPort": number?, "protocol": "TCP"}))
        };
        let common = json!({
            "ports": ports.into_iter().filter_map(port).collect::<Value>(),
            "envFrom": [{"secretRef": {"name": self.settings.environment}}],
            "env": self.env().into_iter().chain(&self.home()).collect::<Vec<_>>(),
            "resources": trimmed(json!(self.pool.resources)),
            "volumeMounts": self.server_mounts(),
            "readinessProbe": self.default_readiness(),
        });
        let address = format!(":{console}");
        let arguments = ["server", "--certs-dir", CERTIFICATES_DIRECTORY, "--console-address", &address];
        let sftp_options =
            [format!("address=:{}", names::SFTP_PORT), format!("ssh-private-key={CERTIFICATES_DIRECTORY}/{SFTP_KEY}")];
        let sftp_flags = sftp_options.iter().filter(|_| sftp).flat_map(|option| ["--sftp", option]);
        let serving = json!({
            "args": arguments.into_iter().chain(sftp_flags).chain(self.logging_flags()).collect::<Value>(),
            "lifecycle": merged([self.default_lifecycle(), json!(spec.lifecycle)]),
            "livenessProbe": spec.liveness,
            "readinessProbe": spec.readiness,
            "startupProbe": spec.startup,
        });
        let trial = trial_container(self.tenant, contexts, &self.settings.image);
        merged([trial, common, if self.joining { Value::Null } else { trimmed(serving) }])
    }

    /// Kubernetes refuses a sleep that outlasts the grace period, and before 1.33 one of no length.
    fn default_lifecycle(&self) -> Value {
        let seconds = self.pool.termination_grace_period_seconds.unwrap_or(i64::MAX).min(LEAVE_SECONDS.into());
        json!((seconds > 0).then(|| json!({"preStop": {"sleep": {"seconds": seconds}}})))
    }

    /// MinIO's operator sets it for pods that run under crun, and they may rely on it.
    fn home(&self) -> Option<EnvVar> {
        let is_set = self.copied.contains_key("HOME") || self.env().iter().any(|it| it.name == "HOME");
        let is_needed = !is_set && self.pool.runtime_class_name.as_deref() == Some("crun");
        is_needed.then(|| EnvVar { name: "HOME".into(), value: Some("/".into()), value_from: None })
    }

    /// `live` answers 200 on a server that is stuck in boot. Under OrderedReady it must do, as one pod has no quorum.
    ///
    /// A server passes as soon as it has found half of the drives, and looks for the rest 15 seconds later. Until then
    /// it fails writes, and answers 404 for objects that it missed. Its peers take up to 30 to use its drives again, and a
    /// disruption budget must not count on it sooner. So while peers can serve, it stays unready for 28 seconds.
    fn default_readiness(&self) -> Value {
        let path = if self.is_ordered() { "/minio/health/live" } else { "/minio/health/cluster/read" };
        json!({
            "httpGet": {"path": path, "port": names::SERVER_PORT, "scheme": names::scheme(self.settings.tls).to_uppercase()},
            "periodSeconds": 2,
            "successThreshold": if self.among_peers { 15 } else { 1 },
            "timeoutSeconds": 15,
            "failureThreshold": 3,
        })
    }

    /// The last of several variables with one name counts, and server-side apply refuses the others.
    pub(super) fn env(&self) -> Vec<&EnvVar> {
        let mut kept: Vec<&EnvVar> = Vec::new();
        for variable in &self.tenant.spec.env {
            kept.retain(|earlier| earlier.name != variable.name);
            if !environment::is_copied(variable) && !self.copied.contains_key(&variable.name) {
                kept.push(variable);
            }
        }
        kept
    }

    pub(super) fn logging_flags(&self) -> Vec<&'static str> {
        let logging = self.tenant.spec.logging.clone().unwrap_or_default();
        let flags = [("--json", logging.json), ("--anonymous", logging.anonymous), ("--quiet", logging.quiet)];
        flags.into_iter().filter(|(_, on)| *on == Some(true)).map(|(flag, _)| flag).collect()
    }

    pub(super) fn scheduler(&self) -> Option<&str> {
        non_empty(&self.pool.scheduler_name).or(self.tenant.scheduler.as_ref().map(|scheduler| scheduler.name.as_str()))
    }

    fn spread(&self) -> Value {
        let anti_affinity: Option<&PodAntiAffinity> =
            self.pool.affinity.as_ref().and_then(|it| it.pod_anti_affinity.as_ref());
        if !self.pool.topology_spread_constraints.is_empty() || !is_empty(&trimmed(json!(anti_affinity))) {
            return json!(self.pool.topology_spread_constraints);
        }
        json!([{
            "maxSkew": 1,
            "topologyKey": "kubernetes.io/hostname",
            "whenUnsatisfiable": "ScheduleAnyway",
            "labelSelector": {"matchLabels": self.pool_labels()},
        }])
    }
}

/// The spec of a pod that runs `image` once on `node`, as `pool` would run it.
pub fn preflight(tenant: &Tenant, pool: &Pool, settings: &Settings, image: &str, node: &str) -> Value {
    let contexts = security::of_servers(&tenant.spec, pool, settings);
    // A namespace with a quota admits no pod without these.
    let resources = json!({"requests": {"cpu": "0", "memory": "0"}, "limits": {"cpu": "1", "memory": "512Mi"}});
    let container = merged([trial_container(tenant, &contexts, image), json!({"resources": resources})]);
    let own = json!({
        "containers": [container],
        "nodeName": node,
        "restartPolicy": "OnFailure",
        "terminationGracePeriodSeconds": 1,
    });
    trimmed(merged([surroundings(tenant, pool, &contexts), own]))
}

/// Only `args` is set, since the binary's name differs between images.
fn trial_container(tenant: &Tenant, contexts: &Contexts, image: &str) -> Value {
    json!({
        "name": names::CONTAINER,
        "image": image,
        "imagePullPolicy": non_empty(&tenant.spec.image_pull_policy).unwrap_or("IfNotPresent"),
        "args": ["--version"],
        "securityContext": contexts.container,
        "terminationMessagePolicy": "FallbackToLogsOnError",
    })
}

/// What decides whether an image can be pulled and run.
fn surroundings(tenant: &Tenant, pool: &Pool, contexts: &Contexts) -> Value {
    let default_account = Names::of(tenant).service_account();
    json!({
        "serviceAccountName": non_empty(&tenant.spec.service_account_name).unwrap_or(&default_account),
        "automountServiceAccountToken": false,
        // Links to a Service called minio would become MINIO_* variables.
        "enableServiceLinks": false,
        "imagePullSecrets": pull_secrets(tenant),
        "securityContext": contexts.pod,
        "tolerations": pool.tolerations,
        "runtimeClassName": pool.runtime_class_name,
    })
}

pub(super) fn pull_secrets(tenant: &Tenant) -> Vec<Value> {
    let references = tenant.spec.image_pull_secret.iter().chain(&tenant.spec.image_pull_secrets);
    let names: std::collections::BTreeSet<_> = references.filter_map(NameRef::get).collect();
    names.into_iter().map(|name| json!({"name": name})).collect()
}
