//! The `tenantry` binary: flags and wiring.

mod cluster;
mod crds;
mod flags;
mod job;
mod probes;
mod replica;

use std::{error::Error, process::ExitCode};

use clap::Parser;
use flags::{Flags, LogFormat};
use tracing_subscriber::{filter::Targets, fmt, layer::SubscriberExt, util::SubscriberInitExt};

// The work is waiting for answers, and one thread keeps memory small.
#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let flags = Flags::parse();
    // Below this level, libraries log request bodies.
    let targets = Targets::new().with_default(tracing::Level::ERROR).with_target("tenantry", flags.log_level);
    let logs = tracing_subscriber::registry().with(targets);
    match flags.log_format {
        LogFormat::Json => logs.with(fmt::layer().json().flatten_event(true).with_span_list(false)).init(),
        LogFormat::Text => logs.with(fmt::layer().with_target(false)).init(),
    }
    match run(flags).await {
        Ok(code) => code,
        Err(error) => {
            tracing::error!("{error}");
            ExitCode::FAILURE
        }
    }
}

async fn run(flags: Flags) -> Result<ExitCode, Box<dyn Error>> {
    rustls::crypto::aws_lc_rs::default_provider().install_default().map_err(|_| "cannot set up TLS")?;
    match &flags.job {
        Some(command) => job::run(command).await,
        None => replica::run(flags).await.map(|()| ExitCode::SUCCESS),
    }
}
