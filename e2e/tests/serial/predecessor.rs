//! MinIO's own operator, beside ours.

use tenantry_e2e::{Story, holds_for, json, manifests, openssl, predecessor, wait};

#[test]
fn nothing_is_touched_while_minios_operator_has_replicas_and_rights() {
    let theirs = Story::inherited(predecessor::spec(1, json!({})));
    let ours = Story::running(manifests::spec(1, 1, json!({})));
    let [namesake, home] = [(); 2].map(|()| Story::begin());
    let authority = openssl::authority("company");
    home.put_secret("operator-ca-tls-company", &[("ca.crt", &authority.certificate), ("tls.key", &authority.key)]);
    // This one keeps its replicas throughout, and has rights in its own namespace only.
    predecessor::deploy(&namesake, &[&namesake]);
    predecessor::deploy(&home, &[&theirs, &ours]);
    ours.says("Stalled", "OtherOperatorRunning", &format!("-n {} scale deployment minio-operator", home.namespace));

    home.declare(manifests::spec(1, 1, json!({"hibernate": true})));
    home.reports("Ready", "Hibernated");

    theirs.hand_over();
    ours.edit(|spec| (spec["buckets"], spec["exposeServices"]) = (json!([{"name": "later"}]), json!({"minio": true})));
    for story in [&theirs, &ours] {
        story.reports("Stalled", "OtherOperatorRunning");
        story.reports("IAMSynced", "OtherOperatorRunning");
    }
    holds_for(3, "both are untouched", || {
        theirs.get("StatefulSet", "acme-pool-0")["metadata"]["generation"] == 1
            && theirs.status()["currentState"] == "Initialized"
            && ours.get("Service", "minio")["spec"]["type"] == "ClusterIP"
    });

    let before = theirs.processes();
    home.kubectl("scale deployment minio-operator --replicas 0");
    theirs.ready();
    ours.synced();
    wait("the edit to take effect", || ours.get("Service", "minio")["spec"]["type"] == "LoadBalancer");
    assert_eq!(theirs.processes(), before);
    assert_eq!(theirs.secret("acme-takeover")["ca.crt"], authority.certificate);
}
