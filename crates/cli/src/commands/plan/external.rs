//! What applying an ExternalTenant would do.

use tenantry_api::{conditions::READY, external::ExternalTenant};
use tenantry_tenant::preview::Finding;

use super::{Plan, edit};
use crate::{
    cluster::Cluster,
    consent::Place,
    exit::Failure,
    external::{Permission, Route, permission},
    manifest::{Manifests, Written},
    operator::Overrides,
    target::decode_external,
};

pub async fn plan(
    cluster: &Cluster,
    written: &Written<ExternalTenant>,
    manifests: &Manifests,
    operator: &Overrides,
    route: &Route,
) -> Result<Plan, Failure> {
    let Place { namespace, name } = Place::of(&written.object);
    let stored = cluster.look_up::<ExternalTenant>(Some(&namespace), &name).await?.permitted()?;
    let mut plan = Plan { namespace, name, exists: stored.is_some(), ..Plan::default() };
    let (live, mut wanted) = (stored.as_ref().map(decode_external).transpose()?, written.object.clone());
    if let Some(stored) = &stored {
        let applied = edit::applied(stored, &written.document);
        plan.fields = edit::changed_fields(stored, &applied);
        wanted = decode_external(&applied)?;
    }
    plan.tenant = wanted.as_tenant();
    if let Some(live) = &live {
        plan.plan_teams(cluster, manifests, &live.as_tenant()).await?;
    }
    plan.note_pause();

    let endpoint = match permission(&wanted, live.as_ref(), operator.external_endpoints.as_ref()) {
        Permission::Granted(endpoint) => endpoint,
        Permission::Refused(problem) => return Ok(plan.refused(problem)),
        Permission::Unknown(endpoint) => {
            let message = format!(
                "you may not see whether the operator allows {host}, so it was not called, and changes in MinIO are \
                 not shown; if it does, add --external-endpoints {host}",
                host = endpoint.authority()
            );
            plan.forecast.warnings.push(Finding { reason: "NotChecked".into(), message });
            return Ok(plan);
        }
    };
    let (context, supplied) = (cluster.external_context(&wanted)?, manifests.supplied(&plan.tenant));
    let connection = match route.connect(&context, &endpoint, &supplied.secrets).await? {
        Ok(connection) => connection,
        Err(problem) => return Ok(plan.refused(problem)),
    };
    // Only the operator sees every object that could have this server.
    let is_same_server = |it: &&ExternalTenant| it.spec.endpoint == wanted.spec.endpoint;
    let mut conditions = live.iter().filter(is_same_server).flat_map(|it| &it.status).flat_map(|it| &it.conditions);
    if let Some(rival) = conditions.find(|it| it.type_ == READY && it.reason == "AlreadyManaged") {
        return Ok(plan.refused(Finding { reason: rival.reason.clone(), message: rival.message.clone() }));
    }
    plan.plan_items(&context, Some(&connection), &supplied).await?;
    Ok(plan)
}

impl Plan {
    fn refused(mut self, problem: Finding) -> Self {
        self.forecast.problems.push(problem);
        self
    }
}
