//! The headless, S3 and console Services. Whether TLS is on decides every port, its name and its protocol.

use k8s_openapi::api::core::v1::{Service, ServicePort, ServiceSpec};
use kube::{ResourceExt, api::ObjectMeta};
use tenantry_api::{
    PortTarget, ServiceOptions, ServicePortOptions, Tenant,
    names::{self, Names},
    non_empty,
};

use crate::{
    kinds::Kind,
    layout,
    plan::{
        inherited,
        stage::{Inputs, Output},
        workload::InForce,
    },
    pods::INHERITED,
    render::{
        manifest::{annotated, map, service_port, union},
        scrape,
    },
};

/// The headless Service's [`names::ROLE`].
pub const HEADLESS: &str = "servers";

pub fn plan(inputs: &Inputs<'_>, InForce { workload, .. }: &InForce, out: &mut Output) {
    let tls = workload.as_ref().map_or(inputs.spec.tls(), |workload| workload.settings.tls);
    let options = inputs.spec.services.clone().unwrap_or_default();
    let in_force = workload.as_ref().map(|workload| layout::headless_service(inputs.names, &workload.settings));
    for mut service in services(&inputs.tenant, in_force.unwrap_or_else(|| inputs.tenant.headless_service()), tls) {
        let name = service.name_any();
        let chosen = if name == inputs.spec.service_name() { &options.s3 } else { &options.console.options };
        let spec = service.spec.get_or_insert_default();
        let is_default = non_empty(&chosen.r#type).is_none() && spec.type_.as_deref() == Some("ClusterIP");
        let live = inputs.seen.children.get(Kind::SERVICE, &name).filter(|_| is_default);
        if let Some(kind) = live.and_then(inherited::service_type) {
            spec.type_ = Some(kind.into());
            service.annotations_mut().insert(INHERITED.into(), kind.into());
        }
        out.want(service);
    }
}

fn services(tenant: &Tenant, headless_name: String, tls: bool) -> Vec<Service> {
    let (spec, names) = (&tenant.spec, Names::of(tenant));
    let options = spec.services.clone().unwrap_or_default();
    let exposed = spec.expose_services.clone().unwrap_or_default();
    let given = spec.service_metadata.clone().unwrap_or_default();
    let service = |metadata: ObjectMeta, spec: ServiceSpec| {
        let selector = Some(map([(names::TENANT, names.tenant)]));
        Service { metadata, spec: Some(ServiceSpec { selector, ..spec }), status: None }
    };

    let sftp = spec.sftp().then(|| service_port("sftp-minio", None, names::SFTP_PORT, names::SFTP_PORT));
    let headless = ServiceSpec {
        cluster_ip: Some("None".into()),
        // Servers must find each other before any of them is ready.
        publish_not_ready_addresses: Some(true),
        ports: Some(
            [ServicePort { port: names::SERVER_PORT.into(), ..default_port(PortTarget::S3, tls) }]
                .into_iter()
                .chain(sftp)
                .collect(),
        ),
        ..ip_families(&options.s3)
    };
    let scraped = if spec.public_metrics() { scrape::annotations(scrape::CLUSTER_PATH, tls) } else { map([]) };
    let mut services = vec![
        service(annotated(headless_name, map([(names::ROLE, HEADLESS)]), map([])), headless),
        service(
            annotated(
                spec.service_name(),
                given.minio_service_labels,
                union([scraped, given.minio_service_annotations]),
            ),
            exposure(&options.s3, exposed.minio, ports(&options.s3, PortTarget::S3, tls)),
        ),
    ];
    if options.console.enabled != Some(false) {
        services.push(service(
            annotated(names.console_service(), given.console_service_labels, given.console_service_annotations),
            exposure(
                &options.console.options,
                exposed.console,
                ports(&options.console.options, PortTarget::Console, tls),
            ),
        ));
    }
    services
}

fn default_port(target: PortTarget, tls: bool) -> ServicePort {
    let (scheme, console) = (names::scheme(tls), names::console_port(tls));
    let (name, port, target) = match target {
        PortTarget::S3 => ("minio", names::service_port(tls), names::SERVER_PORT),
        PortTarget::Console => ("console", console, console),
    };
    service_port(&format!("{scheme}-{name}"), Some(scheme), port, target)
}

/// The ports of the Service that is there for `own`.
fn ports(options: &ServiceOptions, own: PortTarget, tls: bool) -> Vec<ServicePort> {
    if options.ports.is_empty() {
        return vec![ServicePort { node_port: options.node_port, ..default_port(own, tls) }];
    }
    let port = |listed: &ServicePortOptions| ServicePort {
        name: Some(listed.name.clone()).filter(|name| !name.is_empty()),
        port: listed.port.into(),
        node_port: listed.node_port,
        ..default_port(listed.target.unwrap_or(own), tls)
    };
    options.ports.iter().map(port).collect()
}

/// Options that the type has no use for are left out, since Kubernetes would refuse the Service.
fn exposure(options: &ServiceOptions, exposed: bool, mut ports: Vec<ServicePort>) -> ServiceSpec {
    let kind = non_empty(&options.r#type).unwrap_or(if exposed { "LoadBalancer" } else { "ClusterIP" });
    let (is_external, is_balancer) = (kind != "ClusterIP", kind == "LoadBalancer");
    ports.iter_mut().for_each(|port| port.node_port = port.node_port.filter(|&it| is_external && it != 0));
    ServiceSpec {
        type_: Some(kind.into()),
        ports: Some(ports),
        external_traffic_policy: options.external_traffic_policy.clone().filter(|_| is_external),
        load_balancer_class: options.load_balancer_class.clone().filter(|_| is_balancer),
        load_balancer_source_ranges: is_balancer.then(|| options.load_balancer_source_ranges.clone()),
        ..ip_families(options)
    }
}

fn ip_families(options: &ServiceOptions) -> ServiceSpec {
    let ServiceOptions { ip_families, ip_family_policy, .. } = options.clone();
    ServiceSpec { ip_families: Some(ip_families), ip_family_policy, ..Default::default() }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn rendered(spec: Value, tls: bool) -> Vec<Value> {
        let tenant = serde_json::from_value(json!({"metadata": {"name": "acme"}, "spec": spec})).unwrap();
        services(&tenant, "acme-hl".into(), tls).iter().map(|service| json!(service)).collect()
    }

    #[test]
    fn tls_decides_ports_names_and_protocols() {
        let ports = |tls| -> Vec<_> {
            let port = |it: &Value| format!("{} {} {}", it["name"], it["port"], it["appProtocol"]).replace('"', "");
            rendered(json!({}), tls).iter().map(|service| port(&service["spec"]["ports"][0])).collect()
        };
        assert_eq!(ports(true), ["https-minio 9000 https", "https-minio 443 https", "https-console 9443 https"]);
        assert_eq!(ports(false), ["http-minio 9000 http", "http-minio 80 http", "http-console 9090 http"]);
    }

    #[test]
    fn listed_ports_take_the_place_of_the_default() {
        let ports = json!([{"name": "ui", "port": 9001, "target": "Console"}, {"name": "api", "port": 9000, "nodePort": 30900}]);
        let spec =
            json!({"services": {"s3": {"type": "NodePort", "ports": ports}, "console": {"ports": [{"port": 81}]}}});
        let ports = |service: &Value| -> Vec<_> {
            let port = |it: &Value| json!([it["name"], it["port"], it["targetPort"], it["nodePort"]]);
            service["spec"]["ports"].as_array().unwrap().iter().map(port).collect()
        };
        let services = rendered(spec, false);
        assert_eq!(ports(&services[1]), [json!(["ui", 9001, 9090, null]), json!(["api", 9000, 9000, 30900])]);
        assert_eq!(ports(&services[2]), [json!([null, 81, 9090, null])]);
    }

    #[test]
    fn options_follow_the_type() {
        let options = json!({"nodePort": 30900, "loadBalancerClass": "x/y", "ipFamilies": ["IPv6"]});
        let spec = json!({"services": {"s3": options, "console": options}, "exposeServices": {"minio": true}});
        let [headless, s3, console] = &rendered(spec, true)[..] else { panic!("three Services") };
        assert_eq!(headless["spec"]["ipFamilies"], json!(["IPv6"]));
        assert_eq!(
            (&s3["spec"]["loadBalancerClass"], &s3["spec"]["ports"][0]["nodePort"]),
            (&json!("x/y"), &json!(30900))
        );
        assert_eq!(
            (console["spec"].get("loadBalancerClass"), console["spec"]["ports"][0].get("nodePort")),
            (None, None)
        );
        assert_eq!(rendered(json!({"services": {"console": {"enabled": false}}}), true).len(), 2);
    }
}
