//! What the source has and a backup lacks.

use std::collections::BTreeMap;

use tenantry_minio::{Error, Files};

use crate::{failure::some_of, store::Deployment};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Omission {
    CustomerKeys,
    Changing,
    NoMatch,
    OlderVersions,
    PerhapsOlderVersions,
    Locks,
    Replication,
    Tiers,
}

impl Omission {
    fn sentence(self) -> &'static str {
        match self {
            Self::CustomerKeys => "Objects that are encrypted with a client's own key (SSE-C) are left out, in",
            Self::Changing => "Objects that were replaced during every try to copy them are left out, in",
            Self::NoMatch => "No bucket is backed up for",
            Self::OlderVersions => "Older versions of objects are left out, in",
            Self::PerhapsOlderVersions => "Versioning is on, and any older versions of objects are left out, in",
            Self::Locks => "The legal holds and retention dates of objects are left out, in",
            Self::Replication => "Replication rules are not restored, for",
            Self::Tiers => "Tiers are left out, though the objects in them are copied, for",
        }
    }
}

/// The buckets that each omission concerns.
#[derive(Default)]
pub struct Omissions(BTreeMap<Omission, Vec<String>>);

impl Omissions {
    pub fn note(&mut self, omission: Omission, bucket: &str) {
        self.0.entry(omission).or_default().push(bucket.into());
    }

    pub async fn inspect(&mut self, source: &Deployment, bucket: &str, settings: &Files) -> Result<(), Error> {
        let has = |file: &str, text: &str| settings.get(file).is_some_and(|it| it.contains(text));
        if has("versioning.xml", "<Status>") {
            match source.client.has_older_versions(bucket).await? {
                Some(true) => self.note(Omission::OlderVersions, bucket),
                None => self.note(Omission::PerhapsOlderVersions, bucket),
                Some(false) => {}
            }
        }
        for (omission, file, text) in [
            (Omission::Locks, "object-lock.xml", ">Enabled<"),
            (Omission::Replication, "replication.xml", "<Rule>"),
            (Omission::Tiers, "lifecycle.xml", "<StorageClass>"),
        ] {
            if has(file, text) {
                self.note(omission, bucket);
            }
        }
        Ok(())
    }

    pub fn into_warnings(self) -> Vec<String> {
        self.0
            .into_iter()
            .map(|(omission, buckets)| format!("{} {}.", omission.sentence(), some_of(&buckets)))
            .collect()
    }
}
