//! `report`: one archive for a bug report, with no credential in it.
//!
//! Two things keep credentials out. `redact` and `records` drop every value that is not known to be harmless from the
//! places where one may be written. `scrub` then removes the known ones, which `credentials` finds, from every file.

mod archive;
mod credentials;
mod gathered;
mod logs;
mod objects;
mod operator;
mod records;
mod redact;
mod scrub;
mod secrets;
mod servers;
mod teams;
mod variables;

use std::{fmt, path::PathBuf};

use clap::Args;
use gathered::{Content, Gap, Gathered};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;
use tenantry_api::{Tenant, external::ExternalTenant};
use tenantry_runtime::Doing;

use crate::{
    cluster::{Cluster, check_name},
    consent::TenantPlace,
    exit::{Exit, Failure},
    external::Route,
    flags::{Access, Format},
    lookup::leniently,
    output::{self, count},
    target::Target,
};

/// The version of the archive's layout. Adding a file or a field does not change it.
const VERSION: u32 = 1;

#[derive(Args)]
pub struct Flags {
    /// The Tenant, or externaltenant/NAME [default: the only one in the namespace]
    tenant: Option<String>,
    /// The archive to write, which must not exist [default: tenantry-report-NAMESPACE-NAME-TIME.zip]
    #[arg(long, value_name = "FILE")]
    file: Option<PathBuf>,
    /// How many of the last lines to read of each log
    #[arg(long, default_value_t = 10_000, value_name = "LINES")]
    tail: u32,
    /// The operator's namespace [default: wherever it is found]
    #[arg(long, value_name = "NAMESPACE")]
    operator_namespace: Option<String>,
    #[command(flatten)]
    route: Route,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Summary {
    file: String,
    files: Vec<String>,
    not_collected: Vec<Gap>,
}

pub async fn run(flags: &Flags, access: &Access, format: Option<Format>) -> Result<Exit, Failure> {
    flags.operator_namespace.iter().try_for_each(|name| check_name("namespace", name))?;
    flags.file.iter().try_for_each(|path| archive::check_free(path))?;
    let cluster = Cluster::connect(access).await?;
    let target = cluster.target(flags.tenant.as_deref()).await?;
    flags.route.check(&target)?;
    // A spec that does not decode is a good reason for a report.
    let tenant = match &target {
        Target::Tenant(_) => leniently::<Tenant>(target.stored()),
        Target::External(stored) => leniently::<ExternalTenant>(stored.clone()).as_tenant(),
    };
    let (place, now) = (TenantPlace::of(&tenant), Timestamp::now());
    output::tell(format_args!("reading {place}"));

    let mut gathered = Gathered::default();
    let own = objects::gather(&cluster, &tenant, target.stored(), &mut gathered).await;
    let teams = teams::gather(&cluster, &tenant, &mut gathered).await;
    let knows_secrets = secrets::gather(&cluster, &tenant, &own.mentioned, &mut gathered).await;
    let minio = servers::gather(&cluster, &target, &tenant, &flags.route, &mut gathered).await;
    logs::of_servers(&cluster, &own.pods, flags.tail, &mut gathered).await;
    let operators = operator::gather(&cluster, &tenant, flags.operator_namespace.as_deref(), &mut gathered).await;
    logs::of_operator(&cluster, &operators, flags.tail, &logs::Topic { tenant: &tenant, teams: &teams }, &mut gathered)
        .await;
    if !knows_secrets {
        gathered.files.retain(|path, content| !matches!(content, Content::Text(_)) && !path.ends_with("events.yaml"));
    }
    let kubernetes = cluster.client.apiserver_version().await.doing(|| "ask the API server".into());
    let kubernetes = gathered.unless_failed("Kubernetes' version", kubernetes);

    let versions = json!({
        "plugin": env!("CARGO_PKG_VERSION"), "operator": operator::images(&operators),
        "kubernetes": kubernetes.map(|it| it.git_version), "minio": minio,
    });
    let index = json!({
        "version": VERSION, "createdAt": now, "versions": versions, "notCollected": gathered.gaps,
        "kind": place.kind(), "namespace": tenant.namespace(), "name": tenant.name(),
    });
    gathered.files.insert("report.json".into(), Content::Json(index));
    let scrubber = scrub::Scrubber::new(&gathered.credentials)?;
    let named =
        format!("tenantry-report-{}-{}-{}.zip", tenant.namespace(), tenant.name(), now.strftime("%Y%m%d-%H%M%S"));
    let path = flags.file.clone().unwrap_or_else(|| named.into());
    archive::write(&path, &gathered.files, &scrubber)?;

    let scrubbed = |Gap { what, why }| Gap { what, why: scrubber.text(&why) };
    let (files, not_collected) =
        (gathered.files.into_keys().collect(), gathered.gaps.into_iter().map(scrubbed).collect());
    output::report(&Summary { file: path.display().to_string(), files, not_collected }, format).map(|()| Exit::Fine)
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Wrote {}, with {}.", self.file, count(self.files.len(), "file"))?;
        writeln!(f, "It names your buckets, hosts and namespaces, so look through it before you share it.")?;
        if !self.not_collected.is_empty() {
            writeln!(f, "\nNot collected")?;
        }
        self.not_collected.iter().try_for_each(|Gap { what, why }| writeln!(f, "  {what}: {why}"))
    }
}
