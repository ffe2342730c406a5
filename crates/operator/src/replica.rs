//! The life of one replica: it serves probes and STS throughout, and runs the controllers while it holds the Lease.

use std::{error::Error, pin::pin, sync::Arc, time::Duration};

use futures::future;
use kube::{Client, Config};
use tenantry_backup::{BackupController, Backups, when_declared};
use tenantry_iam::{IamController, SelfService, external::Deployments};
use tenantry_runtime::{Elector, Leadership, Manager, Metrics, MinioOperator, Scope, random_text, unless_pruned};
use tenantry_sts::Sts;
use tenantry_tenant::{ClaimNamespaces, Options, TenantController};
use tokio::{
    signal::unix::{SignalKind, signal},
    time,
};

use crate::{
    cluster, crds,
    flags::Flags,
    probes::{self, Check, Readiness},
};

/// Nodes go on sending connections to a pod for a moment after it was told to stop.
const LINGER: Duration = Duration::from_secs(2);

pub async fn run(flags: Flags) -> Result<(), Box<dyn Error>> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let mut stop = pin!(async {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    });
    let (metrics, readiness) = (Metrics::new()?, Readiness::default());
    tokio::spawn(probes::serve(cluster::listen(flags.listen, "--listen").await?, metrics.clone(), readiness.clone()));

    let config = Config::infer().await?;
    let (client, namespace, scope) = (cluster::connect(&config)?, &config.default_namespace, &flags.namespaces);
    let options = tokio::select! {
        options = options(&flags, &client, namespace) => Arc::new(options),
        () = &mut stop => return Ok(()),
    };
    let identity = identity(&flags)?;
    tracing::info!(version = env!("CARGO_PKG_VERSION"), identity, ?scope, ?options, "starting");

    // STS and the Lease have connections of their own, so that neither queues behind the controllers.
    let sts = match flags.sts {
        true => {
            let settings = tenantry_sts::Settings {
                namespace: namespace.clone(),
                scope: scope.clone(),
                cluster_domain: options.cluster_domain.clone(),
                signer: options.signer.clone(),
                more_names: flags.sts_names.clone(),
                max_duration: flags.sts_max_duration,
                default_audience: flags.sts_default_audience,
            };
            let sts = Sts::new(cluster::connect(&config)?, metrics.clone(), settings);
            let (listener, readiness) = (cluster::listen(flags.sts_listen, "--sts-listen").await?, readiness.clone());
            tokio::spawn(sts.clone().serve(listener, move || readiness.pass(Check::Certificate)));
            Some(sts)
        }
        false => {
            readiness.pass(Check::Certificate);
            None
        }
    };
    let mut elector = Elector::new(cluster::connect(&config)?, namespace, identity);

    let minio_operator = Arc::new(MinioOperator::new(flags.minio_operator_namespace.clone()));
    let deployments = Arc::new(Deployments::new(flags.external_endpoints.clone(), scope));
    let backups =
        Backups::new(client.clone(), flags.pod_name.clone(), flags.job_image.clone(), flags.mover_image.clone());
    let work = LeaderWork {
        client: &client,
        metrics: &metrics,
        scope,
        options,
        minio_operator,
        deployments,
        backups,
        sts: sts.as_ref(),
    };
    let lead = async {
        if flags.install_crds {
            crds::install(&client).await;
        }
        readiness.pass(Check::Crds);
        cluster::wait_for_tenants(&client, scope).await;
        readiness.pass(Check::Tenants);
        let leadership = elector.acquire(|| readiness.pass(Check::Lease)).await;
        tracing::info!("leading");
        tokio::select! {
            lost = elector.keep_renewing() => Err(lost),
            () = leadership.while_leading(work.run(leadership.clone())) => Ok(()),
        }
    };
    // Every step is recorded before it is taken, so stopping at any moment is safe.
    tokio::select! {
        outcome = lead => outcome?,
        () = &mut stop => {}
    }
    metrics.set_leader(false);
    future::join(elector.release(), time::sleep(if sts.is_some() { LINGER } else { Duration::ZERO })).await;
    Ok(())
}

/// What only the leader does.
struct LeaderWork<'a> {
    client: &'a Client,
    metrics: &'a Metrics,
    scope: &'a Scope,
    options: Arc<Options>,
    minio_operator: Arc<MinioOperator>,
    deployments: Arc<Deployments>,
    backups: Arc<Backups>,
    sts: Option<&'a Sts>,
}

impl LeaderWork<'_> {
    async fn run(self, leadership: Leadership) {
        let Self { client, metrics, scope, options, minio_operator, deployments, backups, sts } = self;
        let shared = minio_operator.clone();
        metrics.set_leader(true);
        let self_service = SelfService::new(client.clone(), scope.clone(), metrics);
        let claims = self_service.clone();
        let namespaces: ClaimNamespaces = Arc::new(move |it| claims.namespaces_of(it.namespace(), it.name()));
        let servers = move || {
            TenantController::new(options.clone()).taking_over_from(shared.clone()).admitting(namespaces.clone())
        };
        let claims = self_service.clone();
        let listeners = vec![self_service.listener(), deployments.clone()];
        let iam = move || IamController::new(&claims, deployments.clone());
        let shared = backups.clone();
        let backup = move || BackupController::new(shared.clone());
        let manager = Manager::new(client.clone(), metrics.clone(), scope.clone(), leadership, listeners)
            .with(minio_operator.guard(unless_pruned(servers)))
            .with(minio_operator.guard(unless_pruned(iam.clone())))
            .with(when_declared(minio_operator.guard(unless_pruned(backup))))
            .with_external(iam);
        tokio::join!(
            manager.run(tenantry_tenant::watched_kinds(), tenantry_tenant::may_need),
            self_service.run(),
            backups.run(scope),
            tenantry_tenant::sweep_requests(client.clone()),
            future::OptionFuture::from(sts.map(Sts::lead)),
        );
    }
}

async fn options(flags: &Flags, client: &Client, namespace: &str) -> Options {
    Options {
        namespace: namespace.into(),
        default_image: flags.default_image.clone(),
        cluster_domain: flags.cluster_domain.clone().unwrap_or_else(cluster::find_domain),
        signer: match &flags.csr_signer {
            Some(signer) => signer.clone(),
            None => cluster::find_signer(client).await,
        },
        allowed_names: flags.csr_allowed_names.clone(),
    }
}

/// This replica's name in the Lease. A pod runs one operator at a time, so a restarted container may reuse it.
fn identity(flags: &Flags) -> Result<String, Box<dyn Error>> {
    let name = flags.pod_name.clone().or_else(|| std::env::var("HOSTNAME").ok()).unwrap_or("tenantry".into());
    let unique = flags.pod_uid.clone().filter(|uid| !uid.is_empty()).map_or_else(|| random_text(16), Ok)?;
    Ok(format!("{name}_{unique}"))
}
