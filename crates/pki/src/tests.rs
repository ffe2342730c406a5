use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use rustls::{client::danger::ServerCertVerifier, pki_types::UnixTime};

use crate::{Authority, Certificate, Error, Pair, Subject, bundle, verifier::Verifier};

const DAY: Duration = Duration::from_hours(24);

fn issued(authority: &Authority, names: &[&str]) -> Pair {
    let subject = Subject { names: names.iter().map(|&name| name.into()).collect(), ..Subject::default() };
    authority.issue(&subject, Timestamp::now(), DAY).unwrap()
}

fn authority(name: &str) -> Authority {
    Authority::generate(name, Timestamp::now()).unwrap()
}

#[test]
fn a_wildcard_covers_one_label_and_a_malformed_name_covers_nothing() {
    let leaf = issued(&authority("ca"), &["*.hl.ns", "pod-{0...3}.other", "*.", "10.0.0.1"]).leaf;
    assert!(leaf.covers("Pod-0.hl.ns") && leaf.covers("10.0.0.1"));
    assert!(
        !leaf.covers("hl.ns") && !leaf.covers("a.b.hl.ns") && !leaf.covers("pod-0.other") && !leaf.covers("localhost")
    );
}

#[test]
fn a_pair_is_read_strictly_and_written_plainly() {
    let authority = authority("ca");
    let (pair, other) = (issued(&authority, &["a"]), issued(&authority, &["b"]));
    let untidy = format!("\u{feff}{}trailing text", pair.chain_pem().replace('\n', "\r\n"));
    assert_eq!(Pair::parse(untidy.as_bytes(), pair.key_pem().as_bytes()).unwrap().chain_pem(), pair.chain_pem());
    assert_eq!(Pair::parse(pair.chain_pem().as_bytes(), other.key_pem().as_bytes()), Err(Error::KeyMismatch));
    assert_eq!(Pair::parse(pair.chain_pem().as_bytes(), b"key"), Err(Error::NoKey));
    assert_eq!(Pair::parse(b"", pair.key_pem().as_bytes()), Err(Error::NoCertificate));
    assert_eq!(
        Certificate::parse_all(b"-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----"),
        Err(Error::Damaged)
    );
}

#[test]
fn the_anchor_is_the_issuer_if_it_is_known_and_else_the_leaf() {
    let (ours, namesake) = (authority("ca"), authority("ca"));
    let pair = issued(&ours, &["a"]);
    let known = [namesake.certificate().clone(), ours.certificate().clone()];
    assert_eq!(pair.anchors(&known, Timestamp::now()), known[1..]);
    assert_eq!(pair.anchors(&known[..1], Timestamp::now()), std::slice::from_ref(&pair.leaf));
    assert_eq!(bundle(&known), bundle(known.iter().rev().chain(&known)));
}

#[test]
fn a_server_is_accepted_only_with_a_trusted_current_certificate_of_its_name() {
    let ours = authority("ca");
    let (pair, sibling) = (issued(&ours, &["a.example"]), issued(&ours, &["a.example"]));
    let accepts = |trusted: &Certificate, name: &str, later: SignedDuration| {
        let now = UnixTime::since_unix_epoch((Timestamp::now() + later).as_duration().unsigned_abs());
        Verifier::new(vec![trusted.clone()])
            .verify_server_cert(&pair.leaf.der, &[], &name.try_into().unwrap(), &[], now)
            .is_ok()
    };
    for trusted in [ours.certificate(), &pair.leaf] {
        assert!(accepts(trusted, "a.example", SignedDuration::ZERO));
        assert!(!accepts(trusted, "b.example", SignedDuration::ZERO));
        assert!(!accepts(trusted, "a.example", SignedDuration::from_hours(25)));
    }
    for stranger in [authority("ca").certificate(), &sibling.leaf] {
        assert!(!accepts(stranger, "a.example", SignedDuration::ZERO));
    }
}
