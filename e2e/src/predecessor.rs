//! A running tenant in the shape that MinIO's own operator leaves. The servers are real. The sidecar is a stand-in, and
//! the file that it would compute is written out here, apart from the operator's code.

use std::{fs, process::Command};

use k8s_openapi::ByteString;
use serde_json::{Value, json};

use crate::{Cluster, Mc, Story, images, manifests, run, wait};

pub const ROOT: (&str, &str) = ("rootuser", "root-password-1");
/// The content of the Tenant's own `config.env`.
pub const CONFIGURATION: &str = "export MINIO_ROOT_USER=\"rootuser\"\nexport MINIO_ROOT_PASSWORD=\"root-password-1\"\nexport MINIO_BROWSER=\"off\"\n";
/// Answers MinIO's report of a new bucket.
const SIDECAR: &str = r"trap exit TERM; while :; do printf 'HTTP/1.1 200 OK\r\nContent-Length: 0\r\nConnection: close\r\n\r\n' | nc -l -p 4222 & wait; done";

/// One pool of the earlier release, with TLS on. `more` may set `features`, `users` and `buckets`.
pub fn spec(servers: u32, more: Value) -> Value {
    let mut spec = manifests::spec(servers, 1, more);
    spec["image"] = images::old_minio().into();
    spec["configuration"] = json!({"name": "acme-env"});
    spec["requestAutoCert"] = true.into();
    spec["pools"][0]["volumeClaimTemplate"]["metadata"] = json!({});
    spec["pools"][0]["securityContext"] =
        json!({"runAsUser": 1001, "fsGroup": 1002, "runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}});
    spec["serviceMetadata"] = json!({"minioServiceAnnotations": {"example.com/from-spec": "yes"}});
    spec
}

impl Story {
    /// Begins a story with a tenant that serves, and is paused so that the operator has not looked at it yet.
    pub fn inherited(spec: Value) -> Self {
        let story = Self::begin();
        story.put_secret("acme-env", &[("config.env", CONFIGURATION)]);
        let metadata = json!({"name": "acme", "annotations": {"tenantry.dev/paused": "true"}});
        story.apply(json!({"kind": "Tenant", "metadata": metadata, "spec": spec}));
        let cluster_domain = story.cluster_domain();
        let domain = format!("{}.svc.{cluster_domain}", story.namespace);
        story.put_secret("stand-in", &[("config.env", &generated(&story.namespace, &spec, &domain))]);

        let owner = json!({
            "apiVersion": "minio.min.io/v2", "kind": "Tenant", "name": "acme", "controller": true, "blockOwnerDeletion": true,
            "uid": story.get("Tenant", "acme")["metadata"]["uid"],
        });
        let mut objects = surroundings(&story.namespace, &spec);
        objects.extend([story.signed_certificate(&spec, &domain), story.statefulset(&spec, &cluster_domain)]);
        objects.iter_mut().for_each(|object| object["metadata"]["ownerReferences"] = json!([owner]));
        let list = json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string();
        story
            .try_kubectl(&["create", "--field-manager", "minio-operator", "--filename", "-"], list.as_bytes())
            .unwrap();
        let status = json!({"status": {"currentState": "Initialized", "healthMessage": "Theirs", "waitingOnReady": "2026-01-01T00:00:00Z"}});
        story.kubectl(&format!(
            "patch tenant acme --subresource status --field-manager minio-operator --type merge --patch {status}"
        ));

        let root = story.inherited_root();
        let servers = &spec["pools"][0]["servers"];
        wait("their servers", || {
            root.try_sh("timeout 20 mc --json admin info s3")
                .is_ok_and(|info| info.contains(&format!("\"onlineDisks\":{servers},")))
        });
        wait("their pods", || story.get("StatefulSet", "acme-pool-0")["status"]["readyReplicas"] == *servers);
        story
    }

    /// As root, trusting only the cluster's CA, as a client of MinIO's operator does.
    pub fn inherited_root(&self) -> Mc {
        let root = self.mc_at(&format!("https://minio.{}.svc", self.namespace), ROOT, "on");
        let authority = self.get("ConfigMap", "kube-root-ca.crt")["data"]["ca.crt"].take();
        let authority = authority.as_str().unwrap();
        root.sh(&format!(
            "mkdir -p $MC_CONFIG_DIR/certs/CAs; cat >$MC_CONFIG_DIR/certs/CAs/cluster.crt <<'END'\n{authority}\nEND\n"
        ));
        root
    }

    /// Lets the operator find the Tenant.
    pub fn hand_over(&self) {
        self.kubectl("annotate tenant acme tenantry.dev/paused-");
    }

    /// From the cluster's signer, with the malformed names that MinIO's operator asks for.
    fn signed_certificate(&self, spec: &Value, domain: &str) -> Value {
        let hosts = match spec["pools"][0]["servers"].as_u64().unwrap() {
            1 => format!("acme-pool-0-0.acme-hl.{domain},DNS:*."),
            count => format!("acme-pool-0-{{0...{}}}.acme-hl.{domain},DNS:*.acme-hl.{domain}", count - 1),
        };
        let directory = tempfile::tempdir().unwrap();
        let arguments = format!(
            "req -new -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -subj /O=system:nodes/CN=system:node:acme \
             -addext subjectAltName=DNS:{hosts},DNS:minio.{domain},DNS:minio.{}.svc,DNS:*.{domain}",
            self.namespace
        );
        let pem = run(Command::new("openssl").current_dir(&directory).args(arguments.split_whitespace()), b"").unwrap();
        let (kind, name) = ("CertificateSigningRequest", format!("theirs-{}", self.namespace));
        let usages = ["digital signature", "key encipherment", "server auth"];
        let request =
            json!({"request": ByteString(pem.into()), "signerName": "kubernetes.io/kubelet-serving", "usages": usages});
        self.apply(json!({"kind": kind, "metadata": {"name": name}, "spec": request}));
        self.kubectl(&format!("certificate approve {name}"));
        let chain =
            wait("their certificate", || self.get(kind, &name)["status"]["certificate"].as_str().map(String::from));
        self.kubectl(&format!("delete csr {name}"));
        let data =
            json!({"public.crt": chain, "private.key": ByteString(fs::read(directory.path().join("key")).unwrap())});
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "acme-tls", "labels": {"v1.min.io/tenant": "acme"}}, "data": data})
    }

    fn statefulset(&self, spec: &Value, cluster_domain: &str) -> Value {
        let pool = &spec["pools"][0];
        let labels = json!({"v1.min.io/tenant": "acme", "v1.min.io/pool": "pool-0"});
        let mut selector = labels.clone();
        selector["v1.min.io/console"] = "acme-console".into();
        let files = [("cfg-vol", "/tmp/minio"), ("configuration", "/tmp/minio-config")];
        let init = self.container("validate-arguments", "cp /tmp/minio-config/config.env /tmp/minio/", &files);
        let mut sidecar = self.container("sidecar", SIDECAR, &files);
        sidecar["env"] = json!([{"name": "CLUSTER_DOMAIN", "value": cluster_domain}]);

        let mut server = self.container("minio", "", &[files[0], ("0", "/export"), ("acme-tls", "/tmp/certs")]);
        let mut arguments = vec!["server", "--certs-dir", "/tmp/certs", "--console-address", ":9443"];
        if spec["features"]["enableSFTP"] == true {
            arguments.extend(["--sftp", "address=:8022", "--sftp", "ssh-private-key=/tmp/certs/private.key"]);
        }
        (server["image"], server["command"], server["args"]) = (spec["image"].clone(), Value::Null, json!(arguments));
        server["env"] = json!([{"name": "MINIO_CONFIG_ENV_FILE", "value": "/tmp/minio/config.env"}]);
        let paths = [("public.crt", "public.crt"), ("private.key", "private.key"), ("public.crt", "CAs/public.crt")];
        let certificates =
            json!({"name": "acme-tls", "items": paths.map(|(key, path)| json!({"key": key, "path": path}))});
        let pod = json!({
            "serviceAccountName": "acme-sa",
            "securityContext": pool["securityContext"],
            "initContainers": [init],
            "containers": [server, sidecar],
            "volumes": [
                {"name": "cfg-vol", "emptyDir": {}},
                {"name": "acme-tls", "projected": {"sources": [{"secret": certificates}]}},
                {"name": "configuration", "projected": {"sources": [{"secret": {"name": "stand-in"}}]}},
            ],
        });
        json!({
            "apiVersion": "apps/v1",
            "kind": "StatefulSet",
            "metadata": {"name": "acme-pool-0", "labels": labels},
            "spec": {
                "replicas": pool["servers"],
                "serviceName": "acme-hl",
                "podManagementPolicy": "Parallel",
                "selector": {"matchLabels": selector},
                "updateStrategy": {"type": "RollingUpdate", "rollingUpdate": {"partition": 0}},
                "template": {"metadata": {"labels": selector, "annotations": {"min.io/revision": "0"}}, "spec": pod},
                "volumeClaimTemplates": [{"metadata": {"name": "0"}, "spec": pool["volumeClaimTemplate"]["spec"]}],
            },
        })
    }
}

fn generated(namespace: &str, spec: &Value, domain: &str) -> String {
    let arguments = match spec["pools"][0]["servers"].as_u64().unwrap() {
        1 => "/export".into(),
        count => format!("https://acme-pool-0-{{0...{}}}.acme-hl.{domain}/export", count - 1),
    };
    let mut variables = vec![
        ("ARGS", arguments),
        ("PROMETHEUS_JOB_ID", "minio-job".into()),
        ("SERVER_URL", format!("https://minio.{domain}:443")),
        ("UPDATE", "on".into()),
        ("UPDATE_MINISIGN_PUBKEY", "RWTx5Zr1tiHQLwG9keckT0c45M3AGeHD6IvimQHpyRywVWGbP1aVSGav".into()),
    ];
    if spec["features"]["bucketDNS"] == true {
        let webhook = format!("http://127.0.0.1:4222/webhook/v1/bucketsrv/{namespace}/acme");
        variables.extend([("DOMAIN", domain.into()), ("DNS_WEBHOOK_ENDPOINT", webhook)]);
    }
    variables
        .iter()
        .fold(CONFIGURATION.into(), |file, (name, value)| format!("{file}export MINIO_{name}=\"{value}\"\n"))
}

/// The Services, and the pods' identity and rights.
fn surroundings(namespace: &str, spec: &Value) -> Vec<Value> {
    let port = |name: &str, port: u16, target: u16| json!({"name": name, "port": port, "targetPort": target});
    let service = |name: &str, ports: Vec<Value>| {
        let spec = json!({"selector": {"v1.min.io/tenant": "acme"}, "ports": ports});
        json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": spec})
    };
    let sftp = (spec["features"]["enableSFTP"] == true).then(|| port("sftp-minio", 8022, 8022));
    let mut headless = service("acme-hl", [port("https-minio", 9000, 9000)].into_iter().chain(sftp).collect());
    (headless["spec"]["clusterIP"], headless["spec"]["publishNotReadyAddresses"]) = ("None".into(), true.into());
    let mut s3 = service("minio", vec![port("https-minio", 443, 9000)]);
    s3["metadata"]["annotations"] = spec["serviceMetadata"]["minioServiceAnnotations"].clone();
    let rbac = "rbac.authorization.k8s.io";
    vec![
        headless,
        s3,
        service("acme-console", vec![port("https-console", 9443, 9443)]),
        json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "acme-sa"}}),
        json!({
            "apiVersion": format!("{rbac}/v1"), "kind": "Role", "metadata": {"name": "acme-role"},
            "rules": [{"apiGroups": [""], "resources": ["secrets"], "verbs": ["get", "list", "watch"]}],
        }),
        json!({
            "apiVersion": format!("{rbac}/v1"), "kind": "RoleBinding", "metadata": {"name": "acme-binding"},
            "roleRef": {"apiGroup": rbac, "kind": "Role", "name": "acme-role"},
            "subjects": [{"kind": "ServiceAccount", "name": "acme-sa", "namespace": namespace}],
        }),
    ]
}

/// Stands for the Deployment of MinIO's operator, with rights in the namespaces of `served`. Its pods fit no node.
pub fn deploy(story: &Story, served: &[&Story]) {
    let account = format!("{}:minio-operator", story.namespace);
    for team in served {
        team.kubectl("create role minio-operator --verb update --resource statefulsets");
        team.kubectl(&format!("create rolebinding minio-operator --role minio-operator --serviceaccount {account}"));
        let question = ["auth", "can-i", "update", "statefulsets", &format!("--as=system:serviceaccount:{account}")];
        wait("its rights to take effect", || team.try_kubectl(&question, b"").is_ok());
    }
    let labels = json!({"name": "minio-operator"});
    let mut pod = story.plain_pod("minio-operator", &images::client(), &["sleep", "3600"])["spec"].take();
    pod["serviceAccountName"] = "minio-operator".into();
    pod["nodeSelector"] = json!({"example.com/nowhere": "true"});
    let spec = json!({"replicas": 1, "selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}});
    let deployment = json!({"kind": "Deployment", "metadata": {"name": "minio-operator"}, "spec": spec});
    Cluster::get().apply(&story.namespace, deployment).unwrap();
}
