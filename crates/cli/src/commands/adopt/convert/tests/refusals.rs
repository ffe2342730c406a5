//! Each reason not to begin.

use serde_json::{Value, json};

use super::install::{Install, PASSWORD, push, service};

/// Makes one edit to an install that could be adopted, and expects one refusal with these words.
#[track_caller]
fn refuses(mut install: Install, expected: (&str, &str), edit: impl FnOnce(&mut Install)) {
    install.proposal();
    edit(&mut install);
    let (proposal, remarks) = install.convert();
    let [refusal] = remarks.refusals.as_slice() else { panic!("{:?}", remarks.refusals) };
    assert!(proposal.is_none() && refusal.reason == expected.0 && refusal.message.contains(expected.1), "{refusal:?}");
    assert!(!refusal.message.contains(PASSWORD));
}

fn one() -> Install {
    Install::minio(1, 1)
}

fn four() -> Install {
    Install::minio(4, 1)
}

fn drive(install: &mut Install, server: usize, drive: usize) -> &mut Value {
    &mut install.info["servers"][server]["drives"][drive]
}

#[test]
fn servers_that_a_tenant_cannot_be() {
    refuses(one(), ("GatewayMode", "mc mirror"), |it| it.arguments("gateway s3"));
    refuses(one(), ("FilesystemFormat", "fs format"), |it| {
        it.info = json!({"mode": "online", "backend": {"backendType": "FS"}, "servers": [{"version": "2022-05-08T23:50:31Z"}]});
    });
    refuses(four(), ("ServerTooOld", "2024-04-18"), |it| {
        it.info["servers"][2]["version"] = "2024-04-06T05:26:02Z".into()
    });
    refuses(one(), ("NotMinio", "port 9000"), |it| it.pod()["containers"] = json!([{"name": "a"}, {"name": "b"}]));
}

#[test]
fn servers_that_are_not_settled() {
    refuses(one(), ("NotSettled", "scale it up"), |it| it.workload["spec"]["replicas"] = 0.into());
    refuses(four(), ("NotSettled", "rollout"), |it| it.workload["status"]["updatedReplicas"] = 3.into());
    refuses(four(), ("NotSettled", "0 of 4"), |it| it.ready = false);
    refuses(four(), ("NotSettled", "healing"), |it| drive(it, 1, 0)["healing"] = true.into());
    refuses(four(), ("NotSettled", "offline"), |it| drive(it, 1, 0)["state"] = "offline".into());
    refuses(one(), ("NotSettled", "MINIO_SITE_REGION"), |it| {
        it.set("MINIO_SITE_REGION", "new");
        it.info["servers"][0]["minio_env_vars"] =
            json!({"MINIO_SITE_REGION": "old", "MINIO_ROOT_USER": "*** EXISTS, REDACTED ***"});
    });
}

#[test]
fn drives_that_are_on_no_claim() {
    refuses(one(), ("NotOnClaims", "emptyDir"), |it| {
        it.pod()["volumes"][0] = json!({"name": "export", "emptyDir": {}})
    });
    refuses(one(), ("NotOnClaims", "PersistentVolume"), |it| {
        it.pod()["volumes"][0] = json!({"name": "export", "hostPath": {"path": "/srv"}});
    });
    refuses(one(), ("NotOnClaims", "own files"), |it| drive(it, 0, 0)["endpoint"] = "/exported".into());
    refuses(one(), ("NotOnClaims", "subPathExpr"), |it| {
        it.container()["volumeMounts"][0]["subPathExpr"] = "$(A)".into()
    });
}

#[test]
fn layouts_that_a_pool_would_change() {
    refuses(four(), ("LayoutDiffers", "several pools"), |it| drive(it, 0, 0)["pool_index"] = 1.into());
    refuses(four(), ("LayoutDiffers", "in turn"), |it| drive(it, 0, 0)["disk_index"] = (-1).into());
    refuses(four(), ("LayoutDiffers", "sets of 4"), |it| it.set("MINIO_ERASURE_SET_DRIVE_COUNT", "2"));
    refuses(one(), ("LayoutDiffers", "2 pods"), |it| {
        (it.workload["spec"]["replicas"], it.workload["status"]["updatedReplicas"]) = (2.into(), 2.into());
    });
    refuses(Install::minio(1, 2), ("LayoutDiffers", "of their own"), |it| {
        drive(it, 0, 1)["endpoint"] = "/export-0/b".into()
    });
}

#[test]
fn claims_that_could_be_lost_or_shared() {
    refuses(one(), ("ClaimUnsafe", "being deleted"), |it| {
        it.claims[0]["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z".into();
    });
    refuses(one(), ("ClaimUnsafe", "goes with Job"), |it| {
        it.claims[0]["metadata"]["ownerReferences"] = json!([{"kind": "Job", "uid": "job"}, {"uid": "workload"}]);
    });
    refuses(one(), ("ClaimUnsafe", "Tenant other"), |it| {
        it.claims[0]["metadata"]["labels"] = json!({"v1.min.io/tenant": "other"})
    });
    refuses(one(), ("ClaimUnsafe", "pod backup"), |it| {
        for (name, read_only) in [("reader", true), ("backup", false)] {
            let volume = json!({"name": "v", "persistentVolumeClaim": {"claimName": "store", "readOnly": read_only}});
            it.others.push(
                json!({"kind": "Pod", "metadata": {"name": name}, "spec": {"containers": [], "volumes": [volume]}}),
            );
        }
    });
}

#[test]
fn settings_that_would_be_lost() {
    let unsupported = |words| ("SettingUnsupported", words);
    refuses(one(), unsupported("port 9100"), |it| it.arguments("server /export --address :9100"));
    refuses(one(), unsupported("--ftp"), |it| it.arguments("server /export --ftp=address=:8021"));
    refuses(one(), unsupported("script"), |it| {
        it.container()["command"][2] = format!("minio server '{PASSWORD}").into()
    });
    refuses(one(), unsupported("MINIO_CONFIG "), |it| it.set("MINIO_CONFIG", "/etc/minio.yaml"));
    refuses(one(), unsupported("MINIO_KMS_SECRET_KEY from"), |it| {
        it.info["servers"][0]["minio_env_vars"] =
            json!({"MINIO_KMS_SECRET_KEY": "*** EXISTS, REDACTED ***", "MINIO_KMS_SECRET_KEY_FILE": "kms_master_key"});
    });
    refuses(four(), unsupported("from pod to pod"), |it| {
        push(
            &mut it.container()["env"],
            json!({"name": "MINIO_X", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}),
        );
    });
    refuses(four(), unsupported("template logs"), |it| {
        push(&mut it.workload["spec"]["volumeClaimTemplates"], json!({"metadata": {"name": "logs"}}));
    });
    refuses(one(), unsupported("root's password"), |it| {
        push(&mut it.pod()["containers"], json!({"name": "client", "args": ["alias", "set", PASSWORD]}));
    });
    refuses(one(), unsupported("/tmp/certs"), |it| it.mount("/tmp/certs", json!({"name": "own", "emptyDir": {}})));
    refuses(one(), ("CertificateUnusable", "Secret tls"), |it| {
        it.secret("tls", &[("public.crt", "?"), ("private.key", PASSWORD)]);
        it.mount_keys("/etc/minio/certs", "tls", &[]);
    });
    refuses(one(), ("InvalidTenant", "spec.subPath"), |it| it.container()["volumeMounts"][0]["subPath"] = "a b".into());
}

#[test]
fn images_that_would_not_run_or_are_older() {
    refuses(Install::bitnami(1, 1), ("ImageUnfit", "RELEASE.2024-12-18T13-15-44Z"), |it| it.image = None);
    refuses(one(), ("ImageUnfit", "or a later one"), |it| it.image = Some("minio:RELEASE.2024-12-18T13-15-43Z"));
}

#[test]
fn workloads_that_something_else_controls() {
    refuses(four(), ("OtherController", "migrate"), |it| {
        it.workload["metadata"]["ownerReferences"] = json!([{"kind": "Tenant", "name": "theirs"}]);
    });
    refuses(one(), ("OtherController", "HorizontalPodAutoscaler more"), |it| {
        let spec = json!({"maxReplicas": 2, "scaleTargetRef": {"kind": "Deployment", "name": "store"}});
        it.others.push(json!({"kind": "HorizontalPodAutoscaler", "metadata": {"name": "more"}, "spec": spec}));
    });
}

#[test]
fn networks_in_which_clients_would_notice() {
    let policy =
        |spec| json!({"apiVersion": "v1", "kind": "NetworkPolicy", "metadata": {"name": "guard"}, "spec": spec});
    let by_helm = json!({"app.kubernetes.io/managed-by": "Helm"});
    refuses(one(), ("NetworkDiffers", "hostNetwork"), |it| it.pod()["hostNetwork"] = true.into());
    refuses(one(), ("NetworkDiffers", "port 8080"), |it| {
        push(&mut it.services[0]["spec"]["ports"], json!({"port": 8080}))
    });
    refuses(one(), ("NetworkDiffers", "NetworkPolicy guard selects"), |it| {
        it.others.push(policy(json!({"podSelector": {"matchLabels": by_helm}})));
    });
    refuses(Install::bitnami(1, 1), ("NetworkDiffers", "write 9000"), |it| {
        it.others.push(policy(json!({"podSelector": {}, "ingress": [{"ports": [{"port": "api"}]}]})));
    });
    refuses(one(), ("NameTaken", "store-hl"), |it| it.services.push(service("store-hl", json!([{"port": 1}]))));
}
