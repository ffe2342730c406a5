//! Certificates from each source, their renewal, and a change of CA. `mc` verifies chain and name throughout.

use tenantry_e2e::{
    Story, Value, holds_for, images, json,
    manifests::{pool, spec},
    openssl::{self, Key, Pem},
    wait,
};

fn requests(story: &Story) -> Vec<String> {
    let all = story.list("CertificateSigningRequest", &format!("tenantry.dev/namespace={}", story.namespace));
    all.iter().map(|request| request["metadata"]["name"].as_str().unwrap().into()).collect()
}

fn put_pair(story: &Story, name: &str, pair: &Pem, authority: Option<&Pem>) {
    let authority = authority.map(|it| ("ca.crt", it.certificate.as_str()));
    story.put_secret(
        name,
        &[&[("tls.crt", pair.certificate.as_str()), ("tls.key", &pair.key)], authority.as_slice()].concat(),
    );
}

fn external(servers: u32, secret: &str) -> Value {
    spec(
        servers,
        1,
        json!({"externalCertSecret": [{"name": secret, "type": "kubernetes.io/tls"}], "serviceName": secret}),
    )
}

#[test]
fn the_clusters_signer_is_the_default_and_outside_names_wait_for_an_approver() {
    let story = Story::running(json!({"image": images::minio(), "pools": [pool("pool-0", 2, 1)]}));
    story.root().fill(1);
    assert_eq!(
        story.get("ConfigMap", "acme-ca")["data"]["ca.crt"],
        story.get("ConfigMap", "kube-root-ca.crt")["data"]["ca.crt"]
    );
    assert_eq!(requests(&story), [""; 0]);
    let before = story.processes();

    let pending = |name: &str| {
        story.edit(|spec| spec["certConfig"] = json!({"dnsNames": [name]}));
        story.says("CertificatesReady", "CertificateNotApproved", name);
        wait("one request", || <[String; 1]>::try_from(requests(&story)).ok())[0].clone()
    };
    let request = pending("minio.kube-system.svc");
    holds_for(2, "the operator does not approve it", || {
        story.get("CertificateSigningRequest", &request)["status"] == json!({})
    });
    story.kubectl(&format!("certificate deny {request}"));
    story.says("Stalled", "CertificateNotIssued", "Internal or CertManager");

    story.kubectl(&format!("certificate approve {}", pending("s3.example.com")));
    story.ready();
    assert!(story.served().iter().all(|leaf| openssl::describe(leaf).contains("DNS:s3.example.com")));
    assert_eq!((story.processes(), requests(&story)), (before, vec![]));

    pending("other.example.com");
    story.kubectl("delete tenant acme");
    wait("no request to be left behind", || requests(&story).is_empty());
}

#[test]
fn a_certificate_is_renewed_in_time_with_no_restart() {
    let story = Story::running(spec(
        2,
        1,
        json!({"requestAutoCert": true, "certConfig": {"issuer": "Internal", "duration": "5m"}}),
    ));
    let root = story.root();
    root.fill(1);
    let (before, first) = (story.processes(), story.served());

    let issued = || story.find("Secret", "acme-tls").map(|_| story.secret("acme-tls")["public.crt"].clone());
    wait("the renewal", || issued().is_some_and(|now| now != first[0]));
    let expiry = openssl::expiry(&first[0]);
    let left = expiry.duration_since(jiff::Timestamp::now()).as_secs();
    assert!((60..=115).contains(&left), "renewed with {left} s left, of 330");

    story.kubectl("delete secret acme-tls");
    let last = wait("a deleted Secret to be issued again", issued);
    wait("every server to serve it", || story.served() == [last.clone(), last.clone()]);
    assert!(story.is("Ready") && story.is("CertificatesReady"));
    assert_eq!((root.verify(), story.processes()), (1, before));
}

#[test]
fn certificates_of_every_usual_make_are_served() {
    let story = Story::begin();
    let authority = openssl::authority("root");
    let intermediate = openssl::certificate("intermediate", Key::EcSec1, &[], Some(&authority));
    let make = |name: &str, key, issuer| {
        let names = story.named(name).inside_names(name);
        openssl::certificate(name, key, &[&names[0], &names[1]], issuer)
    };

    let mut chain = make("chain", Key::RsaPkcs1, Some(&intermediate));
    chain.certificate =
        format!("subject=chain\r\n{}{}", chain.certificate.replace('\n', "\r\n"), intermediate.certificate);
    put_pair(&story, "chain", &chain, Some(&authority));
    put_pair(&story, "pinned", &make("pinned", Key::EcPkcs8, Some(&authority)), None);
    let own = make("own", Key::EcSec1, None);
    story.put_secret("own", &[("public.crt", &own.certificate), ("private.key", &own.key)]);

    for name in ["chain", "pinned", "own"] {
        let tenant = story.named(name);
        tenant.declare(external(2, name));
        tenant.ready();
        tenant.root().fill(1);
        let status = &tenant.status()["certificates"]["customCertificates"]["minio"][0];
        assert_eq!([&status["certName"], &status["expiresIn"]], [name, "89 days"]);
        story.kubectl(&format!("delete tenant {name}"));
    }
}

#[test]
fn a_bad_certificate_reaches_no_pod() {
    let story = Story::begin();
    let authority = openssl::authority("root");
    let [servers, service] = story.inside_names("tls");
    let leaf = |names: &[&str]| openssl::certificate("acme", Key::EcPkcs8, names, Some(&authority));

    put_pair(&story, "tls", &leaf(&[&service]), Some(&authority));
    story.declare(external(2, "tls"));
    let message = story.reports("CertificatesReady", "CertificateInvalid");
    assert!(
        message.contains("lacks the servers' names acme-pool-0-0.acme-hl.") && message.contains("acme-pool-0-1."),
        "{message}"
    );
    assert!(story.pods().is_empty());

    let good = leaf(&[&servers, &service]);
    put_pair(&story, "tls", &good, Some(&authority));
    story.ready();
    let (before, copy) = (story.processes(), story.secret("acme-certs"));
    for (bad, expected) in
        [(Pem { key: authority.key.clone(), ..good.clone() }, "does not match"), (leaf(&[&service]), "lacks")]
    {
        put_pair(&story, "tls", &bad, Some(&authority));
        wait("the cause", || {
            story.condition("CertificatesReady").is_some_and(|it| it["message"].as_str().unwrap().contains(expected))
        });
        assert!(story.is("Ready"));
        assert_eq!((&story.processes(), &story.secret("acme-certs")), (&before, &copy));
    }

    put_pair(&story, "tls", &good, Some(&authority));
    story.edit(|spec| spec["certExpiryAlertThreshold"] = 100.into());
    wait("the warning", || story.count_events("CertificateExpiring") == 1 && story.is("CertificatesReady"));
}

#[test]
fn a_public_certificate_is_served_beside_the_internal_one_and_tls_can_be_switched() {
    let story = Story::begin();
    let mounts = [("tenantry-certificates", "/certs")];
    let side_car = story.container("files", "trap exit TERM; sleep 3600 & wait", &mounts);
    story.declare(spec(2, 1, json!({"sideCars": {"containers": [side_car]}})));
    story.ready();
    story.root().fill(3);
    let public =
        openssl::certificate("public", Key::EcPkcs8, &["s3.example.com"], Some(&openssl::authority("public-ca")));
    put_pair(&story, "public", &public, None);
    put_pair(&story, "identity", &openssl::certificate("me", Key::EcPkcs8, &["me"], None), None);
    story.put_secret("ldap-ca", &[("company.pem", &openssl::authority("company").certificate)]);

    let before = story.processes();
    story.edit(|spec| {
        (spec["requestAutoCert"], spec["certConfig"]) = (true.into(), json!({"issuer": "Internal"}));
        spec["externalCertSecret"] = json!([{"name": "public"}]);
        spec["externalCaCertSecret"] = json!([{"name": "ldap-ca"}]);
        spec["externalClientCertSecrets"] = json!([{"name": "identity"}]);
    });
    story.restarted(&before);
    wait("the client to see the CA", || story.try_sh("test -s /ca/ca.crt").is_ok());
    assert_eq!(story.root().verify(), 3);
    assert_eq!(story.served_as("s3.example.com"), [public.certificate.as_str(); 2]);
    assert_eq!(story.served(), [story.secret("acme-tls")["public.crt"].as_str(); 2]);
    let mounted = |path: &str| story.kubectl(&format!("exec acme-pool-0-0 --container files -- cat /certs/{path}"));
    assert!(mounted("CAs/tenant.crt").contains(&story.secret("ldap-ca")["company.pem"]));
    assert_eq!(mounted("CAs/cluster.crt"), story.get("ConfigMap", "kube-root-ca.crt")["data"]["ca.crt"]);
    assert_eq!(mounted("client-0/client.key"), story.secret("identity")["tls.key"]);

    let before = story.processes();
    story.edit(|spec| (spec["requestAutoCert"], spec["externalCertSecret"]) = (false.into(), Value::Null));
    story.restarted(&before);
    assert_eq!(story.root().verify(), 3);
}

#[test]
fn a_change_of_ca_fails_no_request() {
    let story = Story::running(spec(3, 1, json!({"requestAutoCert": true})));
    let root = story.root();
    let load = root.start_load();
    let published = || story.get("ConfigMap", "acme-ca")["data"]["ca.crt"].as_str().unwrap().to_owned();
    let (old_authority, old_leaves) = (published(), story.served());

    story.edit(|spec| spec["certConfig"] = json!({"issuer": "Internal"}));
    wait("both authorities to be trusted", || published().matches("BEGIN").count() == 2);
    assert_eq!(story.secret("acme-certs")["public.crt"], old_leaves[0], "the leaf waits for every server's trust");
    wait("the old one to be dropped", || !published().contains(&old_authority));
    story.ready();

    assert_eq!(published(), story.secret("acme-internal-ca")["tls.crt"]);
    assert_eq!(story.served(), [story.secret("acme-tls")["public.crt"].as_str(); 3]);
    assert_eq!((story.count_events("Restarting"), story.count_events("PodReplaced")), (0, 6));
    assert_eq!(load.finish().failures, "");
}
