//! Ties a pass to Kubernetes: the record's Secret, the Tenant's servers, status and Events.

use std::{
    collections::BTreeSet,
    sync::Arc,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use tenantry_api::{TenantStatus, conditions, iam::IamStatus, names::Names};
use tenantry_runtime::{Connection, Context, Controller, Error, Next, Owner, Severity, Stored};

use super::{
    Gauges,
    declarations::sync_interval,
    gauges::quotas,
    generate, note_takeover, rotation,
    schedule::{Schedule, Shared},
    store::SecretStore,
};
use crate::{
    Change, Declarations, Inputs, Interrupted, Kind, Outcome, Record, Report, Sources, Store, await_iam,
    claims::{SelfService, TenantClaims},
    concurrent::all,
    declarations::Entries,
    external::{self, Deployments, Refusal},
    report::Verb,
    rotation::whole_seconds,
    sources::unreadable,
    sync,
    validate::{remote_references, secret_references},
};

/// Only an edit can give the controller something to do, and an edit wakes it.
const IDLE: Next = Next::After(Duration::from_secs(86_400));
/// A pass fails if its server is replaced meanwhile. That is no fault of the Tenant, so status ignores a few such
/// passes.
const TOLERATED_INTERRUPTIONS: u32 = 2;

/// No watch tells of an ExternalTenant's server, so it is asked at least this often who it is.
const EXTERNAL_POLL: Duration = Duration::from_secs(30);

/// How long sweeps that find nothing to do go without a look at Kubernetes.
const RESYNC: Duration = Duration::from_secs(300);

/// What a pass that had nothing to do read from Kubernetes. The next sweep uses it, unless a watch reports a change.
struct Quiet {
    stored: Stored<Record>,
    servers: Vec<Pod>,
    read_at: Instant,
}

/// The one writer of a Tenant's policies, users and buckets, whether the Tenant or a claim declares them.
pub struct IamController {
    claims: TenantClaims,
    deployments: Arc<Deployments>,
    schedule: Schedule,
    gauges: Gauges,
    /// The pod that was last seen to have loaded its users and policies, and when.
    loaded: Option<(String, Instant)>,
    /// Passes in a row that were interrupted.
    interruptions: u32,
    quiet: Option<Quiet>,
}

impl Controller for IamController {
    const OWNER: Owner = Owner::Iam;

    async fn reconcile(&mut self, cx: &Context) -> Next {
        let (status, next) = self.pass(cx).await;
        match cx.report(status).await {
            Ok(()) => match next {
                Next::After(wait) if cx.tenant.is_external() => Next::After(wait.min(EXTERNAL_POLL)),
                next => next,
            },
            Err(error) => {
                tracing::warn!(%error, "cannot report");
                Next::Retry
            }
        }
    }
}

impl IamController {
    pub fn new(self_service: &SelfService, deployments: Arc<Deployments>) -> Self {
        let (schedule, gauges) = Default::default();
        Self {
            claims: TenantClaims::new(self_service),
            deployments,
            schedule,
            gauges,
            loaded: None,
            interruptions: 0,
            quiet: None,
        }
    }

    async fn pass(&mut self, cx: &Context) -> (TenantStatus, Next) {
        // A restore brings its own records, and must find no user or bucket that it has not made.
        match cx.is_restoring().await {
            Ok(false) => {}
            Ok(true) => {
                return (unknown(cx, "Restoring", "the Tenant is being restored; see the Restored condition"), IDLE);
            }
            Err(error) => return (unknown(cx, error.reason(), &error.to_string()), Next::Retry),
        }
        let mut report = Report::default();
        let mut figures = cx.status().iam.unwrap_or_default();
        let result = self.sync(cx, &mut report, &mut figures).await;
        if let Err(cause) = &result {
            self.claims.interrupted(cx, cause);
        }
        cx.count_repairs(report.changes.iter().filter(|change| change.verb == Verb::Repaired).count());
        for event in report.events() {
            cx.event(event.severity, event.reason, &event.message).await;
        }
        match result {
            Ok(next) => {
                self.interruptions = 0;
                let is_new = |reason: &String| cx.status().conditions.iter().all(|it| it.reason != *reason);
                if let Some((reason, message)) = report.cause().filter(|(reason, _)| is_new(reason)) {
                    cx.event(Severity::Warning, &reason, &message).await;
                }
                let self_service = self.claims.report(&mut report);
                (status(cx, &report, IamStatus { self_service, ..figures }), next)
            }
            Err(Interrupted::Kubernetes(Error::NoServer(_))) if cx.tenant.spec.hibernates() => {
                self.schedule.interrupted();
                (unknown(cx, "ServersNotReady", "the Tenant hibernates; set hibernate to false to go on"), IDLE)
            }
            Err(Interrupted::Kubernetes(Error::Outdated)) => {
                self.schedule.interrupted();
                (cx.status(), Next::After(Duration::from_secs(1)))
            }
            Err(Interrupted::Kubernetes(Error::External { reason, message, is_transient: false })) => {
                self.schedule.interrupted();
                if cx.status().conditions.iter().all(|it| it.reason != reason) {
                    cx.event(Severity::Warning, reason, &message).await;
                }
                (unknown(cx, reason, &message), IDLE)
            }
            Err(cause) => (self.interrupted(cx, &cause), Next::Retry),
        }
    }

    async fn sync(&mut self, cx: &Context, report: &mut Report, figures: &mut IamStatus) -> Result<Next, Interrupted> {
        let (began, started) = (Instant::now(), Timestamp::now());
        let spec = &cx.tenant.spec;
        let mut declarations = Declarations::of(spec);
        let (stored, servers, read_at) =
            match self.quiet.take().filter(|it| cx.is_tick && it.read_at.elapsed() < RESYNC) {
                Some(Quiet { stored, servers, read_at }) => (stored, Some(servers), read_at),
                None => (cx.load_record().await?, None, began),
            };
        let mut store = SecretStore { cx, stored, connection: None, is_cached: servers.is_some() };
        let mut record = store.stored.get().cloned().unwrap_or_default();
        note_takeover(cx, &mut record).await?;
        let has_claims = self.claims.load(cx).await?;
        if declarations.is_empty() && record.is_empty() && !has_claims && !cx.tenant.is_external() {
            // The record must remember that the takeover brought no user, so that the first one added is ordinary.
            if record.inherited.is_some() {
                store.save(&record).await?;
            }
            *figures = IamStatus::default();
            return Ok(IDLE);
        }
        declare(cx, &declarations, &mut record);
        // An ExternalTenant that has never had a server leaves nothing behind.
        if !(cx.tenant.is_external() && record.deployment_id().is_empty()) {
            store.save_if_allowed(&record).await?;
        }

        let (connection, servers) = match servers {
            _ if cx.tenant.is_external() => (self.deployments.connect(cx, record.deployment_id()).await?, Vec::new()),
            Some(servers) => (cx.connect_among(&servers).await?, servers),
            None => {
                let servers = cx.ready_servers().await?;
                (cx.connect_among(&servers).await?, servers)
            }
        };
        store.connection = Some(&connection);
        if !record.is_bound_to(&connection.info.deployment_id) {
            // The takeover Secret is written before the servers can be found, but the watch may not have shown it yet.
            cx.forget_secret(&Names::of(&cx.tenant).takeover_secret());
            record.bind(&connection.info.deployment_id);
            note_takeover(cx, &mut record).await?;
            // The record decides who has the deployment after a restart.
            if cx.tenant.is_external() {
                store.save_if_allowed(&record).await?;
            }
        }
        let (client, info) = (&connection.client, &connection.info);
        self.await_iam(&connection).await?;
        if !(declarations.is_empty() && record.is_empty()) {
            declarations.own_account = external::own_account(cx, &connection).await?;
        }
        let interval = sync_interval(spec);
        declarations.taken = self.claims.serve(cx, &connection, interval, declarations.grace_period).await;
        let mut sources = read_sources(cx, &connection, &record).await;
        let rotations =
            rotation::stage(&mut declarations, &mut sources, &mut record, client.credentials(), Timestamp::now());
        let shared = Shared::of(spec);
        let depth = self.schedule.depth(&shared, interval, began);
        let inputs = Inputs { declarations: &declarations, sources: &sources, client, info, depth };
        sync(inputs, &mut record, &mut store, report).await?;
        publish(cx, &rotations.staged, report).await;
        let key_changes = record.overlap_ends(&declarations).into_iter().chain(rotations.next);
        report.next_key_change = key_changes.filter(|at| *at > started).min();
        if depth.is_sweep() || !report.changes.is_empty() {
            let claimed = self.claims.quotas();
            let events = tokio::select! {
                events = self.gauges.read(spec, &record, &claimed, client, figures) => events,
                () = store.edited() => Vec::new(),
            };
            for event in events {
                cx.event(event.severity, event.reason, &event.message).await;
            }
        }
        let has_plans = !report.removals.is_empty() || !report.deletions.is_empty() || report.next_key_change.is_some();
        if report.changes.is_empty() && !has_plans {
            cx.watch_record(&store.stored);
            self.quiet = Some(Quiet { stored: store.stored, servers, read_at });
        }
        Ok(Next::After(self.schedule.finished(report, shared, interval, began)))
    }

    /// Asks a server once after each start, because MinIO then reads all of its IAM data while every other IAM call
    /// waits.
    async fn await_iam(&mut self, Connection { client, info, pod, .. }: &Connection) -> Result<(), Interrupted> {
        let has_run_since = |at: &Instant| {
            let mut online = info.servers.iter().filter(|server| server.state == "online");
            online.all(|server| server.uptime.unsigned_abs() >= at.elapsed().as_secs())
        };
        if !self.loaded.as_ref().is_some_and(|(asked, at)| asked == pod && has_run_since(at)) {
            let at = Instant::now();
            await_iam(client, info).await?;
            self.loaded = Some((pod.clone(), at));
        }
        Ok(())
    }

    fn interrupted(&mut self, cx: &Context, cause: &Interrupted) -> TenantStatus {
        tracing::debug!(%cause, "the pass was interrupted");
        self.schedule.interrupted();
        self.interruptions = self.interruptions.saturating_add(1);
        let before = cx.status();
        let is_current = before.conditions.iter().any(|it| it.observed_generation == cx.tenant.metadata.generation);
        match cause {
            _ if is_current && self.interruptions <= TOLERATED_INTERRUPTIONS => before,
            Interrupted::Server(error) | Interrupted::Loading(error) if cx.tenant.is_external() => match error.code() {
                Some("AccessDenied") => {
                    let message = "the account in credentialsSecret may not list groups; allow it admin:ListGroups";
                    unknown(cx, Refusal::CredentialsRefused.reason(), message)
                }
                _ => unknown(cx, Refusal::EndpointUnreachable.reason(), &cause.to_string()),
            },
            Interrupted::Server(_) | Interrupted::Loading(_) => unknown(cx, "ServersNotReady", &cause.to_string()),
            Interrupted::Kubernetes(error) => unknown(cx, error.reason(), &cause.to_string()),
        }
    }
}

/// Reads the Secrets and ConfigMaps that the entries name, and generates the Secrets that ask for it. One that
/// cannot be read fails only the entries that name it.
async fn read_sources(cx: &Context, connection: &Connection, record: &Record) -> Sources {
    let (spec, entries) = (&cx.tenant.spec, Entries::of(&cx.tenant.spec));
    let mut seen = BTreeSet::new();
    let mut references = secret_references(entries);
    references.extend(remote_references(entries));
    references.retain(|it| seen.insert(it.name));
    let secrets = all(&references, |reference| async move {
        let read = match reference.generate && !connection.info.services.has_ldap() {
            true => generate::secret(cx, reference, connection, record).await,
            false => cx.secret(reference.name).await.map_err(unreadable),
        };
        (reference.name.to_owned(), read)
    })
    .await;

    let sources = spec.policies.iter().filter_map(|policy| policy.document_from.as_ref());
    let names = Vec::from_iter(sources.map(|it| it.config_map_key_ref.name.clone()).collect::<BTreeSet<_>>());
    let config_maps =
        all(&names, |name| async move { (name.clone(), cx.config_map(name).await.map_err(unreadable)) }).await;
    Sources { secrets: secrets.into_iter().collect(), config_maps: config_maps.into_iter().collect() }
}

/// Writes the credentials that a rotation has made to their Secrets. Until that works, the old ones stay.
async fn publish(cx: &Context, staged: &[rotation::Staged], report: &mut Report) {
    for staged in staged {
        if !staged.works(report) {
            continue;
        }
        let label = &staged.secret;
        report.changes.retain(|it| (it.verb, it.kind, &it.label) != (Verb::Created, Kind::User, label));
        match staged.publish(cx).await {
            Ok(()) => report.changes.push(Change::whole(Verb::Rotated, Kind::User, label)),
            Err(error) => report.removals.push(Outcome::undeclared(Kind::User, label.clone(), unreadable(error))),
        }
    }
}

/// Notes the deletion policies of every generation since the record's.
fn declare(cx: &Context, declarations: &Declarations<'_>, record: &mut Record) {
    let uid = cx.tenant.metadata.uid.as_deref().unwrap_or_default();
    let generation = cx.tenant.metadata.generation.unwrap_or_default();
    let now = whole_seconds(Timestamp::now());
    if cx.status().conditions.iter().any(|it| it.status == "True" && it.observed_generation == Some(generation)) {
        record.catch_up(uid, generation, declarations);
    }
    for earlier in cx.superseded(record.generation()) {
        record.declare(uid, earlier.metadata.generation.unwrap_or_default(), &Declarations::of(&earlier.spec), now);
    }
    record.declare(uid, generation, declarations, now);
}

fn status(cx: &Context, report: &Report, figures: IamStatus) -> TenantStatus {
    let condition = match report.cause() {
        Some((reason, message)) => cx.condition(conditions::IAM_SYNCED, false, &reason, &message),
        None => cx.condition(conditions::IAM_SYNCED, true, "Synced", "MinIO holds everything as declared"),
    };
    let items = report.status();
    TenantStatus {
        conditions: vec![condition],
        iam: Some(IamStatus {
            warnings: quotas::merge(&figures, &items),
            tier_usage: figures.tier_usage,
            replication_rules: figures.replication_rules,
            self_service: figures.self_service,
            ..items
        }),
        provisioned_users: Some(report.all_in_sync(Kind::User)),
        provisioned_buckets: Some(report.all_in_sync(Kind::Bucket)),
        ..TenantStatus::default()
    }
}

/// The status after a pass that could not check the items. It keeps what was last reported about them.
fn unknown(cx: &Context, reason: &str, message: &str) -> TenantStatus {
    TenantStatus { conditions: vec![cx.condition(conditions::IAM_SYNCED, false, reason, message)], ..cx.status() }
}
