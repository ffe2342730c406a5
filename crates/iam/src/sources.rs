//! The Secrets and ConfigMaps that a Tenant's entries name.

use std::{collections::BTreeMap, sync::Arc};

use tenantry_runtime::{Error, Source, text::some_of};

use crate::{Problem, Reason};

/// A Secret may have any number of keys, and a message must stay short.
const MAX_KEYS_LISTED: usize = 12;

/// Secrets or ConfigMaps that are applied along with the Tenant, by name.
pub type Supplied = BTreeMap<String, Source>;

type Read = Result<Option<Arc<Source>>, Problem>;

#[derive(Default)]
pub struct Sources {
    pub(crate) secrets: BTreeMap<String, Read>,
    pub(crate) config_maps: BTreeMap<String, Read>,
}

impl Sources {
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
