//! `migrate`: what a takeover from MinIO's operator would find. It only reads.

mod steps;

use std::fmt;

use clap::Args;
use kube::{ResourceExt, api::DynamicObject};
use serde::Serialize;
use serde_json::json;
use steps::{Install, Step};
use tenantry_runtime::{Deployments, MinioOperator, Owner};
use tenantry_tenant::{
    preview::Finding,
    takeover::{Survey, survey},
};

use crate::{
    cluster::{Cluster, decode},
    exit::{Exit, Failure},
    flags::{Access, Format},
    operator::Overrides,
    output,
};

#[derive(Args)]
pub struct Flags {
    /// The Tenant [default: all in the namespace]
    tenant: Option<String>,
    /// Look at the Tenants of every namespace
    #[arg(short = 'A', long, conflicts_with = "tenant")]
    all_namespaces: bool,
    #[command(flatten)]
    operator: Overrides,
}

#[derive(Serialize)]
struct Report {
    /// The installs of MinIO's operator, or `None` if the caller may not look for them.
    installs: Option<Vec<Install>>,
    tenants: Vec<TenantReport>,
    steps: Vec<Step>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct TenantReport {
    namespace: String,
    name: String,
    /// Whether there is anything of MinIO's operator to take over.
    awaits_takeover: bool,
    /// What would stop the takeover, or what kept this command from checking it.
    obstacle: Option<Finding>,
    /// Whether running servers confirmed their settings.
    verified: bool,
    keeps_sidecar: bool,
    /// What would wait for an approved restart.
    pending: Vec<String>,
    /// What would keep the Tenant from being Ready once it is taken over.
    stalls: Vec<Finding>,
    users: Vec<User>,
    warnings: Vec<String>,
}

#[derive(Serialize)]
struct User {
    secret: String,
    difference: tenantry_iam::Difference,
}

pub async fn run(flags: &Flags, access: &Access, format: Option<Format>) -> Result<Exit, Failure> {
    let cluster = Cluster::connect(access).await?;
    let found = cluster.select(flags.tenant.as_deref(), flags.all_namespaces).await?;
    let options = flags.operator.clone().or(Overrides::in_force(&cluster).await);
    let installs = match MinioOperator::default().look(cluster.client.clone()).await? {
        Deployments::Forbidden => None,
        Deployments::Listed { running, stopped } => {
            let running = running.iter().map(|it| Install::of(it, true));
            Some(Vec::from_iter(running.chain(stopped.iter().map(|it| Install::of(it, false)))))
        }
    };
    let (mut tenants, mut exit) = (Vec::new(), Exit::Fine);
    for stored in found {
        let mut report = TenantReport {
            namespace: stored.namespace().unwrap_or_default(),
            name: stored.name_any(),
            ..TenantReport::default()
        };
        // A Tenant that cannot be checked must not hide the others.
        if let Err(failure) = report.look(&cluster, &stored, options.clone()).await {
            report.obstacle = Some(Finding { reason: "NotChecked".into(), message: failure.to_string() });
            exit = failure.exit();
        }
        tenants.push(report);
    }
    let is_obstructed =
        tenants.iter().any(|it| it.obstacle.is_some() || !it.stalls.is_empty() || !it.pending.is_empty());
    let has_work = tenants.iter().any(|it| it.awaits_takeover) || installs.iter().flatten().any(|it| it.running);
    let steps =
        if has_work { steps::steps(installs.as_deref().unwrap_or_default(), is_obstructed) } else { Vec::new() };
    output::report(&Report { installs, tenants, steps }, format)?;
    Ok(if exit == Exit::Fine { Exit::problem_if(is_obstructed) } else { exit })
}

impl TenantReport {
    async fn look(&mut self, cluster: &Cluster, stored: &DynamicObject, operator: Overrides) -> Result<(), Failure> {
        // The status of MinIO's operator has no bearing, and may be of any of its versions.
        let mut stored = json!(stored);
        stored.as_object_mut().and_then(|fields| fields.remove("status"));
        let context = cluster.context(&decode(stored)?, Owner::Tenant)?;
        let options = operator.with_domain_of(cluster, &context.tenant).await?.options();
        let Some(Survey { findings, server }) = survey(&context, &options, &MinioOperator::default()).await? else {
            return Ok(());
        };
        self.awaits_takeover = true;
        self.obstacle = findings.obstacle.map(|(reason, message)| Finding { reason: reason.into(), message });
        (self.verified, self.keeps_sidecar) = (findings.verified, findings.keeps_sidecar);
        (self.pending, self.stalls, self.warnings) = (findings.pending, findings.stalls, findings.problems);
        match server {
            Some(server) if server.info().await?.services.has_ldap() => {}
            Some(server) => {
                let differing = tenantry_iam::differing_users(&context, &server).await?;
                self.users = differing.into_iter().map(|(secret, difference)| User { secret, difference }).collect();
            }
            None if context.tenant.spec.users.is_empty() => {}
            None => self.warnings.push("no server answered, so users were not compared with their Secrets".into()),
        }
        Ok(())
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.installs.as_deref() {
            None => writeln!(f, "MinIO's operator: not seen, as you may not list Deployments in all namespaces")?,
            Some([]) => writeln!(f, "MinIO's operator: no Deployment minio-operator was found")?,
            Some(installs) => installs.iter().try_for_each(|install| writeln!(f, "MinIO's operator: {install}"))?,
        }
        self.tenants.iter().try_for_each(|report| write!(f, "\n{report}"))?;
        if !self.steps.is_empty() {
            writeln!(f, "\nSteps. {}", steps::WARNING)?;
        }
        for (number, step) in (1..).zip(&self.steps) {
            writeln!(f, "  {number}. {}", step.text)?;
            step.commands.iter().try_for_each(|command| writeln!(f, "       {command}"))?;
        }
        Ok(())
    }
}

impl fmt::Display for TenantReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Tenant {}/{}: ", self.namespace, self.name)?;
        match &self.obstacle {
            Some(Finding { reason, message }) => writeln!(f, "would not be taken over\n  {reason}: {message}")?,
            None if !self.awaits_takeover => writeln!(f, "has nothing of MinIO's operator to take over")?,
            None if self.verified => {
                writeln!(f, "would be taken over with no restart; its servers confirm their settings")?
            }
            None => writeln!(f, "would be started anew from its spec, as no server runs")?,
        }
        for Finding { reason, message } in &self.stalls {
            writeln!(f, "  Would then not be Ready, as {reason}: {message}")?;
        }
        if !self.pending.is_empty() {
            writeln!(
                f,
                "  Would then stall until you approve a restart of all servers, for: {}",
                self.pending.join(", ")
            )?;
        }
        if self.keeps_sidecar {
            writeln!(f, "  Its pods keep their sidecar until all restart together, as bucketDNS uses it")?;
        }
        for User { secret, difference } in &self.users {
            writeln!(
                f,
                "  The user of Secret {secret} {difference}, and stays so until that Secret or its entry changes"
            )?;
        }
        self.warnings.iter().try_for_each(|warning| writeln!(f, "  Warning: {warning}"))
    }
}
