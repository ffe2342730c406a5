//! The headless, S3 and console Services. One TLS decision gives every port, its name and its protocol.

use serde_json::{Value, json};
use tenantry_api::{
    ServiceOptions, Tenant,
    names::{self, Names},
    non_empty,
};

use super::{merged, monitor, trimmed};

/// The headless Service's [`names::ROLE`].
pub const HEADLESS: &str = "servers";
/// A bucket's Service's [`names::ROLE`].
pub const BUCKET: &str = "bucket";

/// Another name for the S3 Service, whose host name is `target`.
pub fn bucket(name: &str, target: &str) -> Value {
    json!({
        "metadata": {"name": name, "labels": {names::ROLE: BUCKET}},
        "spec": {"type": "ExternalName", "externalName": target},
    })
}

pub fn services(tenant: &Tenant, tls: bool) -> Vec<Value> {
    let (spec, names) = (&tenant.spec, Names::of(tenant));
    let options = spec.services.clone().unwrap_or_default();
    let exposed = spec.expose_services.clone().unwrap_or_default();
    let metadata = spec.service_metadata.clone().unwrap_or_default();
    let port = |name: &str, port: u16, target: u16| {
        let scheme = names::scheme(tls);
        json!({"name": format!("{scheme}-{name}"), "appProtocol": scheme, "protocol": "TCP", "port": port, "targetPort": target})
    };
    let service = |name: &str, labels: Value, annotations: Value, own: Value| {
        json!({
            "metadata": {"name": name, "labels": labels, "annotations": annotations},
            "spec": trimmed(merged([json!({"selector": {names::TENANT: names.tenant}}), own])),
        })
    };

    // Servers must find each other before any of them is ready.
    let sftp =
        json!({"name": "sftp-minio", "protocol": "TCP", "port": names::SFTP_PORT, "targetPort": names::SFTP_PORT});
    let ports = [Some(port("minio", names::SERVER_PORT, names::SERVER_PORT)), spec.sftp().then_some(sftp)];
    let headless = json!({
        "clusterIP": "None",
        "publishNotReadyAddresses": true,
        "ports": ports.into_iter().flatten().collect::<Value>(),
    });
    let scrape = spec.public_metrics().then(|| monitor::annotations(monitor::CLUSTER_PATH, tls));
    let mut services = vec![
        service(
            &names.headless_service(),
            json!({names::ROLE: HEADLESS}),
            json!({}),
            merged([headless, families(&options.s3)]),
        ),
        service(
            spec.service_name(),
            json!(metadata.minio_service_labels),
            merged([json!(scrape), json!(metadata.minio_service_annotations)]),
            exposure(&options.s3, exposed.minio, port("minio", names::service_port(tls), names::SERVER_PORT)),
        ),
    ];
    if options.console.enabled != Some(false) {
        let console = names::console_port(tls);
        services.push(service(
            &names.console_service(),
            json!(metadata.console_service_labels),
            json!(metadata.console_service_annotations),
            exposure(&options.console.options, exposed.console, port("console", console, console)),
        ));
    }
    services
}

/// Options that the type has no use for are left out, since Kubernetes would refuse the Service.
fn exposure(options: &ServiceOptions, exposed: bool, port: Value) -> Value {
    let kind = non_empty(&options.r#type).unwrap_or(if exposed { "LoadBalancer" } else { "ClusterIP" });
    let external = kind != "ClusterIP";
    let node_port = json!({"nodePort": options.node_port.filter(|&port| external && port != 0)});
    let balancer = json!({
        "loadBalancerClass": options.load_balancer_class,
        "loadBalancerSourceRanges": options.load_balancer_source_ranges,
    });
    merged([
        json!({"type": kind, "ports": [trimmed(merged([port, node_port]))]}),
        json!({"externalTrafficPolicy": options.external_traffic_policy.as_ref().filter(|_| external)}),
        if kind == "LoadBalancer" { balancer } else { Value::Null },
        families(options),
    ])
}

fn families(options: &ServiceOptions) -> Value {
    json!({"ipFamilies": options.ip_families, "ipFamilyPolicy": options.ip_family_policy})
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rendered(spec: Value, tls: bool) -> Vec<Value> {
        services(&serde_json::from_value(json!({"metadata": {"name": "acme"}, "spec": spec})).unwrap(), tls)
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
