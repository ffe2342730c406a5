//! Runs the plugin, and makes manifests for it.

use std::{
    io::Write,
    process::{Command, Stdio},
};

use serde_json::{Value, json};

/// The exit code, standard output and standard error. There is no kubeconfig to find.
pub fn run(arguments: &[&str], input: &str) -> (i32, String, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_kubectl-tenantry"));
    command.args(arguments).env_clear().env("KUBECONFIG", "/nonexistent");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(child.stdin.take().unwrap().write_all(input.as_bytes()));
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

pub fn pool(name: &str, servers: u32) -> Value {
    let claim = json!({"spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}});
    json!({"name": name, "servers": servers, "volumesPerServer": 1, "volumeClaimTemplate": claim})
}

pub fn tenant(edit: impl FnOnce(&mut Value)) -> String {
    let mut tenant = json!({
        "apiVersion": "minio.min.io/v2", "kind": "Tenant", "metadata": {"name": "acme"}, "spec": {"pools": [pool("a", 4)]},
    });
    edit(&mut tenant);
    serde_saphyr::to_string(&tenant).unwrap()
}

/// The paths of the errors.
pub fn errors(manifest: &str) -> Vec<String> {
    let (code, verdict, _) = run(&["validate", "-f", "-", "-o", "json"], manifest);
    let verdict: Value = serde_json::from_str(&verdict).unwrap();
    let errors = verdict["remarks"].as_array().unwrap().iter().filter(|it| it["severity"] == "error");
    let paths: Vec<String> = errors.map(|it| it["path"].as_str().unwrap().into()).collect();
    assert_eq!((code, &verdict["valid"]), (i32::from(!paths.is_empty()), &json!(paths.is_empty())));
    paths
}
