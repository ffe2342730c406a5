//! The plugin, on a machine that reaches the endpoint.

use std::collections::BTreeSet;

use tenantry_e2e::{Output, Story, Value, inside, json};

use super::{KIND, Server, reports, server::ACCOUNT};
use crate::{gitops::health, plugin::directory};

/// Runs the plugin in the cluster's network. The arguments are split at spaces.
pub fn plugin(story: &Story, arguments: &str, input: &str) -> Output {
    let (program, kubeconfig) = (directory().join("kubectl-tenantry"), inside::state().join("private/kubeconfig"));
    let fixed = [program.to_str().unwrap(), "--kubeconfig", kubeconfig.to_str().unwrap(), "-n", &story.namespace];
    inside::try_run(&Vec::from_iter(fixed.into_iter().chain(arguments.split(' '))), input.as_bytes())
}

pub fn what_was_made_by_hand_is_imported_planned_and_shown(server: &Server) {
    let story = &server.story;
    let data = |arguments: &str, input: &str| -> Value {
        serde_json::from_str(&plugin(story, &format!("{arguments} -o json"), input).unwrap()).unwrap()
    };
    let root = server.root();
    root.sh("mc mb s3/old; mc version enable s3/old
        mc admin user add s3 ada ada-password; mc admin policy attach s3 readwrite --user ada");
    let changes = |manifest: &Value| {
        let plan = data("plan -f -", &manifest.to_string());
        let all = plan["externalTenants"][0]["minio"].as_array().unwrap().iter();
        BTreeSet::from_iter(all.map(|it| format!("{} {}", it["action"], it["name"]).replace('"', "")))
    };
    let wish = server.manifest("nas", json!({"buckets": [{"name": "new"}, {"name": "old"}]}));
    assert_eq!(Vec::from_iter(changes(&wish)), ["adopt old", "create new"]);
    assert_eq!(root.buckets(), ["old"]);

    story.apply(server.manifest("nas", json!({})));
    reports(story, "Synced");
    let (fields, secrets) = (data("import nas", ""), plugin(story, "import externaltenant/nas --secrets", "").unwrap());
    assert_eq!(fields["spec"]["users"], json!([{"name": "nas-user-ada", "policies": ["readwrite"]}]));
    assert!(
        fields["spec"]["policies"].is_null() && !secrets.contains(ACCOUNT.1),
        "the operator's own account: {fields}"
    );
    story.try_kubectl(&["create", "--filename", "-"], secrets.as_bytes()).unwrap();
    story.try_kubectl(&["patch", KIND, "nas", "--type", "merge", "--patch", &fields.to_string()], b"").unwrap();
    let stored = reports(story, "Synced");
    assert!(server.login(("ada", "ada-password")).can_store("old"));
    assert!(health(&stored).starts_with("Healthy"));
    assert_eq!(changes(&server.manifest("nas", fields["spec"].clone())), BTreeSet::new());

    let shown = &data("status", "")["externalTenants"][0];
    assert_eq!([&shown["ready"], &shown["status"]["iam"]["users"]["synced"]], [&json!(true), &json!(1)]);
    assert_eq!(shown["status"]["deploymentID"], root.json("admin info s3")["info"]["deploymentID"]);
}
