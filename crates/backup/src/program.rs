//! What a Job's pod runs: it reads the request, does the work, and reports.

use std::{path::Path, sync::Arc, time::Duration};

use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use k8s_openapi::{
    ByteString, NamespaceResourceScope,
    api::core::v1::{ConfigMap, Secret},
};
use kube::{
    Api, Client, Resource,
    api::{Patch, PatchParams},
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::json;
use tenantry_api::Tenant;
use tenantry_backup_job::{self as mover, Failure, NewBackup, Progress, Restored, Run};
use tenantry_runtime::{Context, Doing, Error, Metrics, Owner, encode_record};
use tokio::sync::watch;

use crate::{
    Outcome, Report, Request, Servers, Work,
    archive::Archive,
    failure::{because, of_api},
    job::{self, REPORT_KEY, SCRATCH},
    secrets,
};

const REPORT_EVERY: Duration = Duration::from_secs(2);
/// How often a run meets a cause that may pass, before it gives up.
const TRIES: u32 = 3;
const CALLS_AT_ONCE: usize = 8;

/// Carries out the request in Secret `name`.
pub async fn run(client: Client, name: &str, metrics: Metrics) -> Result<(), Failure> {
    let api = Api::<Secret>::default_namespaced(client.clone());
    let secret = api.get(name).await.doing(|| format!("read Secret {name}")).map_err(of_api)?;
    let (request, failures) = (job::request_in(&secret)?, job::report_in(&secret).failures);
    let report = async |report: Report| -> Result<(), Error> {
        let patch = json!({"data": {REPORT_KEY: ByteString(encode_record(name, &report)?)}});
        let written = api.patch_metadata(name, &PatchParams::default(), &Patch::Merge(patch)).await;
        written.map(drop).doing(|| format!("write Secret {name}"))
    };
    let (sender, mut progress) = watch::channel(Progress::default());
    let last = progress.clone();
    let reporting = async {
        while progress.changed().await.is_ok() {
            let progress = progress.borrow_and_update().clone();
            if let Err(error) = report(Report { progress, failures, result: None }).await {
                tracing::warn!("{error}");
            }
            tokio::time::sleep(REPORT_EVERY).await;
        }
        std::future::pending().await
    };
    let working = async {
        let read = Api::<Tenant>::default_namespaced(client.clone()).get(&request.tenant).await;
        let tenant = read.doing(|| "read the Tenant".into()).map_err(of_api)?;
        work(&Context::detached(client, Arc::new(tenant), Owner::Backup, metrics), &request, sender).await
    };
    let result = tokio::select! {
        result = working => result,
        never = reporting => never,
    };
    let (progress, failures) = (last.borrow().clone(), failures.saturating_add(result.is_err().into()));
    report(Report { progress, failures, result: Some(result.clone()) }).await.map_err(of_api)?;
    result.map(drop).map_err(|failure| Failure { is_transient: failure.is_transient && failures < TRIES, ..failure })
}

async fn work(cx: &Context, request: &Request, progress: watch::Sender<Progress>) -> Result<Outcome, Failure> {
    let target = secrets::target(cx, &request.target).await?;
    let passphrase = secrets::passphrase(cx, &request.encryption_secret).await?;
    let run_on = async |servers: &Servers| -> Result<Run, Failure> {
        let (minio, target, passphrase) = (secrets::servers(cx, servers).await?, target.clone(), passphrase.clone());
        Ok(Run { minio, target, passphrase, rclone: "rclone".into(), scratch: SCRATCH.into(), progress })
    };
    match request.work.clone() {
        Work::BackUp { servers, id, name, include, exclude, keep_count, keep_age, objects } => {
            let (secrets, maps) = (read_all(cx, &objects.secrets).await?, read_all(cx, &objects.config_maps).await?);
            let kubernetes = Archive::new((*cx.tenant).clone(), secrets, maps).encode()?;
            let tenant = format!("{}/{}", cx.tenant.as_ref().namespace(), cx.tenant.name());
            let backup = NewBackup { id, name, tenant, include, exclude, keep_count, keep_age, kubernetes };
            mover::back_up(&run_on(&servers).await?, &backup).await.map(Outcome::BackedUp)
        }
        Work::RestoreSecrets { backup } => {
            let (summary, archive) = mover::open(&target, &passphrase, backup.as_deref()).await?;
            let archive = Archive::decode(&archive)?;
            create_missing(cx, archive.secrets_for(cx.tenant.name()).collect()).await?;
            create_missing(cx, archive.config_maps).await?;
            Ok(Outcome::Restored(Restored { id: summary.id, ..Restored::default() }))
        }
        Work::RestoreData { servers, id } => {
            let restored = mover::restore_all(&run_on(&servers).await?, &id).await?;
            let archive = Archive::decode(&mover::open(&target, &passphrase, Some(&id)).await?.1)?;
            create_missing(cx, archive.records_for(&cx.tenant, &restored.deployment_id, Timestamp::now())?).await?;
            Ok(Outcome::Restored(restored))
        }
        Work::RestoreObjects { servers, backup, selection } => {
            mover::restore_some(&run_on(&servers).await?, backup.as_deref(), &selection).await.map(Outcome::Restored)
        }
    }
}

trait Object:
    Resource<Scope = NamespaceResourceScope, DynamicType = ()> + Clone + std::fmt::Debug + Serialize + DeserializeOwned
{
}

impl Object for Secret {}

impl Object for ConfigMap {}

/// Those that exist. The Tenant's own status reports one that is missing.
async fn read_all<K: Object>(cx: &Context, names: impl IntoIterator<Item = &String>) -> Result<Vec<K>, Failure> {
    let api = cx.api::<K>();
    let read = async |name: &String| api.get_opt(name).await.doing(|| format!("read {} {name}", K::kind(&())));
    let found: Vec<_> = stream::iter(names).map(read).buffered(CALLS_AT_ONCE).try_collect().await.map_err(of_api)?;
    Ok(found.into_iter().flatten().collect())
}

/// An object that exists stays as it is.
async fn create_missing<K: Object>(cx: &Context, objects: Vec<K>) -> Result<(), Failure> {
    let create = async |object: K| job::create(cx, &object).await.map_err(of_api);
    stream::iter(objects).map(create).buffer_unordered(CALLS_AT_ONCE).try_collect().await
}

/// Copies this program into the volume from which the mover's image runs it.
pub fn install(path: &Path) -> Result<(), Failure> {
    let copied = std::env::current_exe().and_then(|program| std::fs::copy(program, path));
    copied.map(drop).map_err(|error| because("JobFailed", format!("cannot write {}: {error}", path.display())))
}
