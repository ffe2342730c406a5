//! A second operator, in a namespace of its own, made from the parts of the one that is installed.

use tenantry_e2e::{Cluster, Story, Value, json, operator, sts::Endpoint, wait};

pub struct Install {
    pub home: Story,
}

fn installed(object: &str) -> Value {
    serde_json::from_str(&operator::kubectl(&format!("get {object} --output json"))).unwrap()
}

impl Install {
    /// With Roles in `served`, and no other rights. `listed` is what it is told to serve.
    pub fn with_roles(served: &[&Story], listed: &str) -> Self {
        let install = Self { home: Story::begin() };
        install.home.apply(json!({"kind": "ServiceAccount", "metadata": {"name": "tenantry"}}));
        install.give_role(&install.home, "role/tenantry-operator");
        served.iter().for_each(|story| install.give_role(story, "clusterrole/tenantry"));
        let mut spec = installed("deployment/tenantry")["spec"].take();
        spec["replicas"] = operator::REPLICAS.into();
        let variables = spec["template"]["spec"]["containers"][0]["env"].as_array_mut().unwrap();
        variables.retain(|variable| {
            variable["name"] != "TENANTRY_NAMESPACES" && variable["name"] != "TENANTRY_INSTALL_CRDS"
        });
        variables.push(json!({"name": "TENANTRY_NAMESPACES", "value": listed}));
        install.home.apply(json!({"kind": "Deployment", "metadata": {"name": "tenantry"}, "spec": spec}));
        install.home.kubectl("rollout status deployment/tenantry --timeout 300s");
        install
    }

    pub fn give_role(&self, story: &Story, source: &str) {
        let (api, rules) = ("rbac.authorization.k8s.io/v1", installed(source)["rules"].take());
        story.apply_all(vec![
            json!({"apiVersion": api, "kind": "Role", "metadata": {"name": "tenantry"}, "rules": rules}),
        ]);
        story.kubectl(&format!(
            "create rolebinding tenantry --role tenantry --serviceaccount {}:tenantry",
            self.home.namespace
        ));
    }

    pub fn give_cluster_rights(&self) {
        let home = &self.home.namespace;
        let role = "--clusterrole tenantry-cluster";
        self.home.kubectl(&format!("create clusterrolebinding {home} {role} --serviceaccount {home}:tenantry"));
    }

    pub fn log(&self) -> String {
        self.home.kubectl(&format!("logs --selector {} --tail -1", operator::SELECTOR))
    }

    /// Waits until every replica serves STS under its own namespace's name, as `authority` vouches.
    #[track_caller]
    pub fn serves_under(&self, authority: &str) -> Vec<Endpoint> {
        let endpoint = |pod: &Value| Endpoint {
            address: pod["status"]["podIP"].as_str().unwrap().into(),
            name: format!("sts.{}.svc", self.home.namespace),
            authority: authority.into(),
        };
        let replicas: Vec<_> = self.home.list("Pod", operator::SELECTOR).iter().map(endpoint).collect();
        assert_eq!(replicas.len(), operator::REPLICAS);
        wait("every replica to serve the certificate", || replicas.iter().all(|replica| replica.post("/", "").is_ok()));
        replicas
    }
}

impl Drop for Install {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = self.home.try_kubectl(&["logs", "--selector", operator::SELECTOR, "--tail", "100"], b"");
            println!("--- the second operator's log\n{}", log.unwrap_or_else(|error| error));
        }
        drop(self.home.try_kubectl(&["delete", "deployment", "tenantry", "--cascade=foreground"], b""));
        drop(Cluster::get().kubectl(&["delete", "clusterrolebinding", &self.home.namespace], b""));
    }
}
