//! Another Tenant CRD is applied over ours, as a forgotten release of MinIO's operator would do.

use tenantry_e2e::{Cluster, Story, Value, json, manifests, operator, upstream, wait};

const NAME: &str = "tenants.minio.min.io";

/// The other CRD is in force until this is dropped.
struct ForeignCrd(Value);

impl ForeignCrd {
    /// MinIO's own if it is at hand, or else ours without the fields that the story uses.
    fn apply() -> Self {
        let ours =
            Cluster::get().kubectl(&["get", "crd", NAME, "--output", "json", "--show-managed-fields"], b"").unwrap();
        let mut ours: Value = serde_json::from_str(&ours).unwrap();
        ours["metadata"]["resourceVersion"].take();
        let theirs = upstream("crds/minio.min.io_tenants.yaml").map(|path| manifests::read(path)[0]["spec"].take());
        let mut foreign = ours.clone();
        foreign["spec"] = theirs.unwrap_or_else(|| {
            let mut spec = ours["spec"].clone();
            for (pointer, fields) in [
                ("/spec", &["iam", "policies"][..]),
                ("/spec/properties/users/items", &["generate", "policies"]),
                ("/spec/properties/buckets/items", &["deletionPolicy"]),
                ("/status", &["conditions", "iam", "observedGeneration"]),
            ] {
                let pointer = format!("/versions/0/schema/openAPIV3Schema/properties{pointer}/properties");
                spec.pointer_mut(&pointer)
                    .unwrap()
                    .as_object_mut()
                    .unwrap()
                    .retain(|it, _| !fields.contains(&it.as_str()));
            }
            spec
        });
        replace(&foreign);
        Self(ours)
    }
}

fn replace(crd: &Value) {
    let outcome = Cluster::get().kubectl(&["replace", "--filename", "-"], crd.to_string().as_bytes());
    assert!(outcome.is_ok() || std::thread::panicking(), "{outcome:?}");
}

impl Drop for ForeignCrd {
    fn drop(&mut self) {
        replace(&self.0);
    }
}

#[test]
fn what_another_crd_hides_or_drops_is_not_taken_for_removed() {
    let declared = manifests::spec(
        1,
        1,
        json!({
            "iam": {"syncInterval": "1s"},
            "policies": [{"name": "rw", "buckets": [{"name": "logs", "access": "ReadWrite"}]}],
            "users": [{"name": "app", "generate": true, "policies": ["rw"]}],
            "buckets": [{"name": "logs"}],
        }),
    );
    let story = Story::running(declared.clone());
    story.synced();
    let (app, servers) = (story.user("app"), story.processes());
    let is_whole = || story.get("Tenant", "acme")["spec"]["policies"].is_array();
    let is_held = || {
        let series = format!(r#"tenantry_tenant_spec_pruned{{namespace="{}",tenant="acme"}} 1"#, story.namespace);
        operator::fetch("/metrics").contains(&series)
    };

    // While nothing writes the Tenant its fields are only hidden, and come back with our CRD.
    let foreign = ForeignCrd::apply();
    wait("the operator to notice", || story.count_events("ForeignCrd") > 0 && is_held());
    assert!(!is_whole() && app.can_store("logs"));
    drop(foreign);
    wait("the operator to go on", || is_whole() && !is_held());
    story.synced();

    // An edit drops them for good, and has a generation of its own. The operator sees none of it happen.
    let stopped = operator::stop();
    let foreign = ForeignCrd::apply();
    wait("the fields to be hidden", || !is_whole());
    story.kubectl(r#"patch tenant acme --type merge --patch {"spec":{"buckets":[{"name":"logs"},{"name":"more"}]}}"#);
    drop((foreign, stopped));
    story.says("Stalled", "SpecPruned", "policies.buckets");
    story.reports("IAMSynced", "SpecPruned");
    operator::restart();
    story.edit(|spec| spec["users"][0]["policies"] = json!(["readonly"]));
    story.says("IAMSynced", "SpecPruned", "users.generate");
    assert!(app.can_store("logs"));

    story.declare(declared);
    story.ready();
    story.synced();
    assert!(app.can_store("logs"));

    // If the fields were dropped on purpose, an annotation tells the operator to accept the pruned spec.
    let foreign = ForeignCrd::apply();
    wait("the operator to notice", is_held);
    story.kubectl("label tenant acme written=yes");
    drop(foreign);
    story.reports("IAMSynced", "SpecPruned");
    let generation = story.get("Tenant", "acme")["metadata"]["generation"].take();
    story.kubectl(&format!("annotate tenant acme tenantry.dev/accept-spec={generation}"));
    story.synced();
    assert!(!app.can_store("logs"));
    assert_eq!(story.processes(), servers);
}
