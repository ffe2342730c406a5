//! One review of a Tenant's bindings. It ends the sessions that they no longer grant, and writes each one's status.

use std::time::Duration;

use tenantry_minio::iam::Names;
use tenantry_runtime::{Error, is_ready};
use tokio::sync::Semaphore;

use crate::{
    State,
    grant::{self, Grant},
    parent::Parents,
    report::{self, Finding},
};

/// Each call has its own deadline. This one stops a review that makes very many calls.
pub const DEADLINE: Duration = Duration::from_secs(600);

/// The result of a review.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// There is no binding and no parent.
    Unused,
    /// There is no binding, and no server to ask for parents.
    Stopped,
    Settled,
    Unsettled,
}

impl State {
    /// `permits` limits only the reads from Kubernetes. Calls to MinIO wait for no other Tenant.
    pub async fn review_tenant(&self, namespace: &str, tenant: &str, permits: &Semaphore) -> Result<Outcome, Error> {
        let context = self.context(namespace, tenant);
        let permit = permits.acquire().await;
        let pods = context.server_pods().await?;
        drop(permit);
        let is_stopped = !pods.iter().any(is_ready);
        // Parents are listed before bindings. Otherwise a parent that was created in between would seem to have none.
        let found = async {
            let parents = Parents::connect(&context, &pods).await.map_err(|error| error.to_string())?;
            let names = parents.list().await.map_err(|error| error.to_string())?;
            Ok::<_, String>((parents, names))
        }
        .await;
        drop(pods);

        let permit = permits.acquire().await;
        let bindings = self.bindings(namespace).await?;
        let tenants = if bindings.is_empty() { Vec::new() } else { self.tenants(namespace).await? };
        drop(permit);
        let grants = grant::all_on(tenant, &bindings, &tenants);

        let (findings, is_done) = match found {
            Ok((_, names)) if names.is_empty() && grants.is_empty() => return Ok(Outcome::Unused),
            Ok((parents, names)) => enforce(&parents, &names, &grants).await,
            Err(_) if is_stopped && grants.is_empty() => return Ok(Outcome::Stopped),
            Err(why) => {
                if !is_stopped {
                    tracing::warn!("cannot look for temporary credentials to end: {why}");
                }
                (vec![report::unavailable(tenant, &why); grants.len()], false)
            }
        };
        let each = grants.iter().zip(&findings);
        let each = each.flat_map(|(grant, finding)| grant.bindings.iter().map(|binding| (*binding, finding.clone())));
        Ok(if self.report(namespace, each.collect()).await? && is_done { Outcome::Settled } else { Outcome::Unsettled })
    }

    /// Reports on the bindings that are for no Tenant.
    pub async fn review_unmatched(&self, namespace: &str, permits: &Semaphore) -> Result<Outcome, Error> {
        let _permit = permits.acquire().await;
        let (bindings, tenants) = (self.bindings(namespace).await?, self.tenants(namespace).await?);
        let unmatched =
            bindings.iter().filter_map(|it| Some((it, report::unmatched(&grant::tenant_of(it, &tenants).err()?))));
        Ok(if self.report(namespace, unmatched.collect()).await? { Outcome::Unused } else { Outcome::Unsettled })
    }
}

/// Returns a finding for each grant, and whether every parent with no grant is gone. No failure holds up another
/// parent.
async fn enforce(parents: &Parents, existing: &Names, grants: &[Grant<'_>]) -> (Vec<Finding>, bool) {
    let granted: Names = grants.iter().filter_map(|grant| parents.name_for(grant)).collect();
    let mut is_done = true;
    for name in existing.difference(&granted) {
        if let Err(error) = parents.remove(name).await {
            tracing::warn!(parent = name, "cannot end temporary credentials: {error}");
            is_done = false;
        }
    }
    let mut findings = Vec::new();
    for grant in grants {
        let finding = enforce_grant(parents, existing, grant).await;
        findings.push(finding.unwrap_or_else(|error| report::unavailable(grant.tenant, &error.to_string())));
    }
    (findings, is_done)
}

async fn enforce_grant(
    parents: &Parents,
    existing: &Names,
    grant: &Grant<'_>,
) -> Result<Finding, tenantry_minio::Error> {
    let policy = parents.policy_for(grant).await?;
    match (parents.name_for(grant).filter(|name| existing.contains(name)), &policy) {
        (Some(name), Ok(policy)) => parents.update(&name, policy).await?,
        (Some(name), Err(_)) => parents.remove(&name).await?,
        (None, _) => {}
    }
    Ok(policy.map_or_else(|why| report::no_session(&why), |_| report::ready(grant.tenant, parents.has_ldap)))
}
