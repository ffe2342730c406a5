//! Restores the objects of one bucket, and checks them against the index.

use std::collections::BTreeSet;

use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use tenantry_minio::{
    Error,
    object::{Object, tagging_header},
};

use super::plan::{self, Condition, Existing, Step};
use crate::{
    failure::{Failure, reason, some_of},
    index::{self, Entry},
    mover::{Manner, Mover},
    run::Run,
    store::{CALLS_AT_ONCE, Deployment, LONG_DEADLINE, Vault, of_tenant, persist},
};

const TRIES: usize = 3;

pub struct Objects<'a> {
    pub run: &'a Run,
    pub tenant: &'a Deployment,
    pub vault: &'a Vault,
    pub mover: &'a Mover<'a>,
    /// The bucket's name in the backup, and in the Tenant.
    pub bucket: &'a str,
    pub into: &'a str,
    pub prefix: &'a str,
    pub existing: Existing,
}

/// What became of the objects of all buckets so far.
#[derive(Default)]
pub struct Tally {
    pub objects: u64,
    pub bytes: u64,
    pub skipped: u64,
    pub unproven: u64,
    /// Objects whose content and tags are right, and whose headers MinIO does not store as they were.
    pub reworded: u64,
    /// Each is `bucket/key`.
    pub damaged: Vec<String>,
}

/// How far one object has come.
#[derive(Clone)]
struct State {
    step: Step,
    condition: Condition,
    has_opaque_etag: bool,
    has_tags: bool,
    /// When the object that is to be overwritten was written.
    replaces: Option<Timestamp>,
    /// The ETag of an object whose headers have to be replaced.
    wrong_headers: Option<Box<str>>,
}

impl State {
    fn is_open(&self) -> bool {
        self.step == Step::Finish || self.step == Step::Copy && self.condition != Condition::Damaged
    }
}

impl Objects<'_> {
    /// What is intact is restored even if other objects are damaged.
    pub async fn restore(&self, mut entries: Vec<Entry>, tally: &mut Tally) -> Result<(), Failure> {
        self.run.enter("Listing");
        let mut states = self.inspect_copies(&mut entries).await?;
        self.compare(&entries, &mut states, |_| true, plan::before_copy).await?;
        self.run.report(|progress| {
            for (entry, _) in
                entries.iter().zip(&states).filter(|(it, state)| state.step != Step::Copy || it.is_folder())
            {
                progress.objects_to_copy = progress.objects_to_copy.saturating_sub(1);
                progress.bytes_to_copy = progress.bytes_to_copy.saturating_sub(entry.size);
            }
        });

        let mut trouble = None;
        for attempt in 0..TRIES {
            if states.iter().any(|state| state.is_open() && state.step == Step::Copy) {
                self.run.enter("Copying");
                trouble = self.copy(&entries, &states, attempt == 0).await?;
                self.run.enter("Verifying");
                self.compare(&entries, &mut states, State::is_open, plan::after_copy).await?;
            }
            if states.iter().any(|state| state.step == Step::Finish) {
                self.each(&entries, &states, Step::Finish).await?;
                self.compare(&entries, &mut states, |it| it.step == Step::Finish, plan::after_copy).await?;
            }
        }

        let mut wrong = Vec::new();
        for (entry, state) in entries.into_iter().zip(states) {
            match state.step {
                Step::Done | Step::Finish if state.has_tags => {
                    tally.reworded += u64::from(state.step == Step::Finish);
                    tally.objects += 1;
                    tally.bytes += entry.size;
                    tally.unproven += u64::from(state.condition == Condition::Unproven);
                }
                Step::Skipped => tally.skipped += 1,
                Step::Copy if state.condition == Condition::Damaged => {
                    tally.damaged.push(format!("{}/{}", self.bucket, entry.key));
                }
                _ => wrong.push(entry.key),
            }
        }
        if wrong.is_empty() {
            return Ok(());
        }
        let (keys, bucket) = (some_of(&wrong), self.into);
        let message = format!(
            "After the restore, the listing of bucket {bucket} does not match the backup for {keys}. Check that \
             nothing else writes these keys, and that no object is named like a directory above them."
        );
        Err(trouble.unwrap_or_else(|| Failure::lasting(reason::VERIFICATION_FAILED, message)))
    }

    /// Looks for each entry's bytes in the target.
    async fn inspect_copies(&self, entries: &mut [Entry]) -> Result<Vec<State>, Failure> {
        let unseen = |entry: &Entry| {
            let condition = if entry.is_folder() { Condition::Intact } else { Condition::Damaged };
            State {
                step: Step::Copy,
                condition,
                has_opaque_etag: false,
                has_tags: false,
                replaces: None,
                wrong_headers: None,
            }
        };
        let mut states: Vec<_> = entries.iter().map(unseen).collect();
        let runs: BTreeSet<_> = entries.iter().filter(|it| !it.is_folder()).map(|it| it.run.clone()).collect();
        for run in runs {
            let visit = |position: usize, entry: &mut Entry, copy: &Object| {
                if let Some(state) = states.get_mut(position) {
                    (state.condition, state.has_opaque_etag) = (plan::condition(entry, copy), copy.etag != entry.md5);
                }
            };
            self.vault.find_copies(&run, self.bucket, entries, visit).await?;
        }
        Ok(states)
    }

    /// Lists the Tenant's bucket, and decides the next step of each chosen object that is there.
    async fn compare(
        &self,
        entries: &[Entry],
        states: &mut [State],
        is_chosen: fn(&State) -> bool,
        decide: fn(&Entry, &Entry, Existing) -> Step,
    ) -> Result<(), Failure> {
        let visit = |object: Object| {
            let known = index::position(entries, &object.key).and_then(|at| entries.get(at).zip(states.get_mut(at)));
            if let Some((entry, state)) = known.filter(|(_, it)| is_chosen(it) && it.replaces != Some(object.modified))
            {
                let found = Entry::new(object);
                state.step = decide(entry, &found, self.existing);
                state.replaces = (state.step == Step::Copy).then_some(found.modified);
                state.has_tags = entry.tags == found.tags;
                state.wrong_headers = (!plan::has_headers(entry, &found)).then(|| found.etag.into());
            }
        };
        self.tenant.list(self.into, self.prefix, visit).await
    }

    async fn copy(&self, entries: &[Entry], states: &[State], is_first: bool) -> Result<Option<Failure>, Failure> {
        let mut work = Vec::new();
        for (entry, state) in entries.iter().zip(states) {
            if state.step == Step::Copy && state.is_open() && !entry.is_folder() {
                let manner = Manner {
                    has_opaque_etag: state.has_opaque_etag,
                    spares_existing: self.existing != Existing::Overwrite,
                    is_marked_unfinished: plan::needs_finishing(entry),
                };
                work.push((manner, entry));
            }
        }
        let trouble = self.mover.copy(self.bucket, self.into, work, is_first.then_some(entries.len())).await?;
        self.each(entries, states, Step::Copy).await?;
        Ok(trouble)
    }

    /// Makes the calls that rclone cannot, for the objects that are at one step.
    async fn each(&self, entries: &[Entry], states: &[State], step: Step) -> Result<(), Failure> {
        let positions: Vec<_> = states.iter().enumerate().filter(|(_, it)| it.step == step).map(|(at, _)| at).collect();
        let call = |position: usize| async move {
            match (entries.get(position).zip(states.get(position)), step) {
                (Some((entry, state)), Step::Finish) => persist(|| self.finish(entry, state)).await,
                (Some((entry, _)), _) if entry.is_folder() => persist(|| self.make_folder(entry)).await,
                _ => Ok(()),
            }
        };
        stream::iter(positions).map(call).buffer_unordered(CALLS_AT_ONCE).try_collect().await.map_err(of_tenant)
    }

    async fn make_folder(&self, entry: &Entry) -> Result<(), Error> {
        let mut headers = entry.headers.to_map();
        if !entry.tags.is_empty() {
            headers.insert("x-amz-tagging".into(), tagging_header(&entry.tags.to_map()));
        }
        if self.existing != Existing::Overwrite {
            headers.insert("if-none-match".into(), "*".into());
        }
        unless_overtaken(self.tenant.client.put_object(self.into, &entry.key, &headers, Vec::new()).await.map(drop))
    }

    /// The tags come last, since they replace the mark of an unfinished object.
    async fn finish(&self, entry: &Entry, state: &State) -> Result<(), Error> {
        let client = self.tenant.client.with_deadline(LONG_DEADLINE);
        let calls = async {
            if let Some(etag) = &state.wrong_headers {
                client.set_object_headers(self.into, &entry.key, etag, &entry.headers.to_map()).await?;
            }
            client.set_object_tags(self.into, &entry.key, &entry.tags.to_map()).await
        };
        unless_overtaken(calls.await)
    }
}

/// A client may write the same key at the same time. The next listing shows it.
fn unless_overtaken(outcome: Result<(), Error>) -> Result<(), Error> {
    match outcome {
        Err(Error::Refused { status: 412, .. }) => Ok(()),
        other => other,
    }
}
