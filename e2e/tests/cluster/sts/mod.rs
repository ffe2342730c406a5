//! ServiceAccount tokens become temporary credentials.

mod refusals;
mod sdk;

use tenantry_e2e::{Story, operator, sts::Endpoint, wait};

const AUDIENCE: &str = "sts.min.io";

/// Each replica, once it serves, known by the name that clients of MinIO's operator call.
fn replicas(story: &Story) -> Vec<Endpoint> {
    let endpoint = |pod: &tenantry_e2e::Value| Endpoint {
        address: pod["status"]["podIP"].as_str().unwrap().into(),
        name: "sts.minio-operator.svc".into(),
        authority: story.cluster_authority(),
    };
    operator::whole();
    let replicas: Vec<_> = operator::pods().iter().map(endpoint).collect();
    wait("every replica to serve STS", || replicas.iter().all(|replica| replica.post("/", "").is_ok()));
    replicas
}
