//! The binary as a container of a backup's or a restore's Job.

use std::{error::Error, process::ExitCode};

use kube::Config;
use tenantry_backup::{job::EXIT_FOR_GOOD, program};
use tenantry_runtime::Metrics;

use crate::{cluster, flags::JobCommand};

pub async fn run(command: &JobCommand) -> Result<ExitCode, Box<dyn Error>> {
    let outcome = match command {
        JobCommand::InstallJob { path } => program::install(path),
        JobCommand::RunJob { secret } => {
            program::run(cluster::connect(&Config::infer().await?)?, secret, Metrics::new()?).await
        }
    };
    let Err(failure) = outcome else { return Ok(ExitCode::SUCCESS) };
    tracing::error!(reason = failure.reason, "{failure}");
    Ok(if failure.is_transient { ExitCode::FAILURE } else { EXIT_FOR_GOOD.into() })
}
