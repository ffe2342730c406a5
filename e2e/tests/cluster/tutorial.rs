//! The commands of docs/tutorial.md. Each `sh` block is followed by a `text` block with what it prints.

use std::process::Command;

use tenantry_e2e::{Cluster, Story, images, run};

const PAGE: &str = include_str!("../../../docs/tutorial.md");

/// The tutorial's second namespace, which it deletes itself only if it gets to its end.
struct TeamNamespace(String);

impl Drop for TeamNamespace {
    fn drop(&mut self) {
        let kubectl = |arguments: &[&str]| Cluster::get().kubectl(arguments, b"").unwrap_or_else(|error| error);
        if std::thread::panicking() {
            println!("{}", kubectl(&["--namespace", &self.0, "get", "bucketclaims,pods", "--output", "wide"]));
            kubectl(&["delete", "namespace", &self.0, "--wait=false"]);
        }
    }
}

#[test]
fn the_tutorial_prints_what_it_shows() {
    let story = Story::begin();
    // The tutorial creates its namespace itself. Under the story's name, it is explained and removed like any other.
    story.kubectl(&format!("delete namespace {}", story.namespace));
    let _team = TeamNamespace(format!("{}-team", story.namespace));
    let page = PAGE
        .replace("tutorial", &story.namespace)
        .replace("localhost/minio:RELEASE.2025-01-20T14-49-07Z", &images::minio())
        .replace("localhost/client:1", &images::client());
    let blocks: Vec<&str> = page.split("```").skip(1).step_by(2).collect();

    // `make e2e` has booted the cluster with the script behind this target.
    assert!(blocks[0].starts_with("sh\nmake deploy\n"), "{}", blocks[0]);
    for step in blocks[1..].chunks(2) {
        let (commands, shown) = (step[0].strip_prefix("sh\n").unwrap(), step[1].strip_prefix("text\n").unwrap());
        let mut shell = Command::new("bash");
        shell.args(["-e", "-o", "pipefail", "-c", commands]).env("KUBECONFIG", &Cluster::get().kubeconfig);
        assert_eq!(run(&mut shell, b"").as_deref(), Ok(shown), "{commands}");
    }
    assert_eq!(story.names("Job"), ["app"]);
}
