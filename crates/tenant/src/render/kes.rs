//! KES's StatefulSet and Service. Paths and arguments are those that users' KES configurations refer to.

use k8s_openapi::api::core::v1::EnvVar;
use serde_json::{Value, json};
use tenantry_api::{
    Kes, NameRef, Pool, Tenant,
    names::{self, Names},
    non_empty,
};
use tenantry_runtime::digest;

use super::{
    merged,
    pod::pull_secrets,
    security::{self, Contexts, Defaults},
    statefulset::SHAPE,
    trimmed,
};
use crate::pods;

pub const DEFAULT_IMAGE: &str = "docker.io/pgsty/kes:RELEASE.2026-10-25T00-00-00Z";
pub const CONFIGURATION: &str = "server-config.yaml";
pub const CERTIFICATE: &str = "server.crt";
pub const KEY: &str = "server.key";
const DIRECTORY: &str = "/tmp/kes";
const GCP_DIRECTORY: &str = "/var/run/secrets/tokens/gcp-ksa";
const GCP_CREDENTIALS: &str = "google-application-credentials.json";
pub(crate) const IDENTITY: &str = "MINIO_KES_IDENTITY";

/// What KES's pods are rendered from.
pub struct KeyServer<'a> {
    pub tenant: &'a Tenant,
    pub kes: &'a Kes,
    pub image: &'a str,
    /// The servers' identity, which the configuration grants access to.
    pub identity: &'a str,
    /// A digest of the configuration, which KES reads only when it starts.
    pub configuration: String,
    /// Fingerprints of the authorities that vouch for its certificate.
    pub anchors: String,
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
        digest(&(chosen, shared, self.image, self.identity, &self.configuration, &self.anchors))
    }

    pub fn marks(&self) -> Value {
        json!({pods::REVISION: self.revision(), pods::ANCHORS: self.anchors})
    }

    pub fn replicas(&self) -> i32 {
        if self.tenant.spec.hibernates() { 0 } else { self.kes.replicas.filter(|&count| count != 0).unwrap_or(2) }
    }

    pub fn statefulset(&self) -> Value {
        let names = Names::of(self.tenant);
        let immutable = json!({
            "serviceName": names.kes_service(),
            "selector": {"matchLabels": selector(names)},
            "podManagementPolicy": "Parallel",
        });
        let metadata = json!({
            "labels": merged([json!(self.kes.labels), selector(names), json!({names::MANAGED_BY: names::OPERATOR})]),
            "annotations": merged([json!(self.kes.annotations), self.marks()]),
        });
        let mutable = json!({
            "replicas": self.replicas(),
            "updateStrategy": {"type": "OnDelete"},
            "template": {"metadata": metadata, "spec": self.pod()},
        });
        json!({
            "metadata": {"name": names.kes(), "labels": selector(names), "annotations": {SHAPE: digest(&immutable)}},
            "spec": merged([immutable, mutable]),
        })
    }

    fn pod(&self) -> Value {
        let (kes, names) = (self.kes, Names::of(self.tenant));
        let chosen = Pool {
            security_context: kes.security_context.clone(),
            container_security_context: kes.container_security_context.clone(),
            ..Pool::default()
        };
        let Contexts { pod, container } = security::contexts(&chosen, self.default_ids, false);
        let secret = |name: &str, keys: &[&str]| {
            let items: Value = keys.iter().map(|key| json!({"key": key, "path": key})).collect();
            json!({"secret": trimmed(json!({"name": name, "items": items}))})
        };
        let mut files = vec![
            secret(NameRef::get(&kes.kes_secret).unwrap_or_default(), &[CONFIGURATION]),
            secret(&names.kes_certificates_copy(), &[CERTIFICATE, KEY]),
        ];
        files.extend(kes.client_cert_secret.iter().filter(|it| !it.name.is_empty()).map(|it| secret(&it.name, &[])));
        let mut volumes = vec![json!({"name": names.kes(), "projected": {"sources": files}})];
        let mut mounts = vec![json!({"name": names.kes(), "mountPath": DIRECTORY})];
        let mut own = vec![(IDENTITY, self.identity.to_owned())];
        if let Some(credentials) = non_empty(&kes.gcp_credential_secret_name) {
            let token =
                json!({"audience": kes.gcp_workload_identity_pool, "expirationSeconds": 172_800, "path": "token"});
            let file = json!({"name": credentials, "items": [{"key": "config", "path": GCP_CREDENTIALS}]});
            let sources = [json!({"secret": file}), json!({"serviceAccountToken": token})];
            volumes.push(json!({"name": "gcp-ksa", "projected": {"sources": sources}}));
            mounts.push(json!({"name": "gcp-ksa", "mountPath": GCP_DIRECTORY, "readOnly": true}));
            own.push(("GOOGLE_APPLICATION_CREDENTIALS", format!("{GCP_DIRECTORY}/{GCP_CREDENTIALS}")));
        }
        let own =
            own.into_iter().map(|(name, value)| EnvVar { name: name.into(), value: Some(value), value_from: None });
        let mut env: Vec<EnvVar> = Vec::new();
        for variable in own.chain(kes.env.iter().cloned()) {
            env.retain(|earlier| earlier.name != variable.name);
            env.push(variable);
        }
        // A key store of type `fs` may lie anywhere in the container.
        let writable = json!({"readOnlyRootFilesystem": false});
        let confinement = merged([container, writable, json!(kes.container_security_context)]);
        let container = json!({
            "name": "kes",
            "image": self.image,
            "imagePullPolicy": non_empty(&kes.image_pull_policy).unwrap_or("IfNotPresent"),
            // KES knows a client by its key alone. Early releases need `--auth=off` for that, and later ones ignore it.
            "args": ["server", format!("--config={DIRECTORY}/{CONFIGURATION}"), "--auth=off"],
            "env": env,
            "ports": [{"containerPort": names::KES_PORT, "protocol": "TCP"}],
            // KES logs each probe as a failed handshake, so there is one only until it listens.
            "startupProbe": {"tcpSocket": {"port": names::KES_PORT}, "periodSeconds": 2, "failureThreshold": 150},
            "resources": trimmed(json!(kes.resources)),
            "securityContext": confinement,
            "volumeMounts": mounts,
        });
        trimmed(json!({
            "containers": [container],
            "volumes": volumes,
            "serviceAccountName": kes.service_account_name,
            "enableServiceLinks": false,
            "imagePullSecrets": pull_secrets(self.tenant),
            "securityContext": pod,
            "nodeSelector": kes.node_selector,
            "tolerations": kes.tolerations,
            "affinity": trimmed(json!(kes.affinity)),
            "topologySpreadConstraints": kes.topology_spread_constraints,
            "schedulerName": self.tenant.scheduler.as_ref().map(|scheduler| &scheduler.name),
            "priorityClassName": self.tenant.spec.priority_class_name,
        }))
    }
}

pub fn selector(names: Names<'_>) -> Value {
    json!({names::KES: names.kes()})
}

pub fn service(tenant: &Tenant) -> Value {
    let (names, metadata) = (Names::of(tenant), tenant.spec.service_metadata.clone().unwrap_or_default());
    let port = json!({"name": "http-kes", "appProtocol": "https", "protocol": "TCP", "port": names::KES_PORT, "targetPort": names::KES_PORT});
    json!({
        "metadata": {
            "name": names.kes_service(),
            "labels": metadata.kes_service_labels,
            "annotations": metadata.kes_service_annotations,
        },
        "spec": {"clusterIP": "None", "selector": selector(names), "ports": [port]},
    })
}
