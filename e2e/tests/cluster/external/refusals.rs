//! The servers that an ExternalTenant must leave alone.

use tenantry_e2e::{Story, Value, inside, json, wait};

use super::{KIND, Server, edit, plugin::plugin, reports};

pub fn a_host_that_is_not_listed_is_not_called(server: &Server) {
    let story = &server.story;
    // The client's pod listens, behind a Service that the operator's list lacks.
    story.sh("nc -ll -p 9000 -e touch /tmp/called </dev/null >/dev/null 2>&1 &");
    let service = json!({"selector": {"app": "nas-client"}, "ports": [{"port": 9000}]});
    story.apply(json!({"kind": "Service", "metadata": {"name": "unlisted"}, "spec": service}));
    let url = server.url.replace("//nas.", "//unlisted.");
    let host = url.trim_start_matches("https://").trim_end_matches(":9000");
    let call = ["timeout", "10", "bash", "-c", "cat </dev/tcp/$0/9000", host];
    wait("the listener to take a call", || inside::try_run(&call, b"").is_ok());
    story.sh("rm /tmp/called");

    let mut manifest = server.manifest("unlisted", json!({"buckets": [{"name": "unlisted"}]}));
    manifest["spec"]["endpoint"] = url.as_str().into();
    story.apply(manifest.clone());
    reports(&story.named("unlisted"), "EndpointNotAllowed");
    for (arguments, input) in [("plan -f -", manifest.to_string()), ("import unlisted", String::new())] {
        let refusal = plugin(story, arguments, &input).unwrap_err();
        assert!(refusal.contains("--external-endpoints does not list unlisted."), "{refusal}");
    }
    story.sh("test ! -e /tmp/called");
    story.kubectl("delete externaltenant unlisted");
}

pub fn a_second_object_writes_nothing(server: &Server) {
    let (rival, root) = (Story::begin().named("rival"), server.root());
    server.give_secrets(&rival);
    let buckets = json!([{"name": "backups", "tags": {"owner": "rival"}}, {"name": "rival"}]);
    rival.apply(server.manifest("rival", json!({"buckets": buckets, "users": [{"name": "rival", "generate": true}]})));
    let refused = reports(&rival, "AlreadyManaged");
    assert!(!refused["status"].to_string().contains(&server.story.namespace), "{refused}");
    assert!(!root.buckets().contains(&"rival".into()) && !root.sh("mc tag list s3/backups || true").contains("rival"));
    assert_eq!(rival.names("Secret"), ["nas-account", "nas-ca"]);
    rival.kubectl("delete externaltenant rival");
    reports(&server.story, "Synced");
}

pub fn another_deployment_has_nothing_removed(server: &Server) {
    let (story, root) = (&server.story, server.root());
    let kept = story.get(KIND, "nas")["spec"].take();
    story.put_secret("carol", &[("username", "carol"), ("password", "carol-password")]);
    edit(story, |spec| {
        spec["buckets"].as_array_mut().unwrap().push(json!({"name": "scratch", "deletionPolicy": "Delete"}));
        spec["users"].as_array_mut().unwrap().push(json!({"name": "carol", "policies": ["readwrite"]}));
    });
    let first = reports(story, "Synced")["status"]["deploymentID"].take();

    // The new deployment has a bucket and a user of its own, under the names of the two whose entries go.
    server.boot();
    root.sh("mc mb s3/scratch; mc admin user add s3 carol another-password; mc admin policy attach s3 readwrite --user carol");
    let carol = server.login(("carol", "another-password"));
    server.add_account();
    edit(story, |spec| *spec = kept.clone());
    assert_eq!(reports(story, "DeploymentChanged")["status"]["deploymentID"], first);
    assert!(carol.can_store("scratch") && root.buckets() == ["scratch"]);
    let manifest = server.manifest("nas", kept.clone()).to_string();
    for (arguments, input) in [("plan -f -", manifest.as_str()), ("status nas", "")] {
        assert!(plugin(story, arguments, input).unwrap_err().contains("DeploymentChanged: "), "{arguments}");
    }

    let second: Value = root.json("admin info s3")["info"]["deploymentID"].take();
    story.kubectl(&format!("annotate externaltenant nas tenantry.dev/accept-deployment={}", second.as_str().unwrap()));
    assert_eq!(reports(story, "Synced")["status"]["deploymentID"], second);
    assert!(server.user(story, "backup-credentials").can_store("backups") && carol.can_store("scratch"));
}
