//! A server pod, and the pod that tries an image.

use k8s_openapi::{
    api::core::v1::{
        Container, ContainerPort, EnvFromSource, EnvVar, Lifecycle, LifecycleHandler, PodSecurityContext, PodSpec,
        PodTemplateSpec, Probe, ResourceRequirements, SecretEnvSource, SecurityContext, SleepAction,
        TopologySpreadConstraint,
    },
    apimachinery::pkg::api::resource::Quantity,
};
use kube::api::ObjectMeta;
use serde_json::json;
use tenantry_api::{
    Pool, Tenant,
    names::{self, Names},
    non_empty,
};

use super::{
    manifest::{map, selector, union},
    readiness, scrape, security,
    server::{Server, pull_secrets},
    volumes,
};
use crate::{
    environment::AUTHORITIES,
    json::{is_empty, trimmed},
    keys::{CERTIFICATES_DIRECTORY, SFTP_KEY},
    record::Settings,
};

/// Long enough for a pod to leave its Services before the server stops taking requests.
const LEAVE_SECONDS: i64 = 5;

pub fn template(server: &Server<'_>) -> PodTemplateSpec {
    let Server { tenant, pool, settings, .. } = *server;
    let spec = &tenant.spec;
    let contexts = security::of_servers(spec, pool, settings);
    let side_cars = spec.side_cars.iter().flat_map(|it| it.containers.clone());
    let with_mounts = |container| volumes::with_additional_mounts(spec, container);
    let pod = PodSpec {
        containers: [container(server, contexts.container)].into_iter().chain(side_cars).map(with_mounts).collect(),
        init_containers: Some(spec.init_containers.iter().cloned().map(with_mounts).collect()),
        volumes: Some(volumes::of_pod(server)),
        node_selector: Some(pool.node_selector.clone()),
        affinity: pool.affinity.clone(),
        topology_spread_constraints: Some(spread(server)),
        scheduler_name: server.scheduler().map(Into::into),
        priority_class_name: spec.priority_class_name.clone(),
        termination_grace_period_seconds: pool.termination_grace_period_seconds,
        ..base_pod(tenant, pool, contexts.pod)
    };
    let scratch = map([("cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes", volumes::SCRATCH)]);
    let scraped = if server.is_scraped() { scrape::annotations(scrape::NODE_PATH, settings.tls) } else { map([]) };
    let metadata = ObjectMeta {
        labels: Some(union([server.user_labels(), server.selector(), Names::of(tenant).labels()])),
        annotations: Some(union([scratch, scraped, server.user_annotations(), server.state_annotations()])),
        ..Default::default()
    };
    PodTemplateSpec { metadata: Some(metadata), spec: Some(pod) }
}

fn container(server: &Server<'_>, context: SecurityContext) -> Container {
    let (spec, settings) = (&server.tenant.spec, server.settings);
    let console = names::console_port(settings.tls);
    let has_sftp = server.mounted.files.iter().any(|path| path == SFTP_KEY);
    let ports = [("minio-port", names::SERVER_PORT), ("console-port", console)].into_iter();
    let ports = ports.chain(has_sftp.then_some(("sftp-port", names::SFTP_PORT)));
    let copy = SecretEnvSource { name: settings.environment.clone(), optional: None };
    let joining = Container {
        ports: Some(ports.map(|(name, number)| ContainerPort { name: Some(name.into()), ..port(number) }).collect()),
        env_from: Some(vec![EnvFromSource { secret_ref: Some(copy), ..Default::default() }]),
        env: Some(env(server)),
        resources: server.pool.resources.clone(),
        volume_mounts: Some(volumes::server_mounts(server)),
        readiness_probe: Some(readiness::default_probe(server)),
        ..base_container(server.tenant, context, &settings.image)
    };
    if server.joining {
        return joining;
    }

    let address = format!(":{console}");
    let arguments = ["server", "--certs-dir", CERTIFICATES_DIRECTORY, "--console-address", &address];
    let sftp_options =
        [format!("address=:{}", names::SFTP_PORT), format!("ssh-private-key={CERTIFICATES_DIRECTORY}/{SFTP_KEY}")];
    let sftp_flags = sftp_options.iter().filter(|_| has_sftp).flat_map(|option| ["--sftp", option]);
    let hooks = spec.lifecycle.clone().unwrap_or_default();
    Container {
        args: Some(arguments.into_iter().chain(sftp_flags).chain(server.logging_flags()).map(Into::into).collect()),
        lifecycle: Some(Lifecycle { pre_stop: hooks.pre_stop.or_else(|| default_pre_stop(server.pool)), ..hooks }),
        liveness_probe: spec.liveness.clone(),
        readiness_probe: spec.readiness.clone().filter(|it| *it != Probe::default()).or(joining.readiness_probe),
        startup_probe: spec.startup.clone(),
        ..joining
    }
}

pub fn port(number: u16) -> ContainerPort {
    ContainerPort { container_port: number.into(), protocol: Some("TCP".into()), ..Default::default() }
}

pub fn variable(name: &str, value: &str) -> EnvVar {
    EnvVar { name: name.into(), value: Some(value.into()), value_from: None }
}

fn env(server: &Server<'_>) -> Vec<EnvVar> {
    let defaults = [
        // MinIO's operator sets it for pods that run under crun, and they may rely on it.
        (server.pool.runtime_class_name.as_deref() == Some("crun")).then(|| variable("HOME", "/")),
        // MinIO's clients for Kafka, AMQP and PostgreSQL trust only what the system does.
        server
            .copied
            .contains_key(AUTHORITIES)
            .then(|| variable("SSL_CERT_DIR", &format!("{CERTIFICATES_DIRECTORY}/CAs"))),
    ];
    let own = server.env();
    let is_unset = |it: &EnvVar| !server.copied.contains_key(&it.name) && own.iter().all(|own| own.name != it.name);
    own.iter().cloned().chain(defaults.into_iter().flatten().filter(is_unset)).collect()
}

/// Kubernetes refuses a sleep that outlasts the grace period. Before 1.33 it also refuses one of 0 seconds.
fn default_pre_stop(pool: &Pool) -> Option<LifecycleHandler> {
    let seconds = pool.termination_grace_period_seconds.unwrap_or(i64::MAX).min(LEAVE_SECONDS);
    (seconds > 0).then(|| LifecycleHandler { sleep: Some(SleepAction { seconds }), ..Default::default() })
}

/// Pods prefer different nodes, unless the user says how they spread.
fn spread(server: &Server<'_>) -> Vec<TopologySpreadConstraint> {
    let anti_affinity = server.pool.affinity.as_ref().and_then(|it| it.pod_anti_affinity.as_ref());
    if !server.pool.topology_spread_constraints.is_empty() || !is_empty(&trimmed(json!(anti_affinity))) {
        return server.pool.topology_spread_constraints.clone();
    }
    vec![TopologySpreadConstraint {
        max_skew: 1,
        topology_key: "kubernetes.io/hostname".into(),
        when_unsatisfiable: "ScheduleAnyway".into(),
        label_selector: Some(selector(server.pool_labels())),
        ..Default::default()
    }]
}

/// The spec of a pod that runs `image` once on `node`, as `pool` would run it.
pub fn preflight(tenant: &Tenant, pool: &Pool, settings: &Settings, image: &str, node: &str) -> PodSpec {
    let contexts = security::of_servers(&tenant.spec, pool, settings);
    let amounts = |cpu: &str, memory: &str| {
        Some([("cpu".into(), Quantity(cpu.into())), ("memory".into(), Quantity(memory.into()))].into())
    };
    // A namespace with a quota admits no pod without these.
    let resources = ResourceRequirements { requests: amounts("0", "0"), limits: amounts("1", "1Gi"), claims: None };
    PodSpec {
        containers: vec![Container { resources: Some(resources), ..base_container(tenant, contexts.container, image) }],
        node_name: Some(node.into()),
        restart_policy: Some("OnFailure".into()),
        termination_grace_period_seconds: Some(1),
        ..base_pod(tenant, pool, contexts.pod)
    }
}

/// A container that prints MinIO's version. It sets no `command`, since the binary's name differs between images.
fn base_container(tenant: &Tenant, context: SecurityContext, image: &str) -> Container {
    Container {
        name: names::CONTAINER.into(),
        image: Some(image.into()),
        image_pull_policy: Some(non_empty(&tenant.spec.image_pull_policy).unwrap_or("IfNotPresent").into()),
        args: Some(vec!["--version".into()]),
        security_context: Some(context),
        termination_message_policy: Some("FallbackToLogsOnError".into()),
        ..Default::default()
    }
}

/// The fields of a pod that decide whether an image can be pulled and run.
fn base_pod(tenant: &Tenant, pool: &Pool, context: PodSecurityContext) -> PodSpec {
    let account = non_empty(&tenant.spec.service_account_name).map(Into::into);
    PodSpec {
        service_account_name: account.or_else(|| Some(Names::of(tenant).service_account())),
        automount_service_account_token: Some(false),
        // Links to a Service called minio would become MINIO_* variables.
        enable_service_links: Some(false),
        image_pull_secrets: Some(pull_secrets(tenant)),
        security_context: Some(context),
        tolerations: Some(pool.tolerations.clone()),
        runtime_class_name: pool.runtime_class_name.clone(),
        ..Default::default()
    }
}
