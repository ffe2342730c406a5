//! The AWS CLI, set up as `examples/sts.yaml` sets it up, with a token that the kubelet projected.

use tenantry_e2e::{Cluster, Output, Story, Value, images, inside, json, manifests::example, wait};

/// The migration's step for existing clients, until this is dropped.
struct OldName;

impl OldName {
    fn apply(domain: &str) -> Self {
        let spec = json!({"type": "ExternalName", "externalName": format!("sts.tenantry-system.svc.{domain}")});
        Cluster::get().apply("", json!({"kind": "Namespace", "metadata": {"name": "minio-operator"}})).unwrap();
        Cluster::get()
            .apply("minio-operator", json!({"kind": "Service", "metadata": {"name": "sts"}, "spec": spec}))
            .unwrap();
        Self
    }
}

impl Drop for OldName {
    fn drop(&mut self) {
        drop(Cluster::get().kubectl(&["delete", "namespace", "minio-operator"], b""));
    }
}

#[test]
fn an_aws_sdk_gets_the_bound_policies_and_no_more() {
    let story = Story::begin();
    let mut objects = example("sts.yaml");
    let mut pod = objects.pop().unwrap()["spec"]["template"].take();
    objects.last_mut().unwrap()["spec"]["application"]["namespace"] = json!(story.namespace);
    story.apply_all(objects);
    // No image here has the CLI, so it runs beside the pod, on copies of the pod's files.
    let container = &mut pod["spec"]["containers"][0];
    (container["image"], container["args"], container["command"]) =
        (json!(images::client()), json!([]), json!(["sleep", "3600"]));
    let variables = container["env"].as_array().unwrap().clone();
    story.apply(json!({"kind": "Pod", "metadata": {"name": "billing"}, "spec": pod["spec"]}));
    wait("the pod", || story.get("Pod", "billing")["status"]["phase"] == "Running");
    let files = tempfile::tempdir().unwrap();
    for name in ["token", "ca.crt"] {
        std::fs::write(files.path().join(name), story.kubectl(&format!("exec billing -- cat /var/run/sts/{name}")))
            .unwrap();
    }
    let domain = story.cluster_domain();
    let _old_name = OldName::apply(&domain);
    story.binding_is("billing", "Ready");
    story.ready();
    story.sts_replicas();

    let aws = |operator: &str, arguments: &str| -> Output {
        let variable = |it: &Value| {
            let value = it["value"].as_str().unwrap().replace("/var/run/sts", files.path().to_str().unwrap());
            let value = value.replace("invoices", &story.namespace).replace("tenantry-system", operator);
            format!("{}={}", it["name"].as_str().unwrap(), value.replace(".svc", &format!(".svc.{domain}")))
        };
        let variables: Vec<_> = variables.iter().map(variable).collect();
        // The CLI keeps credentials in its home, so each call gets a new one, in the cluster's own /run.
        let script =
            format!("exec env -i {} HOME=$(mktemp -d -p /run) $(command -v aws) {arguments}", variables.join(" "));
        inside::try_run(&["sh", "-euc", &script], b"")
    };
    aws("tenantry-system", "s3api put-object --bucket invoices --key hello").unwrap();
    assert!(aws("minio-operator", "s3 ls s3://invoices").unwrap().contains("hello"));
    let refused = aws("tenantry-system", "s3api put-object --bucket payroll --key raise").unwrap_err();
    assert!(refused.contains("(AccessDenied) when calling the PutObject"), "{refused}");

    story.kubectl("delete policybinding billing");
    let refused = aws("tenantry-system", "s3 ls s3://invoices").unwrap_err();
    assert!(refused.contains("(AccessDenied)") && refused.contains("no PolicyBinding"), "{refused}");
}
