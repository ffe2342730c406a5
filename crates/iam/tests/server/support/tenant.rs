//! A Tenant's spec, Secrets and record, with no Kubernetes around them.

use std::{collections::BTreeMap, net::SocketAddr, sync::Arc};

use futures::future::{BoxFuture, FutureExt};
use jiff::Timestamp;
use tenantry_api::{TenantSpec, external::Endpoint, iam::IamStatus};
use tenantry_iam::{
    Declarations, Depth, Gauges, Inputs, Interrupted, OwnAccount, Record, Report, Sources, Store, await_iam, dry_run,
    external::Target, sync,
};
use tenantry_minio::{Client, Credentials, Info};
use tenantry_runtime::{Connection, Error};
use tokio::sync::Notify;

use super::Minio;

/// The password in every Secret that a test does not set itself.
pub const PASSWORD: &str = "first-password";

pub struct Tenant {
    /// Where passes find the server.
    pub address: SocketAddr,
    /// The account that passes sign as, if they are those of an ExternalTenant.
    pub account: Option<Credentials>,
    pub uid: &'static str,
    pub generation: i64,
    pub spec: TenantSpec,
    pub sources: Sources,
    pub store: Memory,
    /// Whether it came from MinIO's operator.
    pub taken_over: bool,
    /// Whether the next sweep is like the controller's first, or follows a pass that was interrupted.
    pub resumes: bool,
    gauges: Gauges,
    figures: IamStatus,
}

/// Holds the record as JSON, so that only what was saved reaches the next pass.
#[derive(Default)]
pub struct Memory {
    pub json: Option<String>,
    pub writes: usize,
    /// Every write fails once there have been this many.
    pub write_limit: Option<usize>,
    /// The API server refuses every write.
    pub is_refusing: bool,
    /// A fresh read shows another spec.
    pub is_outdated: bool,
    /// Tells a pass of the next edit.
    pub edited: Option<Arc<Notify>>,
}

impl Store for Memory {
    async fn save(&mut self, record: &Record) -> Result<(), Error> {
        let json = Some(serde_json::to_string(record).unwrap());
        if json != self.json {
            if self.write_limit == Some(self.writes) {
                return Err(Error::NoServer("the operator was killed".into()));
            }
            // A Secret holds no more.
            if self.is_refusing || json.as_ref().is_some_and(|json| json.len() > 1 << 20) {
                return Err(Error::Record { name: "record".into(), problem: "was refused".into() });
            }
            (self.json, self.writes) = (json, self.writes + 1);
        }
        Ok(())
    }

    async fn confirm(&self) -> Result<(), Error> {
        if self.is_outdated { Err(Error::Outdated) } else { Ok(()) }
    }

    fn is_superseded(&self) -> bool {
        self.is_outdated
    }

    fn edited(&self) -> BoxFuture<'static, ()> {
        self.edited
            .clone()
            .map_or_else(|| std::future::pending().boxed(), |edited| async move { edited.notified().await }.boxed())
    }
}

impl Tenant {
    /// A Tenant with Secrets `alice`, `bob`, `carol` and `reader`, each of which has its own name as access key.
    pub fn new(minio: &Minio) -> Self {
        let (spec, sources, store, gauges, figures) = Default::default();
        let mut tenant = Self {
            address: minio.address,
            account: None,
            uid: "first",
            generation: 1,
            spec,
            sources,
            store,
            taken_over: false,
            resumes: false,
            gauges,
            figures,
        };
        for name in ["alice", "bob", "carol", "reader"] {
            tenant.login(name, name, PASSWORD);
        }
        tenant
    }

    pub fn login(&mut self, secret: &str, access_key: &str, secret_key: &str) {
        self.secret(secret, &[("accessKey", access_key), ("secretKey", secret_key)]);
    }

    pub fn secret(&mut self, name: &str, data: &[(&str, &str)]) {
        let data: BTreeMap<_, _> = data.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect();
        self.sources.add_secret(name, data.into());
    }

    pub fn edit(&mut self, yaml: &str) {
        self.spec = serde_saphyr::from_str(yaml).unwrap();
        self.generation += 1;
    }

    /// Replaces the spec, and makes one pass.
    pub async fn apply(&mut self, yaml: &str) -> Report {
        self.edit(yaml);
        self.sweep().await
    }

    pub async fn sweep(&mut self) -> Report {
        self.try_sweep().await.unwrap()
    }

    pub async fn try_sweep(&mut self) -> Result<Report, Interrupted> {
        self.pass(if self.resumes { Depth::Resume } else { Depth::Sweep }).await
    }

    /// What status would say of tiers, replication and quotas now.
    pub async fn measure(&mut self) -> IamStatus {
        let client = match self.account {
            Some(_) => self.connect().await.unwrap().0,
            None => Minio::client(self.address),
        };
        self.gauges.read(&self.spec, &self.record(), &[], &client, &mut self.figures).await;
        self.figures.clone()
    }

    /// Requires that further passes write nothing: not to MinIO, the record or status.
    pub async fn assert_settled(&mut self, minio: &Minio) {
        let (figures, writes) = (self.measure().await, self.store.writes);
        let requests = minio.trace(async {
            for depth in [Depth::Sweep, Depth::Resume] {
                assert_eq!(synced(self.pass(depth).await.unwrap()), [""; 0]);
            }
            assert_eq!(self.measure().await, figures);
        });
        let mut requests = requests.await;
        requests.retain(|(method, _)| !matches!(method.as_str(), "GET" | "HEAD"));
        assert_eq!((requests, self.store.writes), (vec![], writes));
    }

    pub fn record(&self) -> Record {
        self.store.json.iter().map(|json| serde_json::from_str(json).unwrap()).next().unwrap_or_default()
    }

    /// What the next sweep would report.
    pub async fn preview(&self) -> Report {
        let (declarations, mut record) = (&Declarations::of(&self.spec), self.record());
        record.declare(self.uid, self.generation, declarations, Timestamp::now());
        let client = &Minio::client(self.address);
        let info = &client.info().await.unwrap();
        dry_run(Inputs { declarations, sources: &self.sources, client, info, depth: Depth::Sweep }, record)
            .await
            .unwrap()
    }

    pub async fn connect(&self) -> Result<(Client, Info), Interrupted> {
        if let Some(account) = self.account.clone() {
            let Connection { client, info, .. } =
                target(&format!("http://{}", self.address), account).connect().await?;
            return Ok((client, info));
        }
        let client = Minio::client(self.address);
        let info = client.info().await.map_err(Interrupted::Server)?;
        Ok((client.in_region(&info.region), info))
    }

    pub async fn pass(&mut self, depth: Depth<'_>) -> Result<Report, Interrupted> {
        self.resumes = true;
        let mut declarations = Declarations::of(&self.spec);
        let mut record = self.record();
        if self.taken_over {
            record.inherit(&declarations);
        }
        record.declare(self.uid, self.generation, &declarations, Timestamp::now());
        if !self.store.is_refusing {
            self.store.save(&record).await?;
        }
        let (client, info) = &self.connect().await?;
        if self.account.is_some() {
            declarations.own_account = OwnAccount::find(client, info).await.map_err(Interrupted::Server)?;
        }
        let inputs = Inputs { declarations: &declarations, sources: &self.sources, client, info, depth };
        await_iam(client, info).await?;
        let mut report = Report::default();
        sync(inputs, &mut record, &mut self.store, &mut report).await?;
        self.resumes = false;
        Ok(report)
    }
}

/// An ExternalTenant's way to `url`.
pub fn target(url: &str, credentials: Credentials) -> Target {
    Target { endpoint: Endpoint::parse(url).unwrap(), credentials, ca: None, via: None }
}

/// Each pending item, as `Kind name: Reason`.
pub fn pending(report: &Report) -> Vec<String> {
    report.pending().map(|(item, problem)| format!("{} {}: {}", item.kind, item.label, problem.reason)).collect()
}

/// The messages of the pending items, a line each.
pub fn messages(report: &Report) -> String {
    report.pending().map(|(_, problem)| format!("{}\n", problem.message)).collect()
}

/// Requires that nothing is pending, and gives the pass's Events, as `Reason Kind name (parts)`.
#[track_caller]
pub fn synced(report: Report) -> Vec<String> {
    assert_eq!(report.status().pending, None);
    let events = report.events().into_iter();
    events.map(|event| format!("{} {}", event.reason, event.message.rsplit_once(": ").unwrap().0)).collect()
}
