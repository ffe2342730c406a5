//! Where a Tenant's own pass keeps its record.

use std::time::Duration;

use futures::future::{BoxFuture, FutureExt};
use tenantry_runtime::{Connection, Context, Error, Stored};

use crate::{Record, Store, external};

/// How long calls to other sites may go on while an edit waits. A call that works has finished by then.
const REMOTE_GRACE: Duration = Duration::from_secs(2);

pub struct SecretStore<'a> {
    pub cx: &'a Context,
    pub stored: Stored<Record>,
    pub connection: Option<&'a Connection>,
    /// Whether an earlier pass read the record.
    pub is_cached: bool,
}

impl SecretStore<'_> {
    /// After a refusal the pass still revokes access, and its last write of the record reports the refusal.
    pub async fn save_if_allowed(&mut self, record: &Record) -> Result<(), Error> {
        match self.save(record).await {
            Err(error) if error.needs_a_person() => tracing::debug!("{error}"),
            outcome => outcome?,
        }
        Ok(())
    }
}

impl Store for SecretStore<'_> {
    async fn save(&mut self, record: &Record) -> Result<(), Error> {
        self.cx.store_record(&mut self.stored, record).await
    }

    async fn confirm(&self) -> Result<(), Error> {
        if self.is_cached && self.cx.load_record::<Record>().await?.resource_version() != self.stored.resource_version()
        {
            return Err(Error::Outdated);
        }
        if let Some(connection) = self.connection {
            external::confirm_deployment(self.cx, connection).await?;
        }
        self.cx.confirm().await
    }

    fn is_superseded(&self) -> bool {
        self.cx.is_superseded()
    }

    fn edited(&self) -> BoxFuture<'static, ()> {
        let changed = self.cx.changed();
        tokio::time::sleep(REMOTE_GRACE).then(|()| changed).boxed()
    }
}
