//! The key by which SFTP clients know the servers. It is not the TLS key, which changes at every renewal.

use tenantry_api::StringMap;

use super::{
    Action, Planner,
    issuance::{KEY, failed},
    material::{Material, OWN},
};
use crate::{
    problem::Reason,
    record::Takeover,
    render::pod::{SFTP_KEY, certificate_key},
};

impl Planner<'_> {
    pub(super) fn gather_for_sftp(&mut self, copy: &StringMap, material: &mut Material) {
        if !self.tenant.spec.sftp() {
            return;
        }
        let (name, in_force) = (self.names.sftp_secret(), copy.get(&certificate_key(SFTP_KEY)).cloned());
        let key = match self.seen.sources.secret(&name) {
            Some(secret) => {
                secret.text(KEY).filter(|key| key.contains("PRIVATE KEY-----")).map(String::from).or_else(|| {
                    let message =
                        format!("Secret {name} has no PEM private key in {KEY}; add one, or delete the Secret");
                    material.problems.push(Reason::CertificateInvalid.because(message));
                    in_force
                })
            }
            None => {
                let key = in_force.or_else(|| self.key_that_clients_know(material));
                let key = key.map_or_else(|| tenantry_pki::new_key().map_err(failed), Ok);
                let key = key.map_err(|problem| material.problems.push(problem)).ok();
                let keep = |key: &String| {
                    let data = [(KEY.into(), key.clone())].into();
                    Action::Keep { name, role: "sftp-host-key", data }.into()
                };
                self.plan.groundwork.extend(key.as_ref().map(keep));
                key
            }
        };
        material.files.extend(key.map(|key| (SFTP_KEY.into(), key)));
    }

    /// MinIO's operator uses the key of the first TLS certificate, and puts its own first.
    fn key_that_clients_know(&self, material: &Material) -> Option<String> {
        let first = material.serving.iter().find(|(directory, _)| directory == OWN).or(material.serving.first());
        first.filter(|_| self.record.takeover == Some(Takeover::Adopting)).map(|(_, it)| it.pair.key_pem().into())
    }
}
