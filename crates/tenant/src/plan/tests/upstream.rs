//! Tenants as MinIO's operator leaves them: one of our own writing, and those captured from the real one.

use std::{path::PathBuf, time::Duration};

use serde_json::{Value, from_value, json};
use tenantry_api::{StringMap, Tenant, names::Names};
use tenantry_pki::{Authority, Subject, client_certificate, new_key};
use tenantry_runtime::Deployments;

use super::world::{World, pool, stops};
use crate::{
    drift::contains,
    environment::sidecar,
    json::merged,
    kinds::Kind,
    observed::{Child, Inquiry},
    pods,
    problem::Reason,
    render::manifest::{Manifest, secret},
};

const FILE: &str = "export MINIO_ROOT_USER=rootuser\nexport MINIO_ROOT_PASSWORD=root-password-1\nexport MINIO_CI_CD=1";
const YEAR: Duration = Duration::from_hours(365 * 24);

impl World {
    /// Four servers with TLS off, unless `more` says otherwise.
    pub fn inherited(more: Value) -> Self {
        Self::inherited_with(more, FILE)
    }

    /// `file` is its `config.env`.
    pub fn inherited_with(more: Value, file: &str) -> Self {
        let usual =
            json!({"configuration": {"name": "acme-env"}, "requestAutoCert": false, "pools": [pool("a", 4, 1)]});
        let spec = merged([usual, more]);
        let (tls, servers) = (spec["requestAutoCert"] == true, spec["pools"][0]["servers"].as_u64().unwrap());
        let selector = json!({"v1.min.io/tenant": "acme", "v1.min.io/pool": "a", "v1.min.io/console": "acme-console"});
        let server = json!({
            "name": "minio",
            "image": "minio:theirs",
            "args": ["server", "--certs-dir", "--console-address", if tls { ":9443" } else { ":9090" }],
            "env": [{"name": "MINIO_CONFIG_ENV_FILE", "value": "/tmp/minio/config.env"}],
            "volumeMounts": [{"name": "0", "mountPath": "/export"}],
        });
        let pod = json!({"containers": [server, {"name": "sidecar"}], "serviceAccountName": "acme-sa", "securityContext": {"runAsUser": 7}});
        let set = json!({
            "replicas": servers,
            "serviceName": "acme-hl",
            "podManagementPolicy": "Parallel",
            "selector": {"matchLabels": selector},
            "template": {"metadata": {"labels": selector}, "spec": pod},
            "volumeClaimTemplates": [{"metadata": {"name": "0"}, "spec": spec["pools"][0]["volumeClaimTemplate"]["spec"]}],
        });
        let objects = json!([
            {"kind": "Tenant", "metadata": {"name": "acme", "namespace": "ns", "uid": "tenant-1"}, "spec": spec},
            {"kind": "StatefulSet", "metadata": {"name": "acme-a"}, "spec": set},
            {"kind": "Service", "metadata": {"name": "minio"}, "spec": {"type": "NodePort"}},
            {"kind": "Role", "metadata": {"name": "acme-role"}},
        ]);
        let mut world = Self::found(&objects);
        world.give_secret("acme-env", &[("config.env", file)]);
        let arguments = match servers {
            1 => "/export".into(),
            _ => format!("http{}://acme-a-{{0...3}}.acme-hl.ns.svc.cluster.local/export", if tls { "s" } else { "" }),
        };
        let tenant = from_value(world.tenant.clone()).unwrap();
        world.servers_report(
            sidecar::compute(&tenant, &world.seen.sources, &[], "cluster.local", arguments).unwrap().all,
        );
        world
    }

    /// The Tenant is the first of `objects`.
    fn found(objects: &Value) -> Self {
        let mut world = Self::empty(objects[0].clone());
        world.give_secret("acme-env", &[("config.env", FILE)]);
        for object in objects.as_array().unwrap().iter().filter(|it| it["metadata"]["name"] != "default") {
            let kinds = [Kind::STATEFUL_SET, Kind::SERVICE, Kind::SERVICE_ACCOUNT, Kind::ROLE, Kind::ROLE_BINDING];
            match kinds.into_iter().find(|kind| object["kind"] == format!("{kind:?}")) {
                Some(kind @ (Kind::ROLE | Kind::ROLE_BINDING)) => world.seen.legacy.grants.push(child(kind, object)),
                kind => world.seen.children.ours.extend(kind.map(|kind| child(kind, object))),
            }
        }
        world.issue_their_certificates();
        world.react();
        world
    }

    fn issue_their_certificates(&mut self) {
        let (tenant, now): (Tenant, _) = (from_value(self.tenant.clone()).unwrap(), self.seen.now);
        let (domain, cluster) =
            (Names::of(&tenant).service_domain("cluster.local"), Authority::generate("cluster", now).unwrap());
        let authority = StringMap::from([("ca.crt".into(), cluster.certificate().pem())]);
        self.seen.sources.config_maps.insert("kube-root-ca.crt".into(), std::sync::Arc::new(authority.into()));
        let issue = |hosts: &[&str]| {
            let names = hosts.iter().map(|host| format!("{host}.{domain}")).collect();
            cluster.issue(&Subject { names, ..Subject::default() }, now, YEAR).unwrap()
        };
        let first = format!("acme-{}-0.acme-hl", tenant.spec.pools[0].name);
        let peers = if tenant.spec.pools[0].servers == 1 { &first } else { "*.acme-hl" };
        let mut pairs = Vec::from_iter(tenant.spec.tls().then(|| ("acme-tls", issue(&[peers, "*"]))));
        if tenant.spec.kes.is_some() {
            pairs.push(("acme-kes-tls", issue(&["acme-kes-hl-svc"])));
            pairs.push(("acme-client-tls", client_certificate(&new_key().unwrap(), "minio", now, YEAR).unwrap()));
            self.give_secret("kes-config", &[("server-config.yaml", "version: v1")]);
        }
        for (name, pair) in pairs {
            let values = [("public.crt", &*pair.chain_pem()), ("private.key", pair.key_pem())];
            let data = values.iter().map(|&(key, value)| (key.into(), value.into())).collect();
            self.seen.children.ours.push(child(Kind::SECRET, &Manifest::from(secret(name, "", &data)).object));
            self.give_secret(name, &values);
        }
    }

    fn servers_report(&mut self, mut variables: StringMap) {
        let ambient = [("MINIO_CONFIG_ENV_FILE", "/tmp/minio/config.env"), ("MINIO_SERVICE_HOST", "10.0.0.1")];
        variables.extend(ambient.map(|(name, value)| (name.into(), value.into())));
        let info = json!({"mode": "online", "deploymentID": "id", "servers": [{"minio_env_vars": variables}]});
        self.seen.legacy.inquiry = Some(Inquiry {
            deployments: Deployments::Listed { running: Vec::new(), stopped: Vec::new() },
            authorities: Vec::new(),
            answer: Some(Ok(from_value(info).unwrap())),
        });
    }
}

fn child(kind: Kind, object: &Value) -> Child {
    Child { inherited: true, ..Child::new(kind, from_value(object.clone()).unwrap()) }
}

/// A captured tenant, whose servers run what the real sidecar wrote, and its objects.
fn captured(name: &str) -> (World, Value) {
    let upstream = std::env::var_os("TENANTRY_UPSTREAM").expect("TENANTRY_UPSTREAM is not set");
    let read = |file| std::fs::read_to_string(PathBuf::from(&upstream).join("captured").join(name).join(file)).unwrap();
    let objects = serde_saphyr::from_str::<Value>(&read("objects.yaml")).unwrap()["items"].take();
    let mut world = World::found(&objects);
    let variable = |line: &str| {
        let (name, value) = line.trim_start_matches("export ").split_once('=').unwrap();
        (name.to_owned(), value.trim_matches('"').to_owned())
    };
    world.servers_report(read("generated-config.env").lines().map(variable).collect());
    (world, objects)
}

#[test]
#[ignore = "needs TENANTRY_UPSTREAM"]
fn each_captured_tenant_is_taken_over_as_it_stands() {
    for (mut world, _) in ["single", "distributed", "encrypted"].map(captured) {
        let (reasons, log) = world.settle();
        assert_eq!((reasons, stops(&log)), (vec![Reason::SidecarsRemain], vec![]), "{:?}", world.plan().problems);
        assert!(!log.iter().any(|write| write.starts_with("replace") || write.starts_with("delete")), "{log:#?}");
        assert!(world.seen.children.ours.iter().all(|child| !child.inherited));
    }
}

#[test]
#[ignore = "needs TENANTRY_UPSTREAM"]
fn kes_is_run_as_minios_operator_runs_it() {
    let (mut taken_over, objects) = captured("encrypted");
    let mut world = World::empty(taken_over.tenant.clone());
    world.give_secret("acme-env", &[("config.env", FILE)]);
    world.give_secret("kes-config", &[("server-config.yaml", "version: v1")]);
    world.spec()["certConfig"] = json!({"issuer": "Internal"});
    assert_eq!(world.settle().0, []);

    let theirs = |name: &str| objects.as_array().unwrap().iter().find(|it| it["metadata"]["name"] == name).unwrap();
    let same = |kind, name, pointers: &[&str]| {
        let ours = &world.seen.children.get(kind, name).unwrap().body;
        for pointer in pointers {
            let (ours, theirs) = (ours.pointer(pointer).unwrap(), theirs(name).pointer(pointer).unwrap());
            assert!(contains(ours, theirs), "{name} {pointer}: {ours} against {theirs}");
        }
    };
    same(Kind::SERVICE, "acme-kes-hl-svc", &["/spec/clusterIP", "/spec/ports", "/spec/selector"]);
    let of_set = ["replicas", "selector", "serviceName", "podManagementPolicy", "template/metadata/labels"];
    let of_pod = ["securityContext", "volumes/0/name", "volumes/0/projected/sources/0"];
    let of_container = ["name", "args", "ports", "volumeMounts", "env/0/name"];
    for (start, fields) in
        [("", &of_set[..]), ("template/spec/", &of_pod), ("template/spec/containers/0/", &of_container)]
    {
        let pointers: Vec<_> = fields.iter().map(|field| format!("/spec/{start}{field}")).collect();
        same(Kind::STATEFUL_SET, "acme-kes", &pointers.iter().map(String::as_str).collect::<Vec<_>>());
    }

    let info = taken_over.seen.legacy.inquiry.take().unwrap().answer.unwrap().unwrap();
    let for_kes = |(name, _): &(String, String)| name.starts_with("MINIO_KMS_");
    let ours = world.seen.children.secret(pods::annotation(&world.seen.pods[0], "tenantry.dev/environment")).unwrap();
    let ours: StringMap = ours.into_iter().filter(for_kes).collect();
    assert_eq!(ours, info.servers[0].variables.clone().into_iter().filter(for_kes).collect());
}
