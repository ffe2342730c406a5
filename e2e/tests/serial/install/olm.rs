//! The bundle. The cluster has no OLM, so these stories make of the bundle what OLM would.

use tenantry_e2e::{Story, Value, images, json};

use super::{
    ROOT, await_refusal_of_external,
    guards::{RemovedOperator, TestOperator},
    hibernated, kubectl, list, parse, read,
};

const CSV: &str = "deploy/olm/manifests/tenantry.clusterserviceversion.yaml";

fn csv() -> Value {
    parse(&read(CSV)).remove(0)
}

/// A role and its binding, in a namespace or for the cluster.
fn grant(name: &str, permission: &Value, home: &str, namespace: Option<&str>) -> [Value; 2] {
    let kind = if namespace.is_some() { "Role" } else { "ClusterRole" };
    let metadata = json!({"name": name, "namespace": namespace, "labels": {"app.kubernetes.io/name": "tenantry"}});
    let version = "rbac.authorization.k8s.io/v1";
    let binding = json!({
        "apiVersion": version, "kind": format!("{kind}Binding"), "metadata": metadata,
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": kind, "name": name},
        "subjects": [{"kind": "ServiceAccount", "name": permission["serviceAccountName"], "namespace": home}],
    });
    [json!({"apiVersion": version, "kind": kind, "metadata": metadata, "rules": permission["rules"]}), binding]
}

/// Installs the bundle in `home`, for an OperatorGroup with these targets. None means all namespaces.
fn install(removed: &RemovedOperator, home: &Story, targets: &[&str]) -> TestOperator {
    let (installed, home) = (TestOperator(home.namespace.clone()), home.namespace.as_str());
    let strategy = csv()["spec"]["install"]["spec"].take();
    let (permission, entry) = (&strategy["permissions"][0], &strategy["deployments"][0]);
    let account = json!({"name": permission["serviceAccountName"], "namespace": home});
    let mut objects = vec![json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": account})];
    objects.extend(grant("tenantry-olm-cluster", &strategy["clusterPermissions"][0], home, None));
    for namespace in targets.iter().filter(|target| **target != home).chain([&home]) {
        objects.extend(grant("tenantry-olm", permission, home, Some(namespace)));
    }
    if targets.is_empty() {
        objects.extend(grant("tenantry-olm", permission, home, None));
    }
    for file in std::fs::read_dir(format!("{ROOT}/deploy/olm/manifests")).unwrap() {
        let mut object = parse(&std::fs::read_to_string(file.unwrap().path()).unwrap()).remove(0);
        object["metadata"]["namespace"] = home.into();
        objects.extend((object["kind"] != "ClusterServiceVersion").then_some(object));
    }
    let metadata = json!({"name": entry["name"], "namespace": home, "labels": entry["label"]});
    let mut deployment =
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": entry["spec"]});
    deployment["spec"]["template"]["metadata"]["annotations"]["olm.targetNamespaces"] = targets.join(",").into();
    objects.push(deployment);
    kubectl(&["apply", "--filename", "-"], &removed.with_local_image(&list(&objects)));
    installed
}

#[test]
fn the_csv_runs_in_each_install_mode_and_its_examples_work_as_they_are() {
    let [home, one, two] = [(); 3].map(|()| Story::begin());
    let removed = RemovedOperator::begin();
    for (mode, targets) in [("own", vec![&home]), ("single", vec![&one]), ("multi", vec![&one, &two])] {
        let names: Vec<_> = targets.iter().map(|target| target.namespace.as_str()).collect();
        let tenants = [&home, &one, &two].map(|story| hibernated(story, mode));
        let (inside, outside): (Vec<_>, _) = tenants.iter().partition(|it| names.contains(&it.namespace.as_str()));
        let _operator = install(&removed, &home, &names);
        inside.iter().for_each(|tenant| drop(tenant.reports("Ready", "Hibernated")));
        assert!(outside.iter().all(|tenant| tenant.status().is_null()), "{mode}");
    }

    let story = Story::begin();
    let _operator = install(&removed, &home, &[]);
    let mut examples: Vec<Value> =
        serde_json::from_str(csv()["metadata"]["annotations"]["alm-examples"].as_str().unwrap()).unwrap();
    examples[0]["spec"]["image"] = images::minio().into();
    let external = examples.iter_mut().find(|it| it["kind"] == "ExternalTenant").unwrap();
    external["spec"]["endpoint"] = format!("https://minio.{}.svc", story.namespace).into();
    story.kubectl(&format!("label namespace {} tenantry.dev/storage=acme", story.namespace));
    story.apply_all(examples);
    story.ready();
    story.synced();
    assert!(story.user("app-credentials").can_store("photos"));
    story.kubectl("wait policybinding/photo-uploader --for jsonpath={.status.currentState}=Ready --timeout 300s");
    story.kubectl("wait bucketclaim/uploads bucketaccess/uploads-reader --for condition=Ready --timeout 300s");
    assert!(story.user("uploads-s3").can_store(&story.secret("uploads-s3")["BUCKET_NAME"]));
    await_refusal_of_external(&story);
    story.kubectl("wait backup/before-upgrade --for jsonpath={.status.phase}=Pending --timeout 300s");
}

mod upstream {
    use tenantry_e2e::{OtherCrd, Story, required_upstream};

    use super::{CSV, read};

    #[test]
    #[ignore = "needs TENANTRY_UPSTREAM"]
    fn the_csv_passes_olms_schema() {
        // Without the real CRD, a stand-in would accept anything.
        required_upstream("crds/operators.coreos.com_clusterserviceversions.yaml");
        let (story, _crd) = (Story::begin(), OtherCrd::install("operators.coreos.com", "ClusterServiceVersion"));
        story
            .try_kubectl(&["create", "--dry-run=server", "--validate=strict", "-f", "-"], read(CSV).as_bytes())
            .unwrap();
    }
}
