//! What people add to a chart's values, or write by hand.

use serde_json::{Value, json};

use super::install::{Install, PASSWORD, push, service};
use crate::commands::adopt::{convert::synced_by, object::Kind};

fn variable<'a>(spec: &'a Value, name: &str) -> &'a Value {
    spec["env"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap_or(&Value::Null)
}

#[test]
fn literal_credentials_go_into_a_secret() {
    let mut install = Install::minio(1, 1);
    install.container()["env"] = json!([]);
    let hidden = [
        ("MINIO_ACCESS_KEY", "administrator"),
        ("MINIO_SECRET_KEY", PASSWORD),
        ("MINIO_IDENTITY_OPENID_CLIENT_SECRET", "hidden-1"),
        ("MINIO_NOTIFY_AMQP_URL", "amqp://me:hidden-2@queue"),
        ("INNOCENT", "x$(MINIO_SECRET_KEY)"),
    ];
    hidden.iter().for_each(|(name, value)| install.set(name, value));
    install.set("MINIO_PROMETHEUS_AUTH_TYPE", "public");
    let exporter = json!({"name": "exporter", "env": [{"name": "API_TOKEN", "value": "hidden-3"}]});
    push(&mut install.pod()["containers"], exporter);

    let proposal = install.proposal();
    let (spec, secret) = (&proposal.manifest["spec"], &proposal.secrets["store-adopted-env"]);
    assert!(!spec.to_string().contains("hidden-") && !spec.to_string().contains("administrator"), "{spec}");
    assert_eq!(spec["rootCredentials"]["name"], "store-adopted-env");
    assert_eq!([&secret["MINIO_ROOT_PASSWORD"], &secret["exporter.API_TOKEN"]], [PASSWORD, "hidden-3"]);
    assert_eq!(secret["INNOCENT"], format!("x{PASSWORD}"));
    assert_eq!(variable(spec, "MINIO_PROMETHEUS_AUTH_TYPE")["value"], "public");
}

#[test]
fn a_server_without_credentials_keeps_the_default_ones() {
    let mut install = Install::minio(1, 1);
    install.container()["env"] = json!([]);
    let proposal = install.proposal();
    assert_eq!(proposal.manifest["spec"]["allowDefaultRootCredentials"], true);
    assert_eq!(proposal.secrets["store-adopted-env"]["MINIO_ROOT_USER"], "minioadmin");
}

#[test]
fn variables_keep_their_sources() {
    let mut install = Install::minio(1, 1);
    install.secret("more", &[("SITE_NAME", "north")]);
    install.container()["envFrom"] = json!([{"prefix": "MINIO_", "secretRef": {"name": "more"}}]);
    let namespace = json!({"name": "PLACE", "valueFrom": {"fieldRef": {"fieldPath": "metadata.namespace"}}});
    push(&mut install.container()["env"], namespace.clone());
    install.set("MINIO_SITE_REGION", "$(PLACE)-$$(PLACE)");
    install.set("MINIO_VOLUMES", "/export");
    install.arguments("--json server --idle-timeout=9s --console-address :9001");
    let spec = install.spec();
    assert_eq!(
        variable(&spec, "MINIO_SITE_NAME")["valueFrom"],
        json!({"secretKeyRef": {"name": "more", "key": "SITE_NAME"}})
    );
    assert_eq!([variable(&spec, "PLACE"), variable(&spec, "MINIO_VOLUMES")], [&namespace, &Value::Null]);
    assert_eq!(variable(&spec, "MINIO_SITE_REGION")["value"], "ns-$(PLACE)");
    assert_eq!(json!([variable(&spec, "MINIO_IDLE_TIMEOUT")["value"], spec["logging"]]), json!(["9s", {"json": true}]));
}

#[test]
fn a_file_of_variables_is_named_unless_it_has_what_the_operator_sets() {
    let with = |file: &str| {
        let mut install = Install::minio(1, 1);
        install.secret("extra", &[("config.env", file)]);
        install.mount_keys("/tmp/extra", "extra", &[]);
        install.set("MINIO_CONFIG_ENV_FILE", "/tmp/extra/config.env");
        install.proposal()
    };
    let spec = &with("# ours\nexport MINIO_SITE_NAME=\"north\"\n").manifest["spec"];
    assert_eq!(
        json!([spec["configuration"], spec["env"], spec["additionalVolumes"]]),
        json!([{"name": "extra"}, null, null])
    );
    let copied = with("export MINIO_SITE_NAME='north'\nMINIO_VOLUMES=/export");
    assert!(copied.manifest["spec"].get("configuration").is_none());
    assert_eq!(json!(copied.secrets), json!({"store-adopted-env": {"MINIO_SITE_NAME": "north"}}));
}

#[test]
fn a_script_is_read_as_its_shell_reads_it() {
    let mut install = Install::minio(1, 1);
    install.set("UI", ":9001");
    let script = "mkdir -p /export/a && exec minio server \\\n /export --console-address \"${UI}\"";
    install.container()["command"] = json!(["bash", "-e", "-c", script]);
    assert_eq!(install.spec()["services"]["console"]["ports"][0]["port"], 9001);
    assert!(install.notes().contains("runs other commands"));
    assert_eq!(Install::minio(1, 1).notes(), "");
}

#[test]
fn a_directory_below_the_mount_becomes_the_sub_path() {
    let mut install = Install::minio(1, 1);
    install.container()["volumeMounts"][0]["subPath"] = "outer".into();
    assert_eq!(install.spec()["subPath"], "outer");
    install.info["servers"][0]["drives"][0]["endpoint"] = "/export/inner".into();
    assert_eq!(install.spec()["subPath"], "outer/inner");
}

#[test]
fn servers_stay_the_user_that_owns_their_files() {
    let contexts = |install: &Install| {
        let pool = install.spec()["pools"][0].take();
        json!([pool["securityContext"], pool["containerSecurityContext"]])
    };
    let mut install = Install::minio(1, 1);
    install.pod()["securityContext"] = json!({});
    assert_eq!(contexts(&install), json!([{"runAsNonRoot": false}, {}]));
    install.container_status["user"] = json!({"linux": {"uid": 0, "gid": 0}});
    assert_eq!(contexts(&install), json!([{}, {"runAsUser": 0, "runAsGroup": 0}]));

    let mut install = Install::bitnami(1, 1);
    install.container()["securityContext"] = json!({});
    assert_eq!(contexts(&install), json!([{"fsGroup": 1001}, {"runAsUser": 1001}]));
}

#[test]
fn pod_settings_are_carried_over_or_named() {
    let mut install = Install::minio(4, 1);
    install.pod()["nodeSelector"] = json!({"disk": "fast"});
    install.pod()["priorityClassName"] = "high".into();
    install.pod()["hostAliases"] = json!([{"ip": "10.0.0.9", "hostnames": ["directory"]}]);
    install.pod()["initContainers"] =
        json!([{"name": "chown", "volumeMounts": [{"name": "export", "mountPath": "/d"}]}]);
    install.container()["resources"] = json!({"requests": {"memory": "2Gi"}});
    install.mount("/keys", json!({"name": "keys", "secret": {"secretName": "keys"}}));
    let spec = install.spec();
    assert_eq!(json!([spec["pools"][0]["nodeSelector"], spec["priorityClassName"]]), json!([{"disk": "fast"}, "high"]));
    assert_eq!(spec["pools"][0]["resources"]["requests"]["memory"], "2Gi");
    assert_eq!(spec["additionalVolumeMounts"], json!([{"name": "keys", "mountPath": "/keys"}]));
    assert!(spec.get("initContainers").is_none() && install.proposal().kept.contains(&Kind::Secret.named("keys")));
    let notes = install.notes();
    assert!(
        notes.contains("hostAliases is not carried over") && notes.contains("container chown is left out"),
        "{notes}"
    );
}

#[test]
fn a_balancer_keeps_its_ports_and_other_services_follow_the_new_ones() {
    let mut install = Install::bitnami(1, 1);
    install.services[0]["spec"]["type"] = "LoadBalancer".into();
    install.services[0]["spec"]["loadBalancerSourceRanges"] = json!(["10.0.0.0/8"]);
    install.services[0]["spec"]["ports"][0]["nodePort"] = 30900.into();
    install.services[0]["metadata"]["annotations"] =
        json!({"balancer.test/private": "true", "meta.helm.sh/release-name": "store"});
    install.services.push(service(
        "alias",
        json!([{"port": 1, "targetPort": "api"}, {"port": 2, "targetPort": 9001}, {"port": 3}]),
    ));
    let proposal = install.proposal();
    let (spec, s3) = (&proposal.manifest["spec"], &proposal.manifest["spec"]["services"]["s3"]);
    assert_eq!(
        json!([s3["type"], s3["ports"][0]["nodePort"], s3["loadBalancerSourceRanges"]]),
        json!(["LoadBalancer", 30900, ["10.0.0.0/8"]])
    );
    assert_eq!(spec["serviceMetadata"], json!({"minioServiceAnnotations": {"balancer.test/private": "true"}}));
    let ports = json!([{"port": 1, "targetPort": 9000}, {"port": 2, "targetPort": 9090}, {"port": 3}]);
    assert_eq!(json!(proposal.services.others), json!({"alias": ports}));
}

#[test]
fn what_guards_or_exposes_the_pods_outlives_the_chart() {
    let mut install = Install::minio(4, 1);
    let selector = json!({"matchLabels": {"app": "store"}});
    let backend = |name: &str| json!({"rules": [{"http": {"paths": [{"backend": {"service": {"name": name}}}]}}]});
    let object = |kind: &str, name: &str, spec| json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, "spec": spec});
    install.others = vec![
        object("NetworkPolicy", "ours", json!({"podSelector": selector, "ingress": [{"ports": [{"port": 9001}]}]})),
        object("NetworkPolicy", "theirs", json!({"podSelector": {"matchLabels": {"app": "other"}}})),
        object("PodDisruptionBudget", "ours", json!({"selector": selector})),
        object("Ingress", "ours", backend("store-console")),
        object("Ingress", "theirs", backend("other")),
    ];
    let proposal = install.proposal();
    let kinds = Vec::from_iter(
        proposal.kept.iter().filter(|it| ["ours", "theirs"].contains(&&*it.name)).map(ToString::to_string),
    );
    assert_eq!(kinds, ["Ingress ours", "NetworkPolicy ours", "PodDisruptionBudget ours"]);
    assert_eq!(proposal.manifest["spec"]["disruptionBudget"], json!({"enabled": false}));
    assert!(install.notes().contains("the console's port is 9090"));
}

#[test]
fn a_gitops_tool_is_known_by_its_marks() {
    let tool = |metadata| {
        synced_by(&serde_json::from_value(json!({"kind": "Deployment", "metadata": metadata, "spec": {}})).unwrap())
    };
    let flux = json!({"helm.toolkit.fluxcd.io/name": "store", "helm.toolkit.fluxcd.io/namespace": "flux"});
    assert_eq!(tool(json!({"labels": flux})).unwrap(), "Flux's HelmRelease flux/store");
    let argo = json!({"argocd.argoproj.io/tracking-id": "apps:apps/Deployment:ns/store"});
    assert_eq!(tool(json!({"annotations": argo})).unwrap(), "Argo CD's Application apps");
    assert_eq!(tool(json!({"managedFields": [{"manager": "argocd-controller"}]})).unwrap(), "Argo CD");
    assert_eq!(tool(json!({"labels": {"app.kubernetes.io/instance": "store"}})), None);
}
