//! Actions that involve MinIO.

use serde_json::json;
use tenantry_minio::{
    Client, Credentials, Error, Probe,
    iam::{Limits, confining},
};
use tenantry_runtime::Context;

use super::failure::Failure;
use crate::{observed::Observed, problem::Reason};

/// Asks a server whether quorum survives its loss. The answer does not last, so it is asked just before its pod stops.
pub async fn check_quorum(context: &Context, observed: &Observed, pod: &str) -> Result<(), Failure> {
    let why = match context.server(observed.pod(pod).ok_or(Failure::Outdated)?).await?.health(Probe::Maintenance).await
    {
        Ok(health) if health.ok => return Ok(()),
        Ok(_) => "MinIO says that quorum would not survive it".into(),
        Err(error) => error.to_string(),
    };
    Err(Failure::Problem(Reason::RollingRestart.because(format!("pod {pod} is next, and waits: {why}"))))
}

/// The identity is an access key of root's, since a tenant that uses LDAP can have no local user. Renaming root
/// disables such a key, so it is deleted and made anew. Its token stays the same, since its keys do.
pub async fn grant_metrics(server: &Client, identity: &Credentials) -> Result<(), Error> {
    let allow = json!({"Effect": "Allow", "Action": ["admin:Prometheus"], "Resource": ["arn:aws:s3:::*"]});
    let policy = confining(json!({"Version": "2012-10-17", "Statement": [allow]}));
    let limits = Limits { policy: Some(policy), expires: None };
    server.remove_access_key(&identity.access_key).await?;
    server.create_access_key(&server.credentials().access_key, identity, &limits).await
}
