//! The complete backups in a target.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use tenantry_minio::Secret;

use crate::{
    failure::{Failure, reason},
    index::{self, Entry},
    layout,
    run::{Summary, Target},
    sealed::Secrets,
    store::{CALLS_AT_ONCE, Vault},
};

/// The complete backups, oldest first. Needs no rclone.
pub async fn list(target: &Target) -> Result<Vec<Summary>, Failure> {
    let catalog = Catalog::read(&Vault::connect(target).await?).await?;
    Ok(catalog.complete.into_iter().map(|record| record.summary).collect())
}

/// The latest backup, or the latest with this name or ID, and its `kubernetes` part. Needs no rclone.
pub async fn open(target: &Target, passphrase: &Secret, backup: Option<&str>) -> Result<(Summary, Vec<u8>), Failure> {
    let vault = Vault::connect(target).await?;
    let record = Catalog::read(&vault).await?.choose(backup)?;
    let secrets = record.secrets(&vault, passphrase).await?;
    Ok((record.summary, secrets.kubernetes.into()))
}

/// A backup's `summary.json`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    pub format: u32,
    #[serde(flatten)]
    pub summary: Summary,
    pub secrets_sha256: String,
    pub buckets: BTreeMap<String, Contents>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Contents {
    pub objects: u64,
    pub bytes: u64,
    pub index_sha256: String,
}

impl Record {
    fn parse(id: &str, json: &[u8]) -> Option<Self> {
        let record: Self = serde_json::from_slice(json).ok()?;
        (record.summary.id == id && record.buckets.keys().all(|name| layout::is_bucket(name))).then_some(record)
    }

    pub fn index_digests(&self) -> BTreeMap<String, String> {
        self.buckets.iter().map(|(name, contents)| (name.clone(), contents.index_sha256.clone())).collect()
    }

    /// Also proves that the summary names the indexes that the backup was made with.
    pub async fn secrets(&self, vault: &Vault, passphrase: &Secret) -> Result<Secrets, Failure> {
        let id = &self.summary.id;
        let secrets =
            Secrets::open(id, &self.file(vault, &layout::sealed(id), &self.secrets_sha256).await?, passphrase)?;
        let is_authentic = secrets.indexes == self.index_digests();
        is_authentic.then_some(secrets).ok_or_else(|| Failure::damaged(id, "its summary was altered"))
    }

    /// Visits each entry of a bucket's index.
    pub async fn read_index(&self, vault: &Vault, bucket: &str, mut visit: impl FnMut(Entry)) -> Result<(), Failure> {
        let Some(contents) = self.buckets.get(bucket) else { return Ok(()) };
        let path = layout::index(&self.summary.id, bucket);
        let file = self.file(vault, &path, &contents.index_sha256).await?;
        let outcome = index::read(&file).try_for_each(|entry| entry.map(&mut visit));
        outcome.map_err(|_| Failure::damaged(&self.summary.id, &format!("{path} has an entry that cannot be used")))
    }

    async fn file(&self, vault: &Vault, path: &str, sha256: &str) -> Result<Vec<u8>, Failure> {
        match vault.get(path).await? {
            Some(file) if layout::sha256(&file) == sha256 => Ok(file),
            Some(_) => Err(Failure::damaged(&self.summary.id, &format!("{path} was altered"))),
            None => Err(Failure::damaged(&self.summary.id, &format!("{path} is missing"))),
        }
    }
}

#[derive(Debug, Default)]
pub struct Catalog {
    /// Oldest first.
    pub complete: Vec<Record>,
    /// The runs whose summary is there, and cannot be read.
    pub unreadable: BTreeSet<String>,
    /// The runs with no summary: unfinished ones, and expired ones whose objects later backups still use.
    pub others: BTreeSet<String>,
}

impl Catalog {
    pub async fn read(vault: &Vault) -> Result<Self, Failure> {
        let fetch = |id: String| async move { vault.get(&layout::summary(&id)).await.map(|json| (id, json)) };
        let mut summaries = stream::iter(vault.runs().await?).map(fetch).buffered(CALLS_AT_ONCE);
        let mut catalog = Self::default();
        while let Some((id, json)) = summaries.try_next().await? {
            let Some(json) = json else {
                catalog.others.insert(id);
                continue;
            };
            layout::refuse_later_format(&json)?;
            match Record::parse(&id, &json) {
                Some(record) => catalog.complete.push(record),
                None => catalog.unreadable.extend([id]),
            }
        }
        catalog.complete.sort_by_key(|record| record.summary.started_at);
        Ok(catalog)
    }

    /// Never gives an older backup in place of one that is damaged.
    pub fn choose(self, wanted: Option<&str>) -> Result<Record, Failure> {
        let is_wanted = |id: &str, name: &str| wanted.is_none_or(|wanted| wanted == id || wanted == name);
        let found = self.complete.into_iter().rfind(|it| is_wanted(&it.summary.id, &it.summary.name));
        let damaged = self.unreadable.iter().rfind(|id| is_wanted(id, id.split_once('-').unwrap_or_default().1));
        if let Some(id) = damaged.filter(|id| found.as_ref().is_none_or(|found| found.summary.id < **id)) {
            return Err(Failure::damaged(id, "its summary cannot be read"));
        }
        found.ok_or_else(|| {
            let named = wanted.map(|name| format!(" called {name:?}")).unwrap_or_default();
            let remedy = "Check the bucket and the prefix, and see what `kubectl tenantry backups` lists.";
            Failure::lasting(reason::BACKUP_NOT_FOUND, format!("The target has no complete backup{named}. {remedy}"))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn choose(wanted: Option<&str>, unreadable: &[&str]) -> String {
        let record = |id: &str| Record {
            summary: Summary { id: id.into(), name: id.split_once('-').unwrap().1.into(), ..Summary::default() },
            ..Record::default()
        };
        let complete = ["1-a", "2-a", "3-b"].map(record).into();
        let catalog =
            Catalog { complete, unreadable: unreadable.iter().map(|&id| id.into()).collect(), others: [].into() };
        catalog.choose(wanted).map_or_else(|failure| failure.reason, |record| record.summary.id)
    }

    #[test]
    fn the_latest_match_is_chosen_and_a_damaged_one_is_not_passed_over() {
        assert_eq!(choose(None, &["0-c"]), "3-b");
        assert_eq!(choose(Some("a"), &["4-c"]), "2-a");
        assert_eq!(choose(Some("1-a"), &[]), "1-a");
        assert_eq!(choose(Some("c"), &[]), reason::BACKUP_NOT_FOUND);
        assert_eq!(choose(None, &["4-c"]), reason::BACKUP_DAMAGED);
        assert_eq!(choose(Some("a"), &["4-a"]), reason::BACKUP_DAMAGED);
    }
}
