//! A crash before or after any write ends as the undisturbed run does, and loses no object.

use tenantry_e2e::{Story, Value, images, json};

use crate::{
    run::{Run, spec},
    scenarios::{Scenario, scenarios},
};

scenarios!(create create_with_tls iam_removal upgrade root_rotation volume_growth ca_change decommission);

pub fn crash(prepare: fn(&mut Run), change: fn(&Story)) -> Scenario {
    Scenario { prepare, change, is_made: |_| true, disruption: |run| run.operator.crash(), ignored: None }
}

fn one_of_each() -> Value {
    let key = json!({"name": "key", "generate": true, "policy": "rw"});
    let lists = json!({
        "iam": {"deletionGracePeriod": "0s"},
        "policies": [{"name": "rw", "buckets": [{"name": "logs", "access": "ReadWrite"}]}],
        "groups": [{"name": "team", "policies": ["rw"]}],
        "users": [{"name": "app", "generate": true, "policies": ["readonly"], "groups": ["team"], "accessKeys": [key]}],
        "buckets": [{"name": "logs", "versioning": "Enabled", "quota": "1Gi", "deletionPolicy": "Delete"}],
    });
    spec(&[("pool-0", 1, 1)], lists)
}

fn create() -> Scenario {
    crash(|_| (), |story| story.declare(one_of_each()))
}

fn with_tls() -> Value {
    spec(&[("pool-0", 1, 1)], json!({"requestAutoCert": true}))
}

fn create_with_tls() -> Scenario {
    crash(|_| (), |story| story.declare(with_tls()))
}

/// The bucket with the objects leaves the spec too, and is retained.
fn iam_removal() -> Scenario {
    let prepare = |run: &mut Run| {
        run.populate(one_of_each());
        run.root().unwrap().put("logs/doomed", b"x").unwrap();
    };
    crash(prepare, |story| {
        story.edit(|spec| ["policies", "groups", "users", "buckets"].iter().for_each(|list| spec[list] = json!([])));
    })
}

/// With two pools, a crash can fall between their templates, and between their pods.
fn upgrade() -> Scenario {
    crash(
        |run| run.populate(spec(&[("a", 1, 2), ("b", 1, 2)], json!({"image": images::old_minio()}))),
        |story| story.edit(|spec| spec["image"] = images::minio().into()),
    )
}

fn root_rotation() -> Scenario {
    let prepare = |run: &mut Run| {
        run.story.put_secret("root", &[("username", "first"), ("password", "first-password")]);
        let app = json!({"name": "app", "generate": true, "policies": ["readwrite"]});
        let more = json!({"rootCredentials": {"name": "root"}, "users": [app], "prometheusOperator": true});
        run.populate(spec(&[("pool-0", 1, 1)], more));
    };
    crash(prepare, |story| story.put_secret("root", &[("username", "second"), ("password", "second-password")]))
}

fn volume_growth() -> Scenario {
    fn grow(spec: &mut Value) {
        spec["pools"][0]["volumeClaimTemplate"]["spec"]["resources"]["requests"]["storage"] = "2Gi".into();
    }
    crash(|run| run.populate(spec(&[("pool-0", 1, 2)], json!({}))), |story| story.edit(grow))
}

fn ca_change() -> Scenario {
    let is_made = |story: &Story| {
        story.find("Secret", "acme-internal-ca").is_some()
            && story.get("ConfigMap", "acme-ca")["data"]["ca.crt"] == story.secret("acme-internal-ca")["tls.crt"]
    };
    let change = |story: &Story| story.edit(|spec| spec["certConfig"] = json!({"issuer": "Internal"}));
    Scenario { is_made, ..crash(|run| run.populate(with_tls()), change) }
}

fn decommission() -> Scenario {
    let drain = crash(
        |run| run.populate(spec(&[("old", 1, 2), ("new", 1, 2)], json!({"volumeDeletionPolicy": "Delete"}))),
        |story| story.edit(|spec| spec["pools"][0]["decommission"] = true.into()),
    );
    Scenario { is_made: |story| story.names("PersistentVolumeClaim").len() == 2, ..drain }
}
