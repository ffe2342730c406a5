//! `adopt`: turns a MinIO that runs without an operator into a Tenant, on the same drives.

mod convert;
mod found;
mod helm;
mod marks;
mod object;
mod record;
mod remarks;
mod report;
mod survey;
mod switch;
mod workload;

use std::time::Duration;

use clap::Args;
use record::{Phase, Record};
use remarks::{Refusal, Remarks};
use report::{Outcome, Report};
use serde_json::Value;
use survey::Survey;
use switch::Switch;
use tenantry_api::names;
use workload::{Target, Workload};

use crate::{
    cluster::{Cluster, check_name},
    exit::{Exit, Failure},
    flags::{Access, Format, duration},
};

#[derive(Args)]
pub struct Flags {
    /// What runs MinIO now
    #[arg(value_name = "statefulset/NAME | deployment/NAME")]
    workload: Target,
    /// Make the switch, or go on with one that was interrupted. Without this, nothing is written
    #[arg(long)]
    apply: bool,
    /// Delete the Tenant, and put the old workload back on the drives
    #[arg(long, conflicts_with_all = ["apply", "name", "image"])]
    undo: bool,
    /// The Tenant's name [default: the workload's]
    #[arg(long)]
    name: Option<String>,
    /// The servers' image, of the same release or a later one [default: the workload's]
    #[arg(long)]
    image: Option<String>,
    /// Say that Argo CD or Flux no longer syncs the workload
    #[arg(long)]
    sync_suspended: bool,
    /// How long the new servers may take before the old workload is put back, or 0 for no limit
    #[arg(long, value_parser = duration, default_value = "5m", value_name = "DURATION")]
    timeout: Duration,
}

pub async fn run(flags: &Flags, access: &Access, format: Option<Format>) -> Result<Exit, Failure> {
    let cluster = Cluster::connect(access).await?;
    let (switch, target) = (Switch { cluster: &cluster, timeout: flags.timeout }, &flags.workload.0);
    let mut report = Report { workload: flags.workload.to_string(), ..Report::default() };
    let mut record = Record::load(&cluster, target).await?;
    if flags.undo {
        let missing = || Failure::Problem(format!("there is no {}, so nothing can be undone", record::secret(target)));
        switch.undo(record.ok_or_else(missing)?).await?;
        return Report { outcome: Outcome::Undone, ..report }.print(format);
    }
    if let Some(record) = record.take_if(|it| it.phase == Phase::Undoing && flags.apply) {
        switch.undo(record).await?;
    }
    if let Some((asked, record)) = flags.name.as_ref().zip(record.as_ref()).filter(|(name, it)| it.tenant != **name) {
        let message =
            format!("{target} was begun as Tenant {}, not {asked}; leave out --name, or --undo first", record.tenant);
        return Err(Failure::Usage(message));
    }

    if let Some(record) = record.as_ref().filter(|it| it.phase == Phase::Adopted)
        && record.tenant().get::<Value>(&cluster).await?.is_none()
    {
        return Err(switch::tenant_is_gone(record));
    }

    let workload: Option<Workload> = target.get(&cluster).await?;
    let is_old = |it: &Workload| names::made_for(&it.metadata).is_none() && it.metadata.deletion_timestamp.is_none();
    match (workload, record) {
        (Some(workload), None) => begin(flags, &switch, workload, None, &mut report).await?,
        (Some(workload), Some(record)) if is_old(&workload) && record.phase == Phase::Switching => {
            begin(flags, &switch, workload, Some(record), &mut report).await?;
        }
        (Some(workload), Some(record)) if is_old(&workload) && record.phase == Phase::Adopted => {
            let message =
                format!("{workload} is back, though Tenant {} has its drives; delete it at once", record.tenant);
            report.refusals.push(Refusal::OtherController.because(message));
        }
        (_, Some(mut record)) => {
            if flags.apply && record.phase == Phase::Switching {
                report.notes.extend(switch.resume(&mut record).await?);
            }
            report.outcome = if record.phase == Phase::Adopted { Outcome::Adopted } else { Outcome::Interrupted };
            report.tenant = record.tenant().get::<Value>(&cluster).await?.as_ref().map(object::for_git);
        }
        (None, None) => {
            return Err(Failure::NoAnswer(format!(
                "namespace {} has no {target}; check --namespace",
                cluster.namespace
            )));
        }
    }
    report.print(format)
}

/// For as long as the old workload exists, every run starts from what it finds.
async fn begin(
    flags: &Flags,
    switch: &Switch<'_>,
    workload: Workload,
    earlier: Option<Record>,
    report: &mut Report,
) -> Result<(), Failure> {
    let name = earlier.as_ref().map(|it| &it.tenant).or(flags.name.as_ref()).unwrap_or(&flags.workload.0.name).clone();
    check_name("Tenant", &name)?;
    let mut remarks = Remarks::default();
    if earlier.is_some() {
        remarks.note("an earlier run was interrupted before it stopped the servers; --undo takes back what it did");
    }
    if let Some(tool) = convert::synced_by(&workload).filter(|_| flags.apply && !flags.sync_suspended) {
        let message =
            format!("{tool} would bring {workload} back onto the drives; suspend it, and add --sync-suspended");
        remarks.refuse(Refusal::StillSynced, message);
    }
    let survey = Survey::of(switch.cluster, workload, &name, flags.image.as_deref(), &mut remarks).await?;
    if let Some(survey) = survey.as_ref().filter(|_| flags.apply) {
        switch.rehearse(survey, &mut remarks).await?;
    }
    (report.refusals, report.notes) = (remarks.refusals, remarks.notes);
    let Some(survey) = survey.filter(|_| report.refusals.is_empty()) else { return Ok(()) };

    if flags.apply {
        report.notes.extend(switch.perform(&survey, earlier).await?);
        report.outcome = Outcome::Adopted;
    } else {
        (report.outcome, report.steps) = (Outcome::Proposed, report::steps_before(&survey));
    }
    report.steps.extend(report::steps_after(&survey, &flags.workload));
    report.secrets = survey.proposal.secrets.into_keys().collect();
    report.tenant = Some(survey.proposal.manifest);
    Ok(())
}
