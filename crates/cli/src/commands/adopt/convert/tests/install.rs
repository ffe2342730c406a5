//! A running MinIO, as Kubernetes and its servers describe it. Tests edit one, and look at what is made of it.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tenantry_api::erasure::Geometry;
use tenantry_pki::{Authority, Subject};

use crate::commands::adopt::{
    convert::{Choices, Proposal, Setup, check_controllers, propose},
    found::{Data, Found},
    object::{Kind, Object},
    remarks::Remarks,
};

pub const PASSWORD: &str = "open-sesame";
pub const IMAGE: &str = "registry.test/minio:RELEASE.2024-12-18T13-15-44Z";

pub struct Install {
    pub workload: Value,
    pub sources: BTreeMap<Object, Data>,
    pub claims: Vec<Value>,
    pub services: Vec<Value>,
    /// The other objects of the namespace.
    pub others: Vec<Value>,
    /// What every pod has beyond its template.
    pub container_status: Value,
    pub ready: bool,
    pub info: Value,
    pub image: Option<&'static str>,
}

pub fn service(name: &str, ports: Value) -> Value {
    json!({"metadata": {"name": name}, "spec": {"selector": {"app": "store"}, "clusterIP": "10.0.0.1", "ports": ports}})
}

pub fn push(list: &mut Value, item: Value) {
    *list = Value::from_iter(list.as_array().cloned().unwrap_or_default().into_iter().chain([item]));
}

fn typed<T: DeserializeOwned>(value: impl serde::Serialize) -> T {
    serde_json::from_value(json!(value)).unwrap()
}

impl Install {
    /// Started by a shell, with a Service each for S3 and the console.
    pub fn minio(servers: usize, drives: usize) -> Self {
        let mut it = Self::new(servers, drives, "export", "/export", "store-svc");
        let script = "/usr/bin/docker-entrypoint.sh minio server /drives -S /etc/minio/certs/ --address :9000 \
                      --console-address :9001";
        it.container()["command"] = json!(["/bin/sh", "-ce", script]);
        it.root_from(["rootUser", "rootPassword"]);
        it.pod()["securityContext"] = json!({"runAsUser": 1000, "runAsGroup": 1000, "fsGroup": 1000});
        it.services.push(service("store", json!([{"name": "http", "port": 9000}])));
        it.services.push(service("store-console", json!([{"name": "http", "port": 9001}])));
        it
    }

    /// Started by its image's entrypoint, with one Service that goes by the ports' names.
    pub fn bitnami(servers: usize, drives: usize) -> Self {
        let mut it = Self::new(servers, drives, "data", "/bitnami/minio/data", "store-headless");
        it.container()["image"] = "registry.test/packaged:2024.12.18".into();
        it.container()["ports"] =
            json!([{"name": "api", "containerPort": 9000}, {"name": "ui", "containerPort": 9001}]);
        it.container()["securityContext"] = json!({"runAsUser": 1001, "runAsNonRoot": true});
        it.pod()["securityContext"] = json!({"fsGroup": 1001});
        it.root_from(["root-user", "root-password"]);
        for (name, value) in [("BITNAMI_DEBUG", "false"), ("MINIO_SCHEME", "http"), ("MINIO_BROWSER", "on")] {
            it.set(name, value);
        }
        it.mount("/opt/bitnami/minio/tmp", json!({"name": "scratch", "emptyDir": {}}));
        let ports = json!([
            {"name": "api", "port": 80, "targetPort": "api"}, {"name": "ui", "port": 9001, "targetPort": "ui"},
        ]);
        it.services.push(service("store", ports));
        it.image = Some(IMAGE);
        it
    }

    fn new(servers: usize, drives: usize, volume: &str, path: &str, headless: &str) -> Self {
        let numbered = |text: &str, drive: usize| if drives == 1 { text.into() } else { format!("{text}-{drive}") };
        let labels = json!({"app": "store", "app.kubernetes.io/managed-by": "Helm"});
        let pod = json!({"containers": [{"name": "minio", "image": IMAGE}], "serviceAccountName": "store-account"});
        let workload = json!({
            "kind": if servers == 1 { "Deployment" } else { "StatefulSet" },
            "metadata": {"name": "store", "namespace": "ns", "uid": "workload", "generation": 1},
            "spec": {
                "replicas": servers, "selector": {"matchLabels": {"app": "store"}},
                "template": {"metadata": {"labels": labels, "annotations": {"checksum/secrets": "1"}}, "spec": pod},
            },
            "status": {"observedGeneration": 1, "updatedReplicas": servers},
        });
        let size = Geometry::of(servers as i32, drives as i32, None).unwrap().set_size() as usize;
        let server = |server: usize| {
            let drive = |drive: usize| {
                let host =
                    if servers == 1 { String::new() } else { format!("http://store-{server}.{headless}.ns.svc:9000") };
                let place = drive * servers + server;
                let endpoint = host + &numbered(path, drive);
                json!({"endpoint": endpoint, "state": "ok", "set_index": place / size, "disk_index": place % size})
            };
            json!({"state": "online", "version": "2024-12-18T13:15:44Z", "drives": Value::from_iter((0..drives).map(drive))})
        };
        let info = json!({"mode": "online", "deploymentID": "id", "servers": Value::from_iter((0..servers).rev().map(server))});
        let mut it = Self {
            workload,
            sources: BTreeMap::new(),
            claims: Vec::new(),
            services: Vec::new(),
            others: Vec::new(),
            container_status: json!({"name": "minio"}),
            ready: true,
            info,
            image: None,
        };

        let claim = |name: String| {
            let spec = json!({"accessModes": ["ReadWriteOnce"], "storageClassName": "fast", "resources": {"requests": {"storage": "8Gi"}}});
            json!({"metadata": {"name": name}, "spec": spec})
        };
        for drive in 0..drives {
            let (volume, path) = (numbered(volume, drive), numbered(path, drive));
            if servers == 1 {
                it.mount(
                    &path,
                    json!({"name": volume, "persistentVolumeClaim": {"claimName": numbered("store", drive)}}),
                );
                it.claims.push(claim(numbered("store", drive)));
            } else {
                push(&mut it.container()["volumeMounts"], json!({"name": volume, "mountPath": path}));
                it.claims.extend((0..servers).map(|server| claim(format!("{volume}-store-{server}"))));
                push(&mut it.workload["spec"]["volumeClaimTemplates"], claim(volume));
            }
        }
        if servers > 1 {
            it.workload["spec"]["serviceName"] = headless.into();
            it.services.push(service(headless, json!([{"port": 9000}])));
            it.services[0]["spec"]["clusterIP"] = "None".into();
        }
        it
    }

    fn root_from(&mut self, [user, password]: [&str; 2]) {
        self.secret("store", &[(user, "administrator"), (password, PASSWORD)]);
        for (name, key) in [("MINIO_ROOT_USER", user), ("MINIO_ROOT_PASSWORD", password)] {
            let variable = json!({"name": name, "valueFrom": {"secretKeyRef": {"name": "store", "key": key}}});
            push(&mut self.container()["env"], variable);
        }
    }

    pub fn pod(&mut self) -> &mut Value {
        &mut self.workload["spec"]["template"]["spec"]
    }

    pub fn container(&mut self) -> &mut Value {
        &mut self.pod()["containers"][0]
    }

    pub fn set(&mut self, name: &str, value: &str) {
        push(&mut self.container()["env"], json!({"name": name, "value": value}));
    }

    pub fn arguments(&mut self, line: &str) {
        (self.container()["command"], self.container()["args"]) = (Value::Null, line.split(' ').collect());
    }

    pub fn mount(&mut self, path: &str, volume: Value) {
        push(&mut self.container()["volumeMounts"], json!({"name": volume["name"], "mountPath": path}));
        push(&mut self.pod()["volumes"], volume);
    }

    pub fn secret(&mut self, name: &str, data: &[(&str, &str)]) {
        let data = data.iter().map(|(key, value)| ((*key).into(), value.as_bytes().into()));
        self.sources.insert(Kind::Secret.named(name), data.collect());
    }

    /// Mounts keys of a Secret as files.
    pub fn mount_keys(&mut self, path: &str, secret: &str, items: &[(&str, &str)]) {
        let items = Value::from_iter(items.iter().map(|(key, path)| json!({"key": key, "path": path})));
        let name = path.trim_matches('/').replace('/', "-").to_lowercase();
        self.mount(path, json!({"name": name, "secret": {"secretName": secret, "items": items}}));
    }

    /// Makes Secret `tls`, with a certificate for `host` under these keys, and its CA under `ca.crt`.
    pub fn certificate(&mut self, host: &str, [chain, key]: [&str; 2]) {
        let (now, lifetime) = (Timestamp::now(), std::time::Duration::from_secs(3600));
        let authority = Authority::generate("test", now).unwrap();
        let subject = Subject { common_name: "store".into(), organisation: None, names: vec![host.into()] };
        let pair = authority.issue(&subject, now, lifetime).unwrap();
        self.secret(
            "tls",
            &[(chain, &pair.chain_pem()), (key, pair.key_pem()), ("ca.crt", &authority.certificate().pem())],
        );
    }

    fn found(&self) -> Found {
        let (spec, is_set) = (&self.workload["spec"], self.workload["kind"] == "StatefulSet");
        let pod = |ordinal: u64| {
            let mut pod = spec["template"].clone();
            let (kind, owner) = if is_set { ("StatefulSet", "store") } else { ("ReplicaSet", "store-hash") };
            pod["metadata"]["name"] = format!("{owner}-{ordinal}").into();
            pod["metadata"]["labels"]["pod-template-hash"] = "hash".into();
            pod["metadata"]["ownerReferences"] = json!([{"kind": kind, "name": owner}]);
            for name in spec["volumeClaimTemplates"].as_array().into_iter().flatten().map(|it| &it["metadata"]["name"])
            {
                let claim = format!("{}-store-{ordinal}", name.as_str().unwrap());
                push(&mut pod["spec"]["volumes"], json!({"name": name, "persistentVolumeClaim": {"claimName": claim}}));
            }
            let ready = json!({"type": "Ready", "status": if self.ready { "True" } else { "False" }});
            pod["status"] = json!({"conditions": [ready], "containerStatuses": [self.container_status]});
            pod
        };
        let of_kind = |kind: &str| Vec::from_iter(self.others.iter().filter(|it| it["kind"] == kind).cloned());
        Found {
            workload: typed(&self.workload),
            sources: self.sources.clone(),
            pods: typed(Vec::from_iter((0..spec["replicas"].as_u64().unwrap()).map(pod).chain(of_kind("Pod")))),
            claims: typed(&self.claims),
            services: typed(&self.services),
            ingresses: typed(of_kind("Ingress")),
            network_policies: typed(of_kind("NetworkPolicy")),
            budgets: typed(of_kind("PodDisruptionBudget")),
            autoscalers: typed(of_kind("HorizontalPodAutoscaler")),
        }
    }

    pub fn convert(&self) -> (Option<Proposal>, Remarks) {
        let (found, mut remarks) = (self.found(), Remarks::default());
        check_controllers(&found, &mut remarks);
        let choices = Choices { tenant: "store", image: self.image, cluster_domain: "cluster.local" };
        let setup = remarks.or_refuse(Setup::of(&found));
        let proposal = setup.and_then(|setup| propose(&found, &setup, &typed(&self.info), &choices, &mut remarks));
        (proposal, remarks)
    }

    #[track_caller]
    pub fn proposal(&self) -> Proposal {
        let (proposal, remarks) = self.convert();
        let proposal = proposal.unwrap_or_else(|| panic!("{:?}", remarks.refusals));
        assert!(!format!("{}{remarks:?}", proposal.manifest).contains(PASSWORD), "{}", proposal.manifest);
        proposal
    }

    #[track_caller]
    pub fn spec(&self) -> Value {
        self.proposal().manifest["spec"].take()
    }

    pub fn notes(&self) -> String {
        self.convert().1.notes.join("\n")
    }
}
