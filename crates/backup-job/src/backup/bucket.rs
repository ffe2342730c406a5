//! Backs up one bucket's objects.
//!
//! The index is written twice: as a plan before anything is copied, and again when every copy is confirmed. The plan
//! tells a resumed run which version of an object a copy that it finds was made from.

use std::collections::{BTreeMap, BTreeSet};

use tenantry_minio::object::{Object, plain_etag};

use super::{
    omissions::{Omission, Omissions},
    plan::{self, Stored, needs_copy},
};
use crate::{
    catalog::{Contents, Record},
    failure::{Failure, reason, some_of},
    index::{self, Entry},
    layout,
    mover::{Manner, Mover},
    run::Run,
    store::{Deployment, Vault},
};

const TRIES: usize = 3;

pub struct Bucket<'a> {
    pub run: &'a Run,
    pub source: &'a Deployment,
    pub vault: &'a Vault,
    pub id: &'a str,
    pub name: &'a str,
}

/// An index as it was written to the target.
pub struct Written {
    pub contents: Contents,
    pub is_final: bool,
    /// They are not if the target encrypts with a KMS.
    etags_are_md5: bool,
}

fn has_customer_key(object: &Object) -> bool {
    object.headers.contains_key("x-amz-server-side-encryption-customer-algorithm")
}

impl Bucket<'_> {
    /// `earlier` is the latest backup that has this bucket.
    pub async fn plan(&self, earlier: Option<&Record>, omissions: &mut Omissions) -> Result<Written, Failure> {
        let mut entries = self.list(omissions).await?;
        if let Some(earlier) = earlier {
            self.reuse(earlier, &mut entries).await?;
        }
        let room = layout::MAX_KEY_BYTES.saturating_sub(self.vault.key(&layout::objects(self.id, self.name)).len());
        plan::place(&mut entries, self.id, room);
        self.resume(&mut entries).await?;
        let written = self.write(&entries).await?;
        self.run.report(|progress| {
            progress.objects += written.contents.objects;
            progress.bytes += written.contents.bytes;
            for entry in entries.iter().filter(|entry| needs_copy(entry)) {
                progress.objects_to_copy += 1;
                progress.bytes_to_copy += entry.size;
            }
        });
        Ok(written)
    }

    async fn list(&self, omissions: &mut Omissions) -> Result<Vec<Entry>, Failure> {
        let (mut entries, mut has_unreadable) = (Vec::new(), false);
        let visit = |object| match has_customer_key(&object) {
            true => has_unreadable = true,
            false => entries.push(Entry::new(object)),
        };
        self.source.list(self.name, "", visit).await?;
        if has_unreadable {
            omissions.note(Omission::CustomerKeys, self.name);
        }
        entries.sort_unstable_by(|a, b| a.key.cmp(&b.key));
        entries.dedup_by(|a, b| a.key == b.key);
        Ok(entries)
    }

    /// Uses an earlier backup's copies, where the object is unchanged and the target still has the copy.
    async fn reuse(&self, earlier: &Record, entries: &mut [Entry]) -> Result<(), Failure> {
        match earlier.read_index(self.vault, self.name, |entry| plan::inherit(entries, entry)).await {
            // What a damaged index does not tell is copied again.
            Err(failure) if failure.reason != reason::BACKUP_DAMAGED => return Err(failure),
            _ => {}
        }
        let runs: BTreeSet<_> = entries.iter().filter(|it| !it.run.is_empty()).map(|it| it.run.clone()).collect();
        let mut intact = vec![false; entries.len()];
        for run in runs {
            let visit = |position: usize, entry: &mut Entry, copy: &Object| {
                if let Some(is_intact) = intact.get_mut(position) {
                    *is_intact = (copy.size, &copy.etag) == (entry.size, &entry.stored_etag);
                }
            };
            self.vault.find_copies(&run, self.name, entries, visit).await?;
        }
        for (entry, _) in entries.iter_mut().zip(intact).filter(|(_, is_intact)| !is_intact) {
            entry.stored_etag.clear();
            // A digest that was learnt from the lost copy says nothing of the source's ETag.
            if entry.md5 != entry.etag {
                entry.md5.clear();
            }
        }
        Ok(())
    }

    /// Keeps the copies that an interrupted try made of objects that are still the same, and removes its others.
    async fn resume(&self, entries: &mut [Entry]) -> Result<(), Failure> {
        let path = layout::index(self.id, self.name);
        let Some(plan) = self.vault.get(&path).await? else { return Ok(()) };
        // Writing it again shows what kind of ETags the target gives.
        let etags_are_md5 = self.vault.put(&path, &plan).await? == plain_etag(&plan);
        let is_unchanged = |planned: Entry| {
            let position = index::position(entries, &planned.key)?;
            planned.is_same_version(entries.get(position)?).then_some(position)
        };
        let unchanged: BTreeSet<_> = index::read(&plan).map_while(Result::ok).filter_map(is_unchanged).collect();
        let mut stale = Vec::new();
        let visit = |position: usize, entry: &mut Entry, copy: &Object| {
            if !(unchanged.contains(&position) && Stored::new(copy, etags_are_md5).confirm(entry)) {
                stale.push(entry.path(self.name));
            }
        };
        let unwanted = self.vault.find_copies(self.id, self.name, entries, visit).await?;
        self.vault.remove([stale, unwanted].concat()).await
    }

    /// Copies what the plan lacks, until the target's listing matches the source's.
    pub async fn copy(&self, mover: &Mover<'_>, plan: &Written, omissions: &mut Omissions) -> Result<Written, Failure> {
        let mut entries = self.read(plan).await?;
        let (mut trouble, mut unchanged) = (None, Vec::new());
        for attempt in 0..TRIES {
            self.run.enter("Copying");
            let manner = |entry: &Entry| Manner { has_opaque_etag: entry.md5.is_empty(), ..Manner::default() };
            let work = entries.iter().filter(|entry| needs_copy(entry)).map(|entry| (manner(entry), entry)).collect();
            trouble = mover.copy(self.name, self.name, work, (attempt == 0).then_some(entries.len())).await?;
            self.run.enter("Verifying");
            unchanged = self.verify(&mut entries, plan.etags_are_md5).await?;
            if !entries.iter().any(needs_copy) {
                return self.write(&entries).await;
            }
        }
        if !unchanged.is_empty() {
            let (keys, bucket) = (some_of(&unchanged), self.name);
            let message = format!(
                "The target's listing does not match the source's for {keys} in bucket {bucket}. Check that these can \
                 be read, and that nothing else changes the target."
            );
            return Err(trouble.unwrap_or_else(|| Failure::transient(reason::VERIFICATION_FAILED, message)));
        }
        omissions.note(Omission::Changing, self.name);
        entries.retain(|entry| !needs_copy(entry));
        self.write(&entries).await
    }

    /// Confirms the copies that match, and asks the source about the rest. Gives the keys that it cannot excuse.
    async fn verify(&self, entries: &mut Vec<Entry>, etags_are_md5: bool) -> Result<Vec<String>, Failure> {
        let mut differing = BTreeMap::new();
        let visit = |_, entry: &mut Entry, copy: &Object| {
            let copy = Stored::new(copy, etags_are_md5);
            if needs_copy(entry) && !copy.confirm(entry) {
                differing.insert(entry.key.clone(), copy);
            }
        };
        self.vault.find_copies(self.id, self.name, entries, visit).await?;
        let mut gone: BTreeSet<_> = entries.iter().filter(|it| needs_copy(it)).map(|it| it.key.clone()).collect();
        let mut unchanged = Vec::new();
        if gone.is_empty() {
            return Ok(unchanged);
        }
        let visit = |object: Object| {
            if !has_customer_key(&object)
                && gone.remove(&object.key)
                && let Some(entry) = index::find(entries, &object.key)
            {
                match Entry::new(object) {
                    now if now.is_same_version(entry) => unchanged.push(now.key),
                    now => plan::follow(entry, now, differing.get(&entry.key)),
                }
            }
        };
        self.source.list(self.name, "", visit).await?;
        entries.retain(|entry| !gone.contains(&entry.key));
        Ok(unchanged)
    }

    async fn read(&self, written: &Written) -> Result<Vec<Entry>, Failure> {
        let file = self.vault.get(&layout::index(self.id, self.name)).await?;
        let file = file.filter(|file| layout::sha256(file) == written.contents.index_sha256);
        file.and_then(|file| index::read(&file).collect::<Result<_, _>>().ok()).ok_or_else(|| self.bad_index())
    }

    async fn write(&self, entries: &[Entry]) -> Result<Written, Failure> {
        let file = index::write(entries).map_err(|_| self.bad_index())?;
        let etag = self.vault.put(&layout::index(self.id, self.name), &file).await?;
        let bytes = entries.iter().map(|entry| entry.size).sum();
        Ok(Written {
            contents: Contents { objects: entries.len() as u64, bytes, index_sha256: layout::sha256(&file) },
            is_final: !entries.iter().any(needs_copy),
            etags_are_md5: etag == plain_etag(&file),
        })
    }

    fn bad_index(&self) -> Failure {
        let message = format!(
            "The index of bucket {} does not read back. Check that nothing else changes the target.",
            self.name
        );
        Failure::transient(reason::VERIFICATION_FAILED, message)
    }
}
