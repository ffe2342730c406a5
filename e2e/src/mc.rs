//! `mc`, as the independent client: it runs in a pod, goes through the Service, and verifies TLS.

use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::{Value, json};

use crate::{Output, Story, images, wait};

/// `mc` as one identity. The Tenant is its alias `s3`.
pub struct Mc {
    story: Story,
    config: String,
}

impl Story {
    pub(crate) fn client_pod(&self) -> String {
        format!("{}-client", self.name)
    }

    /// Runs a shell script in the client pod, where `/ca/ca.crt` is the Tenant's published CA.
    pub fn try_sh(&self, script: &str) -> Output {
        let name = self.client_pod();
        if self.find("Pod", &name).is_none() {
            let mut pod = plain_pod(&name, &images::client(), &["sleep", "86400"]);
            pod["spec"]["containers"][0]["env"] = json!([{"name": "SSL_CERT_FILE", "value": "/ca/ca.crt"}]);
            pod["spec"]["containers"][0]["volumeMounts"] = json!([{"name": "ca", "mountPath": "/ca"}]);
            pod["spec"]["volumes"] =
                json!([{"name": "ca", "configMap": {"name": format!("{}-ca", self.name), "optional": true}}]);
            wait("the namespace's default ServiceAccount", || self.find("ServiceAccount", "default").is_some());
            self.apply(pod);
        }
        wait("the client pod", || self.get("Pod", &name)["status"]["phase"] == "Running");
        self.try_kubectl(&["exec", &name, "--", "sh", "-euc", script], b"")
    }

    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        self.try_sh(script).unwrap()
    }

    /// A pod that passes the restricted standard and stops at once.
    pub fn plain_pod(&self, name: &str, image: &str, command: &[&str]) -> Value {
        plain_pod(name, image, command)
    }

    /// A side car or init container that runs a script, with volumes mounted by name.
    pub fn container(&self, name: &str, script: &str, mounts: &[(&str, &str)]) -> Value {
        let mut container = plain_pod(name, &images::client(), &["sh", "-c", script])["spec"]["containers"][0].take();
        container["name"] = name.into();
        container["volumeMounts"] =
            mounts.iter().map(|(name, path)| json!({"name": name, "mountPath": path})).collect();
        container
    }

    #[track_caller]
    pub fn mc(&self, access_key: &str, secret_key: &str) -> Mc {
        let url = wait("the Tenant's endpoint", || self.status()["endpoint"].as_str().map(String::from));
        self.mc_at(&url, (access_key, secret_key), "on")
    }

    /// With `path` "off", a bucket is addressed by host name.
    #[track_caller]
    pub fn mc_at(&self, url: &str, (access_key, secret_key): (&str, &str), path: &str) -> Mc {
        static IDENTITIES: AtomicU32 = AtomicU32::new(0);
        let config = format!("/tmp/mc-{}", IDENTITIES.fetch_add(1, Ordering::Relaxed));
        let alias = json!({"url": url, "accessKey": access_key, "secretKey": secret_key, "api": "S3v4", "path": path});
        let file = json!({"version": "10", "aliases": {"s3": alias}});
        self.sh(&format!("mkdir -p {config}; cat >{config}/config.json <<'END'\n{file}\nEND\n"));
        Mc { story: self.clone(), config }
    }

    /// As root, with the generated credentials.
    #[track_caller]
    pub fn root(&self) -> Mc {
        let secret = self.secret(&format!("{}-root", self.name));
        self.mc(&secret["MINIO_ROOT_USER"], &secret["MINIO_ROOT_PASSWORD"])
    }

    /// As the user whose Secret has the `AWS_*` keys.
    #[track_caller]
    pub fn user(&self, secret: &str) -> Mc {
        self.user_from(self, secret)
    }

    /// The same, with a Secret in another namespace.
    #[track_caller]
    pub fn user_from(&self, home: &Story, secret: &str) -> Mc {
        let secret = home.secret(secret);
        self.mc(&secret["AWS_ACCESS_KEY_ID"], &secret["AWS_SECRET_ACCESS_KEY"])
    }
}

fn plain_pod(name: &str, image: &str, command: &[&str]) -> Value {
    let confined = json!({"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}});
    json!({
        "kind": "Pod",
        "metadata": {"name": name, "labels": {"app": name}},
        "spec": {
            "containers": [{"name": "main", "image": image, "command": command, "securityContext": confined}],
            "securityContext": {"runAsUser": 1000, "runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
            "terminationGracePeriodSeconds": 0,
            "automountServiceAccountToken": false,
        },
    })
}

impl Mc {
    /// Runs a shell script in which `mc` is this identity.
    pub fn try_sh(&self, script: &str) -> Output {
        self.story.try_sh(&format!("export MC_CONFIG_DIR={}\n{script}", self.config))
    }

    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        self.try_sh(script).unwrap()
    }

    /// The last line that `mc --json` prints.
    #[track_caller]
    pub fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(self.sh(&format!("mc --json {arguments}")).lines().last().unwrap()).unwrap()
    }

    /// Whether MinIO knows this identity, and denies it what the script does.
    pub fn is_denied(&self, script: &str) -> bool {
        self.fails_with(script, &["Access Denied", "Insufficient permissions"])
    }

    /// Whether MinIO has this identity as a disabled user.
    pub fn is_disabled(&self) -> bool {
        self.fails_with("mc ls s3", &["account is disabled"])
    }

    /// Whether MinIO does not know this identity.
    pub fn is_unknown(&self) -> bool {
        self.fails_with("mc ls s3", &["Access Key Id you provided does not exist"])
    }

    fn fails_with(&self, script: &str, texts: &[&str]) -> bool {
        self.try_sh(script).is_err_and(|error| texts.iter().any(|text| error.contains(text)))
    }

    /// The names of the buckets that this identity is shown, in order.
    #[track_caller]
    pub fn buckets(&self) -> Vec<String> {
        let name = |line: &str| line.rsplit(' ').next().unwrap().trim_end_matches('/').into();
        self.sh("mc ls s3").lines().map(name).collect()
    }

    /// Whether this identity can store an object in `bucket` and read it back.
    pub fn can_store(&self, bucket: &str) -> bool {
        self.try_sh(&format!(
            "echo hello >/tmp/hello; mc -q cp /tmp/hello s3/{bucket}/ >/dev/null; mc cat s3/{bucket}/hello"
        ))
        .is_ok_and(|it| it == "hello\n")
    }
}
