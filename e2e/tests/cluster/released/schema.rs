//! Today's Tenant CRD, installed over the released one. Both go by other names, so that no other story notices.

use std::fs;

use tenantry_e2e::{Cluster, Output, Value, json, manifests, wait};

const RELEASED: &str = include_str!("../../../../crates/api/fixtures/released-crds.json");
const GOLDEN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../crates/cli/tests/golden");

/// A CRD in a group of its own, which goes with its objects when this is dropped.
struct StandIn {
    group: String,
}

fn kubectl(arguments: &str, input: &Value) -> Output {
    Cluster::get().kubectl(&arguments.split(' ').collect::<Vec<_>>(), input.to_string().as_bytes())
}

impl StandIn {
    fn install(&self, mut crd: Value) {
        crd["metadata"] = json!({"name": format!("standins.{}", self.group)});
        crd["spec"]["names"] = json!({"kind": "StandIn", "plural": "standins"});
        (crd["spec"]["group"], crd["spec"]["scope"]) = (json!(self.group), json!("Cluster"));
        kubectl("apply --server-side --filename -", &crd).unwrap();
    }

    fn path(&self, name: &str) -> String {
        format!("/apis/{}/v2/standins/{name}", self.group)
    }

    fn create(&self, name: &str, spec: &Value) -> Output {
        let version = format!("{}/v2", self.group);
        let object = json!({"apiVersion": version, "kind": "StandIn", "metadata": {"name": name}, "spec": spec});
        kubectl(&format!("create --raw {} --filename -", self.path("")), &object)
    }

    fn get(&self, name: &str) -> Value {
        serde_json::from_str(&kubectl(&format!("get --raw {}", self.path(name)), &Value::Null).unwrap()).unwrap()
    }

    fn replace(&self, name: &str, object: &Value) -> Output {
        kubectl(&format!("replace --raw {}?fieldValidation=Strict --filename -", self.path(name)), object)
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        drop(kubectl(&format!("delete crd standins.{} --wait=false", self.group), &Value::Null));
    }
}

/// The golden Tenants, the one with users and buckets, and one with numbers that should never have been stored.
fn specs() -> Vec<Value> {
    let files = fs::read_dir(GOLDEN).unwrap().map(|entry| entry.unwrap().path().join("tenant.yaml"));
    let tenants = files.flat_map(manifests::read).chain([super::state::tenant()]);
    let bucket = json!({"name": "kept", "lifecycle": [{"id": "never", "expireDays": 999_999}]});
    let probe = json!({"httpGet": {"port": 4_000_000_000_u32}});
    let extreme = manifests::spec(1, 1, json!({"liveness": probe, "buckets": [bucket]}));
    tenants.map(|mut tenant| tenant["spec"].take()).chain([extreme]).collect()
}

#[test]
fn a_tenant_that_was_stored_under_the_released_crd_can_still_be_edited() {
    let crd = StandIn { group: format!("e2e-{:08x}.example.com", fastrand::u32(..)) };
    let mut released: Vec<Value> = serde_json::from_str(RELEASED).unwrap();
    released.retain(|it| it["spec"]["names"]["kind"] == "Tenant");
    crd.install(released.remove(0));
    wait("the released CRD to be served", || crd.create("probe", &manifests::spec(1, 1, json!({}))).is_ok());
    let stored: Vec<_> = specs().into_iter().enumerate().map(|(index, it)| (format!("tenant-{index}"), it)).collect();
    for (name, spec) in &stored {
        crd.create(name, spec).unwrap();
    }

    // Nothing in a CRD's status says which schema is served, so this one has a field to tell it by.
    let mut today = tenantry_api::crd::tenant();
    today["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["today"] = json!({"type": "boolean"});
    crd.install(today);
    wait("today's CRD to be served", || {
        let mut probe = crd.get("probe");
        probe["today"] = true.into();
        crd.replace("probe", &probe).is_ok()
    });

    for (name, spec) in &stored {
        let mut tenant = crd.get(name);
        assert_eq!(&tenant["spec"], spec, "a field was pruned");
        let spec = &mut tenant["spec"];
        spec["image"] = "example.com/minio:next".into();
        spec["pools"][0]["labels"] = json!({"edited": "yes"});
        spec["buckets"] =
            spec["buckets"].as_array().into_iter().flatten().cloned().chain([json!({"name": "new"})]).collect();
        crd.replace(name, &tenant).unwrap();
        assert_eq!(crd.get(name)["spec"], tenant["spec"]);
    }
}
