//! The kubectl plugin, run by kubectl. `crates/cli/tests` holds the cases that need no cluster.

mod adopt;
mod answers;
mod backup;
mod claims;
mod import;
mod migrate;
mod operate;
mod plan;

use std::{
    path::{Path, PathBuf},
    process::Command,
    sync::OnceLock,
};

use tenantry_e2e::{Cluster, Story, Value, json, run_to_exit, run_up_to};

/// The compiler shares the processors with the other tests.
const BUILD_SECONDS: u64 = 1800;

#[derive(Debug)]
struct Ran {
    code: i32,
    out: String,
    err: String,
}

impl Ran {
    #[track_caller]
    fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}{}", self.out, self.err);
        self
    }

    #[track_caller]
    fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap()
    }
}

/// The directory that holds the plugin. Cargo builds a package's binary only for that package's own tests, so this
/// builds one of those, which reuses the dependencies that are already compiled.
pub fn directory() -> &'static Path {
    static BUILT: OnceLock<PathBuf> = OnceLock::new();
    BUILT.get_or_init(|| {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["test", "--locked", "--workspace", "--test", "commands", "--no-run"]);
        let build = run_up_to(BUILD_SECONDS, &mut cargo, b"");
        assert!(build.status.success(), "{}", String::from_utf8_lossy(&build.stderr));
        std::env::current_exe().unwrap().ancestors().nth(2).unwrap().into()
    })
}

/// `kubectl tenantry` in the story's namespace. The arguments are split at spaces.
fn command(story: &Story, arguments: &str) -> Command {
    let mut command = Command::new("kubectl");
    command.env("PATH", format!("{}:{}", directory().display(), std::env::var("PATH").unwrap()));
    command.arg("tenantry").arg("--kubeconfig").arg(&Cluster::get().kubeconfig);
    command.args(["--namespace", &story.namespace]).args(arguments.split(' '));
    command
}

#[track_caller]
fn plugin(story: &Story, arguments: &str, input: &str) -> Ran {
    let output = run_to_exit(&mut command(story, arguments), input.as_bytes());
    let text = |bytes| String::from_utf8(bytes).unwrap();
    let ran = Ran { code: output.status.code().unwrap(), out: text(output.stdout), err: text(output.stderr) };
    println!("$ kubectl tenantry {arguments}\n{}{}", ran.err, ran.out);
    ran
}

fn manifest(spec: &Value) -> String {
    json!({"apiVersion": "minio.min.io/v2", "kind": "Tenant", "metadata": {"name": "acme"}, "spec": spec}).to_string()
}

/// Flags by which the plugin acts as a user that Kubernetes lets read and port-forward, and write nothing.
fn as_reader(story: &Story) -> String {
    let rules = json!([
        {"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]},
        {"apiGroups": [""], "resources": ["pods/portforward"], "verbs": ["create"]},
    ]);
    let of = |kind: &str| json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": kind, "metadata": {"name": "reader"}});
    let (mut role, mut binding) = (of("Role"), of("RoleBinding"));
    role["rules"] = rules;
    binding["roleRef"] = json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "reader"});
    binding["subjects"] = json!([{"kind": "User", "name": "reader"}]);
    story.apply_all(vec![role, binding]);
    "--as reader".into()
}

/// A digest of each file in which a server of one drive keeps users, policies and bucket settings. Any write changes it.
/// The pod needs the side car of [`watched_drive`].
fn stored_settings(story: &Story) -> String {
    let script = "cd /mnt/.minio.sys; find config/iam buckets/*/.metadata.bin -name xl.meta | sort | xargs md5sum";
    story.try_kubectl(&["exec", "acme-pool-0-0", "--container", "drive", "--", "sh", "-c", script], b"").unwrap()
}

fn watched_drive(story: &Story) -> Value {
    json!({"containers": [story.container("drive", "trap exit TERM; sleep 3600 & wait", &[("data0", "/mnt")])]})
}
