//! A MinIO that Helm installed, with no operator. The chart is the tests' own, laid out as the public ones are.

use std::{fs, process::Command, thread::sleep, time::Duration};

use serde_json::{Value, json};
use tenantry_minio::{Credentials, Endpoint};

use crate::{
    Cluster, Mc, S3, Story, images,
    openssl::{Key, authority, certificate},
    run, wait,
};

/// The name of the release, its workload, its S3 Service and its root Secret.
pub const NAME: &str = "store";
const ROOT: (&str, &str) = ("old-administrator", "old-root-password");
/// A server that has started looks for the drives that it lacks every 15 seconds.
const DRIVES_ARE_FOUND: Duration = Duration::from_secs(16);

/// The names and IDs in which the public charts differ.
#[derive(Clone, Copy)]
pub struct Layout {
    claim: &'static str,
    mount: &'static str,
    user: u32,
    root_keys: [&'static str; 2],
    headless: &'static str,
    has_console_service: bool,
}

pub const MINIO: Layout = Layout {
    claim: "export",
    mount: "/export",
    user: 1000,
    root_keys: ["rootUser", "rootPassword"],
    headless: "store-svc",
    has_console_service: true,
};

pub const BITNAMI: Layout = Layout {
    claim: "data",
    mount: "/bitnami/minio/data",
    user: 1001,
    root_keys: ["root-user", "root-password"],
    headless: "store-headless",
    has_console_service: false,
};

/// One server runs in a Deployment, and more in a StatefulSet.
#[derive(Clone, Copy)]
pub struct Chart {
    pub layout: Layout,
    pub servers: u32,
    pub drives: u32,
    pub tls: bool,
}

pub struct Release {
    /// Its Tenant is the one that an adoption makes.
    pub story: Story,
    chart: Chart,
    domain: String,
    authority: Option<String>,
}

impl Chart {
    /// Returns once the pods are ready.
    pub fn install(self) -> Release {
        let story = Story::begin().named(NAME);
        let domain = format!("{}.svc.{}", story.namespace, story.cluster_domain());
        let authority = self.tls.then(|| {
            let (names, issuer) =
                ([format!("{NAME}.{domain}"), format!("*.{}.{domain}", self.layout.headless)], authority("old"));
            let leaf = certificate(NAME, Key::EcPkcs8, &[&names[0], &names[1]], Some(&issuer));
            story.put_secret("old-tls", &[("public.crt", &leaf.certificate), ("private.key", &leaf.key)]);
            story.put_secret("old-ca", &[("ca.crt", &issuer.certificate)]);
            issuer.certificate
        });
        let release = Release { story, chart: self, domain, authority };

        let directory = tempfile::tempdir().unwrap();
        fs::create_dir(directory.path().join("templates")).unwrap();
        fs::write(directory.path().join("Chart.yaml"), "{apiVersion: v2, name: store, version: 1.0.0}").unwrap();
        for (index, object) in release.objects().iter().enumerate() {
            fs::write(directory.path().join(format!("templates/{index}.yaml")), format!("{object:#}")).unwrap();
        }
        release.helm(&["install", NAME, directory.path().to_str().unwrap()]);
        release.serves();
        if self.servers > 1 {
            release.restart_after_first_boot();
        }
        release
    }
}

impl Release {
    /// The workload, as `adopt` takes it.
    pub fn workload(&self) -> String {
        format!("{}/{NAME}", self.kind().to_lowercase())
    }

    pub fn kind(&self) -> &'static str {
        if self.chart.servers == 1 { "Deployment" } else { "StatefulSet" }
    }

    #[track_caller]
    pub fn helm(&self, arguments: &[&str]) -> String {
        let mut helm = Command::new("helm");
        helm.arg("--kubeconfig").arg(&Cluster::get().kubeconfig).args(["--namespace", &self.story.namespace]);
        run(helm.args(arguments), b"").unwrap()
    }

    /// The pods that have the release's labels, whoever made them.
    pub fn pods(&self) -> Vec<Value> {
        self.story.list("Pod", &format!("release={NAME}"))
    }

    /// Waits until there is a ready pod for each server.
    #[track_caller]
    pub fn serves(&self) {
        let is_ready = |pod: &Value| {
            pod["metadata"]["deletionTimestamp"].is_null() && pod["status"]["containerStatuses"][0]["ready"] == true
        };
        wait("the release's pods", || {
            let pods = self.pods();
            pods.len() == self.chart.servers as usize && pods.iter().all(is_ready)
        });
    }

    /// A server that reads the first IAM file half written gives up on IAM until it is restarted. Each then passes its
    /// probe before it has found all of its peers, so each is asked in turn.
    fn restart_after_first_boot(&self) {
        let root = self.root();
        wait("the first boot", || root.try_sh("mc admin user list s3").is_ok());
        self.story.delete_and_wait(&format!("pods --selector release={NAME}"));
        self.serves();
        for server in 0..self.chart.servers {
            let host = format!("{NAME}-{server}.{}.{}", self.chart.layout.headless, self.domain);
            let script = format!(
                "export MC_HOST_one={}://{}:{}@{host}:9000; mc admin user list one; mc admin info one
                 mc -q mb --ignore-existing one/first; echo hello | mc pipe one/first/{server}",
                self.scheme(),
                ROOT.0,
                ROOT.1
            );
            wait("a server that takes writes", || {
                root.try_sh(&script).is_ok_and(|it| it.contains("online, 0 drives offline"))
            });
        }
        // Each server reports its own drives, so that answer does not show a drive that writes still pass over. Bucket
        // settings that one drive lacks can read as absent after the next restart.
        sleep(DRIVES_ARE_FOUND);
    }

    /// `mc` at the address that clients have always used, trusting only the old CA.
    #[track_caller]
    pub fn mc(&self, credentials: (&str, &str)) -> Mc {
        let mc = self.story.mc_at(&format!("{}://{NAME}.{}:9000", self.scheme(), self.domain), credentials, "on");
        if let Some(pem) = &self.authority {
            mc.sh(&format!("mkdir -p $MC_CONFIG_DIR/certs/CAs; echo '{pem}' >$MC_CONFIG_DIR/certs/CAs/old.crt"));
        }
        mc
    }

    #[track_caller]
    pub fn root(&self) -> Mc {
        self.mc(ROOT)
    }

    /// Root, at the Service's address as it is now.
    pub fn s3(&self) -> S3 {
        let address = self.story.get("Service", NAME)["spec"]["clusterIP"].as_str().unwrap().parse().ok();
        let (host, trust) = (format!("{NAME}.{}", self.domain), self.authority.clone().map(String::into_bytes));
        S3::new(Endpoint { host, port: 9000, address, trust }, Credentials::new(ROOT.0, ROOT.1))
    }

    fn scheme(&self) -> &'static str {
        if self.chart.tls { "https" } else { "http" }
    }

    fn objects(&self) -> Vec<Value> {
        let Chart { layout, servers, .. } = self.chart;
        let labels = json!({"app": "minio", "release": NAME});
        let object = |version: &str, kind: &str, name: &str, spec: Value| json!({"apiVersion": version, "kind": kind, "metadata": {"name": name, "labels": labels}, "spec": spec});
        let service =
            |name: &str, ports: Value| object("v1", "Service", name, json!({"selector": labels, "ports": ports}));
        let (api, console) = (json!({"name": "api", "port": 9000}), json!({"name": "ui", "port": 9001}));
        let root = json!({layout.root_keys[0]: ROOT.0, layout.root_keys[1]: ROOT.1});
        let mut objects =
            vec![json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": NAME}, "stringData": root})];
        match layout.has_console_service {
            true => {
                objects.extend([service(NAME, json!([api])), service(&format!("{NAME}-console"), json!([console]))])
            }
            false => objects.push(service(NAME, json!([api, console]))),
        }

        let claim = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
        let template = json!({"metadata": {"labels": labels}, "spec": self.pod()});
        let mut workload = json!({"replicas": servers, "selector": {"matchLabels": labels}, "template": template});
        if servers == 1 {
            let volume = json!({"name": layout.claim, "persistentVolumeClaim": {"claimName": NAME}});
            workload["template"]["spec"]["volumes"].as_array_mut().unwrap().push(volume);
            workload["strategy"] = json!({"type": "Recreate"});
            objects.push(object("v1", "PersistentVolumeClaim", NAME, claim));
        } else {
            let template = |end: String| json!({"metadata": {"name": format!("{}{end}", layout.claim)}, "spec": claim});
            workload["volumeClaimTemplates"] = self.drive_suffixes().map(template).collect();
            (workload["serviceName"], workload["podManagementPolicy"]) = (layout.headless.into(), "Parallel".into());
            workload["persistentVolumeClaimRetentionPolicy"] = json!({"whenDeleted": "Delete", "whenScaled": "Delete"});
            let mut headless = service(layout.headless, json!([api]));
            (headless["spec"]["clusterIP"], headless["spec"]["publishNotReadyAddresses"]) =
                ("None".into(), true.into());
            objects.push(headless);
        }
        objects.push(object("apps/v1", self.kind(), NAME, workload));
        objects
    }

    fn drive_suffixes(&self) -> impl Iterator<Item = String> + use<> {
        let drives = self.chart.drives;
        (0..drives).map(move |drive| if drives == 1 { String::new() } else { format!("-{drive}") })
    }

    fn pod(&self) -> Value {
        let Chart { layout, servers, drives, tls } = self.chart;
        let mut drive =
            layout.mount.to_owned() + &if drives == 1 { String::new() } else { format!("-{{0...{}}}", drives - 1) };
        if servers > 1 {
            drive = format!(
                "{}://{NAME}-{{0...{}}}.{}.{}{drive}",
                self.scheme(),
                servers - 1,
                layout.headless,
                self.domain
            );
        }
        let mount =
            |end| json!({"name": format!("{}{end}", layout.claim), "mountPath": format!("{}{end}", layout.mount)});
        let mut mounts: Vec<_> = self.drive_suffixes().map(mount).collect();
        let mut volumes = vec![json!({"name": "tmp", "emptyDir": {}})];
        mounts.push(json!({"name": "tmp", "mountPath": "/tmp"}));
        if tls {
            for (secret, path) in [("old-tls", "/tmp/tls"), ("old-ca", "/tmp/tls/CAs")] {
                volumes.push(json!({"name": secret, "secret": {"secretName": secret}}));
                mounts.push(json!({"name": secret, "mountPath": path}));
            }
        }
        let from_secret =
            |name: &str, key: &str| json!({"name": name, "valueFrom": {"secretKeyRef": {"name": NAME, "key": key}}});
        let probe = json!({"path": "/minio/health/cluster", "port": 9000, "scheme": self.scheme().to_uppercase()});
        json!({
            "containers": [{
                "name": "minio",
                "image": images::old_minio(),
                "args": ["server", drive, "--certs-dir", "/tmp/tls", "--address", ":9000", "--console-address", ":9001"],
                "env": [
                    from_secret("MINIO_ROOT_USER", layout.root_keys[0]),
                    from_secret("MINIO_ROOT_PASSWORD", layout.root_keys[1]),
                    {"name": "MINIO_PROMETHEUS_AUTH_TYPE", "value": "public"},
                ],
                "readinessProbe": {"httpGet": probe, "periodSeconds": 2, "timeoutSeconds": 15},
                "resources": {"requests": {"memory": "64Mi"}},
                "volumeMounts": mounts,
                "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
            }],
            "volumes": volumes,
            "enableServiceLinks": false,
            "securityContext": {
                "runAsUser": layout.user, "runAsGroup": layout.user, "fsGroup": layout.user, "runAsNonRoot": true,
                "seccompProfile": {"type": "RuntimeDefault"},
            },
        })
    }
}
