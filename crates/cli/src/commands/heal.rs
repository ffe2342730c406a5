//! `heal`: drives MinIO's heal of every object, which goes on only while someone collects its results.

use std::{
    fmt,
    time::{Duration, Instant},
};

use clap::Args;
use serde::Serialize;
use tenantry_minio::HealProgress;
use tenantry_runtime::Owner;

use crate::{
    cluster::Cluster,
    exit::{Exit, Failure},
    flags::{Access, Format, duration},
    output::{self, count},
};

const POLL: Duration = Duration::from_millis(500);
const TELL_EVERY: Duration = Duration::from_secs(5);
/// A heal starts from the beginning each time, so it is not given up for one lost answer.
const FAILED_POLLS: u32 = 5;

#[derive(Args)]
pub struct Flags {
    /// The Tenant [default: the only one in the namespace]
    tenant: Option<String>,
    /// Give up after this long, or 0 for never
    #[arg(long, value_parser = duration, default_value = "0", value_name = "DURATION")]
    timeout: Duration,
}

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Tally {
    /// How many buckets and objects were checked.
    checked: usize,
    /// How many of them are still damaged or missing on some drive.
    unhealed: usize,
    skipped_a_drive: bool,
    failure: Option<String>,
}

pub async fn run(flags: &Flags, access: &Access, format: Option<Format>) -> Result<Exit, Failure> {
    let cluster = Cluster::connect(access).await?;
    let tenant = cluster.tenant(flags.tenant.as_deref()).await?;
    // MinIO runs one heal at a time, so the two would keep ending each other.
    if !tenant.is_paused() && tenant.status.as_ref().is_some_and(|it| it.heal.as_deref() == Some("Running")) {
        let message = "the operator is healing this tenant already; `kubectl tenantry status` shows when it is done";
        return Err(Failure::Problem(message.into()));
    }
    let connection = cluster.context(&tenant, Owner::Tenant)?.connect().await?;
    if connection.info.backend.online_drives + connection.info.backend.offline_drives == 1 {
        return Err(Failure::Problem("this tenant has one drive, and so no second copy to heal from".into()));
    }

    let server = connection.client;
    let token = server.start_heal().await?;
    output::tell(format_args!("healing {}; the heal stops if this command does", tenant.name()));
    let (mut tally, mut failures, began, mut told) = (Tally::default(), 0, Instant::now(), Instant::now());
    loop {
        tokio::time::sleep(POLL).await;
        match server.heal_progress(&token).await {
            Ok(progress) if tally.add(&progress) => break,
            Ok(_) => failures = 0,
            Err(error) if error.is_outage() && failures < FAILED_POLLS => failures += 1,
            Err(error) => return Err(error.into()),
        }
        if !flags.timeout.is_zero() && began.elapsed() > flags.timeout {
            let checked = count(tally.checked, "item");
            return Err(Failure::TimedOut(format!("the heal is unfinished after {checked}; raise --timeout")));
        }
        if told.elapsed() > TELL_EVERY {
            told = Instant::now();
            output::tell(format_args!("{} checked, {} not repaired", tally.checked, tally.unhealed));
        }
    }
    output::report(&tally, format)?;
    Ok(Exit::problem_if(!tally.is_whole()))
}

impl Tally {
    /// Returns whether the heal is over.
    fn add(&mut self, progress: &HealProgress) -> bool {
        self.checked += progress.checked;
        self.unhealed += progress.unhealed;
        self.skipped_a_drive |= progress.skipped_a_drive;
        self.failure.clone_from(&progress.failure);
        progress.finished || self.failure.is_some()
    }

    fn is_whole(&self) -> bool {
        self.unhealed == 0 && !self.skipped_a_drive && self.failure.is_none()
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Checked {}", count(self.checked, "item"))?;
        if self.is_whole() {
            f.write_str(", and every drive has its share of each")?;
        }
        writeln!(f, ".")?;
        if self.unhealed > 0 {
            writeln!(f, "{} could not be repaired; `mc admin heal` lists them.", self.unhealed)?;
        }
        if self.skipped_a_drive {
            writeln!(f, "A drive was offline and got nothing; heal again once `kubectl tenantry status` shows it.")?;
        }
        self.failure.iter().try_for_each(|why| writeln!(f, "MinIO stopped the heal ({why}); run it again."))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_heal_that_passed_a_drive_over_is_no_success() {
        let mut tally = Tally::default();
        assert!(!tally.add(&HealProgress { checked: 2, skipped_a_drive: true, ..HealProgress::default() }));
        assert!(tally.add(&HealProgress { checked: 1, finished: true, ..HealProgress::default() }));
        assert_eq!((tally.checked, tally.is_whole()), (3, false));
    }
}
