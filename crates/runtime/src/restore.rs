//! How far a Tenant's `restoreFrom` has come. The tenant controller begins the record, the backup controller carries it
//! on, and the IAM controller waits for its end.

use serde::{Deserialize, Serialize};
use tenantry_api::{backup::RestoreStatus, names::Names};

use crate::{Context, Error, Owner, Record, Source, record};

/// The backup controller's record.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RestoreRecord {
    /// What is under way.
    pub step: RestoreStep,
    /// The backup that was chosen, and what came of it.
    pub status: RestoreStatus,
}

/// The steps of a restore, in their order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum RestoreStep {
    /// No server starts until the backup's Secrets are there, or else new ones would be generated in their place.
    #[default]
    Secrets,
    /// The servers run, and are being filled.
    Data,
    /// Everything is back, and verified.
    Done,
}

impl Record for RestoreRecord {
    const VERSION: u32 = 1;
}

impl RestoreRecord {
    /// The name of its Secret.
    pub fn secret(names: Names<'_>) -> String {
        names.record(Owner::Backup.name())
    }

    /// The key and the value in its Secret.
    pub fn encode(&self, names: Names<'_>) -> Result<(String, String), Error> {
        Ok((record::KEY.into(), String::from_utf8_lossy(&record::encode(&Self::secret(names), self)?).into()))
    }

    /// Reads it from its Secret.
    pub fn decode(names: Names<'_>, secret: &Source) -> Result<Self, Error> {
        let name = Self::secret(names);
        if secret.made_for.as_deref() != Some(names.tenant) {
            return Err(Error::Foreign { kind: "Secret".into(), name });
        }
        let bytes = secret.data.get(record::KEY).map(Vec::as_slice).unwrap_or_default();
        record::decode(bytes).map_err(|problem| Error::Record { name, problem })
    }
}

impl Context {
    /// Whether a restore is under way, or may be about to begin. A new pass starts when that changes.
    pub async fn is_restoring(&self) -> Result<bool, Error> {
        let names = Names::of(&self.tenant);
        if self.tenant.spec.restore_from.is_none() {
            return Ok(false);
        }
        Ok(match self.secret(&RestoreRecord::secret(names)).await? {
            Some(secret) => RestoreRecord::decode(names, &secret)?.step != RestoreStep::Done,
            None => self.secret(&names.record(Owner::Tenant.name())).await?.is_none(),
        })
    }
}
