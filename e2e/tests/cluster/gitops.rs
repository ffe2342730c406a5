//! The health checks for Argo CD in docs/gitops.md, run by Lua 5.1 on what the operator really reports.

use std::process::Command;

use tenantry_e2e::{Story, Value, json, manifests::spec, run, wait};

fn literal(value: &Value) -> String {
    let table = |entries: Vec<String>| format!("{{{}}}", entries.join(","));
    match value {
        Value::Null => "nil".into(),
        Value::String(text) => format!("\"{}\"", text.bytes().map(|byte| format!("\\{byte:03}")).collect::<String>()),
        Value::Array(items) => table(items.iter().map(literal).collect()),
        Value::Object(fields) => {
            table(fields.iter().map(|(key, value)| format!("[{}]={}", literal(&json!(key)), literal(value))).collect())
        }
        other => other.to_string(),
    }
}

/// As `status: message`.
pub fn health(object: &Value) -> String {
    let block =
        include_str!("../../../docs/gitops.md").split("```yaml").find(|block| block.contains("name: argocd-cm"));
    let config: Value = serde_saphyr::from_str(block.unwrap().split("```").next().unwrap()).unwrap();
    let (group, _) = object["apiVersion"].as_str().unwrap().split_once('/').unwrap();
    let key = format!("resource.customizations.health.{group}_{}", object["kind"].as_str().unwrap());
    let check = config["data"][key].as_str().unwrap();
    // Argo CD gives a check no string library.
    let script = format!(
        "obj = {}\nstring = nil\nlocal health = (function()\n{check}\nend)()\nio.write(health.status, ': ', health.message)",
        literal(object)
    );
    run(Command::new("lua").arg("-"), script.as_bytes()).unwrap()
}

#[test]
fn argo_cds_health_check_follows_a_tenant() {
    let story = Story::begin();
    let tenant = || story.get("Tenant", "acme");
    let becomes = |status: &str, text: &str| {
        wait(status, || Some(health(&tenant())).filter(|it| it.starts_with(status) && it.contains(text)));
    };
    story.declare(spec(1, 1, json!({"users": [{"name": "late", "policies": ["readwrite"]}]})));
    let mut unseen = tenant();
    unseen["status"] = Value::Null;
    assert!(health(&unseen).starts_with("Progressing"));

    story.ready();
    becomes("Progressing", "late");
    story.put_secret("late", &[("CONSOLE_ACCESS_KEY", "late"), ("CONSOLE_SECRET_KEY", "long-enough")]);
    becomes("Healthy", "");
    story.edit(|spec| spec["users"] = Value::Null);
    becomes("Healthy", "");

    let mut edited = tenant();
    edited["metadata"]["generation"] = 100.into();
    assert!(health(&edited).starts_with("Progressing"));

    story.edit(|spec| spec["env"] = json!([{"name": "MINIO_ROOT_USER", "value": "a"}]));
    becomes("Degraded", "");
    story.edit(|spec| (spec["env"], spec["hibernate"]) = (Value::Null, true.into()));
    becomes("Suspended", "hibernate");
    story.kubectl("annotate tenant acme tenantry.dev/paused=true");
    becomes("Suspended", "paused");
}

#[test]
fn argo_cds_health_checks_follow_a_claim_and_an_access() {
    let story = Story::begin();
    let selector = json!({"matchLabels": {"kubernetes.io/metadata.name": story.namespace}});
    story.declare(spec(1, 1, json!({"selfService": {"namespaceSelector": selector}})));
    let object = |kind: &str, spec: Value| json!({"apiVersion": "tenantry.dev/v1", "kind": kind, "metadata": {"name": "logs"}, "spec": spec});
    story.apply_all(vec![
        object("BucketClaim", json!({"tenantRef": {"name": "acme"}})),
        object("BucketAccess", json!({"buckets": [{"claim": "logs", "access": "Read"}]})),
    ]);
    story.ready();
    let becomes = |kind: &str, status: &str| {
        wait(status, || Some(story.get(kind, "logs")).filter(|it| health(it).starts_with(status)))
    };
    for kind in ["BucketClaim", "BucketAccess"] {
        let mut edited = becomes(kind, "Healthy");
        edited["metadata"]["generation"] = 100.into();
        assert!(health(&edited).starts_with("Progressing"));
    }

    story.edit(|spec| spec["selfService"] = Value::Null);
    for kind in ["BucketClaim", "BucketAccess"] {
        let refused = becomes(kind, "Progressing");
        assert!(health(&refused).ends_with(refused["status"]["conditions"][0]["message"].as_str().unwrap()));
    }
}
