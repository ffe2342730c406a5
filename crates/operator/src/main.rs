//! The `tenantry` binary: flags and wiring.

mod cluster;
mod flags;
mod probes;

use std::{
    error::Error,
    process::ExitCode,
    sync::{Arc, atomic::Ordering},
};

use clap::Parser;
use flags::{Flags, LogFormat};
use tenantry_iam::IamController;
use tenantry_runtime::{Fleet, Metrics};
use tenantry_tenant::{Options, TenantController};
use tokio::signal::unix::{SignalKind, signal};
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
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            tracing::error!("{error}");
            ExitCode::FAILURE
        }
    }
}

async fn run(flags: Flags) -> Result<(), Box<dyn Error>> {
    rustls::crypto::aws_lc_rs::default_provider().install_default().map_err(|_| "cannot set up TLS")?;
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let metrics = Metrics::new()?;
    let probes = probes::Server::bind(flags.listen, metrics.clone()).await?;
    let listed = probes.ready();

    let client = cluster::connect().await?;
    let options = Arc::new(Options {
        default_image: flags.default_image,
        cluster_domain: flags.cluster_domain.unwrap_or_else(cluster::find_domain),
        signer: match flags.csr_signer {
            Some(signer) => signer,
            None => cluster::find_signer(&client).await?,
        },
        allowed_names: flags.csr_allowed_names,
    });
    tracing::info!(version = env!("CARGO_PKG_VERSION"), ?options, "starting");

    let fleet = Fleet::new(client.clone(), metrics)
        .with(move || TenantController::new(options.clone()))
        .with(IamController::default);
    // Every step is recorded before it is taken, so stopping at any moment is safe.
    tokio::select! {
        () = fleet.run(tenantry_tenant::watched_kinds(), || listed.store(true, Ordering::Relaxed)) => {}
        () = tenantry_tenant::sweep_requests(client) => {}
        () = probes.serve() => {}
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    Ok(())
}
