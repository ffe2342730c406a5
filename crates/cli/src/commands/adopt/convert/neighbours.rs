//! The objects that act on the workload or on its pods from outside.

use std::collections::BTreeSet;

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::{ResourceExt, api::DynamicObject};
use serde::Deserialize;
use serde_json::{Value, json};
use tenantry_api::{PortTarget, StringMap, names};

use super::{
    draft::Draft,
    pod,
    services::{Services, purpose},
    setup::Setup,
};
use crate::commands::adopt::{
    found::Found,
    object::{Kind, Object},
    remarks::{Refusal, Remarks},
    workload::{Workload, selects},
};

/// Whatever would bring the old workload back onto drives that the new servers use.
pub fn check_controllers(found: &Found, remarks: &mut Remarks) {
    let workload = &found.workload;
    if let Some(owner) = workload.metadata.owner_references.iter().flatten().next() {
        let remedy = match owner.kind.as_str() {
            "Tenant" => "for a Tenant of MinIO's operator, run kubectl tenantry migrate",
            _ => "stop its controller, and remove the owner reference first",
        };
        let message =
            format!("{workload} belongs to {} {}, which would bring it back; {remedy}", owner.kind, owner.name);
        remarks.refuse(Refusal::OtherController, message);
    }
    for autoscaler in &found.autoscalers {
        let target = json!(autoscaler).pointer("/spec/scaleTargetRef").cloned().unwrap_or_default();
        if Object::deserialize(target).is_ok_and(|it| it == workload.object()) {
            let message =
                format!("HorizontalPodAutoscaler {} scales {workload}; delete it first", autoscaler.name_any());
            remarks.refuse(Refusal::OtherController, message);
        }
    }
}

/// The GitOps tool that applies the workload, going by the marks that it leaves.
pub fn synced_by(workload: &Workload) -> Option<String> {
    let metadata = &workload.metadata;
    let mark = |key: &str| metadata.labels.iter().chain(&metadata.annotations).find_map(|all| all.get(key));
    let flux = |group: &str, kind: &str| {
        let [name, namespace] = ["name", "namespace"].map(|it| mark(&format!("{group}.toolkit.fluxcd.io/{it}")));
        Some(format!("Flux's {kind} {}/{}", namespace?, name?))
    };
    let application = mark("argocd.argoproj.io/tracking-id").or(mark("argocd.argoproj.io/instance"));
    let application = application.and_then(|it| it.split(':').next()).map(|it| format!("Argo CD's Application {it}"));
    // Argo CD's first way of tracking is a label that every chart sets too, so only its field manager tells.
    let mut managers = metadata.managed_fields.iter().flatten().flat_map(|it| &it.manager);
    let argo = managers.any(|it| it.starts_with("argocd")).then(|| "Argo CD".into());
    flux("helm", "HelmRelease").or(flux("kustomize", "Kustomization")).or(application).or(argo)
}

/// Returns those that go on serving the Tenant, and so must outlive the chart.
pub fn carry(found: &Found, setup: &Setup, services: &Services, draft: &mut Draft<'_>) -> BTreeSet<Object> {
    let (old, mut new) = (found.workload.pod_labels(), pod::labels(found));
    new.extend(draft.names.labels());
    let mut kept = BTreeSet::new();
    for policy in found.network_policies.iter().filter(|it| applies(it, "/spec/podSelector", &old)) {
        let name = Kind::NetworkPolicy.named(policy.name_any());
        let rules = policy.data.pointer("/spec/ingress").and_then(Value::as_array).into_iter().flatten();
        let ports = rules.filter_map(|rule| rule.get("ports")?.as_array()).flatten();
        let ports = Vec::from_iter(ports.filter_map(|it| IntOrString::deserialize(it.get("port")?).ok()));
        if !applies(policy, "/spec/podSelector", &new) {
            let message = format!("{name} selects by a label that the operator sets; remove that from its selector");
            draft.remarks.refuse(Refusal::NetworkDiffers, message);
        }
        if ports.iter().any(|it| matches!(it, IntOrString::String(_)) && purpose(it, setup) == Some(PortTarget::S3)) {
            let message = format!("{name} has a port's name that the new pods lack; write {}", names::SERVER_PORT);
            draft.remarks.refuse(Refusal::NetworkDiffers, message);
        }
        let console = names::console_port(setup.certificates.is_on());
        let has_console = ports.iter().any(|it| purpose(it, setup) == Some(PortTarget::Console));
        let moved = if has_console { format!(", and the console's port is {console} from now on") } else { "".into() };
        draft.remarks.note(format!("{name} has to let the operator reach port {}{moved}", names::SERVER_PORT));
        kept.insert(name);
    }
    // Kubernetes evicts no pod that two budgets select.
    for budget in
        found.budgets.iter().filter(|it| applies(it, "/spec/selector", &old) && applies(it, "/spec/selector", &new))
    {
        let name = Kind::PodDisruptionBudget.named(budget.name_any());
        draft.set("disruptionBudget", json!({"enabled": false}));
        draft
            .remarks
            .note(format!("{name} stays in place of the operator's; delete it, and then remove disruptionBudget"));
        kept.insert(name);
    }
    let all = Vec::from_iter(services.taken.iter().chain(services.others.keys()));
    for ingress in &found.ingresses {
        let rules = ingress.data.pointer("/spec/rules").and_then(Value::as_array).into_iter().flatten();
        let paths = rules.filter_map(|rule| rule.pointer("/http/paths")?.as_array()).flatten();
        let backends = paths.filter_map(|it| it.get("backend")).chain(ingress.data.pointer("/spec/defaultBackend"));
        let mut named = backends.filter_map(|it| it.pointer("/service/name")?.as_str());
        if named.any(|name| all.iter().any(|it| *it == name)) {
            let hosts = ingress.data.pointer("/spec/tls").and_then(Value::as_array).into_iter().flatten();
            kept.extend(hosts.filter_map(|it| it.get("secretName")?.as_str()).map(|it| Kind::Secret.named(it)));
            kept.insert(Kind::Ingress.named(ingress.name_any()));
        }
    }
    kept.extend(all.into_iter().map(|name| Kind::Service.named(name)));
    kept
}

fn applies(object: &DynamicObject, selector: &str, labels: &StringMap) -> bool {
    let selector = object.data.pointer(selector).and_then(|it| Deserialize::deserialize(it).ok());
    selector.is_some_and(|selector| selects(&selector, labels))
}
