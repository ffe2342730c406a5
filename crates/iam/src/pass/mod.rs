//! One pass over a Tenant's items, against one server. It knows of Kubernetes only through [`Store`].

mod converge;
pub(crate) mod rehearse;
mod remove;

use std::collections::BTreeSet;

use jiff::Timestamp;
use tenantry_api::TenantSpec;
use tenantry_minio::{Client, Info, Probe};

use crate::{
    Kind, Problem, Record, Report, Roster, Sources,
    apply::apply,
    explain::explain,
    observe::Observer,
    plan::{References, Step},
    validate::{Desired, Server, validate},
};

/// A server that has run for this long is taken to have loaded its users and policies.
const LONGEST_IAM_LOAD_SECONDS: i64 = 600;

/// Where the record is kept.
pub trait Store: Send + Sync {
    /// Returns once `record` would survive a crash.
    fn save(&mut self, record: &Record) -> impl Future<Output = Result<(), tenantry_runtime::Error>> + Send;
}

/// Which items a pass reads from MinIO.
#[derive(Clone, Copy)]
pub enum Depth<'a> {
    /// All of them, which finds drift.
    Sweep,
    /// Those whose declaration changed, and these, which the pass before left pending.
    Changes(&'a BTreeSet<(Kind, String)>),
}

/// What a pass starts from.
#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    pub spec: &'a TenantSpec,
    pub roster: &'a Roster,
    pub sources: &'a Sources,
    /// Signs as root.
    pub client: &'a Client,
    pub info: &'a Info,
    pub depth: Depth<'a>,
}

impl Inputs<'_> {
    /// What these servers should hold. `record` first notes the Secrets of users that came with a takeover.
    fn desired(&self, record: &mut Record) -> Desired {
        let Self { spec, sources, client, info, .. } = *self;
        record.inherited.iter_mut().for_each(|inherited| inherited.follow(spec, sources));
        let server = Server {
            root_user: client.credentials().access_key.clone(),
            region: info.region.clone(),
            has_ldap: info.services.has_ldap(),
            has_kms: info.services.has_kms(),
        };
        validate(spec, sources, &server, record, Timestamp::now())
    }
}

/// Why a pass stopped short. The next one takes up the work.
#[derive(Debug, thiserror::Error)]
pub enum Interrupted {
    #[error(transparent)]
    Server(tenantry_minio::Error),
    #[error("MinIO has not loaded its users and policies yet; if this lasts, see its log: {0}")]
    Loading(tenantry_minio::Error),
    #[error(transparent)]
    Kubernetes(#[from] tenantry_runtime::Error),
}

/// Makes MinIO hold what the Tenant declares, then removes what it no longer does. `report` says what was done, also
/// when the pass is interrupted.
pub async fn sync(
    inputs: Inputs<'_>,
    record: &mut Record,
    store: &mut impl Store,
    report: &mut Report,
) -> Result<(), Interrupted> {
    let Inputs { client, info, .. } = inputs;
    if info.servers.iter().any(|server| server.state == "online" && server.uptime < LONGEST_IAM_LOAD_SECONDS) {
        client.await_iam().await.map_err(Interrupted::Loading)?;
    }
    record.bind(&info.deployment_id);
    let desired = inputs.desired(record);

    let mut pass =
        Pass { inputs, record, store, report, observer: Observer::new(client), references: References::default() };
    pass.converge(&desired.tiers).await?;
    // Buckets come before users, so that an application finds its own as soon as its credentials work.
    pass.converge(&desired.buckets).await?;
    pass.converge(&desired.policies).await?;
    pass.converge(&desired.groups).await?;
    pass.converge(&desired.users).await?;
    pass.converge(&desired.keys).await?;
    pass.converge(&desired.bindings).await?;
    for kind in [Kind::LdapBinding, Kind::AccessKey, Kind::User, Kind::Group, Kind::Policy] {
        pass.remove(kind).await?;
    }
    // A target may keep MinIO waiting, which must not put off a revocation.
    pass.converge(&desired.replication).await?;
    for kind in [Kind::Replication, Kind::Bucket, Kind::Tier] {
        pass.remove(kind).await?;
    }
    pass.save().await
}

struct Pass<'a, S> {
    inputs: Inputs<'a>,
    record: &'a mut Record,
    store: &'a mut S,
    report: &'a mut Report,
    observer: Observer<'a>,
    references: References,
}

/// How work on one item ended, if the server is still there.
type Attempt<T> = Result<Result<T, Problem>, Interrupted>;

struct Progress<'a> {
    done: Vec<&'a Step>,
    /// Of the first step that failed.
    failure: Option<Problem>,
}

impl<S: Store> Pass<'_, S> {
    async fn save(&mut self) -> Result<(), Interrupted> {
        Ok(self.store.save(self.record).await?)
    }

    /// Writes outdate what was seen before them.
    fn look_again(&mut self) {
        self.observer = Observer::new(self.inputs.client);
    }

    /// Takes an item's steps in order.
    async fn carry_out<'s>(&self, kind: Kind, name: &str, steps: &'s [Step]) -> Result<Progress<'s>, Interrupted> {
        let mut progress = Progress { done: Vec::new(), failure: None };
        for step in steps {
            match self.judge(kind, name, Some(step), apply(self.inputs.client, name, step).await).await? {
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

    /// An error is one item's, unless the server is away. A call may time out on a directory or a KMS alone.
    async fn judge<T>(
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
        let is_away = error.is_outage() && !self.inputs.client.health(Probe::Write).await.is_ok_and(|it| it.ok);
        // The root credentials were changed under this pass.
        let is_stranger = matches!(error.code(), Some("InvalidAccessKeyId" | "SignatureDoesNotMatch"));
        if is_away || is_stranger {
            Err(Interrupted::Server(error))
        } else {
            Ok(Err(explain(kind, name, step, &error)))
        }
    }
}
