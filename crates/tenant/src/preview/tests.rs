use jiff::Timestamp;
use serde_json::{Value, from_value, json};
use tenantry_api::{StringMap, Tenant};

use super::{Class, Forecast, Supplied, render, summary};
use crate::{Options, json::merged, observed::Observed, sources::Sources};

fn pool(name: &str, more: Value) -> Value {
    let claim = json!({"spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}});
    merged([json!({"name": name, "servers": 4, "volumesPerServer": 1, "volumeClaimTemplate": claim}), more])
}

fn tenant(more: Value) -> Tenant {
    let spec = merged([json!({"pools": [pool("a", json!({}))]}), more]);
    from_value(json!({"metadata": {"name": "acme", "namespace": "ns"}, "spec": spec})).unwrap()
}

/// The forecast for `after`, on a tenant that has settled as `before`.
fn edit(before: Value, after: Value) -> Forecast {
    let sources = Sources::of(&[("kes", &[("server-config.yaml", "keystore: {}")])]);
    let (first, seen) = summary::forecast(
        &tenant(before),
        &Options::example(),
        Observed { now: Timestamp::now(), sources, ..Default::default() },
    );
    assert!(first.changes.iter().all(|change| change.action == "create"), "{first:?}");
    assert_eq!((first.problems, first.restarts), (vec![], vec![]));
    summary::forecast(&tenant(after), &Options::example(), seen).0
}

fn restarts(forecast: &Forecast) -> Vec<(Class, usize)> {
    assert_eq!(forecast.problems, []);
    forecast.restarts.iter().map(|restart| (restart.class, restart.pods.len())).collect()
}

fn changes(forecast: &Forecast) -> Vec<String> {
    forecast.changes.iter().map(|it| format!("{} {} {}", it.action, it.kind, it.name)).collect()
}

#[test]
fn the_same_spec_changes_nothing_whoever_issues_its_certificate() {
    for config in
        [json!({}), json!({"issuer": "Internal"}), json!({"issuer": "CertManager", "issuerRef": {"name": "ca"}})]
    {
        let forecast = edit(json!({"certConfig": config}), json!({"certConfig": config}));
        assert_eq!((changes(&forecast), restarts(&forecast)), (vec![], vec![]), "{config}");
    }
}

#[test]
fn each_change_has_its_class() {
    let limited = json!([pool("a", json!({"resources": {"limits": {"cpu": 1}}}))]);
    for (after, expected) in [
        (json!({"services": {"s3": {"type": "NodePort"}}}), vec![]),
        (json!({"certConfig": {"dnsNames": ["s3.example.com"]}}), vec![]),
        (json!({"pools": limited}), vec![(Class::Rolling, 4)]),
        (json!({"image": "minio:2"}), vec![(Class::Together, 4)]),
        (json!({"requestAutoCert": false}), vec![(Class::Together, 4)]),
        (json!({"pools": [pool("a", json!({})), pool("b", json!({}))]}), vec![(Class::Together, 4)]),
        (json!({"pools": limited, "image": "minio:2"}), vec![(Class::Rolling, 1), (Class::Together, 4)]),
        (json!({"certConfig": {"issuer": "Internal"}}), vec![(Class::Rolling, 4), (Class::Rolling, 4)]),
        (json!({"hibernate": true}), vec![(Class::Stop, 4)]),
    ] {
        assert_eq!(restarts(&edit(json!({}), after.clone())), expected, "{after}");
    }
}

#[test]
fn the_pods_of_kes_are_foreseen_too() {
    let kes = |image| json!({"kes": {"kesSecret": {"name": "kes"}, "image": image}});
    let forecast = edit(kes("kes:1"), kes("kes:2"));
    assert_eq!(
        (restarts(&forecast), changes(&forecast)),
        (vec![(Class::Rolling, 2)], vec!["update StatefulSet acme-kes".into()])
    );
}

#[test]
fn a_restart_names_its_variable_and_not_the_value() {
    let after = json!({"restartPolicy": "Manual", "env": [{"name": "MINIO_X", "value": "hunter2"}]});
    let forecast = edit(json!({}), after);
    let [restart] = &forecast.restarts[..] else { panic!("{forecast:?}") };
    assert_eq!((restart.cause.as_deref(), restart.needs_approval), (Some("MINIO_X"), true));
    assert!(changes(&forecast).contains(&"create Secret acme-env-*".into()), "{forecast:?}");
    assert!(!json!(forecast).to_string().contains("hunter2"));
}

#[test]
fn a_change_of_the_kms_says_what_it_costs() {
    let with = |key| json!({"env": [{"name": "MINIO_KMS_SECRET_KEY", "value": key}]});
    let forecast = edit(with("main:old"), with("main:new"));
    let ([restart], [warning]) = (&forecast.restarts[..], &forecast.warnings[..]) else { panic!("{forecast:?}") };
    assert!(restart.needs_approval && warning.message.contains("nothing that it encrypted can be read"));
    assert!(!json!(forecast).to_string().contains("main:"));
}

#[test]
fn a_pool_is_drained_before_it_goes_and_never_just_dropped() {
    let both = |more| json!({"pools": [pool("a", more), pool("b", json!({}))]});
    let drained = edit(both(json!({})), both(json!({"decommission": true})));
    for expected in ["drain Pool a", "delete StatefulSet acme-a"] {
        assert!(changes(&drained).contains(&expected.into()), "{drained:?}");
    }
    assert_eq!(restarts(&drained), [(Class::Together, 4), (Class::Stop, 4)]);

    let dropped = edit(both(json!({})), json!({}));
    assert_eq!((dropped.problems[0].reason.as_str(), changes(&dropped)), ("PoolMissing", vec![]));
}

#[test]
fn rendering_needs_no_secret_and_is_the_same_each_time() {
    let from_secret = |name: &str| json!({"name": name, "valueFrom": {"secretKeyRef": {"name": "s", "key": name}}});
    for spec in [
        json!({"monitoring": {"serviceMonitor": {"enabled": true}}}),
        json!({"kes": {"kesSecret": {"name": "kes"}}, "features": {"enableSFTP": true, "bucketDNS": true}}),
        json!({"kes": {"kesSecret": {"name": "kes"}, "externalCertSecret": {"name": "tls"}}}),
        json!({"certConfig": {"issuer": "Internal"}, "configuration": {"name": "s"}, "rootCredentials": {"name": "s"}}),
        json!({"requestAutoCert": false, "externalCertSecret": [{"name": "tls"}], "externalCaCertSecret": [{"name": "ca"}]}),
        json!({"env": (["MINIO_ROOT_USER", "MINIO_ROOT_PASSWORD", "MINIO_STORAGE_CLASS_STANDARD"].map(from_secret))}),
    ] {
        let rendered = || render(&tenant(spec.clone()), &Options::example(), &Supplied::default()).unwrap().objects;
        let objects = rendered();
        assert_eq!(objects, rendered());
        assert_eq!(
            objects.iter().filter(|it| it["kind"] == "StatefulSet" && it["metadata"]["name"] == "acme-a").count(),
            1,
            "{spec}"
        );
        assert!(objects.iter().all(|it| it["kind"] != "Secret"));
    }
}

#[test]
fn a_supplied_secret_is_checked() {
    let root = StringMap::from([("username".into(), "admin".into()), ("password".into(), "short".into())]);
    let supplied = Supplied { secrets: [("root".into(), root.into())].into(), ..Supplied::default() };
    let problems =
        render(&tenant(json!({"rootCredentials": {"name": "root"}})), &Options::example(), &supplied).unwrap_err();
    assert_eq!(problems[0].reason, "InvalidRootCredentials");
}
