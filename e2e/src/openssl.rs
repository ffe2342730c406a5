//! Certificates as users make them, with `openssl`.

use std::{fs, process::Command};

use crate::{Story, run};

#[derive(Clone)]
pub struct Pem {
    pub certificate: String,
    pub key: String,
}

/// How a private key is made and written.
#[derive(Clone, Copy)]
pub enum Key {
    RsaPkcs1,
    EcSec1,
    EcPkcs8,
    Ed25519,
}

/// With no `names` it is an authority. With no `issuer` it is self-signed, and then marked as a CA whatever it is for.
pub fn certificate(common_name: &str, key: Key, names: &[&str], issuer: Option<&Pem>) -> Pem {
    let directory = tempfile::tempdir().unwrap();
    let openssl = |arguments: &str| {
        run(Command::new("openssl").current_dir(&directory).args(arguments.split_whitespace()), b"").unwrap()
    };
    let key = openssl(match key {
        Key::RsaPkcs1 => "genrsa -traditional 2048",
        Key::EcSec1 => "ecparam -genkey -name prime256v1",
        Key::EcPkcs8 => "genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-384",
        Key::Ed25519 => "genpkey -algorithm ed25519",
    });
    fs::write(directory.path().join("key"), &key).unwrap();
    let mut request = format!("req -x509 -key key -days 90 -subj /CN={common_name}");
    if !names.is_empty() {
        request += &format!(" -addext subjectAltName=DNS:{}", names.join(",DNS:"));
    }
    if let Some(issuer) = issuer {
        fs::write(directory.path().join("issuer"), format!("{}{}", issuer.certificate, issuer.key)).unwrap();
        request += &format!(" -CA issuer -addext basicConstraints=critical,CA:{}", names.is_empty());
    }
    Pem { certificate: openssl(&request), key }
}

pub fn authority(name: &str) -> Pem {
    certificate(name, Key::EcPkcs8, &[], None)
}

/// `openssl x509 -text` of a certificate.
pub fn describe(certificate: &str) -> String {
    run(Command::new("openssl").args(["x509", "-noout", "-text"]), certificate.as_bytes()).unwrap()
}

/// The SHA-256 of a certificate's public key info, by which KES knows a client.
pub fn identity(certificate: &str) -> String {
    let script = "openssl x509 -noout -pubkey | openssl pkey -pubin -outform DER | openssl dgst -sha256 -r";
    run(Command::new("sh").args(["-ec", script]), certificate.as_bytes()).unwrap().split(' ').next().unwrap().into()
}

pub fn expiry(certificate: &str) -> jiff::Timestamp {
    let arguments = ["x509", "-noout", "-enddate", "-dateopt", "iso_8601"];
    let line = run(Command::new("openssl").args(arguments), certificate.as_bytes()).unwrap();
    line.trim().trim_start_matches("notAfter=").parse().unwrap()
}

impl Story {
    /// The leaf that each server presents to a client that asks for no name.
    pub fn served(&self) -> Vec<String> {
        self.leaves(&["-noservername"])
    }

    /// The leaf that each server presents for `name`.
    pub fn served_as(&self, name: &str) -> Vec<String> {
        self.leaves(&["-servername", name])
    }

    fn leaves(&self, options: &[&str]) -> Vec<String> {
        let leaf = |pod: &String| {
            let relay = self.relay(pod, 9000);
            let handshake =
                run(Command::new("openssl").args(["s_client", "-connect", &relay.address]).args(options), b"");
            run(Command::new("openssl").arg("x509"), handshake.unwrap_or_else(|output| output).as_bytes()).unwrap()
        };
        self.processes().keys().map(leaf).collect()
    }
}
