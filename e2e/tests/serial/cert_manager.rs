//! `issuer: CertManager`. The test plays cert-manager's part: it reads the Certificate, and delivers the Secret.

use tenantry_e2e::{
    OtherCrd, Story, json,
    manifests::spec,
    openssl::{self, Key},
    wait,
};

#[test]
fn the_operator_writes_a_certificate_and_waits_for_its_secret() {
    let story = Story::begin();
    let issuer = json!({"name": "company", "kind": "ClusterIssuer"});
    let config =
        json!({"issuer": "CertManager", "issuerRef": issuer, "duration": "2160h", "organizationName": ["Acme"]});
    story.declare(spec(2, 1, json!({"requestAutoCert": true, "certConfig": config})));
    story.says("CertificatesReady", "CrdMissing", "install cert-manager");

    let _crd = OtherCrd::install("cert-manager.io", "Certificate");
    story.says("Ready", "CertificatePending", "waiting for cert-manager");
    let certificate = wait("the Certificate", || story.find("Certificate", "acme-tls"))["spec"].take();
    assert_eq!((&certificate["issuerRef"], &certificate["duration"]), (&issuer, &json!("2160h")));
    assert!(story.pods().is_empty());

    let authority = openssl::authority("company");
    let names: Vec<_> = certificate["dnsNames"].as_array().unwrap().iter().map(|name| name.as_str().unwrap()).collect();
    let leaf = openssl::certificate("acme", Key::EcSec1, &names, Some(&authority));
    let delivered = [("tls.crt", &*leaf.certificate), ("tls.key", &leaf.key), ("ca.crt", &authority.certificate)];
    story.put_secret(certificate["secretName"].as_str().unwrap(), &delivered);
    story.ready();
    story.root().fill(1);
    assert_eq!(story.served(), [leaf.certificate.as_str(); 2]);
}
