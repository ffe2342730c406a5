//! The Secrets and ConfigMaps that a Tenant's entries name.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use tenantry_runtime::{Connection, Context, Error, Source, text::some_of};

use crate::{
    Problem, Reason, Record,
    concurrent::all,
    generate,
    validate::{remote_references, secret_references},
};

/// A Secret may have any number of keys, and a message must stay short.
const MAX_KEYS_LISTED: usize = 12;

type Read = Result<Option<Arc<Source>>, Problem>;

#[derive(Default)]
pub struct Sources {
    secrets: BTreeMap<String, Read>,
    config_maps: BTreeMap<String, Read>,
}

impl Sources {
    /// Reads them all, and generates the Secrets that ask for it. One that cannot be had fails only its own entries.
    pub(crate) async fn read(cx: &Context, connection: &Connection, record: &Record) -> Self {
        let spec = &cx.tenant.spec;
        let mut seen = BTreeSet::new();
        let mut references = secret_references(spec);
        references.extend(remote_references(spec));
        references.retain(|it| seen.insert(it.name));
        let secrets = all(&references, |reference| async move {
            let read = match reference.generate && !connection.info.services.has_ldap() {
                true => generate::secret(cx, reference, connection, record).await,
                false => cx.secret(reference.name).await.map_err(unreadable),
            };
            (reference.name.to_owned(), read)
        })
        .await;

        let sources = spec.policies.iter().filter_map(|policy| policy.document_from.as_ref());
        let names = Vec::from_iter(sources.map(|it| it.config_map_key_ref.name.clone()).collect::<BTreeSet<_>>());
        let config_maps =
            all(&names, |name| async move { (name.clone(), cx.config_map(name).await.map_err(unreadable)) }).await;
        Self { secrets: secrets.into_iter().collect(), config_maps: config_maps.into_iter().collect() }
    }

    pub fn add_secret(&mut self, name: &str, content: Source) {
        self.secrets.insert(name.into(), Ok(Some(Arc::new(content))));
    }

    pub(crate) fn refuse_secret(&mut self, name: &str, problem: Problem) {
        self.secrets.insert(name.into(), Err(problem));
    }

    pub fn add_config_map(&mut self, name: &str, content: Source) {
        self.config_maps.insert(name.into(), Ok(Some(Arc::new(content))));
    }

    pub(crate) fn secret(&self, name: &str) -> Result<&Source, Problem> {
        found(self.secrets.get(name))?.ok_or_else(|| {
            Reason::SecretNotFound
                .because(format!("Secret {name} not found; create it in the Tenant's namespace, or set generate: true"))
        })
    }

    pub(crate) fn config_map(&self, name: &str) -> Result<&Source, Problem> {
        found(self.config_maps.get(name))?.ok_or_else(|| {
            Reason::ConfigMapNotFound
                .because(format!("ConfigMap {name} not found; create it in the Tenant's namespace"))
        })
    }
}

fn found(read: Option<&Read>) -> Result<Option<&Source>, Problem> {
    read.map_or(Ok(None), |read| read.as_ref().map(Option::as_deref).map_err(Problem::clone))
}

pub fn unreadable(error: Error) -> Problem {
    let reason = match error {
        Error::TooLarge(_) => Reason::LimitExceeded,
        _ if error.needs_a_person() => Reason::ApiRefused,
        _ => Reason::ApiUnavailable,
    };
    reason.because(error.to_string())
}

pub fn list_keys(source: &Source) -> String {
    let keys = Vec::from_iter(source.data.keys().map(String::as_str));
    if keys.is_empty() { "no keys".into() } else { format!("keys {}", some_of(&keys, MAX_KEYS_LISTED)) }
}
