//! How the old servers are started, as far as Kubernetes tells. That is enough to log in to one.

use k8s_openapi::api::core::v1::Container;
use tenantry_api::names::{CONTAINER, SERVER_PORT};
use tenantry_runtime::is_ready;
use tenantry_tenant::preview::Finding;

use super::{certificates::Certificates, command::Command, files, variables::Variables};
use crate::commands::adopt::{found::Found, remarks::Refusal};

pub struct Setup {
    pub container: Container,
    pub command: Command,
    pub variables: Variables,
    pub certificates: Certificates,
}

impl Setup {
    pub fn of(found: &Found) -> Result<Self, Finding> {
        let container = server_container(found)?;
        let files = files::of(found, &container);
        let variables = Variables::of(found, &container).with_files(&files);
        let command = Command::of(&container, &variables)?;
        check_settled(found)?;
        Ok(Self { certificates: Certificates::of(&command, &files)?, container, command, variables })
    }

    /// Whether the image runs something else than MinIO when it is given MinIO's arguments.
    pub fn needs_another_image(&self) -> bool {
        self.command.is_implied || self.container.image.iter().any(|image| image.contains("bitnami"))
    }
}

fn server_container(found: &Found) -> Result<Container, Finding> {
    let containers = found.workload.pod().containers;
    let listens = |it: &&Container| it.ports.iter().flatten().any(|it| it.container_port == i32::from(SERVER_PORT));
    let named = containers.iter().find(|it| it.name == CONTAINER);
    let only = containers.first().filter(|_| containers.len() == 1);
    only.or(named).or_else(|| containers.iter().find(listens)).cloned().ok_or_else(|| {
        Refusal::NotMinio.because(format!(
            "no container of {} is called {CONTAINER} or has port {SERVER_PORT}; name the workload that runs MinIO",
            found.workload
        ))
    })
}

/// The template describes the servers only if all of them run it.
fn check_settled(found: &Found) -> Result<(), Finding> {
    let (workload, pods) = (&found.workload, found.servers());
    let (wanted, ready) = (workload.spec.replicas, pods.iter().filter(|pod| is_ready(pod)).count());
    let problem = if wanted == 0 {
        "has no replicas, and only running servers tell which drives they use; scale it up".into()
    } else if !workload.is_observed() || workload.status.updated_replicas != wanted || pods.len() > wanted as usize {
        "has pods that do not run its present template; finish its rollout".into()
    } else if ready != wanted as usize {
        format!("has {ready} of {wanted} pods ready; bring all of them up")
    } else {
        return Ok(());
    };
    Err(Refusal::NotSettled.because(format!("{workload} {problem}")))
}
