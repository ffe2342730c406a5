//! One pass over the declarations of one source, against one server. It knows of that source only through [`Store`].

mod converge;
pub mod dry_run;
mod remove;
mod revoke;
mod undeclared;

use std::collections::{BTreeMap, BTreeSet};

use futures::future::{self, BoxFuture, Either, FutureExt};
use jiff::Timestamp;
use tenantry_minio::{Client, Info, Probe};

use crate::{
    Change, Declarations, Kind, Outcome, Problem, Record, Report, Sources, Verb,
    apply::apply,
    buckets::Bucket,
    declarations::Origin,
    explain::explain,
    observe::Observer,
    plan::{References, Step},
    server::Server,
    validate::{Declared, Desired, console_credentials, validate},
};

/// A server that has run for this long is taken to have loaded its users and policies.
const LONGEST_IAM_LOAD_SECONDS: i64 = 600;
/// The order of the kinds in status, where the first pending item gives the condition its reason.
const REPORTED: [Kind; 8] = [
    Kind::Tier,
    Kind::Bucket,
    Kind::Policy,
    Kind::Group,
    Kind::User,
    Kind::AccessKey,
    Kind::LdapBinding,
    Kind::Replication,
];

/// Which items a pass reads from MinIO.
#[derive(Clone, Copy)]
pub enum Depth<'a> {
    /// The pass reads every item, which finds drift.
    Sweep,
    /// A sweep that takes every entry as edited. An earlier pass may have written to MinIO and not to the record, so an
    /// edit that has been taken back since would otherwise be undone as drift, in an order that is not safe.
    Resume,
    /// The pass reads the items whose declaration changed, and these, which the last pass left pending.
    Changes(&'a BTreeSet<(Kind, String)>),
}

impl Depth<'_> {
    pub(crate) fn is_sweep(self) -> bool {
        !matches!(self, Self::Changes(_))
    }
}

/// Every write of a pass, and its way back to the source of its declarations.
pub trait Store: Send + Sync {
    /// False for a dry run, whose writes cannot be read back.
    const WRITES: bool = true;

    /// Takes one step in MinIO.
    fn write(
        &self,
        client: &Client,
        name: &str,
        step: &Step,
    ) -> impl Future<Output = Result<(), tenantry_minio::Error>> + Send {
        apply(client, name, step)
    }

    /// Returns once `record` would survive a crash.
    fn save(&mut self, record: &Record) -> impl Future<Output = Result<(), tenantry_runtime::Error>> + Send;

    /// Reads the source again, and fails if it has changed since this pass began.
    fn confirm(&self) -> impl Future<Output = Result<(), tenantry_runtime::Error>> + Send;

    /// Whether an edit waits for this pass to end.
    fn is_superseded(&self) -> bool {
        false
    }

    /// Resolves when an edit waits, and calls to other sites should be abandoned for it.
    fn edited(&self) -> BoxFuture<'static, ()> {
        future::pending().boxed()
    }
}

/// What a pass starts from.
#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    pub declarations: &'a Declarations<'a>,
    pub sources: &'a Sources,
    /// A client that signs as root, or as the declarations' own account.
    pub client: &'a Client,
    pub info: &'a Info,
    pub depth: Depth<'a>,
}

impl<'a> Inputs<'a> {
    fn observer(&self) -> Observer<'a> {
        Observer::new(self.client, self.declarations.origin == Origin::Administrator)
    }

    fn server(&self) -> Server {
        Server::of(self.client, self.info)
    }
}

/// Why a pass stopped early. The next pass continues the work.
#[derive(Debug, thiserror::Error)]
pub enum Interrupted {
    #[error(transparent)]
    Server(tenantry_minio::Error),
    #[error("MinIO has not loaded its users and policies yet; if this lasts, see its log: {0}")]
    Loading(tenantry_minio::Error),
    #[error(transparent)]
    Kubernetes(#[from] tenantry_runtime::Error),
}

/// Returns once the server has loaded its users and policies. Until then it reports them as missing.
pub async fn await_iam(client: &Client, info: &Info) -> Result<(), Interrupted> {
    if info.servers.iter().any(|server| server.state == "online" && server.uptime < LONGEST_IAM_LOAD_SECONDS) {
        client.await_iam().await.map_err(Interrupted::Loading)?;
    }
    Ok(())
}

/// Makes MinIO hold what is declared, then removes what no longer is. Call [`await_iam`] first. `report` says what was
/// done, also when the pass is interrupted.
pub async fn sync(
    inputs: Inputs<'_>,
    record: &mut Record,
    store: &mut impl Store,
    report: &mut Report,
) -> Result<(), Interrupted> {
    let Inputs { declarations, sources, info, .. } = inputs;
    record.bind(&info.deployment_id);
    release_own_account(declarations, record, report);
    if let Some(inherited) = &mut record.inherited {
        inherited.follow(declarations.entries, |secret| console_credentials(secret, sources));
    }
    let now = Timestamp::now();
    let desired = validate(declarations, sources, &inputs.server(), record, now);

    let (references, outcomes, revocations, room) = Default::default();
    // Such a sweep reads the export anyway, for the access keys.
    let is_sweep = inputs.depth.is_sweep() && declarations.origin == Origin::Administrator;
    let observer = inputs.observer().exporting_users(is_sweep);
    let mut pass = Pass { inputs, now, record, store, report, observer, references, outcomes, revocations, room };
    let unchanged = matches!(inputs.depth, Depth::Resume).then(|| pass.unchanged(&desired)).unwrap_or_default();
    let result = pass.run(&desired).await;
    let Pass { mut outcomes, revocations, .. } = pass;
    report.outcomes =
        REPORTED.iter().filter_map(|kind| outcomes.remove(kind)).flat_map(BTreeMap::into_values).collect();
    report.merge_changes(revocations);
    // Drift is reported as such, also where it was undone by a revocation.
    for change in report.changes.iter_mut().filter(|it| it.verb == Verb::Updated) {
        if unchanged.contains(&(change.kind, &change.label)) {
            change.verb = Verb::Repaired;
        }
    }
    result
}

/// Stops managing what has come to give the operator its rights. What the record lacks is neither revoked nor removed.
fn release_own_account(declarations: &Declarations<'_>, record: &mut Record, report: &mut Report) {
    for (kind, name) in declarations.own_account.items() {
        if let Some(entry) = record.get(kind, name) {
            let parts = ["the operator's own account"].into();
            report.changes.push(Change { parts, ..Change::whole(Verb::Retained, kind, entry.label(name)) });
            record.forget(kind, name);
        }
    }
}

struct Pass<'a, S> {
    inputs: Inputs<'a>,
    now: Timestamp,
    record: &'a mut Record,
    store: &'a mut S,
    report: &'a mut Report,
    observer: Observer<'a>,
    references: References,
    /// The outcomes by kind, and then by the entry's index in its list.
    outcomes: BTreeMap<Kind, BTreeMap<usize, Outcome>>,
    /// The access that was revoked before the items were converged.
    revocations: Vec<Change>,
    /// The bytes that the record may still grow by. It is computed when it is first needed.
    room: Option<usize>,
}

/// The result of work on one item. The outer error ends the pass, and the inner one fails only that item.
type Attempt<T> = Result<Result<T, Problem>, Interrupted>;

struct Progress<'a> {
    done: Vec<&'a Step>,
    /// The problem of the first step that failed.
    failure: Option<Problem>,
}

impl<S: Store> Pass<'_, S> {
    async fn run(&mut self, desired: &Desired) -> Result<(), Interrupted> {
        // Taking access away comes first, and needs no Secret, no valid entry and no write to the record.
        self.end_logins(desired).await?;
        self.close_buckets(&desired.buckets).await?;
        self.remove_early(Kind::AccessKey, &desired.keys).await?;
        let later = self.narrow_policies(&desired.policies).await?;
        self.restrict_holders(desired, &later).await?;
        self.remove_early(Kind::LdapBinding, &desired.bindings).await?;

        // Buckets come before users, so that an application finds its own as soon as its credentials work.
        self.check_tiers(&desired.tiers).await?;
        self.converge_buckets(&desired.buckets, |_| true).await?;
        self.widen_policies(&desired.policies, &later).await?;
        self.converge(&desired.groups, |_| true).await?;
        self.converge(&desired.users, |_| true).await?;
        self.converge(&desired.keys, |_| true).await?;
        self.converge(&desired.bindings, |_| true).await?;
        self.restrict_holders(desired, &BTreeMap::new()).await?;
        for kind in [Kind::LdapBinding, Kind::AccessKey, Kind::User, Kind::Group, Kind::Policy] {
            self.remove(kind).await?;
        }
        if self.inputs.declarations.origin == Origin::Administrator {
            self.review_keys(desired).await?;
            self.review_unmanaged(&desired.users).await?;
            self.review_policies(desired).await;
        }

        // Another site may keep MinIO waiting. That must delay no revocation, so these calls come last and yield to an
        // edit.
        let edited = self.store.edited();
        match future::select(self.run_remote(desired).boxed(), edited).await {
            Either::Left((result, _)) => result,
            Either::Right(_) => Err(tenantry_runtime::Error::Outdated.into()),
        }
    }

    async fn run_remote(&mut self, desired: &Desired) -> Result<(), Interrupted> {
        self.converge(&desired.tiers, |_| true).await?;
        let waiting = BTreeSet::from_iter(self.pending(Kind::Bucket).map(|(index, _)| index));
        if !desired.tiers.is_empty() && !waiting.is_empty() {
            let moves = |it: &Bucket| it.lifecycle().into_iter().flatten().any(|rule| rule.transition.is_some());
            let is_due =
                |index| desired.buckets.get(index).is_some_and(|it: &Declared<_>| it.wanted.as_ref().is_ok_and(moves));
            self.converge_buckets(&desired.buckets, |index| waiting.contains(&index) && is_due(index)).await?;
        }
        self.converge(&desired.replication, |_| true).await?;
        for kind in [Kind::Replication, Kind::Bucket, Kind::Tier] {
            self.remove(kind).await?;
        }
        self.save().await
    }

    fn outcomes(&self, kind: Kind) -> impl Iterator<Item = (usize, &Outcome)> {
        self.outcomes.get(&kind).into_iter().flatten().map(|(index, outcome)| (*index, outcome))
    }

    fn pending(&self, kind: Kind) -> impl Iterator<Item = (usize, &Problem)> {
        self.outcomes(kind).filter_map(|(index, outcome)| Some((index, outcome.problem.as_ref()?)))
    }

    /// Reads the source again if any of `steps` cannot be undone.
    async fn confirm_before(&self, steps: &[&Step]) -> Result<(), Interrupted> {
        let is_due = steps.iter().any(|step| step.is_irreversible());
        if is_due { Ok(self.store.confirm().await?) } else { Ok(()) }
    }

    async fn save(&mut self) -> Result<(), Interrupted> {
        Ok(self.store.save(self.record).await?)
    }

    /// Drops what the observer has cached, because a write has made it stale.
    fn reset_observer(&mut self) {
        if S::WRITES {
            self.observer = self.inputs.observer();
        }
    }

    /// Takes an item's steps in order.
    async fn carry_out<'s>(&self, kind: Kind, name: &str, steps: &'s [Step]) -> Result<Progress<'s>, Interrupted> {
        let mut progress = Progress { done: Vec::new(), failure: None };
        for step in steps {
            let result = self.store.write(self.inputs.client, name, step).await;
            match self.classify(kind, name, Some(step), result).await? {
                Ok(()) => progress.done.push(step),
                Err(problem) => {
                    progress.failure.get_or_insert(problem);
                    if !step.is_independent() {
                        break;
                    }
                }
            }
        }
        Ok(progress)
    }

    /// Blames an error on one item, unless the server is down.
    async fn classify<T>(
        &self,
        kind: Kind,
        name: &str,
        step: Option<&Step>,
        result: Result<T, tenantry_minio::Error>,
    ) -> Attempt<T> {
        let error = match result {
            Ok(value) => return Ok(Ok(value)),
            Err(error) => error,
        };
        match is_down(self.inputs.client, &error).await {
            true => Err(Interrupted::Server(error)),
            false => Ok(Err(explain(kind, name, step, &error))),
        }
    }
}

/// Whether an error means that no other call would work. A timeout alone may be the fault of a directory, of a KMS or
/// of one large bucket.
pub(crate) async fn is_down(client: &Client, error: &tenantry_minio::Error) -> bool {
    // These codes mean that the root credentials changed during this pass.
    matches!(error.code(), Some("InvalidAccessKeyId" | "SignatureDoesNotMatch"))
        || (error.is_outage() && !client.health(Probe::Write).await.is_ok_and(|it| it.ok))
}
