//! Stopping, deleting and bringing back a Tenant, and repairing what it consists of.

use tenantry_e2e::{Story, Value, holds_for, json, manifests::spec, wait};

fn with_user() -> Value {
    let app = json!({"name": "app", "generate": true, "policies": ["readwrite"]});
    spec(1, 1, json!({"requestAutoCert": true, "certConfig": {"issuer": "Internal"}, "users": [app]}))
}

#[test]
fn hibernating_and_deleting_keep_the_data_and_the_credentials() {
    let story = Story::running(with_user());
    story.synced();
    let (app, root) = (story.user("app"), story.root());
    app.fill(10);

    story.edit(|spec| spec["hibernate"] = true.into());
    story.reports("Ready", "Hibernated");
    assert!(story.pods().is_empty() && !story.is("Reconciling"));
    wait("IAM to rest too", || {
        story.condition("IAMSynced").is_some_and(|it| it["message"].to_string().contains("hibernates"))
    });
    story.edit(|spec| spec["hibernate"] = false.into());
    story.ready();
    story.synced();
    assert_eq!(app.verify(), 10);

    // Having asked for Delete once must not count.
    for policy in ["Delete", "Retain"] {
        story.edit(|spec| spec["volumeDeletionPolicy"] = policy.into());
        story.ready();
    }
    story.kubectl("delete tenant acme");
    wait("the workload to go", || {
        story.pods().is_empty() && story.names("Service").is_empty() && story.names("Secret").len() == 5
    });
    assert_eq!(
        story.names("Secret"),
        ["acme-iam-record", "acme-internal-ca", "acme-root", "acme-tenant-record", "app"]
    );
    story.declare(with_user());
    story.ready();
    story.synced();
    wait("the client to see the CA again", || root.try_sh("mc ls s3").is_ok());
    assert_eq!((app.verify(), root.verify()), (10, 10));

    story.edit(|spec| spec["volumeDeletionPolicy"] = "Delete".into());
    story.ready();
    story.kubectl("delete tenant acme");
    wait("everything to go", || story.names("PersistentVolumeClaim").is_empty() && story.names("Secret").is_empty());
}

#[test]
fn orphaned_and_restored_objects_are_taken_back() {
    let story = Story::running(with_user());
    story.synced();
    let app = story.user("app");
    let (load, before) = (app.start_load(), story.processes());
    let children =
        "statefulset/acme-pool-0 service/minio service/acme-hl configmap/acme-ca secret/acme-tls secret/acme-certs";
    let owners =
        || story.kubectl(&format!("get {children} --output jsonpath={{.items[*].metadata.ownerReferences[*].uid}}"));

    story.kubectl("delete tenant acme --cascade=orphan");
    assert_eq!(owners(), "");
    // A restore from backup also loses who wrote which field.
    story.kubectl(&format!(r#"patch {children} --type merge --patch {{"metadata":{{"managedFields":[{{}}]}}}}"#));
    story.declare(with_user());
    story.ready();
    assert_eq!(owners(), [story.get("Tenant", "acme")["metadata"]["uid"].as_str().unwrap(); 6].join(" "));
    assert_eq!((story.processes(), load.finish().failures), (before, String::new()));
}

#[test]
fn children_are_repaired_unless_the_tenant_is_paused() {
    let story = Story::running(spec(1, 1, json!({"services": {"s3": {"type": "NodePort"}}})));
    a_paused_tenant_is_left_alone(&story);
    children_are_repaired_and_other_controllers_fields_are_kept(&story);
}

fn a_paused_tenant_is_left_alone(story: &Story) {
    story.kubectl("annotate tenant acme tenantry.dev/paused=true");
    story.kubectl("delete service acme-console");
    story.edit(|spec| spec["users"] = json!([{"name": "app", "generate": true}]));
    holds_for(3, "neither controller acts", || {
        story.find("Service", "acme-console").or(story.find("Secret", "app")).is_none()
    });

    story.kubectl("annotate tenant acme tenantry.dev/paused-");
    story.ready();
    story.synced();
    assert!(story.find("Service", "acme-console").and(story.find("Secret", "app")).is_some());
}

fn children_are_repaired_and_other_controllers_fields_are_kept(story: &Story) {
    let root = story.root();
    let (load, before) = (root.start_load(), story.processes());
    let [service, set] =
        [("Service", "minio"), ("StatefulSet", "acme-pool-0")].map(|(kind, name)| story.get(kind, name)["spec"].take());

    story.kubectl("delete service/acme-console serviceaccount/acme-sa");
    story.edit_object("Service", "minio", |service| {
        service["metadata"]["annotations"]["cloud/id"] = "7".into();
        service["spec"]["ports"][0]["port"] = 8080.into();
        service["spec"]["selector"]["extra"] = "x".into();
    });
    story.edit_object("StatefulSet", "acme-pool-0", |set| {
        let server = &mut set["spec"]["template"]["spec"]["containers"][0];
        (server["image"], server["env"]) = ("other".into(), json!([{"name": "MINIO_EXTRA", "value": "1"}]));
    });
    wait("the repairs", || {
        story.get("Service", "minio")["spec"] == service && story.get("StatefulSet", "acme-pool-0")["spec"] == set
    });
    wait("the replacements", || {
        story.find("Service", "acme-console").and(story.find("ServiceAccount", "acme-sa")).is_some()
    });
    assert_eq!(story.get("Service", "minio")["metadata"]["annotations"]["cloud/id"], "7");

    story.delete_and_wait("statefulset acme-pool-0 --cascade=orphan");
    wait("the StatefulSet", || story.find("StatefulSet", "acme-pool-0").is_some());
    story.ready();
    assert_eq!(story.processes(), before);
    assert!(load.finish().objects > 20);
}
