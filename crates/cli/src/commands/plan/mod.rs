//! `plan`: what applying manifests would do to the live tenants and claims. It stores nothing.

mod claims;
mod edit;
mod external;
mod text;

use claims::{ObjectPlan, Planner};
use clap::Args;
use serde::Serialize;
use serde_json::json;
use tenantry_api::{Tenant, names};
use tenantry_iam::{Reason, Verb};
use tenantry_runtime::{Connection, Context, Owner, is_ready};
use tenantry_tenant::preview::{Change, Class, Finding, Forecast, Supplied};

use crate::{
    cluster::{Cluster, decode},
    consent::Place,
    exit::{Exit, Failure},
    external::Route,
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
    route: Route,
    #[command(flatten)]
    files: Files,
}

#[derive(Serialize)]
struct Plans {
    tenants: Vec<Plan>,
    #[serde(rename = "externalTenants")]
    external_tenants: Vec<Plan>,
    claims: Vec<ObjectPlan>,
    accesses: Vec<ObjectPlan>,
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
    /// What happens to the claims and accesses that the Tenant serves.
    #[serde(rename = "selfService")]
    self_service: Vec<Change>,
    /// As it would be stored, or the view of an ExternalTenant.
    #[serde(skip)]
    tenant: Tenant,
}

pub async fn run(flags: &Flags, access: &Access, format: Option<Format>) -> Result<Exit, Failure> {
    let cluster = Cluster::connect(access).await?;
    let manifests = Manifests::read(&flags.files, &cluster.namespace)?;
    manifests.remarks.iter().for_each(output::tell);
    if manifests.has_errors() {
        return Ok(Exit::Problem);
    }
    check_namespaces(&manifests, access)?;
    if flags.route.connect_to.is_some() && manifests.externals.len() != 1 {
        return Err(Failure::Usage("--connect-to leads to one server, so give exactly one ExternalTenant".into()));
    }
    let (mut tenants, mut external_tenants) = (Vec::new(), Vec::new());
    if !manifests.tenants.is_empty() || !manifests.externals.is_empty() {
        let operator = flags.files.operator.clone().or(Overrides::in_force(&cluster).await);
        for declared in &manifests.tenants {
            tenants.push(plan(&cluster, declared, &manifests, &operator).await?);
        }
        for written in &manifests.externals {
            external_tenants.push(external::plan(&cluster, written, &manifests, &operator, &flags.route).await?);
        }
    }
    let both = || tenants.iter().chain(&external_tenants);
    let planner = Planner { cluster: &cluster, manifests: &manifests, tenants: both().map(|it| &it.tenant).collect() };
    let (mut claims, mut accesses) = (Vec::new(), Vec::new());
    for written in &manifests.claims {
        claims.push(planner.claim(written).await?);
    }
    for written in &manifests.accesses {
        accesses.push(planner.access(written).await?);
    }

    let others = || claims.iter().chain(&accesses);
    let is_refused = both().any(|it| !it.forecast.problems.is_empty()) || others().any(|it| !it.problems.is_empty());
    let changes_anything = both().any(Plan::changes_anything) || others().any(ObjectPlan::changes_anything);
    let exit = match Exit::problem_if(is_refused) {
        Exit::Fine if flags.exit_code && changes_anything => Exit::Changes,
        other => other,
    };
    output::report(&Plans { tenants, external_tenants, claims, accesses }, format).map(|()| exit)
}

/// Like kubectl, refuses a manifest for another namespace than the one that was asked for.
fn check_namespaces(manifests: &Manifests, access: &Access) -> Result<(), Failure> {
    let Some(asked) = &access.namespace else { return Ok(()) };
    let mut all = (manifests.tenants.iter().map(|it| ("Tenant", Place::of(&it.tenant))))
        .chain(manifests.externals.iter().map(|it| ("ExternalTenant", Place::of(&it.object))))
        .chain(manifests.claims.iter().map(|it| ("BucketClaim", Place::of(&it.object))))
        .chain(manifests.accesses.iter().map(|it| ("BucketAccess", Place::of(&it.object))));
    all.find(|(_, place)| place.namespace != *asked).map_or(Ok(()), |(kind, Place { namespace, name })| {
        Err(Failure::Usage(format!("{kind} {name} is in namespace {namespace}, not {asked}; drop --namespace")))
    })
}

async fn plan(
    cluster: &Cluster,
    declared: &Declared,
    manifests: &Manifests,
    operator: &Overrides,
) -> Result<Plan, Failure> {
    let (name, namespace) = (declared.tenant.name(), declared.tenant.namespace());
    let mut plan = Plan { namespace: namespace.into(), name: name.into(), ..Plan::default() };
    let (supplied, mut operator) = (&manifests.supplied(&declared.tenant), operator.clone());
    plan.tenant = declared.tenant.clone();
    if let Some(stored) = cluster.find(namespace, name).await?.map(|stored| json!(stored)) {
        let applied = edit::applied(&stored, &declared.written);
        (plan.exists, plan.fields) = (true, edit::changed_fields(&stored, &applied));
        let live = decode(stored)?;
        plan.tenant = decode(applied)?;
        plan.forecast.problems = edit::refusals(&live, &plan.tenant);
        if !plan.forecast.problems.is_empty() {
            return Ok(plan);
        }
        operator = operator.with_domain_of(cluster, &live).await?;
        plan.plan_teams(cluster, manifests, &live).await?;
    }
    plan.note_pause();

    let context = cluster.context(&plan.tenant, Owner::Tenant)?;
    let mut forecast = tenantry_tenant::preview::forecast(&context, &operator.options(), supplied).await?;
    forecast.warnings.append(&mut plan.forecast.warnings);
    plan.forecast = forecast;
    plan.plan_iam(&cluster.context(&plan.tenant, Owner::Iam)?, supplied).await?;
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

    async fn plan_teams(&mut self, cluster: &Cluster, manifests: &Manifests, live: &Tenant) -> Result<(), Failure> {
        match claims::affected(cluster, manifests, [live, &self.tenant]).await? {
            Some(changes) => self.self_service = changes,
            None => {
                let message = "you may not list Namespaces, BucketClaims and BucketAccesses in the whole cluster, so \
                               those that would lose access are not shown";
                self.forecast.warnings.push(Finding { reason: "NotChecked".into(), message: message.into() });
            }
        }
        Ok(())
    }

    fn note_pause(&mut self) {
        if self.tenant.is_paused() {
            let message = format!("nothing of this happens until annotation {} is removed", names::PAUSED);
            self.forecast.warnings.push(Finding { reason: "Paused".into(), message });
        }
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
        self.plan_items(context, connection.as_ref(), supplied).await
    }

    async fn plan_items(
        &mut self,
        context: &Context,
        connection: Option<&Connection>,
        supplied: &Supplied,
    ) -> Result<(), Failure> {
        let iam =
            tenantry_iam::preview::forecast(context, connection, &supplied.secrets, &supplied.config_maps).await?;

        let secret = |name| Change { action: "create".into(), kind: "Secret".into(), name, details: Vec::new() };
        self.forecast.changes.extend(iam.generated.into_iter().map(secret));
        for change in &iam.report.changes {
            let action = match change.verb {
                Verb::Adopted => "adopt",
                Verb::Created => "create",
                Verb::Updated | Verb::Rotated => "update",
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
