//! A MinIO that the operator does not run, set up as the manual says.

use tenantry_e2e::{
    Cluster, Mc, Story, Value, images, json,
    openssl::{self, Key},
    operator, wait,
};

/// `run-suites` lets the operator call Service `nas` in this namespace, and no other host.
const NAMESPACE: &str = "e2e-external";
const ROOT: (&str, &str) = ("nas-root", "nas-root-password");
pub const ACCOUNT: (&str, &str) = ("tenantry", "nas-account-password");

pub struct Server {
    pub story: Story,
    pub url: String,
    pub ca: String,
}

impl Server {
    /// Begins a story whose namespace has the server, and the Secrets that lead to it.
    pub fn start() -> Self {
        let variable = r#"{.spec.template.spec.containers[0].env[?(@.name=="TENANTRY_EXTERNAL_ENDPOINTS")].value}"#;
        let host = operator::kubectl(&format!("get deployment tenantry --output jsonpath={variable}"));
        assert!(host.starts_with(&format!("nas.{NAMESPACE}.svc.")), "the operator allows {host:?}");
        wait("an earlier run's namespace to go", || Cluster::get().find("", "Namespace", NAMESPACE).is_none());
        let story = Story::begin_in(NAMESPACE.into()).named("nas");

        let authority = openssl::authority("nas-ca");
        let own = openssl::certificate("nas", Key::EcPkcs8, &[&host], Some(&authority));
        story.put_secret("nas-tls", &[("public.crt", &own.certificate), ("private.key", &own.key)]);
        story.apply(
            json!({"kind": "ConfigMap", "metadata": {"name": "nas-ca"}, "data": {"ca.crt": authority.certificate}}),
        );
        let service = json!({"selector": {"app": "nas"}, "ports": [{"port": 9000}]});
        story.apply(json!({"kind": "Service", "metadata": {"name": "nas"}, "spec": service}));
        let server = Self { story, url: format!("https://{host}:9000"), ca: authority.certificate };
        server.give_secrets(&server.story);
        server.boot();
        server
    }

    pub fn give_secrets(&self, story: &Story) {
        story.put_secret("nas-account", &[("username", ACCOUNT.0), ("password", ACCOUNT.1)]);
        story.put_secret("nas-ca", &[("ca.crt", &self.ca)]);
    }

    /// Starts the server on an empty drive, and so as a new deployment.
    pub fn boot(&self) {
        let story = &self.story;
        story.delete_and_wait("pod nas --ignore-not-found");
        let mut pod = story.plain_pod("nas", &images::minio(), &["minio", "server", "--certs-dir=/certs", "/data"]);
        let variables = [
            ("MINIO_ROOT_USER", ROOT.0),
            ("MINIO_ROOT_PASSWORD", ROOT.1),
            ("MINIO_BROWSER", "off"),
            ("MINIO_UPDATE", "off"),
            ("MINIO_KMS_SECRET_KEY", "key:AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA="),
        ];
        let mount = |file: &str| json!({"name": "certs", "mountPath": format!("/certs/{file}"), "subPath": file});
        let container = &mut pod["spec"]["containers"][0];
        container["env"] = variables.iter().map(|(name, value)| json!({"name": name, "value": value})).collect();
        container["volumeMounts"] = json!([
            {"name": "data", "mountPath": "/data"}, {"name": "home", "mountPath": "/certs"},
            mount("public.crt"), mount("private.key"),
        ]);
        pod["spec"]["volumes"] = json!([
            {"name": "data", "emptyDir": {}}, {"name": "home", "emptyDir": {}},
            {"name": "certs", "secret": {"secretName": "nas-tls"}},
        ]);
        wait("the namespace's default ServiceAccount", || story.find("ServiceAccount", "default").is_some());
        story.apply(pod);
        let root = self.root();
        wait("the server to answer", || root.try_sh("timeout 10 mc admin policy info s3 readonly").is_ok());
    }

    /// Creates the operator's account, with exactly the manual's policy.
    pub fn add_account(&self) {
        let policy = include_str!("../../../../docs/external-policy.json");
        let (user, password) = ACCOUNT;
        self.root().sh(&format!(
            "cat >/tmp/tenantry.json <<'END'\n{policy}\nEND
            mc admin policy create s3 tenantry /tmp/tenantry.json
            mc admin user add s3 {user} {password}
            mc admin policy attach s3 tenantry --user {user}"
        ));
    }

    pub fn root(&self) -> Mc {
        self.login(ROOT)
    }

    pub fn login(&self, credentials: (&str, &str)) -> Mc {
        self.story.mc_at(&self.url, credentials, "on")
    }

    /// As the user whose Secret has the `AWS_*` keys, at the endpoint that the Secret gives.
    pub fn user(&self, home: &Story, secret: &str) -> Mc {
        let secret = home.secret(secret);
        assert_eq!(secret["AWS_ENDPOINT_URL"], self.url);
        self.login((&secret["AWS_ACCESS_KEY_ID"], &secret["AWS_SECRET_ACCESS_KEY"]))
    }

    /// An ExternalTenant for this server. `spec` has the other fields.
    pub fn manifest(&self, name: &str, mut spec: Value) -> Value {
        spec["endpoint"] = self.url.as_str().into();
        (spec["credentialsSecret"], spec["caSecret"]) = (json!({"name": "nas-account"}), json!({"name": "nas-ca"}));
        json!({"apiVersion": "tenantry.dev/v1", "kind": "ExternalTenant", "metadata": {"name": name}, "spec": spec})
    }
}
