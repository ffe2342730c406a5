//! Stores the records of a Tenant's claims in Secrets `<tenant>-iam-record-<n>`. Each object has a key of its own
//! there, so a write sends only what changed, and no record spans two writes.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::{
    ResourceExt,
    api::{ListParams, Patch, PatchParams},
};
use parking_lot::Mutex;
use serde_json::json;
use tenantry_api::names::{self, Names};
use tenantry_runtime::{Context, Doing, Error, RECORD_PART, decode_record, digest, encode_record, pages};

use super::{
    object::Key,
    record::{ObjectRecord, Records},
};

/// A page then holds 5 MiB at most.
const PAGE: u32 = 5;
const GATHER_PER_JOB: Duration = Duration::from_millis(6);

pub struct Parts {
    pub records: Mutex<Records>,
    /// The Secrets that are known to be the operator's. Its lock lets one write go at a time, and the changes that
    /// gather meanwhile share the next.
    writing: tokio::sync::Mutex<BTreeSet<u32>>,
}

fn prefix(cx: &Context) -> String {
    format!("{}-", cx.record_name())
}

/// Two digests, since a team chooses the names that go into them.
fn data_key(key: &Key) -> String {
    format!("{}{}.json", digest(&(key, 1)), digest(&(key, 2)))
}

impl Parts {
    pub async fn load(cx: &Context) -> Result<Self, Error> {
        let own = Names { tenant: &cx.tenant.qualified_name(), ..Names::of(&cx.tenant) }.own_selector();
        let selector = format!("{own},{}={RECORD_PART}", names::ROLE);
        let (prefix, mut records) = (prefix(cx), Records::default());
        let read = |secret: Secret| {
            let name = secret.name_any();
            let part = name.strip_prefix(&prefix)?.parse().ok()?;
            let mut stored = secret.data.into_iter().flat_map(BTreeMap::into_values);
            let loaded = stored.try_for_each(|it| decode_record(&it.0).map(|record| records.load(part, record)));
            loaded.err().map(|problem| Error::Record { name, problem })
        };
        let params = ListParams::default().labels(&selector).limit(PAGE);
        let faults = pages::list(&cx.api(), &params, read).await.doing(|| "list the records of claims".into())?;
        faults.into_iter().next().map_or(Ok(Self { records: Mutex::new(records), writing: Default::default() }), Err)
    }

    /// Returns once an object's record would survive a crash. The write waits a little for each of the `other_jobs`,
    /// since it costs the API server as much for one record as for all of theirs.
    pub async fn save(&self, cx: &Context, key: &Key, other_jobs: usize) -> Result<(), Error> {
        let mut own = self.writing.lock().await;
        let part = self.records.lock().unsaved_part(key);
        let Some(part) = part else { return Ok(()) };
        tokio::time::sleep(GATHER_PER_JOB.saturating_mul(other_jobs.try_into().unwrap_or_default())).await;
        self.write(cx, part, &mut own).await
    }

    /// Stores every change. A Secret that cannot be written holds up no other.
    pub async fn save_all(&self, cx: &Context) -> Result<(), Error> {
        let (parts, mut outcome) = (self.records.lock().unsaved_parts(), Ok(()));
        for part in parts {
            let mut own = self.writing.lock().await;
            outcome = self.write(cx, part, &mut own).await.and(outcome);
        }
        outcome
    }

    async fn write(&self, cx: &Context, part: u32, own: &mut BTreeSet<u32>) -> Result<(), Error> {
        let keys = self.records.lock().take_unsaved(part);
        let outcome = if keys.is_empty() { Ok(()) } else { self.send(cx, part, &keys, own).await };
        self.records.lock().note_write(part, keys, outcome.is_ok());
        outcome
    }

    async fn send(&self, cx: &Context, part: u32, keys: &BTreeSet<Key>, own: &mut BTreeSet<u32>) -> Result<(), Error> {
        let (api, name) = (cx.api::<Secret>(), format!("{}{part}", prefix(cx)));
        if !own.contains(&part) {
            let found = api.get_metadata_opt(&name).await.doing(|| format!("read Secret {name}"))?;
            match found {
                Some(found) if names::made_for(&found.metadata) != Some(&cx.tenant.qualified_name()) => {
                    return Err(Error::Foreign { kind: "Secret".into(), name });
                }
                Some(_) => own.insert(part),
                None => return self.create(cx, &name, part).await,
            };
        }
        let change = |key| {
            let stored = self.records.lock().get(key).map(|it| encode_record(&name, it)).transpose()?;
            Ok((data_key(key), stored.map(ByteString)))
        };
        let patch = json!({"data": keys.iter().map(change).collect::<Result<BTreeMap<_, _>, Error>>()?});
        let params = PatchParams { field_manager: Some(cx.field_manager().into()), ..PatchParams::default() };
        match api.patch_metadata(&name, &params, &Patch::Merge(patch)).await.doing(|| format!("write Secret {name}")) {
            Err(error) if error.code() == Some(404) => self.create(cx, &name, part).await,
            outcome => outcome.map(drop),
        }
    }

    /// Makes a Secret with all of its records, which also brings back one that was deleted.
    async fn create(&self, cx: &Context, name: &str, part: u32) -> Result<(), Error> {
        let encode = |record: &ObjectRecord| Ok((data_key(&record.origin), encode_record(name, record)?));
        let data = self.records.lock().in_part(part).map(encode).collect::<Result<_, Error>>()?;
        cx.create_kept_secret(name, RECORD_PART, data).await.map(drop)
    }
}
