//! The Services that lead to the servers. A Tenant takes over up to three, and the others are pointed at its ports.

use std::collections::BTreeMap;

use k8s_openapi::{
    api::core::v1::{Service, ServicePort, ServiceSpec},
    apimachinery::pkg::util::intstr::IntOrString,
};
use kube::ResourceExt;
use serde_json::{Value, json};
use tenantry_api::{PortTarget, StringMap, names};

use super::{
    draft::{Draft, compact},
    drives::Drives,
    pod,
    setup::Setup,
};
use crate::commands::adopt::{found::Found, marks::is_mark, remarks::Refusal};

#[derive(Debug, Default)]
pub struct Services {
    /// Those that become the operator's.
    pub taken: Vec<String>,
    /// The others, with the ports that they need from now on.
    pub others: BTreeMap<String, Vec<ServicePort>>,
}

pub fn carry(found: &Found, setup: &Setup, drives: &Drives, cluster_domain: &str, draft: &mut Draft<'_>) -> Services {
    let (workload, names) = (&found.workload, draft.names);
    let leading = Vec::from_iter(found.services.iter().filter(|it| selects(it, &workload.pod_labels())));
    let is_headless = |it: &Service| spec(it).cluster_ip.as_deref() == Some("None");
    let exists = |name: &str| found.services.iter().any(|it| it.name_any() == name);
    let named = |name: &str| leading.iter().copied().find(|it| it.name_any() == name);
    let has_s3 = |it: &Service| ports(it).iter().any(|port| target(port, setup) == Some(PortTarget::S3));

    let console = named(&names.console_service()).filter(|it| !is_headless(it));
    let candidates = leading.iter().copied().filter(|it| !is_headless(it) && has_s3(it) && Some(*it) != console);
    let s3 = candidates.min_by_key(|it| (it.name_any() != workload.name(), it.name_any()));
    let headless = named(&workload.spec.service_name).or(named(&names.headless_service())).filter(|it| is_headless(it));

    let s3_name = match s3 {
        Some(service) => service.name_any(),
        None if exists(names.tenant) => names.child("s3"),
        None => names.tenant.into(),
    };
    let headless_name = headless.map_or(names.headless_service(), ResourceExt::name_any);
    for (name, _) in
        [(&s3_name, s3), (&headless_name, headless)].iter().filter(|(name, it)| it.is_none() && exists(name))
    {
        let message = format!("the Tenant needs a Service {name}, and one exists; give --name another name");
        draft.remarks.refuse(Refusal::NameTaken, message);
    }
    if s3.is_none() {
        draft
            .remarks
            .note(format!("no Service with an address leads to the S3 API, so the Tenant adds Service {s3_name}"));
    }
    draft.set("serviceName", s3_name);
    draft.set("headlessServiceName", Some(&headless_name).filter(|it| **it != names.headless_service()));
    // MinIO's chart leaves the cluster's domain out of the servers' names, and so may their certificate.
    let usual = format!("{}-0.{}", workload.name(), names.service_host(&headless_name, cluster_domain));
    if setup.certificates.is_on() && !setup.certificates.cover(&usual) {
        draft.set("peerDomain", &drives.peer_domain);
    }

    let s3_options = s3.map(|it| options(it, PortTarget::S3, setup, draft));
    let console_options =
        console.map_or(json!({"enabled": false}), |it| options(it, PortTarget::Console, setup, draft));
    draft.set("services", compact(json!({"s3": s3_options, "console": console_options})));
    let own = |all: &StringMap| StringMap::from_iter(all.clone().into_iter().filter(|(key, _)| !is_mark(key)));
    let metadata = json!({
        "minioServiceLabels": s3.map(|it| own(it.labels())),
        "minioServiceAnnotations": s3.map(|it| own(it.annotations())),
        "consoleServiceLabels": console.map(|it| own(it.labels())),
        "consoleServiceAnnotations": console.map(|it| own(it.annotations())),
    });
    draft.set("serviceMetadata", compact(metadata));

    let taken = Vec::from_iter([s3, console, headless].into_iter().flatten().map(ResourceExt::name_any));
    let mut others = BTreeMap::new();
    for service in leading.iter().filter(|it| !taken.contains(&it.name_any())) {
        if !selects(service, &pod::labels(found)) {
            let message =
                format!("Service {} selects by a label that the operator sets; remove that", service.name_any());
            draft.remarks.refuse(Refusal::NetworkDiffers, message);
        }
        others.insert(service.name_any(), ports(service).into_iter().map(|port| retargeted(port, setup)).collect());
    }
    Services { taken, others }
}

fn options(service: &Service, usual: PortTarget, setup: &Setup, draft: &mut Draft<'_>) -> Value {
    let (name, spec) = (service.name_any(), spec(service));
    let mut listed = Vec::new();
    for port in ports(service) {
        let Some(target) = target(&port, setup) else {
            let message = format!(
                "port {} of Service {name} leads neither to the S3 API nor to the console; give it a Service of its own",
                port.port
            );
            draft.remarks.refuse(Refusal::NetworkDiffers, message);
            continue;
        };
        let target = Some(target).filter(|it| *it != usual);
        listed
            .push(compact(json!({"name": port.name, "port": port.port, "nodePort": port.node_port, "target": target})));
    }
    let unstated = [
        ("loadBalancerIP", spec.load_balancer_ip.is_some()),
        ("externalIPs", spec.external_ips.is_some()),
        ("sessionAffinity", spec.session_affinity.as_deref() == Some("ClientIP")),
    ];
    for (field, _) in unstated.iter().filter(|(_, is_set)| *is_set) {
        draft.remarks.note(format!("Service {name} keeps its {field}, which the Tenant cannot state or restore"));
    }
    let is_dual = spec.ip_family_policy.as_deref().is_some_and(|it| it != "SingleStack");
    compact(json!({
        "type": spec.type_.filter(|it| it != "ClusterIP"),
        "ports": listed,
        "externalTrafficPolicy": spec.external_traffic_policy.filter(|it| it != "Cluster"),
        "loadBalancerClass": spec.load_balancer_class,
        "loadBalancerSourceRanges": spec.load_balancer_source_ranges,
        "ipFamilies": spec.ip_families.filter(|_| is_dual),
        "ipFamilyPolicy": spec.ip_family_policy.filter(|_| is_dual),
    }))
}

/// What a port number or name of the old pods is for.
pub fn purpose(port: &IntOrString, setup: &Setup) -> Option<PortTarget> {
    let number = match port {
        IntOrString::Int(number) => *number,
        IntOrString::String(name) => {
            setup.container.ports.iter().flatten().find(|it| it.name.as_ref() == Some(name))?.container_port
        }
    };
    let console = (Some(number) == setup.command.console_port).then_some(PortTarget::Console);
    (number == i32::from(names::SERVER_PORT)).then_some(PortTarget::S3).or(console)
}

fn target(port: &ServicePort, setup: &Setup) -> Option<PortTarget> {
    let is_tcp = port.protocol.as_deref().is_none_or(|it| it == "TCP");
    purpose(port.target_port.as_ref().unwrap_or(&IntOrString::Int(port.port)), setup).filter(|_| is_tcp)
}

/// The new pods have other names for their ports, and the console has another number.
fn retargeted(port: ServicePort, setup: &Setup) -> ServicePort {
    let number = match target(&port, setup) {
        Some(PortTarget::S3) => names::SERVER_PORT,
        Some(PortTarget::Console) => names::console_port(setup.certificates.is_on()),
        None => return port,
    };
    ServicePort { target_port: Some(IntOrString::Int(number.into())), ..port }
}

fn selects(service: &Service, labels: &StringMap) -> bool {
    let selector = spec(service).selector.unwrap_or_default();
    !selector.is_empty() && selector.iter().all(|(key, value)| labels.get(key) == Some(value))
}

fn spec(service: &Service) -> ServiceSpec {
    service.spec.clone().unwrap_or_default()
}

fn ports(service: &Service) -> Vec<ServicePort> {
    spec(service).ports.unwrap_or_default()
}
