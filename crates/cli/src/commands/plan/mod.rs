//! `plan`: what applying manifests would do to the live tenants. It only reads.

mod edit;
mod text;

use clap::Args;
use serde::Serialize;
use serde_json::json;
use tenantry_api::names;
use tenantry_iam::{Reason, Verb};
use tenantry_runtime::{Context, Owner, is_ready};
use tenantry_tenant::preview::{Change, Class, Finding, Forecast, Supplied};

use crate::{
    cluster::{Cluster, decode},
    exit::{Exit, Failure},
    flags::{Access, Format},
    manifest::{Declared, Files, Manifests},
    operator::Overrides,
    output,
};

#[derive(Args)]
pub struct Flags {
    /// Exit with 4 if anything would change
    #[arg(long)]
    exit_code: bool,
    #[command(flatten)]
    files: Files,
}

#[derive(Serialize)]
struct Plans {
    tenants: Vec<Plan>,
}

#[derive(Default, Serialize)]
struct Plan {
    namespace: String,
    name: String,
    exists: bool,
    /// The paths at which the Tenant itself changes.
    fields: Vec<String>,
    #[serde(flatten)]
    forecast: Forecast,
    /// The changes inside MinIO.
    minio: Vec<Change>,
}

pub async fn run(flags: &Flags, access: &Access, format: Option<Format>) -> Result<Exit, Failure> {
    let cluster = Cluster::connect(access).await?;
    let manifests = Manifests::read(&flags.files, &cluster.namespace)?;
    manifests.remarks.iter().for_each(output::tell);
    if manifests.has_errors() {
        return Ok(Exit::Problem);
    }
    let operator = flags.files.operator.clone().or(Overrides::in_force(&cluster).await);
    let mut tenants = Vec::new();
    for declared in &manifests.tenants {
        let (name, namespace) = (declared.tenant.name(), declared.tenant.namespace());
        if let Some(asked) = access.namespace.as_ref().filter(|asked| *asked != namespace) {
            return Err(Failure::Usage(format!(
                "Tenant {name} is in namespace {namespace}, not {asked}; drop --namespace"
            )));
        }
        tenants.push(plan(&cluster, declared, &manifests.supplied(&declared.tenant), &operator).await?);
    }
    let exit = match Exit::problem_if(tenants.iter().any(|plan| !plan.forecast.problems.is_empty())) {
        Exit::Fine if flags.exit_code && tenants.iter().any(Plan::changes_anything) => Exit::Changes,
        other => other,
    };
    output::report(&Plans { tenants }, format).map(|()| exit)
}

async fn plan(
    cluster: &Cluster,
    declared: &Declared,
    supplied: &Supplied,
    operator: &Overrides,
) -> Result<Plan, Failure> {
    let (name, namespace) = (declared.tenant.name(), declared.tenant.namespace());
    let mut plan = Plan { namespace: namespace.into(), name: name.into(), ..Plan::default() };
    let (mut tenant, mut operator) = (declared.tenant.clone(), operator.clone());
    if let Some(stored) = cluster.find(namespace, name).await?.map(|stored| json!(stored)) {
        let applied = edit::applied(&stored, &declared.written);
        (plan.exists, plan.fields) = (true, edit::changed_fields(&stored, &applied));
        let live = decode(stored)?;
        tenant = decode(applied)?;
        plan.forecast.problems = edit::refusals(&live, &tenant);
        if !plan.forecast.problems.is_empty() {
            return Ok(plan);
        }
        operator = operator.with_domain_of(cluster, &live).await?;
    }
    if tenant.is_paused() {
        let message = format!("nothing of this happens until annotation {} is removed", names::PAUSED);
        plan.forecast.warnings.push(Finding { reason: "Paused".into(), message });
    }

    let context = cluster.context(&tenant, Owner::Tenant)?;
    let mut forecast = tenantry_tenant::preview::forecast(&context, &operator.options(), supplied).await?;
    forecast.warnings.append(&mut plan.forecast.warnings);
    plan.forecast = forecast;
    plan.plan_iam(&cluster.context(&tenant, Owner::Iam)?, supplied).await?;
    Ok(plan)
}

impl Plan {
    fn changes_anything(&self) -> bool {
        let Self { exists, fields, forecast, minio, .. } = self;
        !(*exists
            && fields.is_empty()
            && forecast.changes.is_empty()
            && forecast.restarts.is_empty()
            && minio.is_empty())
    }

    async fn plan_iam(&mut self, context: &Context, supplied: &Supplied) -> Result<(), Failure> {
        let pods = context.server_pods().await?;
        // The records outlive a Tenant, as its volumes do.
        let has_data = self.exists || context.secret(&names::Names::of(&context.tenant).record("iam")).await?.is_some();
        let connection = if pods.iter().any(is_ready) {
            Some(context.connect_among(&pods).await?)
        } else if has_data {
            let message =
                "no server of Tenantry's is ready, so changes to policies, users and buckets are not shown".into();
            self.forecast.warnings.push(Finding { reason: "ServersNotReady".into(), message });
            return Ok(());
        } else {
            None
        };
        let iam =
            tenantry_iam::preview::forecast(context, connection.as_ref(), &supplied.secrets, &supplied.config_maps)
                .await?;

        let secret = |name| Change { action: "create".into(), kind: "Secret".into(), name, details: Vec::new() };
        self.forecast.changes.extend(iam.generated.into_iter().map(secret));
        for change in &iam.report.changes {
            let action = match change.verb {
                Verb::Adopted => "adopt",
                Verb::Created => "create",
                Verb::Updated => "update",
                Verb::Repaired => "repair",
                Verb::Revoked => "revoke",
                Verb::Removed => "delete",
                Verb::Retained => "release",
            };
            let details = change.parts.iter().map(ToString::to_string).collect();
            let (kind, name) = (change.kind.to_string(), change.label.clone());
            self.minio.push(Change { action: action.into(), kind, name, details });
        }
        // After this restart the servers may have a KMS or a directory, so problems with those are only warnings.
        let settings_change = self.forecast.restarts.iter().any(|restart| restart.class == Class::Together);
        let of_settings = [Reason::KmsNotConfigured, Reason::LdapEnabled, Reason::LdapNotEnabled];
        for (item, problem) in iam.report.pending() {
            let message = format!("{} {}: {}", item.kind, item.label, problem.message);
            let finding = Finding { reason: problem.reason.to_string(), message };
            if settings_change && of_settings.contains(&problem.reason) {
                self.forecast.warnings.push(finding);
            } else {
                self.forecast.problems.push(finding);
            }
        }
        Ok(())
    }
}
