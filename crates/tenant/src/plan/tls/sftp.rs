//! The key by which SFTP clients know the servers. It is not the TLS key, which changes at every renewal.

use tenantry_api::StringMap;

use super::certificates::{Certificates, OWN};
use crate::{
    keys::{PRIVATE_KEY, SFTP_KEY, certificate_key},
    plan::stage::{Action, Inputs, Output},
    problem::Reason,
    record::{Record, Takeover},
    render::manifest::map,
};

pub fn add_host_key(
    inputs: &Inputs<'_>,
    record: &Record,
    copy: &StringMap,
    found: &mut Certificates,
    out: &mut Output,
) {
    let (name, in_force) = (inputs.names.sftp_secret(), copy.get(&certificate_key(SFTP_KEY)).cloned());
    let key = if let Some(secret) = inputs.seen.sources.secret(&name) {
        let key = secret.text(PRIVATE_KEY).filter(|key| key.contains("PRIVATE KEY-----")).map(String::from);
        let message = format!("Secret {name} has no PEM private key in {PRIVATE_KEY}; add one, or delete the Secret");
        found.or_report(key.ok_or(Reason::CertificateInvalid.because(message))).or(in_force)
    } else {
        // Clients of MinIO's operator know the key of its first TLS certificate, and it puts its own first.
        let first = found.serving.iter().find(|(directory, _)| directory == OWN).or(found.serving.first());
        let known =
            first.filter(|_| record.takeover == Some(Takeover::Adopting)).map(|(_, it)| it.pair.key_pem().into());
        let key = in_force.or(known).or_else(|| found.or_report(tenantry_pki::new_key().map_err(Into::into)));
        key.inspect(|key| {
            out.step_before_record(Action::CreateKeptSecret {
                name,
                role: "sftp-host-key",
                data: map([(PRIVATE_KEY, key)]),
            });
        })
    };
    found.files.extend(key.map(|key| (SFTP_KEY.into(), key)));
}
