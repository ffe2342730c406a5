//! What Helm and kustomize make of the committed files, with no cluster.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::indexing_slicing, reason = "tests")]

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::{Value, json};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const DEPLOY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../deploy");

/// By `kind namespace/name`.
type Objects = BTreeMap<String, Value>;

fn tools() -> PathBuf {
    std::env::var_os("TENANTRY_TEST_BIN").expect("run these tests with `make unit`").into()
}

fn run(program: &str, arguments: &[&str]) -> Result<String, String> {
    let path = format!("{}:{}", tools().display(), std::env::var("PATH").unwrap());
    let mut command = Command::new(program);
    let output = command.args(arguments).env("PATH", path).env("KUBECONFIG", "/dev/null").current_dir(DEPLOY).output();
    let output = output.unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    if output.status.success() { Ok(text) } else { Err(text + &String::from_utf8_lossy(&output.stderr)) }
}

fn objects(yaml: &str) -> Objects {
    let mut objects = Objects::new();
    for object in serde_saphyr::from_multiple::<Value>(yaml).unwrap() {
        let words = [&object["kind"], &object["metadata"]["namespace"], &object["metadata"]["name"]];
        let [kind, namespace, name] = words.map(|word| word.as_str().unwrap_or_default());
        let key = format!("{kind} {namespace}/{name}");
        assert!(objects.insert(key.clone(), object).is_none(), "{key} appears twice");
    }
    objects
}

fn file(path: impl AsRef<Path>) -> Objects {
    objects(&std::fs::read_to_string(Path::new(DEPLOY).join(path)).unwrap())
}

fn kustomize(base: &str) -> Objects {
    objects(&run("kubectl", &["kustomize", &format!("kustomize/{base}")]).unwrap())
}

fn helm(chart: &str, namespace: &str, values: Value) -> Result<Objects, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, values.to_string()).unwrap();
    let arguments = ["template", "acme", chart, "--namespace", namespace, "--values", file.path().to_str().unwrap()];
    run("helm", &arguments).map(|yaml| objects(&yaml))
}

fn pod<'a>(objects: &'a Objects, namespace: &str) -> &'a Value {
    &objects[&format!("Deployment {namespace}/tenantry")]["spec"]["template"]["spec"]
}

fn variable<'a>(pod: &'a Value, name: &str) -> &'a Value {
    pod["containers"][0]["env"].as_array().unwrap().iter().find(|it| it["name"] == name).expect(name)
}

fn cluster_scoped(objects: &Objects) -> Vec<&str> {
    objects.keys().map(String::as_str).filter(|key| key.contains(" /")).collect()
}

#[track_caller]
fn assert_same(ours: &Objects, theirs: &Objects) {
    assert_eq!(Vec::from_iter(ours.keys()), Vec::from_iter(theirs.keys()));
    for (key, object) in ours {
        assert!(*object == theirs[key], "{key} differs");
    }
}

#[test]
fn everything_carries_the_version_in_cargo_toml() {
    let image = format!("localhost/tenantry:{VERSION}");
    let chart = helm("helm/tenantry", "tenantry-system", json!({})).unwrap();
    for install in [file("install.yaml"), kustomize("operator"), chart] {
        assert_eq!(pod(&install, "tenantry-system")["containers"][0]["image"], image);
        assert_eq!(
            install["Deployment tenantry-system/tenantry"]["metadata"]["labels"]["app.kubernetes.io/version"],
            VERSION
        );
    }
    for chart in ["helm/tenantry", "helm/tenant"] {
        let metadata: Value = serde_saphyr::from_str(&run("helm", &["show", "chart", chart]).unwrap()).unwrap();
        assert_eq!([&metadata["version"], &metadata["appVersion"]], [VERSION; 2]);
    }
    let csv = &file("olm/manifests/tenantry.clusterserviceversion.yaml")
        [&format!("ClusterServiceVersion /tenantry.v{VERSION}")];
    assert_eq!(csv["spec"]["version"], VERSION);
    let container = &csv["spec"]["install"]["spec"]["deployments"][0]["spec"]["template"]["spec"]["containers"][0];
    assert_eq!([&container["image"], &csv["spec"]["relatedImages"][0]["image"]], [image.as_str(); 2]);
}

#[test]
fn nothing_that_removes_an_install_deletes_a_crd() {
    let is_crd = |key: &String| key.starts_with("CustomResourceDefinition");
    let bases = ["all-namespaces", "own-namespace", "namespace-list", "cluster-rights"].map(kustomize);
    for install in bases.iter().chain([&file("install.yaml")]) {
        assert!(!install.keys().any(is_crd));
    }
    let chart = helm("helm/tenantry", "tenantry-system", json!({})).unwrap();
    let kept = chart.iter().filter(|(key, _)| is_crd(key));
    assert!(kept.map(|(_, crd)| &crd["metadata"]["annotations"]["helm.sh/resource-policy"]).eq(["keep"; 6]));
}

#[test]
fn the_bases_and_the_charts_defaults_are_install_yaml_with_the_crds_in_place_of_the_right_to_apply_them() {
    let mut plain = file("install.yaml");
    let names = Value::from_iter(tenantry_api::installed::all_crds().iter().map(|crd| crd["metadata"]["name"].clone()));
    assert_eq!(plain.remove("ClusterRole /tenantry-crds").unwrap()["rules"][0]["resourceNames"], names);
    plain.remove("ClusterRoleBinding /tenantry-crds").unwrap();
    let pod = &mut plain.get_mut("Deployment tenantry-system/tenantry").unwrap()["spec"]["template"]["spec"];
    let variable = pod["containers"][0]["env"].as_array_mut().unwrap().pop().unwrap();
    assert_eq!(variable, json!({"name": "TENANTRY_INSTALL_CRDS", "value": "true"}));
    plain.extend(kustomize("crds"));
    assert_same(&kustomize("crds").into_iter().chain(kustomize("all-namespaces")).collect(), &plain);

    let mut chart = helm("helm/tenantry", "tenantry-system", json!({})).unwrap();
    for object in chart.values_mut() {
        let helms = ["app.kubernetes.io/instance", "app.kubernetes.io/managed-by", "helm.sh/chart"];
        object["metadata"]["labels"].as_object_mut().unwrap().retain(|key, _| !helms.contains(&key.as_str()));
    }
    plain.remove("Namespace /tenantry-system");
    assert_same(&chart, &plain);
}

#[test]
fn scoped_installs_have_nothing_cluster_scoped() {
    let values = json!({"namespaces": ["team-a", "team-b"], "crds": {"install": false}});
    let chart = helm("helm/tenantry", "tenantry-system", values).unwrap();
    assert!(chart.keys().eq(kustomize("namespace-list").keys()));
    for list in [chart, kustomize("namespace-list")] {
        assert_eq!(cluster_scoped(&list), [""; 0]);
        assert_eq!(variable(pod(&list, "tenantry-system"), "TENANTRY_NAMESPACES")["value"], "team-a,team-b");
        let binding = &list["RoleBinding team-b/tenantry"];
        assert_eq!([&binding["roleRef"]["kind"], &binding["subjects"][0]["namespace"]], ["Role", "tenantry-system"]);
    }
    assert_eq!(cluster_scoped(&kustomize("own-namespace")), [""; 0]);
}

#[test]
fn the_bundle_has_owns_and_shows_an_example_of_each_kind() {
    let csv = file("olm/manifests/tenantry.clusterserviceversion.yaml").into_values().next().unwrap();
    let examples: Vec<Value> =
        serde_json::from_str(csv["metadata"]["annotations"]["alm-examples"].as_str().unwrap()).unwrap();
    let owned = csv["spec"]["customresourcedefinitions"]["owned"].as_array().unwrap();
    for crd in tenantry_api::installed::all_crds() {
        let (name, kind) = (crd["metadata"]["name"].as_str().unwrap(), &crd["spec"]["names"]["kind"]);
        assert!(file(format!("olm/manifests/{name}.customresourcedefinition.yaml")).values().eq([&crd]), "{name}");
        assert!(owned.iter().any(|it| it["name"] == name && it["kind"] == *kind), "{name}");
        assert!(examples.iter().any(|it| it["kind"] == *kind), "{name}");
    }
}

#[test]
fn every_value_of_the_chart_reaches_its_object() {
    let digest = format!("sha256:{}", "0".repeat(64));
    let values = json!({
        "image": {"repository": "example.com:5000/tenantry", "tag": "9", "digest": digest, "pullPolicy": "Always"},
        "imagePullSecrets": [{"name": "pull"}], "namespaces": ["123", "no"], "rbac": {"clusterRights": true},
        "serviceAccount": {"annotations": {"a": "b"}}, "defaultImage": "server:1", "clusterDomain": "example",
        "logLevel": "debug", "logFormat": "text", "csr": {"signer": "example.com/ca", "allowedNames": ["*.a", "b"]},
        "sts": {"enabled": false, "names": ["sts.example.com"], "maxDuration": "48h", "defaultAudience": true},
        "moverImage": "rclone:1",
        "replicas": 0, "podDisruptionBudget": false, "externalEndpoints": ["nas.example.com:9000", "*.s3.example.com"],
        "monitoring": {"serviceMonitor": true, "alerts": true, "dashboard": true, "labels": {"release": "p"}},
        "resources": {"limits": {"memory": "1Gi"}}, "env": [{"name": "TZ", "value": "UTC"}],
        "commonLabels": {"team": "x"}, "podLabels": {"app.kubernetes.io/name": "other", "tier": "1"},
        "podAnnotations": {"c": "d"}, "nodeSelector": {"e": "f"}, "tolerations": [{"operator": "Exists"}],
        "affinity": {"nodeAffinity": {}}, "topologySpreadConstraints": [{"maxSkew": 2}], "priorityClassName": "high",
        "podSecurityContext": {"runAsUser": 1_000_650_000}, "securityContext": {"readOnlyRootFilesystem": false},
    });
    let chart = helm("helm/tenantry", "ops", values.clone()).unwrap();
    assert!(!json!(chart).to_string().contains("tenantry-system"));

    let (deployment, pod) = (&chart["Deployment ops/tenantry"]["spec"], pod(&chart, "ops"));
    let (metadata, container) = (&deployment["template"]["metadata"], &pod["containers"][0]);
    for field in [
        "imagePullSecrets",
        "nodeSelector",
        "tolerations",
        "affinity",
        "topologySpreadConstraints",
        "priorityClassName",
    ] {
        assert_eq!(pod[field], values[field]);
    }
    for (name, value) in [
        ("TENANTRY_NAMESPACES", "123,no"),
        ("TENANTRY_DEFAULT_IMAGE", "server:1"),
        ("TENANTRY_CLUSTER_DOMAIN", "example"),
        ("TENANTRY_EXTERNAL_ENDPOINTS", "nas.example.com:9000,*.s3.example.com"),
        ("TENANTRY_MOVER_IMAGE", "rclone:1"),
        ("TENANTRY_LOG_LEVEL", "debug"),
        ("TENANTRY_LOG_FORMAT", "text"),
        ("TENANTRY_CSR_SIGNER", "example.com/ca"),
        ("TENANTRY_CSR_ALLOWED_NAMES", "*.a,b"),
        ("TENANTRY_STS", "false"),
        ("TENANTRY_STS_NAMES", "sts.example.com"),
        ("TENANTRY_STS_MAX_DURATION", "48h"),
        ("TENANTRY_STS_DEFAULT_AUDIENCE", "true"),
        ("TZ", "UTC"),
    ] {
        assert_eq!(variable(pod, name)["value"], value);
    }
    for (found, expected) in [
        (&container["image"], json!(format!("example.com:5000/tenantry:9@{digest}"))),
        (&container["imagePullPolicy"], json!("Always")),
        (&container["resources"]["limits"]["memory"], json!("1Gi")),
        (&container["securityContext"]["readOnlyRootFilesystem"], json!(false)),
        (&pod["securityContext"]["runAsUser"], json!(1_000_650_000)),
        (&pod["securityContext"]["runAsNonRoot"], json!(true)),
        (&deployment["replicas"], json!(0)),
        (&metadata["labels"], json!({"app.kubernetes.io/name": "tenantry", "team": "x", "tier": "1"})),
        (&metadata["annotations"], json!({"c": "d"})),
        (&chart["ServiceAccount ops/tenantry"]["metadata"]["annotations"], json!({"a": "b"})),
        (&chart["Role 123/tenantry"]["metadata"]["labels"]["team"], json!("x")),
        (&chart["ClusterRoleBinding /tenantry-cluster-ops"]["roleRef"]["name"], json!("tenantry-cluster-ops")),
    ] {
        assert_eq!(*found, expected);
    }
    assert!(chart["ClusterRole /tenantry-cluster-ops"].to_string().contains(r#""resourceNames":["example.com/ca"]"#));
    assert!(!chart.contains_key("Service ops/sts") && !chart.contains_key("PodDisruptionBudget ops/tenantry"));
    for key in ["ServiceMonitor ops/tenantry", "PrometheusRule ops/tenantry", "ConfigMap ops/tenantry-dashboard"] {
        assert_eq!(chart[key]["metadata"]["labels"]["release"], "p");
    }
    serde_json::from_str::<Value>(chart["ConfigMap ops/tenantry-dashboard"]["data"]["tenantry.json"].as_str().unwrap())
        .unwrap();

    let bare = helm("helm/tenantry", "ops", json!({"rbac": {"create": false}, "resources": null})).unwrap();
    assert!(!bare.keys().any(|key| key.contains("Role")));
}

#[test]
fn the_charts_pass_lint_and_name_a_value_that_is_wrong() {
    run("helm", &["lint", "--strict", "helm/tenantry", "helm/tenant"]).unwrap();
    for (chart, values, expected) in [
        ("helm/tenantry", json!({"namespace": "team-a"}), "namespace"),
        ("helm/tenantry", json!({"namespaces": "team-a"}), "namespaces"),
        ("helm/tenantry", json!({"namespaces": [""]}), "namespaces"),
        ("helm/tenantry", json!({"sts": {"maxDuration": "7d"}}), "maxDuration"),
        ("helm/tenantry", json!({"externalEndpoints": ["https://nas.example.com"]}), "externalEndpoints"),
        ("helm/tenantry", json!({"logLevel": "verbose"}), "logLevel"),
        ("helm/tenantry", json!({"image": {"repository": "example.com/tenantry:1"}}), "repository"),
        ("helm/tenant", json!({"tenat": {"name": "acme"}}), "'tenat'"),
        ("helm/tenant", json!({"spec": {"pools": []}}), "pools"),
    ] {
        let refusal = helm(chart, "ops", values).unwrap_err();
        assert!(refusal.contains("schema") && refusal.contains(expected), "{refusal}");
    }
}

#[test]
fn the_tenant_chart_passes_the_spec_on_as_it_is() {
    let spec = json!({
        "pools": [{"name": "p", "securityContext": {}}],
        "requestAutoCert": false,
        "env": [{"name": "A", "value": "on"}, {"name": "B", "value": "{{ .Release.Name }}"}],
        "certExpiryAlertThreshold": 10_000_000,
        "selfService": {"namespaceSelector": {}},
    });
    let values = json!({"spec": spec, "name": "other", "labels": {"a": "1"}, "annotations": {"b": "true"}, "scheduler": {"name": "s"}});
    let metadata = json!({"name": "other", "namespace": "ops", "labels": {"a": "1"}, "annotations": {"b": "true"}});
    let tenant = json!({"apiVersion": "minio.min.io/v2", "kind": "Tenant", "metadata": metadata, "scheduler": {"name": "s"}, "spec": spec});
    assert_eq!(Vec::from_iter(helm("helm/tenant", "ops", values).unwrap().into_values()), [tenant]);

    let default = helm("helm/tenant", "ops", json!({})).unwrap().remove("Tenant ops/acme").unwrap();
    tenantry_api::validate::validate(&serde_json::from_value(default).unwrap()).unwrap();
}

#[test]
fn the_tenant_chart_takes_the_values_of_minios_chart() {
    let tenant = json!({
        "name": "old",
        "image": {"tag": "T"},
        "configSecret": {"name": "env", "accessKey": "admin", "secretKey": "a password"},
        "pools": [{"name": "p", "servers": 2, "size": "1Ti", "storageClassName": "fast", "securityContext": {"runAsUser": 1_000_650_000}}],
        "certificate": {"requestAutoCert": false},
        "features": {"bucketDNS": true},
        "env": [{"name": "A", "value": "{{ on }}"}],
        "kes": {"configuration": "address: :7373", "replicas": 1, "nodeSelector": {"a": "b"}},
    });
    let extra = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "{{ .Release.Name }}-more"}});
    let ingress = json!({"api": {"enabled": true, "host": "s3.example.com"}, "console": {"enabled": true}});
    let more = json!({"restartPolicy": "Manual", "selfService": {"namespaceSelector": {}}});
    let values = json!({"tenant": tenant, "ingress": ingress, "extraResources": [extra], "spec": more});
    let chart = helm("helm/tenant", "ops", values).unwrap();
    let names = [
        "ConfigMap /acme-more",
        "Ingress /old",
        "Ingress /old-console",
        "Secret /env",
        "Secret /kes-configuration",
        "Tenant /old",
    ];
    assert_eq!(Vec::from_iter(chart.keys()), names);
    tenantry_api::validate::validate(&serde_json::from_value(chart["Tenant /old"].clone()).unwrap()).unwrap();

    let (spec, rules) = (&chart["Tenant /old"]["spec"], &chart["Ingress /old"]["spec"]["rules"]);
    let claim = json!({"storageClassName": "fast", "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Ti"}}});
    let file = "export MINIO_ROOT_USER=\"admin\"\nexport MINIO_ROOT_PASSWORD=\"a password\"";
    for (found, expected) in [
        // The drives are found by these, so they must be what that chart makes them.
        (&spec["subPath"], json!("/data")),
        (&spec["pools"][0]["volumeClaimTemplate"], json!({"metadata": {"name": "data"}, "spec": claim})),
        (&spec["pools"][0]["volumesPerServer"], json!(4)),
        (&spec["pools"][0]["securityContext"], json!({"runAsUser": 1_000_650_000})),
        (&spec["image"], json!("quay.io/minio/minio:T")),
        (&spec["requestAutoCert"], json!(false)),
        (&spec["env"], tenant["env"].clone()),
        (&spec["kes"]["nodeSelector"], json!({"a": "b"})),
        (&spec["restartPolicy"], json!("Manual")),
        (&spec["selfService"], more["selfService"].clone()),
        (&spec["configuration"], json!({"name": "env"})),
        (&chart["Secret /env"]["stringData"]["config.env"], json!(file)),
        (&rules[1]["host"], json!("*.s3.example.com")),
        (&rules[0]["http"]["paths"][0]["backend"]["service"], json!({"name": "minio", "port": {"name": "http-minio"}})),
    ] {
        assert_eq!(*found, expected);
    }

    for values in [
        json!({"tenant": {"configSecret": {"name": "mine", "existingSecret": true}}}),
        json!({"tenant": {"configuration": {"name": "mine"}}, "secrets": {"existingSecret": {"name": "mine"}}}),
        json!({"tenant": {"configuration": {"name": "mine"}}, "unknown": 1}),
    ] {
        let chart = helm("helm/tenant", "ops", values).unwrap();
        let spec = &chart["Tenant /myminio"]["spec"];
        assert_eq!((chart.len(), &spec["configuration"]["name"], &spec["image"]), (1, &json!("mine"), &Value::Null));
    }
    let both = helm("helm/tenant", "ops", json!({"tenant": {"name": "a"}, "spec": {"pools": [{"name": "p"}]}}));
    assert!(both.unwrap_err().contains("list the pools in tenant.pools"));
}

#[test]
fn a_releases_files_name_the_image_that_was_pushed() {
    let (directory, digest) = (tempfile::tempdir().unwrap(), format!("sha256:{}", "a".repeat(64)));
    let (output, repository) = (directory.path().to_str().unwrap(), "example.com/storage/tenantry");
    run(&format!("{DEPLOY}/package-release"), &[repository, &digest, output]).unwrap();

    let image = |install: &Objects| pod(install, "tenantry-system")["containers"][0]["image"].clone();
    assert_eq!(image(&file(format!("{output}/install.yaml"))), format!("{repository}:{VERSION}@{digest}"));
    let chart = helm(&format!("{output}/tenantry-{VERSION}.tgz"), "tenantry-system", json!({})).unwrap();
    assert_eq!(image(&chart), format!("{repository}:{VERSION}"));
    assert_eq!(helm(&format!("{output}/tenant-{VERSION}.tgz"), "ops", json!({})).unwrap().len(), 1);
    let bundle = run("tar", &["-xOf", &format!("{output}/tenantry-olm-bundle-{VERSION}.tar.gz")]).unwrap();
    assert!(bundle.contains(&format!("{repository}@{digest}")) && !bundle.contains("localhost/tenantry"));
}
