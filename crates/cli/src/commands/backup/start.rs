//! `backup`: creates a Backup, and may wait for it.

use std::time::Duration;

use clap::Args;
use kube::{
    Api, ResourceExt,
    api::{ObjectMeta, PostParams},
};
use tenantry_api::backup::{Backup, BackupPhase, BackupSpec, BackupTenantRef};
use tenantry_runtime::Doing;

use super::progress::Bar;
use crate::{
    cluster::{Cluster, check_name},
    exit::{Exit, Failure},
    flags::{Access, Format, duration},
    output::{self, bytes},
};

#[derive(Args)]
pub struct Flags {
    /// The Tenant [default: the only one in the namespace]
    tenant: Option<String>,
    /// The Backup's name [default: the Tenant's, with a random end]
    #[arg(long)]
    name: Option<String>,
    /// Show its progress until it ends
    #[arg(long)]
    wait: bool,
    /// Stop waiting after this long, or 0 for never
    #[arg(long, value_parser = duration, default_value = "0", value_name = "DURATION")]
    timeout: Duration,
}

pub async fn run(flags: &Flags, access: &Access, format: Option<Format>) -> Result<Exit, Failure> {
    flags.name.iter().try_for_each(|name| check_name("Backup", name))?;
    let cluster = Cluster::connect(access).await?;
    let tenant = cluster.tenant(flags.tenant.as_deref()).await?;
    let tenant_name = tenant.name().to_owned();
    if tenant.spec.backup.is_none() {
        return Err(Failure::Problem(format!("Tenant {tenant_name} has no spec.backup; add it, with a target")));
    }
    let api = Api::<Backup>::namespaced(cluster.client.clone(), &cluster.namespace);
    let metadata =
        ObjectMeta { name: flags.name.clone(), generate_name: Some(format!("{tenant_name}-")), ..Default::default() };
    let new = Backup { metadata, spec: BackupSpec { tenant_ref: BackupTenantRef { name: tenant_name } }, status: None };
    let mut backup = api.create(&PostParams::default(), &new).await.doing(|| "create a Backup".into())?;

    let (name, mut bar) = (backup.name_any(), Bar::new(flags.timeout));
    while flags.wait && !backup.has_ended() {
        let obstacle = backup.condition().filter(|it| it.reason != "Running").map(|it| it.message.as_str());
        let progress = backup.status.as_ref().and_then(|status| status.progress.as_ref());
        bar.tick(progress, obstacle, &format!("Backup {name} goes on; see kubectl get backups.tenantry.dev {name}"))
            .await?;
        backup = api.get(&name).await.doing(|| format!("read Backup {name}"))?;
    }
    drop(bar);
    backup.metadata.managed_fields = None;
    format.map_or_else(|| output::print(text(&backup)), |format| output::data(&backup, format))?;
    Ok(Exit::problem_if(backup.phase() == BackupPhase::Failed))
}

fn text(backup: &Backup) -> String {
    let (name, status) = (backup.name_any(), backup.status.clone().unwrap_or_default());
    match backup.phase() {
        BackupPhase::Pending | BackupPhase::Running => format!("Created Backup {name}.\n"),
        BackupPhase::Failed => {
            format!("Backup {name} failed: {}\n", backup.condition().map(|it| it.message.as_str()).unwrap_or_default())
        }
        BackupPhase::Complete | BackupPhase::Expired => {
            let (objects, size) = (status.objects.unwrap_or_default(), bytes(status.bytes.unwrap_or_default()));
            let copied = status.progress.unwrap_or_default().objects_copied;
            let notes: String = status.warnings.iter().map(|warning| format!("Note: {warning}\n")).collect();
            format!("Backup {name} is complete: {objects} objects, {size}. This run copied {copied}.\n{notes}")
        }
    }
}
