//! `install.yaml` and the kustomize bases.

use std::fs;

use tenantry_e2e::{
    Cluster, Story, Value, inside, json,
    operator::{self, NAMESPACE},
    sts,
};

use super::{
    CRDS, ROOT, TENANT_CRD, add_bucket, await_refusal_of_external, claim_bucket, cluster_scoped,
    guards::{RemovedOperator, TestOperator},
    hibernated, kubectl, predecessor, read, rolled_out, small,
};

fn kustomize(base: &str) -> String {
    kubectl(&["kustomize", &format!("{ROOT}/deploy/kustomize/{base}")], "")
}

/// A user's overlay on some of the bases.
fn overlay(namespace: &str, bases: &[&str]) -> String {
    let directory = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(format!("{ROOT}/deploy/kustomize"), directory.path().join("bases")).unwrap();
    let resources: Vec<_> = bases.iter().map(|base| format!("bases/{base}")).collect();
    let kustomization = json!({"namespace": namespace, "resources": resources});
    fs::write(directory.path().join("kustomization.yaml"), kustomization.to_string()).unwrap();
    kubectl(&["kustomize", directory.path().to_str().unwrap()], "")
}

/// The UID of each CRD, and the version of Tenantry that it is from.
fn crds() -> [String; 6] {
    let output = r"--output=jsonpath={.metadata.uid} {.metadata.annotations.tenantry\.dev/version}";
    CRDS.map(|name| kubectl(&["get", "crd", name, output], ""))
}

#[test]
fn install_yaml_is_removed_and_applied_over_other_crds_while_a_tenant_serves() {
    let story = Story::running(small("Kubernetes"));
    story.synced();
    let (root, before, crds_before) = (story.root(), story.processes(), crds());
    story.bind("app", &story.namespace, "app", json!({"policies": ["readwrite"]}));
    let session = inside::is_local().then(|| {
        let (path, token) = (format!("/sts/{}", story.namespace), story.token("app", sts::AUDIENCE));
        story.sts_replicas()[0].post(&path, &sts::form(&token)).unwrap()
    });
    let removed = RemovedOperator::note();
    let _operator = TestOperator(NAMESPACE.into());
    let install = removed.with_local_image(&read("deploy/install.yaml"));

    kubectl(&["delete", "-f", "-"], &install);
    assert!(cluster_scoped().iter().eq(CRDS), "{:?}", cluster_scoped());
    assert!(root.can_store("work"));
    story.kubectl("delete policybinding app");
    session.iter().for_each(|session| drop(story.as_session(session, "mc ls s3/work").unwrap()));

    predecessor::install_crds();
    kubectl(&["apply", "-f", "-"], &install);
    rolled_out(NAMESPACE);
    assert!(predecessor::crds_are_ours());
    add_bucket(&story, "later");
    assert_eq!((story.processes(), crds()), (before, crds_before));
    session.iter().for_each(|session| story.session_loses(session, "work"));
    assert_eq!(kubectl(&["diff", "-f", "-"], &install), "");

    // An operator that starts does not overwrite a CRD of a later version.
    kubectl(&["annotate", "--overwrite", "crd", TENANT_CRD, "tenantry.dev/version=999.0.0"], "");
    operator::restart();
    assert!(crds()[5].ends_with(" 999.0.0"));

    // Either install can follow the other.
    let bases = removed.with_local_image(&format!("{}---\n{}", kustomize("crds"), kustomize("all-namespaces")));
    kubectl(&["apply", "-f", "-"], &bases);
    rolled_out(NAMESPACE);
    assert_eq!(kubectl(&["diff", "-f", "-"], &bases), "");
}

#[test]
fn kustomize_installs_for_one_namespace_or_a_list_with_only_roles() {
    let [own, team, other] = [(); 3].map(|()| Story::begin());
    let removed = RemovedOperator::begin();
    let before = cluster_scoped();
    let outsider = hibernated(&other, "outsider");

    let installed = TestOperator(own.namespace.clone());
    let one = removed.with_local_image(&overlay(&own.namespace, &["own-namespace"]));
    kubectl(&["apply", "-f", "-"], &one);
    own.declare(small("Internal"));
    add_bucket(&own, "first");
    assert_eq!(kubectl(&["diff", "-f", "-"], &one), "");
    assert_eq!(cluster_scoped(), before);

    let may_review = || {
        let account = format!("--as=system:serviceaccount:{}:tenantry", own.namespace);
        Cluster::get().kubectl(&["auth", "can-i", "create", "tokenreviews", &account], b"").is_ok()
    };
    assert!(!may_review());
    let wider = removed.with_local_image(&overlay(&own.namespace, &["own-namespace", "cluster-rights"]));
    kubectl(&["apply", "-f", "-"], &wider);
    tenantry_e2e::wait("the cluster rights", may_review);
    kubectl(&["delete", "--cascade=foreground", "-f", "-"], &wider);
    assert_eq!(cluster_scoped(), before);
    drop(installed);

    let _operator = TestOperator(NAMESPACE.into());
    let list = kustomize("namespace-list").replace("team-a", &own.namespace).replace("team-b", &team.namespace);
    kubectl(&["apply", "-f", "-"], &removed.with_local_image(&list));
    add_bucket(&own, "second");
    claim_bucket(&own, &team);
    let spec =
        json!({"endpoint": format!("https://minio.{}.svc", own.namespace), "credentialsSecret": {"name": "none"}});
    team.apply(json!({"kind": "ExternalTenant", "metadata": {"name": "nas"}, "spec": spec}));
    await_refusal_of_external(&team);
    hibernated(&team, "member").reports("Ready", "Hibernated");
    assert_eq!((outsider.status(), cluster_scoped()), (Value::Null, before));
}
