//! When pods cannot start, the Tenant names the cause, and correcting the spec is all that it takes.

use tenantry_e2e::{Story, Value, holds_for, images, json, manifests::spec};

#[test]
fn each_obstacle_is_named_in_turn() {
    let story = Story::begin();
    let mut broken = spec(1, 1, json!({"image": "localhost/minio:no-such-tag", "serviceAccountName": "absent"}));
    broken["env"] = json!([{"name": "MINIO_SERVER_URL", "value": "ftp://minio"}]);
    broken["pools"][0]["volumeClaimTemplate"]["spec"]["storageClassName"] = "fats".into();
    broken["pools"][0]["nodeSelector"] = json!({"disk": "none"});
    story.declare(broken);

    story.says("Stalled", "PodRefused", "serviceaccount \"absent\" not found");
    story.edit(|spec| spec["serviceAccountName"] = Value::Null);

    let message = story.reports("Ready", "StorageClassNotFound");
    assert!(message.starts_with("claim data0-acme-pool-0-0: storage class fats not found"), "{message}");
    story.edit(|spec| spec["pools"][0]["volumeClaimTemplate"]["spec"]["storageClassName"] = Value::Null);

    story.says("Ready", "Unschedulable", "didn't match Pod's node affinity/selector");
    story.edit(|spec| spec["pools"][0]["nodeSelector"] = Value::Null);

    story.says("Ready", "ImagePullFailed", "localhost/minio:no-such-tag");
    story.edit(|spec| spec["image"] = images::minio().into());

    let message = story.reports("Ready", "ServerCrashed");
    assert!(message.contains("FATAL") && message.contains("MINIO_SERVER_URL"), "{message}");
    story.edit(|spec| spec["env"] = Value::Null);

    story.ready();
    assert!(story.count_events("StorageClassNotFound") >= 1 && !story.is("Stalled"));
}

#[test]
fn someone_elses_statefulset_is_left_alone() {
    let story = Story::begin();
    let labels = json!({"v1.min.io/tenant": "acme", "v1.min.io/pool": "pool-0"});
    let template =
        json!({"metadata": {"labels": labels}, "spec": story.plain_pod("x", &images::client(), &["true"])["spec"]});
    story.apply(json!({
        "kind": "StatefulSet",
        "metadata": {"name": "acme-pool-0", "labels": labels},
        "spec": {"replicas": 0, "serviceName": "acme-hl", "selector": {"matchLabels": labels}, "template": template},
    }));
    story.declare(spec(1, 1, json!({})));

    story.says("Stalled", "NameTaken", "StatefulSet acme-pool-0 was not made by Tenantry");
    holds_for(2, "it is untouched", || {
        let metadata = &story.get("StatefulSet", "acme-pool-0")["metadata"];
        metadata["generation"] == 1 && metadata["ownerReferences"].is_null() && story.names("Service").is_empty()
    });
    story.delete_and_wait("statefulset acme-pool-0");
    story.ready();
}
