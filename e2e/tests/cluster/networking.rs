//! How a Tenant is reached.

use std::process::Command;

use tenantry_e2e::{
    Story, Value, json,
    manifests::{example, pool, spec},
    run, wait,
};

#[test]
fn services_follow_the_spec_and_no_edit_restarts_a_server() {
    let metadata = json!({
        "minioServiceLabels": {"team": "s3"}, "minioServiceAnnotations": {"example.com/pool": "fast"},
        "consoleServiceLabels": {"team": "ui"}, "consoleServiceAnnotations": {"example.com/pool": "slow"},
    });
    let more = json!({"exposeServices": {"minio": true, "console": true}, "serviceMetadata": metadata});
    let story = Story::running(spec(1, 1, more));
    let before = story.processes();
    let options = |name: &str| story.get("Service", name)["spec"].take();
    for (name, team, pool) in [("minio", "s3", "fast"), ("acme-console", "ui", "slow")] {
        let metadata = &story.get("Service", name)["metadata"];
        assert_eq!([&metadata["labels"]["team"], &metadata["annotations"]["example.com/pool"]], [team, pool]);
        assert_eq!(options(name)["type"], "LoadBalancer");
    }
    let first = options("minio");
    let node_port = &first["ports"][0]["nodePort"];

    let balancer = json!({
        "loadBalancerSourceRanges": ["192.0.2.0/24"],
        "externalTrafficPolicy": "Local",
        "ipFamilyPolicy": "PreferDualStack",
    });
    story.edit(|spec| {
        spec["services"] = json!({"s3": balancer, "console": {"type": "ClusterIP"}});
        spec["services"]["s3"]["ipFamilies"] = json!([first["ipFamilies"][0]]);
        spec["serviceMetadata"] = json!({});
    });
    story.ready();
    let s3 = story.get("Service", "minio");
    balancer.as_object().unwrap().iter().for_each(|(field, value)| assert_eq!(&s3["spec"][field], value));
    assert_eq!(&s3["spec"]["ports"][0]["nodePort"], node_port, "the port that Kubernetes chose stays");
    assert!(s3["metadata"]["labels"]["team"].is_null() && s3["metadata"]["annotations"]["example.com/pool"].is_null());
    assert_eq!(options("acme-hl")["ipFamilyPolicy"], "PreferDualStack");
    assert_eq!(options("acme-console")["type"], "ClusterIP", "services overrides exposeServices");

    // Kubernetes hands out the ports below 30086 last.
    let classed = json!({"loadBalancerClass": "example.com/internal"});
    story.edit(|spec| spec["services"] = json!({"s3": {"type": "NodePort", "nodePort": 30009}, "console": classed}));
    story.ready();
    assert_eq!(options("acme-console")["loadBalancerClass"], "example.com/internal");
    let node = story.pods()[0]["status"]["hostIP"].take();
    let probe = format!("timeout 5 wget -qO- http://{}:30009/minio/health/cluster", node.as_str().unwrap());
    wait("the node port to lead to the server", || story.try_sh(&probe).is_ok());

    let other_family = if first["ipFamilies"][0] == "IPv4" { "IPv6" } else { "IPv4" };
    story.edit(|spec| spec["services"]["s3"]["ipFamilies"] = json!([other_family]));
    story.says("Stalled", "ApiRefused", "ipFamilies");

    story.edit(|spec| {
        spec["services"] = json!({"console": {"enabled": false}});
        spec["exposeServices"] = json!({});
    });
    story.ready();
    assert_eq!(story.names("Service"), ["acme-hl", "minio"]);
    assert_eq!([&options("minio")["type"], &options("minio")["clusterIP"]], [&json!("ClusterIP"), &first["clusterIP"]]);

    story.edit(|spec| spec["serviceName"] = "s3".into());
    story.ready();
    assert_eq!(story.names("Service"), ["acme-hl", "s3"]);
    story.root().sh("mc mb s3/renamed");
    assert_eq!(story.processes(), before);
}

#[test]
fn public_names_and_the_console_work_with_tls_off_and_on() {
    let story = Story::begin();
    let ingress = one_server("ingress.yaml");
    story.apply_all(ingress.clone());
    story.ready();
    assert_eq!(
        ports(&story),
        ["acme-console http-console 9090 http", "acme-hl http-minio 9000 http", "minio http-minio 80 http"]
    );
    assert_leads_to_services(&story, &ingress);
    assert!(story.try_sh("nslookup s3.example.com.").is_err(), "pods cannot resolve the public name");

    story.root().sh("mc mb s3/site; echo hello | mc pipe s3/site/page; mc anonymous set download s3/site");
    assert_eq!(story.sh("wget -qO- --header 'Host: site.s3.example.com' http://minio/page"), "hello\n");
    assert_eq!(story.sh("wget -qO- --header 'Host: s3.example.com' http://minio/site/page"), "hello\n");
    let log_in = |body: &Value| {
        let headers = "--header 'Host: console.example.com' --header 'Content-Type: application/json'";
        story.sh(&format!("wget -S -O- {headers} --post-data '{body}' http://acme-console:9090/api/v1/login 2>&1 || :"))
    };
    assert_logs_in(&story, log_in);

    let (before, gateway) = (story.processes(), one_server("gateway.yaml"));
    story.apply_all(gateway[..1].to_vec());
    story.restarted(&before);
    assert_eq!(
        ports(&story),
        ["acme-console https-console 9443 https", "acme-hl https-minio 9000 https", "minio https-minio 443 https"]
    );
    assert_eq!(story.pods()[0]["spec"]["containers"][0]["readinessProbe"]["httpGet"]["scheme"], "HTTPS");
    assert_leads_to_services(&story, &gateway);
    assert_leads_to_services(&story, &example("openshift-route.yaml"));
    let policy = &gateway.iter().find(|it| it["kind"] == "BackendTLSPolicy").unwrap()["spec"]["validation"];
    assert_eq!(policy["caCertificateRefs"][0]["name"], "acme-ca");
    assert_logs_in(&story, |body| log_in_with_tls(&story, policy["hostname"].as_str().unwrap(), body));
}

#[test]
fn a_name_stays_with_the_tenant_that_has_it() {
    let first = Story::running(spec(1, 1, json!({})));
    let held = || ["minio", "acme-console"].map(|name| first.get("Service", name));
    let before = (held(), first.processes());

    // With pool p, this is the longest name that there can be.
    let with_pool = |more: Value| {
        let mut spec = spec(1, 1, more);
        spec["pools"] = json!([pool("p", 1, 1)]);
        spec
    };
    let refusal = first.named(&"n".repeat(51)).try_declare(with_pool(json!({}))).unwrap_err();
    assert!(refusal.contains("may have 52 characters: shorten either name"), "{refusal}");
    let refusal = first.named("long").try_declare(with_pool(json!({"serviceName": "n".repeat(64)}))).unwrap_err();
    assert!(refusal.contains("spec.serviceName"), "{refusal}");
    let second = first.named(&"n".repeat(50));
    second.declare(with_pool(json!({"requestAutoCert": true})));
    let message = second.reports("Stalled", "NameTaken");
    assert!(message.contains("Service minio belongs to Tenant acme") && message.contains("spec.serviceName"));
    second.edit(|spec| spec["serviceName"] = "acme-console".into());
    second.says("Stalled", "NameTaken", "Service acme-console belongs to Tenant acme");
    assert!(!second.is("Ready"));

    // acme-pool and 0 give the same StatefulSet name as acme and pool-0.
    let third = first.named("acme-pool");
    third.declare(spec(1, 1, json!({"serviceName": "third", "pools": [pool("0", 1, 1)]})));
    third.says("Stalled", "NameTaken", "StatefulSet acme-pool-0");

    second.edit(|spec| spec["serviceName"] = "second".into());
    second.ready();
    second.root().sh("mc mb s3/second");
    assert_eq!(first.root().sh("mc ls s3"), "");
    assert!(first.is("Ready"));
    assert_eq!((held(), first.processes()), before);
}

#[test]
fn servers_are_named_by_the_clusters_domain_or_by_peer_domain() {
    let story = Story::running(spec(2, 1, json!({"requestAutoCert": true})));
    let inside = format!("{}.svc.{}", story.namespace, story.cluster_domain());
    assert_eq!(story.status()["endpoint"], format!("https://minio.{inside}"));
    let root = story.root();
    let assert_servers_are_under = |domain: &str| {
        let info = root.json("admin info s3");
        let servers = info["info"]["servers"].as_array().unwrap().iter();
        let mut found: Vec<_> = servers.map(|server| server["endpoint"].as_str().unwrap()).collect();
        found.sort_unstable();
        assert_eq!(found, [0, 1].map(|ordinal| format!("acme-pool-0-{ordinal}.{domain}:9000")));
    };
    assert_servers_are_under(&format!("acme-hl.{inside}"));
    root.fill(2);

    // A headless Service called like a pod makes <pod>.<namespace>.svc.<domain> resolve.
    for pod in story.processes().keys() {
        let selector = json!({"statefulset.kubernetes.io/pod-name": pod});
        let headless = json!({"clusterIP": "None", "publishNotReadyAddresses": true, "selector": selector});
        story.apply(json!({"kind": "Service", "metadata": {"name": pod}, "spec": headless}));
    }
    let before = story.processes();
    story.edit(|spec| {
        spec["peerDomain"] = json!(inside);
        spec["features"] = json!({"domains": {"minio": [inside]}});
    });
    story.says("Stalled", "InvalidSpec", "spec.peerDomain: MinIO would take each server's");
    story.edit(|spec| {
        spec["features"] = json!({"domains": {"console": "console.example.com"}});
        spec["certConfig"] = json!({"dnsNames": ["console.example.com"]});
    });
    let message = story.reports("Ready", "CertificateNotApproved");
    assert_eq!(story.processes(), before, "the servers keep their names until a certificate has the new ones");
    story.kubectl(message.split('`').nth(1).unwrap().strip_prefix("kubectl ").unwrap());
    story.restarted(&before);
    assert_servers_are_under(&inside);
    assert_eq!(root.verify(), 2);
    assert_logs_in(&story, |body| log_in_with_tls(&story, &format!("acme-console.{inside}"), body));
}

/// An example whose first object is a Tenant, cut down to one server.
fn one_server(file: &str) -> Vec<Value> {
    let mut objects = example(file);
    objects[0]["spec"]["pools"][0]["servers"] = 1.into();
    objects
}

fn ports(story: &Story) -> Vec<String> {
    let describe = |service: &Value| {
        let [port] = &service["spec"]["ports"].as_array().unwrap()[..] else { panic!("several ports: {service}") };
        format!("{} {} {} {}", service["metadata"]["name"], port["name"], port["port"], port["appProtocol"])
    };
    story.list("Service", "").iter().map(|service| describe(service).replace('"', "")).collect()
}

/// Every backend of the Ingresses, HTTPRoutes and Routes among `objects` is a port of one of the Tenant's Services.
#[track_caller]
fn assert_leads_to_services(story: &Story, objects: &[Value]) {
    let mut backends = Vec::new();
    for object in objects {
        let spec = &object["spec"];
        let rules = spec["rules"].as_array().into_iter().flatten();
        match object["kind"].as_str().unwrap() {
            "Ingress" => {
                let services = rules.map(|rule| &rule["http"]["paths"][0]["backend"]["service"]);
                backends.extend(services.map(|it| (&it["name"], &it["port"]["name"])));
            }
            "HTTPRoute" => backends.extend(rules.map(|it| &it["backendRefs"][0]).map(|it| (&it["name"], &it["port"]))),
            "Route" => backends.push((&spec["to"]["name"], &spec["port"]["targetPort"])),
            _ => {}
        }
    }
    assert!(backends.len() >= 2, "S3 and the console");
    for (service, wanted) in backends {
        let port = &story.get("Service", service.as_str().unwrap())["spec"]["ports"][0];
        assert!(port["name"] == *wanted || port["port"] == *wanted, "Service {service} has no port {wanted}");
    }
}

/// `log_in` posts a body to the console's login call, and returns the response's headers.
#[track_caller]
fn assert_logs_in(story: &Story, log_in: impl Fn(&Value) -> String) {
    let root = story.secret("acme-root");
    let right = json!({"accessKey": root["MINIO_ROOT_USER"], "secretKey": root["MINIO_ROOT_PASSWORD"]});
    // The console starts after S3 does.
    let response = wait("the console to answer", || Some(log_in(&right)).filter(|it| it.contains("HTTP/1.1")));
    assert!(response.contains("HTTP/1.1 204") && response.contains("Set-Cookie: token="), "{response}");
    let response = log_in(&json!({"accessKey": root["MINIO_ROOT_USER"], "secretKey": "not-the-password"}));
    assert!(response.contains("HTTP/1.1 401"), "{response}");
}

/// Verifies that the console has a certificate for `name`, from the published CA.
fn log_in_with_tls(story: &Story, name: &str, body: &Value) -> String {
    let authority = format!("{}/{}-ca.crt", env!("CARGO_TARGET_TMPDIR"), story.namespace);
    std::fs::write(&authority, story.get("ConfigMap", "acme-ca")["data"]["ca.crt"].as_str().unwrap()).unwrap();
    let relay = story.relay("service/acme-console", 9443);
    let request = format!(
        "POST /api/v1/login HTTP/1.1\r\nHost: console.example.com\r\nConnection: close\r\n\
         Content-Type: application/json\r\nContent-Length: {}\r\n\r\n{body}",
        body.to_string().len()
    );
    let mut client = Command::new("openssl");
    client.args(["s_client", "-quiet", "-connect", &relay.address, "-servername", name]);
    client.args(["-CAfile", &authority, "-verify_hostname", name, "-verify_return_error"]);
    let response = run(&mut client, request.as_bytes()).unwrap_or_else(|output| output);
    std::fs::remove_file(authority).unwrap();
    assert!(!response.contains("verify error"), "{response}");
    response
}
