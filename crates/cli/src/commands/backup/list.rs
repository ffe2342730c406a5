//! `backups`: what a target holds. It is called from this machine, and needs no Tenant.

use std::{fmt, path::PathBuf};

use clap::Args;
use kube::api::ObjectMeta;
use serde::Serialize;
use tenantry_api::{
    NameRef, Tenant,
    backup::{BackupTarget, RestoreFrom},
};
use tenantry_backup::{archive::Archive, secrets};
use tenantry_backup_job::Summary;
use tenantry_runtime::Owner;

use super::failed;
use crate::{
    cluster::Cluster,
    exit::{Exit, Failure},
    flags::{Access, Format},
    manifest::{Files, Manifests},
    output::{self, bytes, table},
};

#[derive(Args)]
pub struct Flags {
    /// The Tenant whose target is listed [default: the only one in the namespace]
    #[arg(conflicts_with_all = ["filename", "bucket"])]
    tenant: Option<String>,
    /// A Tenant's manifest, in place of one in the cluster
    #[arg(short, long, value_name = "FILE", conflicts_with = "bucket")]
    filename: Option<PathBuf>,
    /// The target's URL. Beside a Tenant or a manifest, where this machine reaches that target
    #[arg(long, value_name = "URL")]
    endpoint: Option<String>,
    /// The target's bucket, in place of a Tenant
    #[arg(long, requires_all = ["endpoint", "credentials_secret"])]
    bucket: Option<String>,
    /// The folder in that bucket
    #[arg(long, requires = "bucket")]
    prefix: Option<String>,
    /// That bucket's region
    #[arg(long, requires = "bucket")]
    region: Option<String>,
    /// The Secret with that bucket's credentials
    #[arg(long, requires = "bucket", value_name = "NAME")]
    credentials_secret: Option<String>,
    /// The Secret with the target's CA
    #[arg(long, requires = "bucket", value_name = "NAME")]
    ca_secret: Option<String>,
    /// The Secret with the passphrase, for --manifest
    #[arg(long, requires = "bucket", value_name = "NAME")]
    encryption_secret: Option<String>,
    /// Print the Tenant that is in the latest backup, or in this one, ready to be restored
    #[arg(long, value_name = "BACKUP", num_args = 0..=1, require_equals = true)]
    manifest: Option<Option<String>>,
}

#[derive(Serialize)]
struct Listing {
    backups: Vec<Summary>,
}

pub async fn run(flags: &Flags, access: &Access, format: Option<Format>) -> Result<Exit, Failure> {
    let cluster = Cluster::connect(access).await?;
    let mut from = source(flags, &cluster).await?;
    let metadata = ObjectMeta { namespace: Some(cluster.namespace.clone()), ..ObjectMeta::default() };
    let cx = cluster.context(&Tenant { metadata, ..Tenant::default() }, Owner::Backup)?;
    let endpoint = flags.endpoint.clone().unwrap_or_else(|| from.target.endpoint.clone());
    let target = secrets::target(&cx, &BackupTarget { endpoint, ..from.target.clone() }).await.map_err(failed)?;
    let Some(chosen) = &flags.manifest else {
        let backups = tenantry_backup_job::list(&target).await.map_err(failed)?;
        return output::report(&Listing { backups }, format).map(|()| Exit::Fine);
    };

    if from.encryption_secret.get().is_none() {
        return Err(Failure::Usage(
            "the manifest is encrypted; name the passphrase's Secret with --encryption-secret".into(),
        ));
    }
    let passphrase = secrets::passphrase(&cx, &from.encryption_secret).await.map_err(failed)?;
    let (summary, archive) =
        tenantry_backup_job::open(&target, &passphrase, chosen.as_deref()).await.map_err(failed)?;
    let mut tenant = Archive::decode(&archive).map_err(failed)?.tenant;
    from.backup = Some(summary.id);
    from.job = from.job.or(tenant.spec.backup.take().and_then(|backup| backup.job));
    (tenant.spec.backup, tenant.spec.restore_from) = (None, Some(from));
    for pool in &mut tenant.spec.pools {
        (pool.existing_claims, pool.stateful_set_name) = (Vec::new(), None);
    }
    tenant.spec.pools.retain(|pool| !pool.decommissions());
    output::tell("spec.backup is left out: give the restored Tenant a prefix of its own");
    output::data(&tenant, format.unwrap_or(Format::Yaml)).map(|()| Exit::Fine)
}

async fn source(flags: &Flags, cluster: &Cluster) -> Result<RestoreFrom, Failure> {
    let named = |name: &Option<String>| NameRef { name: name.clone() };
    if let Some(bucket) = flags.bucket.clone() {
        let target = BackupTarget {
            endpoint: flags.endpoint.clone().unwrap_or_default(),
            bucket,
            prefix: flags.prefix.clone(),
            region: flags.region.clone(),
            credentials_secret: named(&flags.credentials_secret),
            ca_secret: flags.ca_secret.is_some().then(|| named(&flags.ca_secret)),
        };
        return Ok(RestoreFrom {
            target,
            encryption_secret: named(&flags.encryption_secret),
            ..RestoreFrom::default()
        });
    }
    let tenant = match flags.filename.clone() {
        Some(file) => {
            let files = Files { filename: vec![file], recursive: false, operator: Default::default() };
            let Manifests { mut tenants, remarks, .. } = Manifests::read(&files, &cluster.namespace)?;
            let why = remarks.first().map_or("the file must hold exactly one Tenant".into(), ToString::to_string);
            tenants.pop().filter(|_| tenants.is_empty()).ok_or(Failure::Problem(why))?.tenant
        }
        None => cluster.tenant(flags.tenant.as_deref()).await?,
    };
    super::restore::source(&tenant, false)
}

impl fmt::Display for Listing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.backups.is_empty() {
            return writeln!(f, "The target holds no complete backup under this prefix.");
        }
        let row = |it: &Summary| {
            let size = bytes(it.bytes.try_into().unwrap_or(i64::MAX));
            let completed = it.completed_at.strftime("%F %R UTC").to_string();
            [it.name.clone(), it.tenant.clone(), completed, it.objects.to_string(), size, it.id.clone()]
        };
        let mut rows = vec![["NAME", "TENANT", "COMPLETED", "OBJECTS", "SIZE", "ID"].map(String::from)];
        rows.extend(self.backups.iter().map(row));
        f.write_str(&table("", &rows))
    }
}
