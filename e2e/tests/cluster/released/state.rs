//! Rebuilds, from `e2e/fixtures/released`, a running Tenant as the operator of release 0.1.0 left it.

use std::{
    collections::BTreeMap,
    fs,
    io::{Cursor, Write},
    time::Duration,
};

use aws_lc_rs::digest::{SHA256, digest};
use base64::{Engine, prelude::BASE64_STANDARD};
use tenantry_e2e::{Mc, Story, Value, images, json, wait};
use tenantry_pki::{Authority, Subject};
use zip::{ZipWriter, write::SimpleFileOptions};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/released");
const SERVERS: [&str; 2] = ["acme-pool-0-0", "acme-pool-0-1"];
const CERTIFICATE_LIFETIME: Duration = Duration::from_hours(365 * 24);

/// The values of the fixtures' `${PLACEHOLDERS}`.
#[derive(Default)]
struct Fixtures(BTreeMap<String, String>);

impl Fixtures {
    fn set(&mut self, placeholder: &str, value: impl Into<String>) {
        self.0.insert(format!("${{{placeholder}}}"), value.into());
    }

    fn read(&self, name: &str) -> Value {
        let text = fs::read_to_string(format!("{FIXTURES}/{name}.json")).unwrap();
        let fill = |text: String, (placeholder, value): (&String, &String)| {
            text.replace(placeholder, json!(value).to_string().trim_matches('"'))
        };
        serde_json::from_str(&self.0.iter().fold(text, fill)).unwrap()
    }

    /// Keys are made for each run, as the names in a certificate hold the namespace.
    fn issue_certificates(&mut self) {
        let now = jiff::Timestamp::now();
        let names = serde_json::from_value(self.read("digests")[2][1][0]["names"].take()).unwrap();
        let subject = Subject { common_name: "acme".into(), organisation: None, names };
        let authority = Authority::generate("acme CA", now).unwrap();
        let pair = authority.issue(&subject, now, CERTIFICATE_LIFETIME).unwrap();
        self.set("CA_CERTIFICATE", authority.0.chain_pem());
        self.set("CA_KEY", authority.0.key_pem());
        let encoded: String = authority.0.chain_pem().lines().filter(|line| !line.starts_with("-----")).collect();
        self.set("CA_FINGERPRINT", short_digest(&BASE64_STANDARD.decode(encoded).unwrap()));
        self.set("CERTIFICATE", pair.chain_pem());
        self.set("KEY", pair.key_pem());
    }

    /// `digests.json` holds what the release took each digest of, so none depends on today's operator. One may be of
    /// those before it.
    fn take_digests(&mut self) {
        for index in 0..self.read("digests").as_array().unwrap().len() {
            let mut entry = self.read("digests")[index].take();
            entry.sort_all_objects();
            self.set(entry[0].as_str().unwrap(), short_digest(entry[1].to_string().as_bytes()));
        }
    }

    /// Writes each object as the field manager that wrote it then.
    fn create(&self, story: &Story, name: &str) {
        for entry in self.read(name).as_array().unwrap() {
            let verb: &[_] = if entry["operation"] == "Apply" { &["apply", "--server-side"] } else { &["create"] };
            let options = ["--field-manager", entry["manager"].as_str().unwrap(), "--filename", "-"];
            story.try_kubectl(&[verb, &options].concat(), entry["object"].to_string().as_bytes()).unwrap();
        }
    }

    /// A script that loads what MinIO exported.
    fn import(&self, name: &str, subject: &str) -> String {
        let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
        for (path, content) in self.read(name).as_object().unwrap() {
            archive.start_file(path, SimpleFileOptions::default()).unwrap();
            archive.write_all(content.as_str().map_or_else(|| content.to_string(), Into::into).as_bytes()).unwrap();
        }
        let encoded = BASE64_STANDARD.encode(archive.finish().unwrap().into_inner());
        format!("echo {encoded} | base64 -d >/tmp/{name}.zip; mc admin cluster {subject} import s3 /tmp/{name}.zip\n")
    }
}

fn short_digest(bytes: &[u8]) -> String {
    digest(&SHA256, bytes).as_ref()[..8].iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The Tenant as its owner wrote it.
pub fn tenant() -> Value {
    let mut fixtures = Fixtures::default();
    fixtures.set("IMAGE", images::minio());
    fixtures.read("tenant")
}

/// Begins a story with that Tenant. It is paused and has no conditions, so any that appears is today's operator's.
pub fn restore() -> Story {
    let (story, mut tenant) = (Story::begin(), tenant());
    tenant["metadata"]["annotations"] = json!({"tenantry.dev/paused": "true"});
    story.apply(tenant);

    let (mut fixtures, cluster_domain) = (Fixtures::default(), story.cluster_domain());
    fixtures.set("IMAGE", images::minio());
    fixtures.set("NAMESPACE", &story.namespace);
    fixtures.set("CLUSTER_DOMAIN", &cluster_domain);
    fixtures.set("TENANT_UID", story.get("Tenant", "acme")["metadata"]["uid"].as_str().unwrap());
    fixtures.issue_certificates();
    fixtures.take_digests();
    fixtures.create(&story, "objects");

    let deployment = load_data(&story, &fixtures, &cluster_domain);
    fixtures.set("DEPLOYMENT_ID", deployment);
    fixtures.create(&story, "records");
    for (manager, status) in fixtures.read("status").as_object().unwrap() {
        let tenant =
            json!({"apiVersion": "minio.min.io/v2", "kind": "Tenant", "metadata": {"name": "acme"}, "status": status});
        let arguments = format!("apply --server-side --subresource status --field-manager {manager} --filename -");
        story.try_kubectl(&arguments.split(' ').collect::<Vec<_>>(), tenant.to_string().as_bytes()).unwrap();
    }

    // On empty drives a server may fail to load IAM, and with the Tenant paused nothing else would restart it.
    story.delete_and_wait("pods --selector v1.min.io/tenant=acme --grace-period 1");
    wait("the servers to be ready", || {
        let pods = story.pods();
        pods.len() == SERVERS.len() && pods.iter().all(|pod| pod["status"]["containerStatuses"][0]["ready"] == true)
    });
    story
}

/// Imports the fixtures through the first server that accepts all of them, and returns their deployment ID.
fn load_data(story: &Story, fixtures: &Fixtures, cluster_domain: &str) -> String {
    let root = story.secret("acme-root");
    let servers = SERVERS.map(|pod| {
        let url = format!("https://{pod}.acme-hl.{}.svc.{cluster_domain}:9000", story.namespace);
        story.mc_at(&url, (&root["MINIO_ROOT_USER"], &root["MINIO_ROOT_PASSWORD"]), "on")
    });
    let objects = "for name in published/summary draft; do echo $name | mc pipe s3/reports/$name; done";
    let script = [fixtures.import("buckets", "bucket"), fixtures.import("iam", "iam"), objects.into()].concat();
    let load = |server: &Mc| {
        let info: Value = serde_json::from_str(&server.try_sh("timeout 20 mc --json admin info s3").ok()?).ok()?;
        // An import that cannot write an item reports that, and succeeds.
        (info["info"]["backend"]["onlineDisks"] == 4).then_some(())?;
        server.try_sh(&script).ok()?;
        info["info"]["deploymentID"].as_str().map(String::from)
    };
    wait("a server to take the data", || servers.iter().find_map(load))
}
