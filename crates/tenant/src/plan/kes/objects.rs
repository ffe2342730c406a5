//! KES's StatefulSet and Service. Paths and arguments are those that users' KES configurations refer to.

use k8s_openapi::{
    api::{
        apps::v1::StatefulSetSpec,
        core::v1::{
            Container, PodSpec, PodTemplateSpec, Probe, SecurityContext, Service, ServiceAccountTokenProjection,
            ServiceSpec, TCPSocketAction, VolumeMount, VolumeProjection,
        },
    },
    apimachinery::pkg::util::intstr::IntOrString,
};
use kube::api::ObjectMeta;
use serde_json::json;
use tenantry_api::{
    Kes, Pool, StringMap, Tenant,
    names::{self, KES_PORT, Names},
    non_empty,
};
use tenantry_runtime::digest;

use crate::{
    json::trimmed,
    keys::{KES_CERTIFICATE, KES_CONFIGURATION, KES_IDENTITY, KES_KEY},
    pods,
    render::{
        manifest::{Manifest, annotated, map, selector, service_port, union},
        pod::{port, variable},
        security::{self, Defaults},
        server::{last_of_each, pull_secrets},
        statefulset::statefulset,
        volumes::{file, mount, projected, secret_files},
    },
};

const DIRECTORY: &str = "/tmp/kes";
const GCP_DIRECTORY: &str = "/var/run/secrets/tokens/gcp-ksa";
const GCP_CREDENTIALS: &str = "google-application-credentials.json";

/// What KES's pods are rendered from.
pub struct KeyServer<'a> {
    pub tenant: &'a Tenant,
    pub kes: &'a Kes,
    pub image: &'a str,
    /// The servers' identity, which the configuration grants access to.
    pub identity: &'a str,
    /// A digest of the configuration, which KES reads only when it starts.
    pub configuration: String,
    /// Fingerprints of the trust anchors of its certificate.
    pub anchors: &'a str,
    pub default_ids: Defaults<'a>,
}

impl KeyServer<'_> {
    /// A digest of what the user chose, as for a server's pod.
    pub fn revision(&self) -> String {
        let mut chosen = trimmed(json!(self.kes));
        if let Some(fields) = chosen.as_object_mut() {
            fields.retain(|field, _| !["replicas", "keyName", "externalCertSecret", "image"].contains(&field.as_str()));
        }
        let shared = trimmed(json!({
            "priority": self.tenant.spec.priority_class_name,
            "pullSecrets": pull_secrets(self.tenant),
            "scheduler": self.tenant.scheduler,
        }));
        digest(&(chosen, shared, self.image, self.identity, &self.configuration, self.anchors))
    }

    pub fn state_annotations(&self) -> StringMap {
        map([(pods::REVISION, &self.revision()), (pods::ANCHORS, self.anchors)])
    }

    pub fn replicas(&self) -> i32 {
        if self.tenant.spec.hibernates() { 0 } else { self.kes.replicas.filter(|&count| count != 0).unwrap_or(2) }
    }

    pub fn statefulset(&self) -> Manifest {
        let names = Names::of(self.tenant);
        let metadata = ObjectMeta {
            labels: Some(union([self.kes.labels.clone(), labels(names), map([(names::MANAGED_BY, names::OPERATOR)])])),
            annotations: Some(union([self.kes.annotations.clone(), self.state_annotations()])),
            ..Default::default()
        };
        let spec = StatefulSetSpec {
            service_name: Some(names.kes_service()),
            selector: selector(labels(names)),
            pod_management_policy: Some("Parallel".into()),
            replicas: Some(self.replicas()),
            template: PodTemplateSpec { metadata: Some(metadata), spec: Some(self.pod()) },
            ..Default::default()
        };
        statefulset(annotated(names.kes(), labels(names), map([])), spec)
    }

    fn pod(&self) -> PodSpec {
        let (kes, names) = (self.kes.clone(), Names::of(self.tenant));
        let secret = |name: &str, keys: &[&str]| secret_files(name, keys.iter().map(|it| file(it, it)).collect(), None);
        let mut files = vec![
            secret(kes.kes_secret.get().unwrap_or_default(), &[KES_CONFIGURATION]),
            secret(&names.kes_certificates_copy(), &[KES_CERTIFICATE, KES_KEY]),
        ];
        files.extend(kes.client_cert_secret.iter().filter(|it| !it.name.is_empty()).map(|it| secret(&it.name, &[])));
        let (mut volumes, mut mounts) = (vec![projected(&names.kes(), files)], vec![mount(&names.kes(), DIRECTORY)]);
        let mut env = vec![variable(KES_IDENTITY, self.identity)];
        if let Some(name) = non_empty(&kes.gcp_credential_secret_name) {
            let (audience, expiration_seconds) = (kes.gcp_workload_identity_pool, Some(172_800));
            let token = ServiceAccountTokenProjection {
                audience,
                expiration_seconds,
                path: "token".into(),
                ..Default::default()
            };
            let token = VolumeProjection { service_account_token: Some(token), ..Default::default() };
            volumes.push(projected(
                "gcp-ksa",
                vec![secret_files(name, vec![file("config", GCP_CREDENTIALS)], None), token],
            ));
            mounts.push(VolumeMount { read_only: Some(true), ..mount("gcp-ksa", GCP_DIRECTORY) });
            env.push(variable("GOOGLE_APPLICATION_CREDENTIALS", &format!("{GCP_DIRECTORY}/{GCP_CREDENTIALS}")));
        }

        // A key store of type `fs` may lie anywhere in the container, so by default all of it is writable.
        let read_only =
            kes.container_security_context.as_ref().and_then(|it| it.read_only_root_filesystem).or(Some(false));
        let Kes { security_context, container_security_context, .. } = kes;
        let contexts = security::contexts(
            &Pool { security_context, container_security_context, ..Pool::default() },
            self.default_ids,
            false,
        );
        // KES logs each probe as a failed handshake, so it is probed only until it listens.
        let startup = Probe {
            tcp_socket: Some(TCPSocketAction { port: IntOrString::Int(KES_PORT.into()), host: None }),
            period_seconds: Some(2),
            failure_threshold: Some(150),
            ..Default::default()
        };
        let container = Container {
            name: "kes".into(),
            image: Some(self.image.into()),
            image_pull_policy: Some(non_empty(&kes.image_pull_policy).unwrap_or("IfNotPresent").into()),
            // KES knows a client by its key alone. Early releases need `--auth=off` for that, and later ones ignore it.
            args: Some(vec!["server".into(), format!("--config={DIRECTORY}/{KES_CONFIGURATION}"), "--auth=off".into()]),
            env: Some(last_of_each(env.into_iter().chain(kes.env))),
            ports: Some(vec![port(KES_PORT)]),
            startup_probe: Some(startup),
            resources: kes.resources,
            security_context: Some(SecurityContext { read_only_root_filesystem: read_only, ..contexts.container }),
            volume_mounts: Some(mounts),
            ..Default::default()
        };
        PodSpec {
            containers: vec![container],
            volumes: Some(volumes),
            service_account_name: kes.service_account_name,
            enable_service_links: Some(false),
            image_pull_secrets: Some(pull_secrets(self.tenant)),
            security_context: Some(contexts.pod),
            node_selector: Some(kes.node_selector),
            tolerations: Some(kes.tolerations),
            affinity: kes.affinity,
            topology_spread_constraints: Some(kes.topology_spread_constraints),
            scheduler_name: self.tenant.scheduler.as_ref().map(|scheduler| scheduler.name.clone()),
            priority_class_name: self.tenant.spec.priority_class_name.clone(),
            ..Default::default()
        }
    }
}

fn labels(names: Names<'_>) -> StringMap {
    map([(names::KES, &names.kes())])
}

pub fn service(tenant: &Tenant) -> Service {
    let (names, given) = (Names::of(tenant), tenant.spec.service_metadata.clone().unwrap_or_default());
    let ports = Some(vec![service_port("http-kes", Some("https"), KES_PORT, KES_PORT)]);
    let spec =
        ServiceSpec { cluster_ip: Some("None".into()), selector: Some(labels(names)), ports, ..Default::default() };
    let metadata = annotated(names.kes_service(), given.kes_service_labels, given.kes_service_annotations);
    Service { metadata, spec: Some(spec), status: None }
}
