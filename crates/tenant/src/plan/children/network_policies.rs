//! NetworkPolicies that close the servers and KES to all but those who need them.

use k8s_openapi::{
    api::networking::v1::{
        NetworkPolicy, NetworkPolicyIngressRule, NetworkPolicyPeer, NetworkPolicyPort, NetworkPolicySpec,
    },
    apimachinery::pkg::{
        apis::meta::v1::{LabelSelector, LabelSelectorRequirement},
        util::intstr::IntOrString,
    },
};
use tenantry_api::{
    backup::JOB_FOR,
    names::{self, KES_PORT, SERVER_PORT, SFTP_PORT},
};

use crate::{
    kinds::Kind,
    plan::{
        stage::{Inputs, Output},
        workload::InForce,
    },
    render::manifest::{annotated, map, selector},
};

pub const KIND: Kind = Kind::of::<NetworkPolicy>();
/// Annotation: the namespaces with claims that the policy admits. They stay while the operator has yet to list claims.
const ADMITTED: &str = "tenantry.dev/claim-namespaces";
const APPLICATION: &str = "app.kubernetes.io/name";
const NAMESPACE: &str = "kubernetes.io/metadata.name";

pub fn plan(inputs: &Inputs<'_>, InForce { record, .. }: &InForce, out: &mut Output) {
    let Inputs { spec, names, seen, .. } = *inputs;
    let Some(options) = &spec.network_policy else { return };
    let own =
        |label, value| NetworkPolicyPeer { pod_selector: Some(selector(map([(label, value)]))), ..Default::default() };
    let application = |name, namespaces: Vec<String>| NetworkPolicyPeer {
        namespace_selector: Some(among(LabelSelector::default(), namespaces)),
        ..own(APPLICATION, name)
    };
    let operator = application(names::OPERATOR, vec![inputs.options.namespace.clone()]);
    let usual = [names.namespace, "monitoring", "openshift-user-workload-monitoring"].map(String::from);
    let is_scraped = spec.service_monitor() || spec.public_metrics();
    let prometheus = options
        .prometheus
        .clone()
        .unwrap_or_else(|| Vec::from_iter(is_scraped.then(|| application("prometheus", usual.into()))));

    let name = names.child("servers");
    let admitted = || seen.children.get(KIND, &name)?.annotation(ADMITTED);
    let namespaces: Vec<String> = match &seen.claim_namespaces {
        _ if spec.self_service.is_none() => Vec::new(),
        Some(namespaces) => namespaces.iter().cloned().collect(),
        None => admitted().unwrap_or_default().split_terminator(',').map(Into::into).collect(),
    };
    let annotations = map([(ADMITTED, &namespaces.join(","))]);
    // With the Tenant's own selector, a namespace that loses its label loses its way in too, whether or not the operator runs.
    let teams = spec.self_service.iter().filter(|_| !namespaces.is_empty()).map(|it| NetworkPolicyPeer {
        namespace_selector: Some(among(it.namespace_selector.clone(), namespaces.clone())),
        ..Default::default()
    });
    let inside = [own(names::TENANT, names.tenant), own(JOB_FOR, names.tenant), operator.clone()];
    let tls = record.settings.as_ref().map_or(spec.tls(), |settings| settings.tls);
    let for_clients = [SERVER_PORT, names::console_port(tls)].into_iter().chain(spec.sftp().then_some(SFTP_PORT));
    let rules = [
        (inside.into_iter().chain(prometheus).chain(teams).collect(), vec![SERVER_PORT]),
        (options.clients.clone(), for_clients.collect()),
    ];
    out.want(NetworkPolicy {
        metadata: annotated(&name, map([]), annotations),
        ..policy(own(names::TENANT, names.tenant), rules)
    });

    let mut named = |suffix, policy| {
        out.want(NetworkPolicy { metadata: annotated(names.child(suffix), map([]), map([])), ..policy })
    };
    named("preflight", policy(own(names::PREFLIGHT, names.tenant), [(vec![operator], vec![SERVER_PORT])]));
    if spec.kes.is_some() || !seen.kes_pods.is_empty() {
        let servers = vec![own(names::TENANT, names.tenant), own(names::PREFLIGHT, names.tenant)];
        named("kes", policy(own(names::KES, &names.kes()), [(servers, vec![KES_PORT])]));
    }
}

/// Narrows a selector to some namespaces.
fn among(mut selector: LabelSelector, namespaces: Vec<String>) -> LabelSelector {
    let named = LabelSelectorRequirement { key: NAMESPACE.into(), operator: "In".into(), values: Some(namespaces) };
    selector.match_expressions.get_or_insert_default().push(named);
    selector
}

fn policy<const N: usize>(pods: NetworkPolicyPeer, rules: [(Vec<NetworkPolicyPeer>, Vec<u16>); N]) -> NetworkPolicy {
    let port = |port: u16| NetworkPolicyPort {
        port: Some(IntOrString::Int(port.into())),
        protocol: Some("TCP".into()),
        end_port: None,
    };
    // A rule that names nobody would admit everybody.
    let rules = rules.into_iter().filter(|(from, _)| !from.is_empty());
    let rule = |(from, ports): (_, Vec<_>)| NetworkPolicyIngressRule {
        from: Some(from),
        ports: Some(ports.into_iter().map(port).collect()),
    };
    let spec = NetworkPolicySpec {
        pod_selector: pods.pod_selector,
        policy_types: Some(vec!["Ingress".into()]),
        ingress: Some(rules.map(rule).collect()),
        egress: None,
    };
    NetworkPolicy { metadata: Default::default(), spec: Some(spec) }
}
