//! The headless, S3 and console Services. Whether TLS is on decides every port, its name and its protocol.

use k8s_openapi::api::core::v1::{Service, ServicePort, ServiceSpec};
use kube::{ResourceExt, api::ObjectMeta};
use tenantry_api::{
    ServiceOptions, Tenant,
    names::{self, Names},
    non_empty,
};

use crate::{
    kinds::Kind,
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
    for mut service in services(&inputs.tenant, tls) {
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

fn services(tenant: &Tenant, tls: bool) -> Vec<Service> {
    let (spec, names, scheme) = (&tenant.spec, Names::of(tenant), names::scheme(tls));
    let options = spec.services.clone().unwrap_or_default();
    let exposed = spec.expose_services.clone().unwrap_or_default();
    let given = spec.service_metadata.clone().unwrap_or_default();
    let port = |name: &str, port, target| service_port(&format!("{scheme}-{name}"), Some(scheme), port, target);
    let service = |metadata: ObjectMeta, spec: ServiceSpec| {
        let selector = Some(map([(names::TENANT, names.tenant)]));
        Service { metadata, spec: Some(ServiceSpec { selector, ..spec }), status: None }
    };

    let sftp = spec.sftp().then(|| service_port("sftp-minio", None, names::SFTP_PORT, names::SFTP_PORT));
    let headless = ServiceSpec {
        cluster_ip: Some("None".into()),
        // Servers must find each other before any of them is ready.
        publish_not_ready_addresses: Some(true),
        ports: Some([port("minio", names::SERVER_PORT, names::SERVER_PORT)].into_iter().chain(sftp).collect()),
        ..ip_families(&options.s3)
    };
    let scraped = if spec.public_metrics() { scrape::annotations(scrape::CLUSTER_PATH, tls) } else { map([]) };
    let mut services = vec![
        service(annotated(names.headless_service(), map([(names::ROLE, HEADLESS)]), map([])), headless),
        service(
            annotated(
                spec.service_name(),
                given.minio_service_labels,
                union([scraped, given.minio_service_annotations]),
            ),
            exposure(&options.s3, exposed.minio, port("minio", names::service_port(tls), names::SERVER_PORT)),
        ),
    ];
    if options.console.enabled != Some(false) {
        let console = names::console_port(tls);
        services.push(service(
            annotated(names.console_service(), given.console_service_labels, given.console_service_annotations),
            exposure(&options.console.options, exposed.console, port("console", console, console)),
        ));
    }
    services
}

/// Options that the type has no use for are left out, since Kubernetes would refuse the Service.
fn exposure(options: &ServiceOptions, exposed: bool, port: ServicePort) -> ServiceSpec {
    let kind = non_empty(&options.r#type).unwrap_or(if exposed { "LoadBalancer" } else { "ClusterIP" });
    let (is_external, is_balancer) = (kind != "ClusterIP", kind == "LoadBalancer");
    ServiceSpec {
        type_: Some(kind.into()),
        ports: Some(vec![ServicePort { node_port: options.node_port.filter(|&it| is_external && it != 0), ..port }]),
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
        services(&tenant, tls).iter().map(|service| json!(service)).collect()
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
