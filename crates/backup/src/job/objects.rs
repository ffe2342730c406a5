//! A run's Secret, its rights and its Job. No I/O.

use std::net::IpAddr;

use k8s_openapi::{
    ByteString,
    api::{
        batch::v1::{
            Job, JobSpec, PodFailurePolicy, PodFailurePolicyOnExitCodesRequirement,
            PodFailurePolicyOnPodConditionsPattern, PodFailurePolicyRule,
        },
        core::v1::{
            Capabilities, Container, EnvVar, HostAlias, LocalObjectReference, PodSecurityContext, PodSpec,
            PodTemplateSpec, ResourceRequirements, SeccompProfile, Secret, SecurityContext, ServiceAccount, Volume,
            VolumeMount,
        },
        rbac::v1::{PolicyRule, Role, RoleBinding, RoleRef, Subject},
    },
    apimachinery::pkg::{api::resource::Quantity, apis::meta::v1::OwnerReference},
};
use kube::{Resource, ResourceExt, api::ObjectMeta};
use tenantry_api::{
    NameRef, Tenant,
    backup::{JOB_FOR, JobOptions},
    non_empty,
};
use tenantry_runtime::{Error, digest, encode_record};

use super::REQUEST_KEY;
use crate::{Request, Work};

/// The exit code by which the program says that another try would end the same way.
pub const EXIT_FOR_GOOD: u8 = 3;
/// Where the program keeps its files.
pub const SCRATCH: &str = "/tmp";
const TOOLS: &str = "/tools";
const MOVER: &str = "mover";
/// The program gives up by itself much sooner, if it lives to tell why.
const KILLS_SURVIVED: i32 = 10;
const USER: i64 = 65532;

#[derive(Clone, Debug)]
pub struct Images {
    /// The operator's own image, from which the pod takes the program.
    pub job: String,
    /// It has rclone.
    pub mover: String,
}

pub fn secret(name: &str, request: &Request, owner: OwnerReference) -> Result<Secret, Error> {
    let metadata = ObjectMeta {
        name: Some(name.into()),
        labels: Some([(JOB_FOR.into(), request.tenant.clone())].into()),
        owner_references: Some(vec![owner]),
        ..ObjectMeta::default()
    };
    let text = ByteString(encode_record(name, request)?);
    Ok(Secret { metadata, data: Some([(REQUEST_KEY.into(), text)].into()), ..Secret::default() })
}

/// It differs for each Secret, so a run that starts again meets no object that is still being collected.
pub fn job_name(secret: &Secret) -> String {
    format!("{}-{:.6}", secret.name_any(), digest(&secret.metadata.uid))
}

fn metadata(secret: &Secret) -> ObjectMeta {
    let owner_references = Some(secret.owner_ref(&()).into_iter().collect());
    ObjectMeta {
        name: Some(job_name(secret)),
        labels: secret.metadata.labels.clone(),
        owner_references,
        ..ObjectMeta::default()
    }
}

/// The Job reads only what it needs, by name. Only the restore of a whole Tenant creates anything.
pub fn rights(secret: &Secret, request: &Request, namespace: &str) -> (ServiceAccount, Role, RoleBinding) {
    let rule = |group: &str, resource: &str, verb: &str, resource_names| PolicyRule {
        api_groups: Some(vec![group.into()]),
        resources: Some(vec![resource.into()]),
        verbs: vec![verb.into()],
        resource_names,
        ..PolicyRule::default()
    };
    let (name, readable) = (job_name(secret), request.references());
    let mut rules = vec![
        rule("minio.min.io", "tenants", "get", Some(vec![request.tenant.clone()])),
        rule("", "secrets", "get", Some(readable.secrets.into_iter().chain([secret.name_any()]).collect())),
        rule("", "configmaps", "get", Some(readable.config_maps.into_iter().collect())),
        rule("", "secrets", "patch", Some(vec![secret.name_any()])),
    ];
    // A rule with no names would cover every object.
    rules.retain(|rule| rule.resource_names.as_ref().is_some_and(|names| !names.is_empty()));
    match request.work {
        Work::RestoreSecrets { .. } => rules.extend(["secrets", "configmaps"].map(|it| rule("", it, "create", None))),
        Work::RestoreData { .. } => rules.push(rule("", "secrets", "create", None)),
        Work::BackUp { .. } | Work::RestoreObjects { .. } => {}
    }
    let subject = Subject {
        kind: "ServiceAccount".into(),
        name: name.clone(),
        namespace: Some(namespace.into()),
        api_group: None,
    };
    let role_ref = RoleRef { kind: "Role".into(), name, ..RoleRef::default() };
    (
        ServiceAccount { metadata: metadata(secret), ..ServiceAccount::default() },
        Role { metadata: metadata(secret), rules: Some(rules) },
        RoleBinding { metadata: metadata(secret), role_ref, subjects: Some(vec![subject]) },
    )
}

pub fn job(secret: &Secret, request: &Request, tenant: &Tenant, images: &Images, options: &JobOptions) -> Job {
    let for_good = PodFailurePolicyOnExitCodesRequirement {
        container_name: Some(MOVER.into()),
        operator: "In".into(),
        values: vec![EXIT_FOR_GOOD.into()],
    };
    let evicted =
        PodFailurePolicyOnPodConditionsPattern { type_: "DisruptionTarget".into(), status: Some("True".into()) };
    let rules = vec![
        PodFailurePolicyRule { action: "FailJob".into(), on_exit_codes: Some(for_good), on_pod_conditions: None },
        PodFailurePolicyRule { action: "Ignore".into(), on_exit_codes: None, on_pod_conditions: Some(vec![evicted]) },
    ];
    let template = PodTemplateSpec {
        metadata: Some(ObjectMeta { labels: secret.metadata.labels.clone(), ..ObjectMeta::default() }),
        spec: Some(pod(secret, request, tenant, images, options)),
    };
    // With a failure policy, Kubernetes starts the next pod only once the last one has stopped.
    let pod_failure_policy = Some(PodFailurePolicy { rules });
    let spec = JobSpec { backoff_limit: Some(KILLS_SURVIVED), pod_failure_policy, template, ..JobSpec::default() };
    Job { metadata: metadata(secret), spec: Some(spec), status: None }
}

fn pod(secret: &Secret, request: &Request, tenant: &Tenant, images: &Images, options: &JobOptions) -> PodSpec {
    let (spec, program) = (&tenant.spec, format!("{TOOLS}/tenantry"));
    let requests = [("cpu", "100m"), ("memory", "1Gi")].map(|(name, amount)| (name.into(), Quantity(amount.into())));
    let default = ResourceRequirements { requests: Some(requests.into()), ..ResourceRequirements::default() };
    let volumes = [("tools", TOOLS), ("scratch", SCRATCH)];
    let mount =
        |(name, path): (&str, &str)| VolumeMount { name: name.into(), mount_path: path.into(), ..Default::default() };
    let container = |name: &str, image: &str| Container {
        name: name.into(),
        image: Some(image.into()),
        image_pull_policy: Some("IfNotPresent".into()),
        resources: Some(options.resources.clone().unwrap_or(default.clone())),
        volume_mounts: Some(volumes.map(mount).into()),
        security_context: Some(SecurityContext {
            allow_privilege_escalation: Some(false),
            capabilities: Some(Capabilities { drop: Some(vec!["ALL".into()]), add: None }),
            read_only_root_filesystem: Some(true),
            ..SecurityContext::default()
        }),
        termination_message_policy: Some("FallbackToLogsOnError".into()),
        ..Container::default()
    };
    let install =
        Container { args: Some(vec!["install-job".into(), program.clone()]), ..container("install", &images.job) };
    let mover = Container {
        command: Some(vec![program, "run-job".into(), secret.name_any()]),
        env: Some(vec![EnvVar { name: "HOME".into(), value: Some(SCRATCH.into()), value_from: None }]),
        ..container(MOVER, non_empty(&options.image).unwrap_or(&images.mover))
    };
    // An empty context leaves the IDs to the platform, as OpenShift needs.
    let sets_no_ids = spec.pools.iter().any(|pool| pool.security_context == Some(PodSecurityContext::default()));
    let named = request.servers().filter(|servers| servers.host.parse::<IpAddr>().is_err());
    let alias =
        named.map(|servers| HostAlias { hostnames: Some(vec![servers.host.clone()]), ip: servers.address.clone() });
    let pull_secrets = spec.image_pull_secret.iter().chain(&spec.image_pull_secrets).filter_map(NameRef::get);
    let empty =
        |(name, _): (&str, _)| Volume { name: name.into(), empty_dir: Some(Default::default()), ..Default::default() };
    PodSpec {
        init_containers: Some(vec![install]),
        containers: vec![mover],
        volumes: Some(volumes.map(empty).into()),
        restart_policy: Some("Never".into()),
        service_account_name: Some(job_name(secret)),
        enable_service_links: Some(false),
        host_aliases: Some(alias.into_iter().collect()),
        image_pull_secrets: Some(pull_secrets.map(|name| LocalObjectReference { name: name.into() }).collect()),
        node_selector: Some(options.node_selector.clone()),
        tolerations: Some(options.tolerations.clone()),
        // A run resumes wherever it was stopped, so there is nothing to wait for.
        termination_grace_period_seconds: Some(1),
        security_context: Some(PodSecurityContext {
            run_as_non_root: Some(true),
            run_as_user: (!sets_no_ids).then_some(USER),
            seccomp_profile: Some(SeccompProfile { type_: "RuntimeDefault".into(), localhost_profile: None }),
            ..PodSecurityContext::default()
        }),
        ..PodSpec::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Servers;

    #[test]
    fn a_backup_may_read_only_what_is_named_and_create_nothing() {
        let servers = Servers {
            host: "minio".into(),
            address: "10.0.0.1".into(),
            port: 80,
            environment: "env".into(),
            certificates: None,
        };
        let (id, name, include, exclude, keep_count, keep_age, objects) = Default::default();
        let work = Work::BackUp { servers, id, name, include, exclude, keep_count, keep_age, objects };
        let request = Request {
            tenant: "acme".into(),
            target: Default::default(),
            encryption_secret: NameRef { name: Some("seal".into()) },
            work,
        };
        let secret = secret("run", &request, OwnerReference::default()).unwrap();
        let describe =
            |it: PolicyRule| [it.verbs, it.resources.unwrap(), it.resource_names.unwrap()].concat().join(" ");
        let rules = Vec::from_iter(rights(&secret, &request, "ns").1.rules.unwrap().into_iter().map(describe));
        assert_eq!(rules, ["get tenants acme", "get secrets env seal run", "patch secrets run"]);
    }
}
