//! Everything that is read before anything is written.

use std::sync::Arc;

use k8s_openapi::api::core::v1::{Pod, Secret};
use kube::{ResourceExt, api::ObjectMeta};
use serde_json::{Value, json};
use tenantry_api::{
    Tenant,
    iam::MAX_ITEMS,
    names::{self, Names},
};
use tenantry_minio::Client;
use tenantry_runtime::{Connection, Context, Owner};

use super::{
    convert::{self, Choices, Proposal, Setup},
    found::{Found, secret_data},
    helm,
    object::{self, Kind},
    remarks::{Refusal, Remarks},
    workload::Workload,
};
use crate::{
    cluster::{Cluster, decode},
    commands::import::fields,
    exit::Failure,
    operator::Overrides,
};

pub struct Survey {
    pub found: Found,
    pub setup: Setup,
    pub proposal: Proposal,
    pub releases: Vec<helm::Edit>,
    /// Whether the Tenant is there already, from Git or from a run that was interrupted.
    pub tenant_exists: bool,
}

impl Survey {
    /// `None` if `remarks` has a refusal.
    pub async fn of(
        cluster: &Cluster,
        workload: Workload,
        name: &str,
        image: Option<&str>,
        remarks: &mut Remarks,
    ) -> Result<Option<Self>, Failure> {
        let found = Found::read(cluster, workload).await?;
        convert::check_controllers(&found, remarks);
        let Some(setup) = remarks.or_refuse(Setup::of(&found)) else { return Ok(None) };
        let context = context(cluster, name)?;
        let Some(connection) = log_in(&context, &found, &setup, remarks).await? else { return Ok(None) };

        let existing: Option<Value> = Kind::Tenant.named(name).get(cluster).await?;
        let image = image.or(existing.as_ref().and_then(|it| it.pointer("/spec/image")?.as_str()));
        let cluster_domain = &Overrides::in_force(cluster).await.options().cluster_domain;
        let choices = Choices { tenant: name, image, cluster_domain };
        let Some(mut proposal) = convert::propose(&found, &setup, &connection.info, &choices, remarks) else {
            return Ok(None);
        };
        import(context, &connection, &mut proposal, remarks).await?;
        match &existing {
            Some(stored) => go_on_with(stored, &mut proposal, remarks)?,
            None => check_no_leftovers(cluster, Names::of(&proposal.tenant), remarks).await?,
        }
        check_secret_names(cluster, &proposal, remarks).await?;

        let mut kept = proposal.kept.clone();
        kept.extend(Some(found.workload.object()).filter(|it| it.kind == Kind::StatefulSet));
        let releases = helm::edits(cluster, &found.workload.metadata, &kept, remarks).await?;
        let tenant_exists = existing.is_some();
        Ok(remarks.refusals.is_empty().then_some(Self { found, setup, proposal, releases, tenant_exists }))
    }
}

/// The view of a Tenant that need not exist.
pub fn context(cluster: &Cluster, name: &str) -> Result<Context, Failure> {
    let metadata =
        ObjectMeta { name: Some(name.into()), namespace: Some(cluster.namespace.clone()), ..Default::default() };
    cluster.context(&Tenant { metadata, ..Tenant::default() }, Owner::Iam)
}

/// Root, at one of the old servers.
pub async fn client(context: &Context, setup: &Setup, pod: &Pod) -> Result<Client, Failure> {
    Ok(context.server_as(pod, setup.variables.root(), setup.certificates.trust()).await?)
}

async fn log_in(
    context: &Context,
    found: &Found,
    setup: &Setup,
    remarks: &mut Remarks,
) -> Result<Option<Connection>, Failure> {
    let Some(pod) = found.servers().into_iter().next() else { return Ok(None) };
    let client = client(context, setup, pod).await?;
    match client.info().await {
        Ok(info) => Ok(Some(Connection {
            client: client.in_region(&info.region),
            info,
            url: String::new(),
            pod: pod.name_any(),
        })),
        Err(error) => {
            let message = format!(
                "pod {} does not answer as MinIO with the root credentials and certificates that {} gives it ({error}); \
                 give them from Secrets, and restart it if they have changed",
                pod.name_any(),
                found.workload
            );
            remarks.refuse(Refusal::NoLogin, message);
            Ok(None)
        }
    }
}

/// Adds the users, policies and buckets.
async fn import(
    mut context: Context,
    connection: &Connection,
    proposal: &mut Proposal,
    remarks: &mut Remarks,
) -> Result<(), Failure> {
    context.tenant = Arc::new(proposal.tenant.clone());
    let import = tenantry_iam::preview::import(&context, connection).await?;
    let lists = fields(&Value::Null, &import.entries);
    if let Some((name, _)) = lists.iter().find(|(_, it)| it.as_array().is_some_and(|it| it.len() > MAX_ITEMS as usize))
    {
        remarks.note(format!(
            "a Tenant takes {MAX_ITEMS} {name} at most, so no users, policies or buckets are listed; all stay"
        ));
        return Ok(());
    }
    import.omissions.iter().for_each(|it| remarks.note(format!("stays in MinIO without an entry: {it}")));
    if let Some(Value::Object(spec)) = proposal.manifest.get_mut("spec") {
        spec.extend(lists);
    }
    proposal.secrets.extend(import.secrets);
    Ok(())
}

/// A Tenant on the very same claims is the user's word on how the servers shall run.
fn go_on_with(stored: &Value, proposal: &mut Proposal, remarks: &mut Remarks) -> Result<(), Failure> {
    let tenant = decode(stored.clone())?;
    match convert::differences(&proposal.tenant, &tenant).as_slice() {
        [] => {
            remarks.note(format!("Tenant {} exists already, and is used as it is", tenant.name()));
            let spec = stored.get("spec").map(Value::to_string).unwrap_or_default();
            proposal.secrets.retain(|name, _| spec.contains(&json!(name).to_string()));
            (proposal.manifest, proposal.tenant) = (object::for_git(stored), tenant);
        }
        fields => {
            let (name, fields) = (tenant.name(), fields.join(", "));
            let message =
                format!("Tenant {name} exists, and does not fit the workload in {fields}; give --name another name");
            remarks.refuse(Refusal::NameTaken, message);
        }
    }
    Ok(())
}

/// The way back deletes the Secrets that are kept for the Tenant, so none may be an earlier Tenant's.
async fn check_no_leftovers(cluster: &Cluster, names: Names<'_>, remarks: &mut Remarks) -> Result<(), Failure> {
    let kept: Vec<Secret> =
        Kind::Secret.list(cluster, &format!("{}={}", names::KEPT_WITH_VOLUMES, names.tenant)).await?;
    if let Some(secret) = kept.first() {
        let message = format!(
            "Secret {} is left from an earlier Tenant {}; give --name another name",
            secret.name_any(),
            names.tenant
        );
        remarks.refuse(Refusal::NameTaken, message);
    }
    Ok(())
}

/// The operator would find a name taken only once the old servers have stopped.
async fn check_secret_names(cluster: &Cluster, proposal: &Proposal, remarks: &mut Remarks) -> Result<(), Failure> {
    let names = Names::of(&proposal.tenant);
    let operators = [names.record("tenant"), names.record("iam")].into_iter();
    let operators = operators.chain(proposal.tenant.spec.tls().then(|| names.certificates_copy()));
    for name in operators.chain(proposal.secrets.keys().cloned()) {
        let Some(secret) = Kind::Secret.named(&name).get::<Secret>(cluster).await? else { continue };
        let is_fit = match proposal.secrets.get(&name) {
            Some(wanted) => {
                let held = secret_data(secret);
                wanted.iter().all(|(key, value)| held.get(key).is_some_and(|it| it == value.as_bytes()))
            }
            None => names::made_for(&secret.metadata) == Some(names.tenant),
        };
        if !is_fit {
            let message = format!("the Tenant needs a Secret {name}, and another exists; give --name another name");
            remarks.refuse(Refusal::NameTaken, message);
        }
    }
    Ok(())
}
