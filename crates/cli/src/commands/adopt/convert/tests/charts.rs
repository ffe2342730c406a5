//! The shapes that the public charts install.

use serde_json::json;

use super::install::{IMAGE, Install};
use crate::commands::adopt::convert::differences;

#[test]
fn one_server_of_minios_chart_keeps_its_claim_services_and_root() {
    let proposal = Install::minio(1, 1).proposal();
    let old_pods = json!({
        "matchLabels": {"app": "store"}, "matchExpressions": [{"key": "v1.min.io/tenant", "operator": "DoesNotExist"}],
    });
    let apart = json!([{"labelSelector": old_pods, "topologyKey": "kubernetes.io/hostname"}]);
    let claim = json!({"accessModes": ["ReadWriteOnce"], "storageClassName": "fast", "resources": {"requests": {"storage": "8Gi"}}});
    let expected = json!({
        "image": IMAGE,
        "pools": [{
            "name": "pool-0", "servers": 1, "volumesPerServer": 1, "existingClaims": ["store"],
            "volumeClaimTemplate": {"spec": claim},
            "labels": {"app": "store"},
            "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": apart}},
            "securityContext": {"runAsUser": 1000, "runAsGroup": 1000, "fsGroup": 1000},
            "containerSecurityContext": {},
        }],
        "rootCredentials": {"name": "store", "userKey": "rootUser", "passwordKey": "rootPassword"},
        "requestAutoCert": false,
        "serviceAccountName": "store-account",
        "serviceName": "store",
        "services": {"s3": {"ports": [{"name": "http", "port": 9000}]}, "console": {"ports": [{"name": "http", "port": 9001}]}},
    });
    assert_eq!(proposal.manifest["spec"], expected);
    assert_eq!(proposal.services.taken, ["store", "store-console"]);
    assert_eq!(
        Vec::from_iter(proposal.kept.iter().map(ToString::to_string)),
        [
            "PersistentVolumeClaim store",
            "Service store",
            "Service store-console",
            "Secret store",
            "ServiceAccount store-account"
        ]
    );
    assert!(proposal.secrets.is_empty());
}

#[test]
fn distributed_servers_keep_their_names() {
    let proposal = Install::minio(4, 1).proposal();
    let (spec, pool) = (&proposal.manifest["spec"], &proposal.manifest["spec"]["pools"][0]);
    assert_eq!(pool["existingClaims"], json!(["export-store-0", "export-store-1", "export-store-2", "export-store-3"]));
    assert_eq!(json!([pool["statefulSetName"], spec["headlessServiceName"]]), json!(["store", "store-svc"]));
    assert_eq!(proposal.services.taken, ["store", "store-console", "store-svc"]);
    assert!(pool.get("affinity").is_none() && spec.get("peerDomain").is_none());
}

#[test]
fn claims_are_listed_server_by_server_across_several_erasure_sets() {
    let claims = Install::minio(12, 2).proposal().claims;
    assert_eq!(claims, Vec::from_iter((0..24).map(|at| format!("export-{}-store-{}", at % 2, at / 2))));
    assert_eq!(Install::minio(1, 4).proposal().claims, ["store-0", "store-1", "store-2", "store-3"]);
}

#[test]
fn the_order_of_drives_is_the_servers_and_not_that_of_their_names() {
    let mut install = Install::bitnami(2, 2);
    for server in install.info["servers"].as_array_mut().unwrap() {
        let first = server["drives"][0]["endpoint"].take();
        server["drives"][0]["endpoint"] = std::mem::replace(&mut server["drives"][1]["endpoint"], first);
    }
    assert_eq!(install.proposal().claims, ["data-1-store-0", "data-0-store-0", "data-1-store-1", "data-0-store-1"]);
}

#[test]
fn bitnamis_scripts_leave_nothing_behind_and_its_one_service_keeps_both_ports() {
    for (servers, drives, claim) in [(1, 1, "store"), (4, 1, "data-store-0"), (2, 2, "data-0-store-0")] {
        let spec = Install::bitnami(servers, drives).spec();
        let pool = &spec["pools"][0];
        assert_eq!(json!([spec["image"], pool["existingClaims"][0]]), json!([IMAGE, claim]));
        assert_eq!(spec["env"], json!([{"name": "MINIO_BROWSER", "value": "on"}]));
        assert_eq!(
            spec["rootCredentials"],
            json!({"name": "store", "userKey": "root-user", "passwordKey": "root-password"})
        );
        let ports = json!([{"name": "api", "port": 80}, {"name": "ui", "port": 9001, "target": "Console"}]);
        assert_eq!(spec["services"], json!({"s3": {"ports": ports}, "console": {"enabled": false}}));
        assert_eq!(
            json!([pool["securityContext"]["fsGroup"], pool["containerSecurityContext"]["runAsUser"]]),
            json!([1001, 1001])
        );
        assert!(spec.get("additionalVolumes").is_none());
    }
}

#[test]
fn root_may_come_from_files() {
    let mut install = Install::bitnami(1, 1);
    install.container()["env"] = json!([]);
    install.set("MINIO_ROOT_USER_FILE", "/opt/bitnami/minio/secrets/root-user");
    install.set("MINIO_ROOT_PASSWORD_FILE", "/opt/bitnami/minio/secrets/root-password");
    install.mount_keys("/opt/bitnami/minio/secrets/", "store", &[]);
    let spec = install.spec();
    assert_eq!(
        spec["rootCredentials"],
        json!({"name": "store", "userKey": "root-user", "passwordKey": "root-password"})
    );
    assert!(spec.get("env").is_none() && spec.get("additionalVolumeMounts").is_none());
}

#[test]
fn a_certificate_without_the_clusters_domain_keeps_the_servers_short_names() {
    let with = |host: &str| {
        let mut install = Install::minio(4, 1);
        install.certificate(host, ["public.crt", "private.key"]);
        install.mount_keys("/etc/minio/certs/", "tls", &[("public.crt", "public.crt"), ("private.key", "private.key")]);
        install.mount_keys("/etc/minio/certs/CAs", "tls", &[("public.crt", "public.crt")]);
        install.spec()
    };
    let spec = with("*.store-svc.ns.svc");
    assert_eq!(json!([spec["peerDomain"], spec["externalCertSecret"]]), json!(["store-svc.ns.svc", [{"name": "tls"}]]));
    assert!(spec.get("externalCaCertSecret").is_none() && spec.get("additionalVolumes").is_none());
    assert!(with("*.store-svc.ns.svc.cluster.local").get("peerDomain").is_none());
}

#[test]
fn a_secret_is_named_if_the_operator_reads_its_keys_and_is_copied_otherwise() {
    let with = |[chain, key]: [&str; 2]| {
        let mut install = Install::bitnami(1, 1);
        install.certificate("store.ns.svc", [chain, key]);
        install.mount_keys(
            "/certs",
            "tls",
            &[(chain, "public.crt"), (key, "private.key"), ("ca.crt", "CAs/public.crt")],
        );
        install
    };
    let spec = with(["tls.crt", "tls.key"]).spec();
    assert_eq!(
        json!([spec["externalCertSecret"], spec["externalCaCertSecret"]]),
        json!([[{"name": "tls"}], [{"name": "tls"}]])
    );

    let install = with(["cert.pem", "key.pem"]);
    let proposal = install.proposal();
    assert_eq!(proposal.manifest["spec"]["externalCertSecret"], json!([{"name": "store-adopted-tls-1"}]));
    assert_eq!(Vec::from_iter(proposal.secrets["store-adopted-tls-1"].keys()), ["tls.crt", "tls.key"]);
    assert!(install.notes().contains("put renewals there"));
}

#[test]
fn a_tenant_that_exists_may_differ_only_in_how_its_servers_run() {
    let proposed = Install::minio(4, 1).proposal().tenant;
    let mut existing = proposed.clone();
    existing.spec.priority_class_name = Some("high".into());
    assert_eq!(differences(&proposed, &existing), [""; 0]);
    existing.spec.pools[0].existing_claims.reverse();
    existing.spec.request_auto_cert = None;
    assert_eq!(differences(&proposed, &existing), ["pools", "TLS"]);
}
