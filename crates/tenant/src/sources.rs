//! The Secrets and ConfigMaps that the servers' settings come from.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use tenantry_api::{Issuer, NameRef, Tenant, limits, names::Names};
use tenantry_runtime::{Context, Error, RestoreRecord, Source};

use crate::{
    keys::CLUSTER_AUTHORITY,
    problem::{Problem, Reason},
};

#[derive(Default)]
pub struct Sources {
    pub secrets: BTreeMap<String, Arc<Source>>,
    pub config_maps: BTreeMap<String, Arc<Source>>,
    /// The size of what was read. Reading stops once it is beyond the limit.
    pub bytes: usize,
}

impl Sources {
    pub async fn read(context: &Context) -> Result<Self, Error> {
        let mut sources = Self::default();
        sources.read_secrets(context, secret_names(&context.tenant)).await?;
        let references =
            context.tenant.spec.env.iter().filter_map(|it| it.value_from.as_ref()?.config_map_key_ref.as_ref());
        let config_maps: BTreeSet<_> = references.map(|it| it.name.clone()).chain([CLUSTER_AUTHORITY.into()]).collect();
        for name in config_maps {
            if sources.bytes <= limits::SOURCE_BYTES
                && let Some(map) = context.config_map(&name).await?
            {
                sources.bytes += size(&map);
                sources.config_maps.insert(name, map);
            }
        }
        Ok(sources)
    }

    pub async fn read_secrets(&mut self, context: &Context, names: Vec<String>) -> Result<(), Error> {
        for name in names {
            if self.bytes <= limits::SOURCE_BYTES
                && let Some(secret) = context.secret(&name).await?
            {
                self.bytes += size(&secret);
                self.secrets.insert(name, secret);
            }
        }
        Ok(())
    }

    /// Fails if some were left unread, since those would seem to be missing.
    pub fn need_all(&self) -> Result<(), Problem> {
        if self.bytes <= limits::SOURCE_BYTES {
            return Ok(());
        }
        Err(Reason::InvalidEnvironment.because(format!(
            "the Secrets and ConfigMaps that the servers' settings come from hold more than {} bytes, so the Tenant is \
             left untouched; name fewer or smaller ones",
            limits::SOURCE_BYTES
        )))
    }

    pub fn secret(&self, name: &str) -> Option<&Source> {
        self.secrets.get(name).map(Arc::as_ref)
    }

    pub fn need_secret(&self, name: &str, field: &str) -> Result<&Source, Problem> {
        let missing =
            || Reason::SecretNotFound.because(format!("Secret {name} not found; create it, or correct {field}"));
        self.secret(name).ok_or_else(missing)
    }

    pub fn need_config_map(&self, name: &str, field: &str) -> Result<&Source, Problem> {
        let message = || format!("ConfigMap {name} not found; create it, or correct {field}");
        self.config_maps.get(name).map(Arc::as_ref).ok_or_else(|| Reason::ConfigMapNotFound.because(message()))
    }

    #[cfg(test)]
    pub fn of(secrets: &[(&str, &[(&str, &str)])]) -> Self {
        let source = |values: &[(&str, &str)]| {
            let values: tenantry_api::StringMap =
                values.iter().map(|&(key, value)| (key.into(), value.into())).collect();
            Arc::new(Source::from(values))
        };
        Self {
            secrets: secrets.iter().map(|&(name, values)| (name.into(), source(values))).collect(),
            ..Self::default()
        }
    }
}

fn size(source: &Source) -> usize {
    source.data.iter().map(|(key, value)| key.len() + value.len()).sum()
}

/// A certificate is parsed as often as it is listed, so it counts as often towards the limit.
fn secret_names(tenant: &Tenant) -> Vec<String> {
    let (spec, names) = (&tenant.spec, Names::of(tenant));
    let certificates = [&spec.external_cert_secret, &spec.external_ca_cert_secret, &spec.external_client_cert_secrets];
    let mut wanted = vec![names.root_secret(), names.metrics_secret(), names.takeover_secret()];
    wanted.extend(spec.restore_from.iter().map(|_| RestoreRecord::secret(names)));
    wanted.extend(spec.sftp().then(|| names.sftp_secret()));
    wanted.extend(spec.configuration.iter().chain(&spec.creds_secret).filter_map(NameRef::get).map(String::from));
    wanted.extend(spec.root_credentials.iter().map(|it| it.name.clone()));
    let references = spec.env.iter().filter_map(|it| it.value_from.as_ref()?.secret_key_ref.as_ref());
    wanted.extend(references.map(|it| it.name.clone()).collect::<BTreeSet<_>>());
    wanted
        .extend(certificates.into_iter().flatten().chain(&spec.external_client_cert_secret).map(|it| it.name.clone()));
    wanted.extend(spec.setting_secrets().into_iter().map(|(name, _)| name).collect::<BTreeSet<_>>());
    wanted.extend(spec.built_in_kms().map(|_| names.encryption_key_secret()));
    if let Some(kes) = &spec.kes {
        wanted.extend([names.kes_identity_secret(), names.authority_secret()]);
        wanted.extend(kes.kes_secret.get().map(String::from));
        wanted.extend(kes.external_cert_secret.iter().map(|it| it.name.clone()));
    }
    match spec.issuer() {
        Some(Issuer::Internal) => wanted.push(names.authority_secret()),
        Some(Issuer::CertManager) => wanted.push(names.cert_manager_secret()),
        _ => {}
    }
    wanted
}
