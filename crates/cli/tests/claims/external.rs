//! ExternalTenants, and the claims that name one.

use std::{
    io::{Read, Write},
    net::{SocketAddr, TcpListener},
    sync::mpsc,
};

use serde_json::{Value, json};

use crate::{
    acme,
    api_server::ApiServer,
    claim, namespace, object, served, stream,
    support::{errors, run},
    with_ready,
};

/// ExternalTenant storage/`name`, which admits the namespaces with label `storage=nas`.
fn external(name: &str, edit: impl FnOnce(&mut Value)) -> Value {
    let mut spec = json!({
        "endpoint": "http://nas.test:9000",
        "credentialsSecret": {"name": "account"},
        "selfService": {"namespaceSelector": {"matchLabels": {"storage": "nas"}}},
    });
    edit(&mut spec);
    object("ExternalTenant", &format!("storage/{name}"), spec)
}

fn reported(object: Value, reason: &str, message: &str) -> Value {
    let mut object = with_ready(object, reason, message);
    let mut ready = object["status"]["conditions"][0].take();
    ready["observedGeneration"] = 1.into();
    let mut synced = ready.clone();
    synced["type"] = "IAMSynced".into();
    object["status"]["conditions"] = json!([ready, synced]);
    object
}

fn external_claim(name: &str, spec: Value) -> Value {
    let mut claim = claim("logging/chunks", spec);
    claim["spec"]["tenantRef"] = json!({"kind": "ExternalTenant", "namespace": "storage", "name": name});
    claim
}

fn account() -> Value {
    let (metadata, data) =
        (json!({"namespace": "storage", "name": "account"}), json!({"username": "a", "password": "b"}));
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data})
}

/// A server on loopback that gives every request this reply, and tells of each.
fn listener(reply: &'static str) -> (SocketAddr, mpsc::Receiver<String>) {
    let (listener, (sender, requests)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let mut request = [0; 4096];
            let length = stream.read(&mut request).unwrap_or_default();
            drop(sender.send(String::from_utf8_lossy(&request[..length]).into_owned()));
            drop(stream.write_all(reply.as_bytes()));
        }
    });
    (address, requests)
}

#[test]
fn validate_names_each_mistake_and_quotes_no_password() {
    let faults = |edit: fn(&mut Value)| errors(&external("nas", edit).to_string());
    assert_eq!(faults(|_| ()), [""; 0]);
    assert_eq!(faults(|it| it["endpoint"] = "nas.test:9000".into()), ["spec.endpoint"]);
    assert_eq!(faults(|it| it["caSecret"] = json!({"name": "ca"})), ["spec.caSecret"]);
    assert_eq!(faults(|it| it["credentialsSecret"] = Value::Null), ["spec.credentialsSecret"]);
    assert_eq!(faults(|it| it["pools"] = json!([])), ["spec.pools"]);
    assert_eq!(faults(|it| it["buckets"] = json!([{"name": "No"}])), ["spec.buckets[0]"]);
    assert_eq!(errors(&external(&"n".repeat(55), |_| ()).to_string()), ["metadata.name"]);
    let misspelt = external("nas", |_| ()).to_string().replace("ExternalTenant", "Externaltenant");
    assert!(run(&["validate", "-f", "-"], &misspelt).1.contains("set it to ExternalTenant"));

    let with_password = external("nas", |it| it["endpoint"] = "https://a:hunter2@nas.test".into()).to_string();
    let (code, text, _) = run(&["validate", "-f", "-"], &with_password);
    assert!(code == 1 && text.contains("credentialsSecret") && !text.contains("hunter2"), "{text}");
    let allowing =
        |hosts| run(&["validate", "-f", "-", "--external-endpoints", hosts], &external("nas", |_| ()).to_string());
    assert_eq!(["nas.test", "other.test", "http://nas.test"].map(|it| allowing(it).0), [0, 1, 2]);
}

#[test]
fn a_claim_is_checked_against_the_kind_that_it_names() {
    let (tenant, namesake) = (acme(|it| it["selfService"]["allow"] = json!(["Anonymous"])), external("acme", |_| ()));
    let public = json!({"anonymous": "Download"});
    let both = |claim: Value| stream(&[tenant.clone(), namesake.clone(), claim]);
    assert_eq!(errors(&both(claim("logging/chunks", public.clone()))), [""; 0]);
    assert_eq!(errors(&both(external_claim("acme", public))), ["spec"]);

    let cluster = ApiServer::for_administrator(vec![tenant.clone(), namesake.clone(), namespace("logging", "nas")]);
    let problems = |claim: Value| cluster.json("plan -f -", &claim.to_string()).1["claims"][0]["problems"].take();
    assert_eq!(problems(external_claim("acme", json!({}))), json!([]));
    assert_eq!(problems(object("BucketClaim", "logging/chunks", json!({}))), json!([]));
    assert_eq!(problems(claim("logging/chunks", json!({})))[0]["reason"], "NotAdmitted");
    assert!(problems(external_claim("none", json!({}))).to_string().contains("ExternalTenant storage/none does not"));

    let bound = ApiServer::for_team("logging", vec![served(claim("logging/chunks", json!({})))]);
    let (code, text, _) = bound.run("plan -f -", &external_claim("acme", json!({})).to_string());
    assert!(code == 1 && text.contains("TenantChanged: the claim is bound to Tenant storage/acme"), "{text}");
}

#[test]
fn status_finds_one_by_kind_or_by_a_name_that_is_only_its_own() {
    let mut nas = reported(external("nas", |_| ()), "Ready", "");
    (nas["status"]["deploymentID"], nas["status"]["iam"]) =
        ("d".into(), json!({"users": {"declared": 2, "synced": 2}}));
    let away = reported(external("acme", |_| ()), "EndpointUnreachable", "nothing answers; check it");
    let mut bound = served(external_claim("nas", json!({})));
    bound["status"]["tenantRef"] = bound["spec"]["tenantRef"].clone();
    let cluster = ApiServer::for_administrator(vec![with_ready(acme(|_| ()), "Ready", ""), nas, away, bound]);

    let expected = "\
ExternalTenant storage/nas: ready
  Endpoint    http://nas.test:9000
  Deployment  d
  In sync     users 2/2
";
    assert_eq!(cluster.run("status -n storage nas", ""), (0, expected.into(), String::new()));
    for (name, code) in [
        ("externaltenants.tenantry.dev/nas", 0),
        ("tenant/acme", 0),
        ("ExternalTenant/acme", 1),
        ("acme", 2),
        ("externaltenant/../x", 2),
        ("tenant/nas", 3),
        ("externaltenant/none", 3),
    ] {
        assert_eq!(cluster.run(&format!("status -n storage {name}"), "").0, code, "{name}");
    }
    let (code, _, complaint) = cluster.run("import -n storage", "");
    assert!(code == 2 && complaint.contains("tenant/acme, externaltenant/nas, externaltenant/acme"), "{complaint}");
    let (code, all) = cluster.json("status -A", "");
    let problem = json!([{"reason": "EndpointUnreachable", "message": "nothing answers; check it"}]);
    assert_eq!(
        (code, all["tenants"].as_array().unwrap().len(), &all["externalTenants"][1]["problems"]),
        (1, 1, &problem)
    );
    assert!(cluster.run("status -n logging", "").1.contains("storage/nas (external)"));
}

#[test]
fn plan_calls_only_a_host_that_the_operator_allows() {
    let (address, requests) = listener("");
    let at = |it: &mut Value| it["endpoint"] = format!("http://{address}").into();
    let mut bound = served(external_claim("nas", json!({})));
    bound["status"]["tenantRef"] = bound["spec"]["tenantRef"].clone();
    let stored = reported(external("nas", |_| ()), "Ready", "");
    let cluster = ApiServer::for_administrator(vec![stored, bound, namespace("logging", "nas")]);
    let mut edited = external("nas", at);
    edited["spec"]["selfService"] = Value::Null;
    let input = stream(&[edited, account()]);

    let (code, plans) = cluster.json("plan -f -", &input);
    let plan = &plans["externalTenants"][0];
    assert_eq!((code, &plan["fields"]), (0, &json!(["spec.endpoint", "spec.selfService"])));
    assert_eq!([&plan["warnings"][0]["reason"], &plan["selfService"][0]["action"]], ["NotChecked", "revoke"]);
    let (code, plans) = cluster.json("plan -f - --external-endpoints nas.test", &input);
    assert_eq!((code, &plans["externalTenants"][0]["problems"][0]["reason"]), (1, &json!("EndpointNotAllowed")));
    assert!(requests.try_recv().is_err());

    let (code, _, complaint) = cluster.run(&format!("plan -f - --external-endpoints {address}"), &input);
    assert!(code == 3 && complaint.contains(&format!("calls http://{address} from this machine")), "{complaint}");
    assert!(requests.try_recv().is_ok());
}

#[test]
fn a_tunnel_carries_the_endpoints_name_and_a_strangers_reply_is_not_quoted() {
    let (address, requests) = listener("HTTP/1.1 200 OK\r\ncontent-length: 7\r\n\r\nhunter2");
    let cluster = ApiServer::for_administrator(vec![reported(external("nas", |_| ()), "Ready", "")]);
    let arguments = format!("plan -f - --connect-to {address}");
    let (code, text, notes) = cluster.run(&arguments, &stream(&[external("nas", |_| ()), account()]));
    assert!(code == 1 && text.contains("NotMinIO: ") && !format!("{text}{notes}").contains("hunter2"), "{text}");
    assert!(requests.try_recv().unwrap().contains("host: nas.test:"));
    assert!(cluster.run(&arguments, &external("nas", |_| ()).to_string()).1.contains("SecretNotFound: "));
    assert_eq!(cluster.run(&arguments, &stream(&[external("a", |_| ()), external("b", |_| ())])).0, 2);
}
