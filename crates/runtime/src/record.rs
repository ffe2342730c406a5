//! What a controller must remember about a Tenant, in a Secret that outlives it.

use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::api::{Patch, PatchParams};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::json;
use tenantry_api::names::{self, Names};

use crate::{Context, Doing, Error};

/// The [`names::ROLE`] of the further Secrets of a record that one Secret cannot hold.
pub const RECORD_PART: &str = "record-part";
/// The key under which a Secret holds a record.
pub const KEY: &str = "record.json";

/// A controller's record. It is stored as one JSON object: its own fields, and `version`.
pub trait Record: Serialize + DeserializeOwned + Clone + PartialEq {
    /// The format's version. Every earlier version must stay readable.
    const VERSION: u32;
}

/// A record as the API server holds it.
#[derive(Clone, Debug)]
pub struct Stored<R> {
    value: Option<R>,
    resource_version: Option<String>,
}

impl<R> Stored<R> {
    /// The record, unless there is none yet.
    pub fn get(&self) -> Option<&R> {
        self.value.as_ref()
    }

    /// That of its Secret, unless there is none yet.
    pub fn resource_version(&self) -> Option<&str> {
        self.resource_version.as_deref()
    }
}

impl Context {
    /// Reads this controller's record from the API server, never from a cache.
    pub async fn load_record<R: Record>(&self) -> Result<Stored<R>, Error> {
        *self.worker.kept_record.lock() = None;
        let name = self.record_name();
        let Some(secret) = self.api::<Secret>().get_opt(&name).await.doing(|| format!("read Secret {name}"))? else {
            return Ok(Stored { value: None, resource_version: None });
        };
        if names::made_for(&secret.metadata) != Some(&self.tenant.qualified_name()) {
            return Err(Error::Foreign { kind: "Secret".into(), name });
        }
        let bytes = secret.data.and_then(|mut data| data.remove(KEY)).unwrap_or_default().0;
        let value = decode(&bytes).map_err(|problem| Error::Record { name, problem })?;
        Ok(Stored { value: Some(value), resource_version: secret.metadata.resource_version })
    }

    /// Writes the record if it differs. It fails with a conflict if the Secret changed since `stored` was read.
    pub async fn store_record<R: Record>(&self, stored: &mut Stored<R>, value: &R) -> Result<(), Error> {
        if stored.get() == Some(value) {
            return Ok(());
        }
        let name = self.record_name();
        let bytes = encode(&name, value)?;
        let metadata = match &stored.resource_version {
            None => self.create_kept_secret(&name, "record", [(KEY.into(), bytes)].into()).await?,
            Some(version) => {
                let patch = json!({"metadata": {"resourceVersion": version}, "data": {KEY: ByteString(bytes)}});
                let params = PatchParams { field_manager: Some(self.field_manager().into()), ..Default::default() };
                let written = self.api::<Secret>().patch_metadata(&name, &params, &Patch::Merge(patch)).await;
                written.doing(|| format!("write Secret {name}"))?.metadata
            }
        };
        *stored = Stored { value: Some(value.clone()), resource_version: metadata.resource_version };
        Ok(())
    }

    /// Has a pass start if the record becomes other than `stored`, until it is next loaded.
    pub fn watch_record<R>(&self, stored: &Stored<R>) {
        *self.worker.kept_record.lock() = Some((self.record_name(), stored.resource_version.clone()));
    }

    /// The name of the Secret with this controller's record.
    pub fn record_name(&self) -> String {
        Names { tenant: &self.tenant.qualified_name(), ..Names::of(&self.tenant) }.record(self.worker.owner.name())
    }
}

/// A record as it is stored, with its version. `name` is its Secret's.
pub fn encode<R: Record>(name: &str, record: &R) -> Result<Vec<u8>, Error> {
    #[derive(Serialize)]
    struct Versioned<'a, R> {
        version: u32,
        #[serde(flatten)]
        record: &'a R,
    }
    serde_json::to_vec(&Versioned { version: R::VERSION, record })
        .map_err(|error| Error::Record { name: name.into(), problem: format!("cannot be encoded: {error}") })
}

/// Reads a record of this version or an earlier one. The error completes "the record ...".
pub fn decode<R: Record>(bytes: &[u8]) -> Result<R, String> {
    #[derive(Deserialize)]
    struct Header {
        version: u32,
    }
    // serde's own message quotes the offending value, which could be a credential.
    let damaged = |error: serde_json::Error| {
        format!("is damaged at line {}, column {}; restore it from a backup", error.line(), error.column())
    };
    let Header { version } = serde_json::from_slice(bytes).map_err(damaged)?;
    if version > R::VERSION {
        return Err(format!(
            "has version {version}, and this operator reads up to {}; upgrade the operator",
            R::VERSION
        ));
    }
    serde_json::from_slice(bytes).map_err(damaged)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Sample {
        count: u32,
    }

    impl Record for Sample {
        const VERSION: u32 = 1;
    }

    #[test]
    fn a_record_carries_its_version() {
        let bytes = encode("sample", &Sample { count: 3 }).unwrap();
        assert_eq!(bytes, br#"{"version":1,"count":3}"#);
        assert_eq!(decode(&bytes), Ok(Sample { count: 3 }));
    }

    #[test]
    fn a_newer_or_damaged_record_is_refused_without_being_quoted() {
        assert!(decode::<Sample>(br#"{"version":2,"count":3}"#).unwrap_err().contains("upgrade the operator"));
        let damaged = decode::<Sample>(br#"{"version":1,"count":"hunter2"}"#).unwrap_err();
        assert!(damaged.contains("restore it") && !damaged.contains("hunter2"), "{damaged}");
        assert!(decode::<Sample>(b"").is_err());
    }
}
