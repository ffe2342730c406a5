//! The pods' own settings: placement, identity, labels, and the other containers and volumes.

use std::{collections::BTreeSet, path::Path};

use k8s_openapi::{
    api::core::v1::{Affinity, Container, PodAffinityTerm, PodSpec, VolumeMount},
    apimachinery::pkg::apis::meta::v1::LabelSelectorRequirement,
};
use serde::Deserialize;
use serde_json::{Value, json};
use tenantry_api::{StringMap, names};

use super::{
    draft::{Draft, compact, is_set},
    drives::Drives,
    environment::{is_carried, without_credentials},
    setup::Setup,
};
use crate::commands::adopt::{found::Found, object::Kind, remarks::Refusal};

/// The fields of a pod that a pool has under the same name.
const OF_POOL: [&str; 7] = [
    "nodeSelector",
    "affinity",
    "tolerations",
    "topologySpreadConstraints",
    "schedulerName",
    "runtimeClassName",
    "terminationGracePeriodSeconds",
];
const OF_SPEC: [&str; 3] = ["serviceAccountName", "priorityClassName", "imagePullSecrets"];
/// The fields that are carried over in another form, or that make no difference to a server.
const SEEN_TO: [&str; 10] = [
    "containers",
    "initContainers",
    "volumes",
    "securityContext",
    "nodeName",
    "hostNetwork",
    "serviceAccount",
    "restartPolicy",
    "automountServiceAccountToken",
    "enableServiceLinks",
];
/// Where the operator mounts the servers' certificates.
const CERTIFICATES: &str = "/tmp/certs";
const BITNAMI_USER: i64 = 1001;

pub fn carry(found: &Found, setup: &Setup, drives: &Drives, draft: &mut Draft<'_>) {
    let pod = found.workload.pod();
    plain_fields(&pod, draft);
    keep_old_pods_away(found, draft);
    draft.set_on_pool("resources", &setup.container.resources);
    draft.set_on_pool("labels", labels(found));
    let metadata = found.workload.spec.template.metadata.clone().unwrap_or_default();
    let mut annotations = metadata.annotations.unwrap_or_default();
    // These only made a change restart the pods, and a chart's checksum is of its Secret.
    annotations.retain(|key, _| !key.starts_with("checksum/") && key != "kubectl.kubernetes.io/restartedAt");
    draft.set_on_pool("annotations", annotations);
    identity(found, setup, draft);
    containers_and_volumes(&pod, setup, drives, draft);

    let server = &setup.container;
    if pod.host_network == Some(true) || server.ports.iter().flatten().any(|it| it.host_port.is_some()) {
        let message = "clients may reach the servers at their nodes' ports, which a Tenant's pods do not use; \
                       replace hostNetwork or hostPort by a Service first";
        draft.remarks.refuse(Refusal::NetworkDiffers, message);
    }
    if [&server.liveness_probe, &server.readiness_probe, &server.startup_probe].iter().any(|it| it.is_some()) {
        draft.remarks.note("the server's probes give way to the operator's");
    }
    if setup.command.does_more {
        draft.remarks.note("the container's script runs other commands besides the server, and the Tenant does not");
    }
    draft.set("lifecycle", &server.lifecycle);
    let password = setup.variables.root().secret_key;
    let scripts = [&pod.containers, &pod.init_containers.clone().unwrap_or_default()].map(|all| {
        let carried = all.iter().filter(|it| it.name != server.name && !mounts_any(it, &drives.volumes));
        Vec::from_iter(carried.map(|it| json!([it.command, it.args, it.lifecycle])))
    });
    if json!([scripts, server.lifecycle]).to_string().contains(json!(password.expose()).to_string().trim_matches('"')) {
        let message = "a hook or another container has root's password in its command, which would put it into the \
                       Tenant; have it read a variable first";
        draft.remarks.refuse(Refusal::SettingUnsupported, message);
    }
}

/// The pods keep their labels, so that whatever selects them goes on doing so.
pub fn labels(found: &Found) -> StringMap {
    let mut labels = found.workload.pod_labels();
    labels.retain(|key, _| ![names::MANAGED_BY, names::TENANT, names::POOL, names::CONSOLE].contains(&key.as_str()));
    labels
}

fn plain_fields(pod: &PodSpec, draft: &mut Draft<'_>) {
    let defaults =
        json!({"dnsPolicy": "ClusterFirst", "schedulerName": "default-scheduler", "terminationGracePeriodSeconds": 30});
    let fields = json!(pod);
    for (field, value) in fields.as_object().into_iter().flatten() {
        match field.as_str() {
            _ if defaults.get(field) == Some(value) || !is_set(value) || *value == false => {}
            _ if OF_POOL.contains(&field.as_str()) => draft.set_on_pool(field, value),
            _ if OF_SPEC.contains(&field.as_str()) => draft.set(field, value),
            _ if SEEN_TO.contains(&field.as_str()) => {}
            _ => draft.remarks.note(format!("the pods' {field} is not carried over, as a Tenant has no such field")),
        }
    }
    // The default account may have the registry's credentials, and a mesh knows pods by their account.
    draft.spec.entry("serviceAccountName").or_insert("default".into());
    if let Some(node) = pod.node_name.as_ref().filter(|it| !it.is_empty()) {
        let term = json!({"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]});
        let required = json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}});
        draft.set_on_pool("affinity", json!({"nodeAffinity": required}));
    }
}

/// An upgrade or a sync would make a Deployment anew, as nothing takes its name. The scheduler applies an
/// anti-affinity in both directions, so that pod cannot join ours on the node that has the drive.
fn keep_old_pods_away(found: &Found, draft: &mut Draft<'_>) {
    if found.workload.kind != Kind::Deployment {
        return;
    }
    let mut selector = found.workload.spec.selector.clone();
    let foreign = LabelSelectorRequirement { key: names::TENANT.into(), operator: "DoesNotExist".into(), values: None };
    selector.match_expressions.get_or_insert_default().push(foreign);
    let term = PodAffinityTerm {
        label_selector: Some(selector),
        topology_key: "kubernetes.io/hostname".into(),
        ..PodAffinityTerm::default()
    };
    let mut affinity = draft.pool.get("affinity").and_then(|it| Affinity::deserialize(it).ok()).unwrap_or_default();
    let apart = affinity.pod_anti_affinity.get_or_insert_default();
    apart.required_during_scheduling_ignored_during_execution.get_or_insert_default().push(term);
    draft.set_on_pool("affinity", affinity);
}

/// The servers stay the user that owns their files. Both contexts are always written, since the operator gives user
/// 1000 to a missing one.
fn identity(found: &Found, setup: &Setup, draft: &mut Draft<'_>) {
    let mut pod = found.workload.pod().security_context.unwrap_or_default();
    let mut container = setup.container.security_context.clone().unwrap_or_default();
    let live = json!(found.servers().first());
    let of_server = |list: &str, path: &str| {
        let mut all = live.pointer(list)?.as_array()?.iter();
        all.find(|it| it.get("name").is_some_and(|name| *name == *setup.container.name))?.pointer(path)?.as_i64()
    };
    let reported = |id: &str| of_server("/status/containerStatuses", &format!("/user/linux/{id}"));
    let assigned = of_server("/spec/containers", "/securityContext/runAsUser")
        .or(live.pointer("/spec/securityContext/runAsUser").and_then(Value::as_i64));
    // A user that admission assigned, as on OpenShift, is assigned again.
    if container.run_as_user.or(pod.run_as_user).or(assigned).is_none() {
        container.run_as_user = reported("uid").or(setup.needs_another_image().then_some(BITNAMI_USER));
        container.run_as_group = container.run_as_group.or(reported("gid").filter(|_| pod.run_as_group.is_none()));
        if container.run_as_user.is_none() && container.run_as_non_root.or(pod.run_as_non_root).is_none() {
            pod.run_as_non_root = Some(false);
            draft.remarks.note("the servers run as the image's user, as they did, which may be root");
        }
    }
    if container.run_as_user.or(pod.run_as_user) == Some(0) {
        draft.remarks.note("the servers stay root, who owns their files");
    }
    draft.pool.insert("securityContext".into(), json!(pod));
    draft.pool.insert("containerSecurityContext".into(), json!(container));
}

fn containers_and_volumes(pod: &PodSpec, setup: &Setup, drives: &Drives, draft: &mut Draft<'_>) {
    let mut carried = |all: &[Container]| {
        let mut kept = Vec::new();
        for container in all.iter().filter(|it| it.name != setup.container.name) {
            if mounts_any(container, &drives.volumes) {
                draft.remarks.note(format!("container {} is left out, as it mounts a drive", container.name));
            } else {
                kept.push(without_credentials(container.clone(), &setup.variables, draft));
            }
        }
        kept
    };
    let (side_cars, first) = (carried(&pod.containers), carried(pod.init_containers.as_deref().unwrap_or_default()));
    let others = || side_cars.iter().chain(&first);
    if others().next().is_some() && pod.automount_service_account_token != Some(false) {
        draft.remarks.note("the other containers no longer get the ServiceAccount's token, unless you mount one");
    }

    let volumes = pod.volumes.clone().unwrap_or_default();
    let mut used = BTreeSet::from_iter(others().flat_map(|it| &it.volume_mounts).flatten().map(|it| it.name.clone()));
    let is_scratch = |mount: &VolumeMount| {
        let is_empty = volumes.iter().any(|it| it.name == mount.name && it.empty_dir.is_some());
        let is_known = ["/tmp", "/.mc"].contains(&&*mount.mount_path) || mount.mount_path.starts_with("/opt/bitnami/");
        is_empty && is_known && !used.contains(&mount.name)
    };
    let mut mounts = setup.container.volume_mounts.clone().unwrap_or_default();
    mounts.retain(|it| !drives.volumes.contains(&it.name) && !is_scratch(it) && !is_replaced(it, setup));
    used.extend(mounts.iter().map(|mount| mount.name.clone()));
    if mounts.iter().any(|mount| Path::new(&mount.mount_path).starts_with(CERTIFICATES)) {
        let message = format!("the servers need files in {CERTIFICATES}, where a Tenant has its own; move them first");
        draft.remarks.refuse(Refusal::SettingUnsupported, message);
    }
    if mounts.iter().any(|mount| mount.mount_path.starts_with("/export")) {
        draft.set("mountPath", "/drives");
    }
    draft.set("additionalVolumes", Vec::from_iter(volumes.iter().filter(|it| used.contains(&it.name))));
    draft.set("additionalVolumeMounts", mounts);
    draft.set("sideCars", compact(json!({"containers": side_cars})));
    draft.set("initContainers", first);
}

/// Whether a mount only brought certificates or credentials, which a Tenant gets from fields of their own.
fn is_replaced(mount: &VolumeMount, setup: &Setup) -> bool {
    let point = Path::new(&mount.mount_path);
    let has_certificates = setup.certificates.directory.iter().any(|it| point.starts_with(it));
    let was_read =
        setup.variables.read.iter().any(|path| path.starts_with(point)) && !point.starts_with("/run/secrets");
    let mut values = setup.variables.all.keys().filter(|it| is_carried(it)).filter_map(|it| setup.variables.get(it));
    (has_certificates || was_read) && !values.any(|value| Path::new(value).starts_with(point))
}

fn mounts_any(container: &Container, volumes: &BTreeSet<String>) -> bool {
    container.volume_mounts.iter().flatten().any(|mount| volumes.contains(&mount.name))
}
