//! Actions that involve MinIO.

use serde_json::json;
use tenantry_minio::{
    Client, Credentials, Error, Probe,
    iam::{Limits, confining},
};

use super::{Applier, Setback, objects};
use crate::{
    plan::{Action, Target},
    pods,
    problem::Reason,
};

impl Applier<'_> {
    /// The server is asked at the last moment, since its answer holds for no longer.
    pub(super) async fn stop_pod(&self, target: &Target, ask: bool) -> Result<(), Setback> {
        if ask {
            let pod = self.observed.pods.iter().find(|pod| pods::name(pod) == target.name).ok_or(Setback::Outdated)?;
            let answer = self.context.server(pod).await?.health(Probe::Maintenance).await;
            if !answer.as_ref().is_ok_and(|health| health.ok) {
                let why = answer
                    .map_or_else(|error| error.to_string(), |_| "MinIO says that quorum would not survive it".into());
                return Err(Setback::Failed(
                    Reason::RollingRestart.because(format!("pod {} is next, and waits: {why}", target.name)),
                ));
            }
        }
        Ok(objects::delete(self.context, target, None).await?)
    }

    pub(super) async fn call(
        &self,
        action: &Action,
        call: impl AsyncFnOnce(&Client) -> Result<(), Error>,
    ) -> Result<(), Setback> {
        let outcome = call(&self.line.ok_or(Setback::Outdated)?.server).await;
        outcome.map_err(|error| Setback::Failed(Reason::MinioRefused.because(format!("cannot {action:?}: {error}"))))
    }
}

/// It is an access key of root's, since a tenant that uses LDAP can have no local user. Renaming root disables such
/// a key, so it is made anew, with the same keys and so the same token.
pub(super) async fn grant_metrics(server: &Client, identity: &Credentials) -> Result<(), Error> {
    let allow = json!({"Effect": "Allow", "Action": ["admin:Prometheus"], "Resource": ["arn:aws:s3:::*"]});
    let policy = confining(json!({"Version": "2012-10-17", "Statement": [allow]}));
    let limits = Limits { policy: Some(policy), expires: None };
    server.remove_access_key(&identity.access_key).await?;
    server.create_access_key(&server.credentials().access_key, identity, &limits).await
}
