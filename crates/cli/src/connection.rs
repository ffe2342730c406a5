//! The connection to the servers of the Tenant or ExternalTenant that a command line names.

use serde_json::Value;
use tenantry_runtime::{Connection, Context, Owner};

use crate::{
    cluster::{Cluster, decode},
    exit::Failure,
    external::{Permission, Route, permission},
    operator::Overrides,
    target::{Target, decode_external},
};

impl Cluster {
    /// The IAM controller's view of `target`, and a server that answers.
    pub async fn reach(&self, target: &Target, route: &Route) -> Result<(Context, Connection), Failure> {
        route.check(target)?;
        if let Target::External(stored) = target {
            return connect_external(self, stored, route).await;
        }
        let context = self.context(&decode(target.stored())?, Owner::Iam)?;
        let connection = context.connect().await?;
        Ok((context, connection))
    }
}

impl Route {
    pub fn check(&self, target: &Target) -> Result<(), Failure> {
        match (target, self.connect_to) {
            (Target::Tenant(_), Some(_)) => {
                Err(Failure::Usage("--connect-to is only for an ExternalTenant; drop it".into()))
            }
            _ => Ok(()),
        }
    }
}

async fn connect_external(cluster: &Cluster, stored: &Value, route: &Route) -> Result<(Context, Connection), Failure> {
    let external = decode_external(stored)?;
    let allowed = Overrides::in_force(cluster).await.external_endpoints;
    let endpoint = match permission(&external, Some(&external), allowed.as_ref()) {
        Permission::Granted(endpoint) => endpoint,
        Permission::Refused(problem) => return Err(Failure::Problem(problem.message)),
        Permission::Unknown(endpoint) => {
            return Err(Failure::NoAnswer(format!(
                "status does not show yet that the operator allows {}; see `kubectl tenantry status`, and try again",
                endpoint.authority()
            )));
        }
    };
    let context = cluster.external_context(&external)?;
    let connection = route.connect(&context, &endpoint, &Default::default()).await?;
    Ok((context, connection.map_err(|problem| Failure::Problem(problem.message))?))
}
