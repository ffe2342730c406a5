//! STS as its clients meet it, from inside the local cluster.

use std::io::Write;

use serde_json::{Value, json};

use crate::{Output, Story, inside, operator, wait};

pub const AUDIENCE: &str = "sts.min.io";

/// One address of the service, with the name and the CA by which a client knows it.
pub struct Endpoint {
    pub address: String,
    pub name: String,
    pub authority: String,
}

impl Endpoint {
    /// The whole answer to a form, or else why TLS failed.
    pub fn post(&self, target: &str, form: &str) -> Result<String, String> {
        let mut authority = tempfile::NamedTempFile::new().unwrap();
        authority.write_all(self.authority.as_bytes()).unwrap();
        let (address, name, file) = (&self.address, &self.name, authority.path().display());
        let client = format!(
            "timeout 200 openssl s_client -quiet -connect {address}:4223 -servername {name} -verify_hostname {name} \
             -verify_return_error -no-CApath -no-CAstore -CAfile {file}"
        );
        let head = format!("POST {target} HTTP/1.1\r\nHost: {name}\r\nContent-Length: {}\r\n\r\n", form.len());
        inside::try_run(&client.split(' ').collect::<Vec<_>>(), (head + form).as_bytes())
    }
}

pub fn form(token: &str) -> String {
    format!("Action=AssumeRoleWithWebIdentity&Version=2011-06-15&WebIdentityToken={token}")
}

/// The text of an element of an answer.
#[track_caller]
pub fn field<'a>(answer: &'a str, name: &str) -> &'a str {
    let (_, rest) = answer.split_once(&format!("<{name}>")).unwrap_or_else(|| panic!("no {name} in {answer}"));
    rest.split_once('<').unwrap().0
}

impl Story {
    /// The CA that every pod is given.
    pub fn cluster_authority(&self) -> String {
        wait("the cluster's CA", || self.find("ConfigMap", "kube-root-ca.crt"))["data"]["ca.crt"]
            .as_str()
            .unwrap()
            .into()
    }

    /// Each replica, once it serves, known by the name that clients of MinIO's operator call.
    pub fn sts_replicas(&self) -> Vec<Endpoint> {
        let endpoint = |pod: &Value| Endpoint {
            address: pod["status"]["podIP"].as_str().unwrap().into(),
            name: "sts.minio-operator.svc".into(),
            authority: self.cluster_authority(),
        };
        operator::all_ready();
        let replicas: Vec<_> = operator::pods().iter().map(endpoint).collect();
        wait("every replica to serve STS", || replicas.iter().all(|replica| replica.post("/", "").is_ok()));
        replicas
    }

    /// Runs a script in which `mc`'s alias `s3` has the credentials in `answer`.
    #[track_caller]
    pub fn as_session(&self, answer: &str, script: &str) -> Output {
        let keys = ["AccessKeyId", "SecretAccessKey", "SessionToken"].map(|name| field(answer, name)).join(":");
        let url = self.status()["endpoint"].as_str().unwrap().replace("://", &format!("://{keys}@"));
        self.try_sh(&format!("export MC_CONFIG_DIR=/tmp/session MC_HOST_s3='{url}'\n{script}"))
    }

    /// Waits until MinIO refuses the credentials in `answer` a list of `bucket`.
    #[track_caller]
    pub fn session_loses(&self, answer: &str, bucket: &str) {
        let is_refusal = |error: String| error.contains("Access Denied") || error.contains("Access Key Id");
        wait("the session to be refused", || {
            self.as_session(answer, &format!("mc ls s3/{bucket}")).is_err_and(is_refusal)
        });
    }

    /// A token of a ServiceAccount, which is made if need be.
    pub fn token(&self, account: &str, audience: &str) -> String {
        self.apply(json!({"kind": "ServiceAccount", "metadata": {"name": account}}));
        self.kubectl(&format!("create token {account} --audience {audience}")).trim().into()
    }

    /// Applies a PolicyBinding for a ServiceAccount in `home`. `spec` has the rest.
    #[track_caller]
    pub fn bind(&self, name: &str, home: &str, account: &str, mut spec: Value) {
        spec["application"] = json!({"namespace": home, "serviceaccount": account});
        let api = "sts.min.io/v1alpha1";
        self.apply_all(vec![
            json!({"apiVersion": api, "kind": "PolicyBinding", "metadata": {"name": name}, "spec": spec}),
        ]);
    }

    /// Waits for a PolicyBinding to be in a state, and returns its message.
    #[track_caller]
    pub fn binding_is(&self, name: &str, state: &str) -> String {
        wait(&format!("PolicyBinding {name} to be {state}"), || {
            let binding: Value =
                serde_json::from_str(&self.kubectl(&format!("get policybinding {name} -o json"))).unwrap();
            let status = &binding["status"];
            let is_so =
                status["currentState"] == state && status["observedGeneration"] == binding["metadata"]["generation"];
            is_so.then(|| status["message"].as_str().unwrap().into())
        })
    }
}
