//! The two charts.

use std::{fs, process::Command};

use tenantry_e2e::{Cluster, Output, Story, Value, json, run};

use super::{
    CRDS, ROOT, add_bucket, cluster_scoped,
    guards::{RemovedOperator, TestOperator},
    hibernated, predecessor, rolled_out, small, stopped,
};

/// Runs Helm in the repository, for a story's namespace. The arguments are split at spaces.
pub fn helm(story: &Story, arguments: &str, values: &Value) -> Output {
    let mut command = Command::new("helm");
    command.current_dir(ROOT).arg("--kubeconfig").arg(&Cluster::get().kubeconfig);
    command.args(["--namespace", &story.namespace]).args(arguments.split(' '));
    run(command.args(if values.is_null() { &[][..] } else { &["--values", "-"] }), values.to_string().as_bytes())
}

fn values(removed: &RemovedOperator) -> Value {
    let (image, digest) = removed.image.split_once('@').unwrap_or((&removed.image, ""));
    let (repository, tag) = image.rsplit_once(':').unwrap();
    json!({"image": {"repository": repository, "tag": tag, "digest": digest}})
}

/// A release, `operator`, that holds the CRDs and a Service `sts` as MinIO's chart does. It ends with its namespace,
/// since uninstalling it would delete the CRDs.
fn release_predecessor(story: &Story) {
    let chart = tempfile::tempdir().unwrap();
    fs::create_dir(chart.path().join("templates")).unwrap();
    fs::write(chart.path().join("Chart.yaml"), "{apiVersion: v2, name: predecessor, version: 7.0.0}").unwrap();
    let spec = json!({"selector": {"name": "predecessor"}, "ports": [{"name": "https", "port": 4223}]});
    let service = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "sts"}, "spec": spec});
    for (index, object) in predecessor::install_crds().into_iter().chain([service]).enumerate() {
        fs::write(chart.path().join(format!("templates/{index}.yaml")), object.to_string()).unwrap();
    }
    let install = format!("install operator {} --take-ownership --server-side=false", chart.path().display());
    helm(story, &install, &json!({"operator": {"replicaCount": 2}})).unwrap();
}

#[track_caller]
fn uninstall(story: &Story, release: &str) {
    helm(story, &format!("uninstall {release}"), &Value::Null).unwrap();
    stopped(&story.namespace);
    assert!(cluster_scoped().iter().filter(|name| *name != "tenantry-system").eq(CRDS), "{:?}", cluster_scoped());
}

#[test]
fn helm_takes_another_releases_crds_runs_the_tenant_chart_and_leaves_it_serving() {
    let [old, home, story] = [(); 3].map(|()| Story::begin());
    let removed = RemovedOperator::begin();
    let _operator = TestOperator(home.namespace.clone());
    let mut values = values(&removed);
    release_predecessor(&old);

    let refusal = helm(&home, "install tenantry deploy/helm/tenantry", &values).unwrap_err();
    assert!(refusal.contains("invalid ownership metadata"), "{refusal}");
    helm(&home, "install tenantry deploy/helm/tenantry --take-ownership --force-conflicts", &values).unwrap();
    assert!(predecessor::crds_are_ours());

    helm(&story, "install acme deploy/helm/tenant", &json!({"spec": small("Kubernetes")})).unwrap();
    add_bucket(&story, "first");
    let before = story.processes();

    values["namespaces"] = json!([story.namespace]);
    values["rbac"] = json!({"clusterRights": true});
    helm(&home, "upgrade tenantry deploy/helm/tenantry", &values).unwrap();
    rolled_out(&home.namespace);
    assert!(!cluster_scoped().contains("tenantry"));
    add_bucket(&story, "second");

    uninstall(&home, "tenantry");
    assert!(story.root().can_store("work"));
    assert_eq!(story.processes(), before);

    helm(&story, "uninstall acme --wait --cascade foreground", &Value::Null).unwrap();
    assert_eq!(story.names("Tenant"), [""; 0]);
    assert_eq!(story.get("PersistentVolumeClaim", "data0-acme-pool-0-0")["metadata"]["deletionTimestamp"], Value::Null);
}

#[test]
fn helm_upgrades_the_predecessors_release_in_place_and_shares_crds_that_are_current() {
    let [home, team] = [(); 2].map(|()| Story::begin());
    let removed = RemovedOperator::begin();
    let _operators = [&home, &team].map(|story| TestOperator(story.namespace.clone()));
    let mut values = values(&removed);
    release_predecessor(&home);

    helm(&home, "upgrade operator deploy/helm/tenantry --reset-values", &values).unwrap();
    assert!(predecessor::crds_are_ours());
    assert_eq!(home.get("Service", "sts")["spec"]["selector"], json!({"app.kubernetes.io/name": "tenantry"}));
    hibernated(&team, "first").reports("Ready", "Hibernated");
    uninstall(&home, "operator");

    let (before, outsider) = (cluster_scoped(), hibernated(&home, "outsider"));
    values["namespaces"] = json!([team.namespace]);
    helm(&team, "install tenantry deploy/helm/tenantry", &values).unwrap();
    hibernated(&team, "second").reports("Ready", "Hibernated");
    assert_eq!((outsider.status(), cluster_scoped()), (Value::Null, before));
    uninstall(&team, "tenantry");
}

#[test]
fn two_releases_share_the_namespaces_and_one_moves_between_them_with_no_restart() {
    let [east, west, moving, staying] = [(); 4].map(|()| Story::begin());
    let removed = RemovedOperator::begin();
    let _operators = [&east, &west].map(|story| TestOperator(story.namespace.clone()));
    let serve = |home: &Story, teams: &[&Story]| {
        let mut values = values(&removed);
        values["namespaces"] = teams.iter().map(|team| team.namespace.as_str()).collect();
        values["rbac"] = json!({"clusterRights": true});
        helm(home, "upgrade --install tenantry deploy/helm/tenantry", &values).unwrap();
        rolled_out(&home.namespace);
    };
    serve(&east, &[&east, &moving]);
    serve(&west, &[&staying]);
    [&moving, &staying].into_iter().for_each(|team| team.declare(small("Kubernetes")));
    [&moving, &staying].into_iter().for_each(|team| add_bucket(team, "first"));
    let before = [moving.processes(), staying.processes()];

    serve(&east, &[&east]);
    assert!(moving.root().can_store("first"));
    serve(&west, &[&staying, &moving]);
    [&moving, &staying].into_iter().for_each(|team| add_bucket(team, "second"));
    assert_eq!([moving.processes(), staying.processes()], before);
}
