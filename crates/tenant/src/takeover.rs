//! Questions to a tenant that MinIO's operator built. Nothing here writes.

use futures::TryFutureExt;
use tenantry_minio::Client;
use tenantry_pki::Certificate;
use tenantry_runtime::{Context, Error, MinioOperator};

pub use crate::plan::takeover::Findings;
use crate::{
    observe,
    observed::{Inquiry, Observed},
    options::Options,
    plan, pods,
};

/// How many servers are tried.
const ATTEMPTS: usize = 3;

/// What a takeover would find.
pub struct Survey {
    /// What it would stall on, and what it would leave for the next restart.
    pub findings: Findings,
    /// A root client for a server that answered.
    pub server: Option<Client>,
}

/// Looks at a Tenant as a takeover would once MinIO's operator has stopped. `None` if there is nothing to take over.
pub async fn survey(
    context: &Context,
    options: &Options,
    minio_operator: &MinioOperator,
) -> Result<Option<Survey>, Error> {
    let (mut observed, _) = observe::kubernetes(context).await?;
    if !observed.awaits_takeover() {
        return Ok(None);
    }
    let server = inquire(context, options, minio_operator, &mut observed).await?;
    Ok(Some(Survey { findings: plan::takeover::findings(&context.tenant, options, &observed), server }))
}

/// Fills in [`crate::observed::Legacy::inquiry`], and returns the client that got the answer.
pub(crate) async fn inquire(
    context: &Context,
    options: &Options,
    minio_operator: &MinioOperator,
    observed: &mut Observed,
) -> Result<Option<Client>, Error> {
    let deployments = minio_operator.look_from(context).await?;
    let files = minio_operator.authorities(context.client(), &deployments).await?;
    let authorities = files.iter().filter_map(|pem| Certificate::parse_all(pem).ok()).flatten().collect();
    observed.legacy.inquiry = Some(Inquiry { deployments, authorities, answer: None });
    let Some((credentials, trust)) = plan::takeover::access(&context.tenant, options, observed) else {
        return Ok(None);
    };

    let (mut answer, mut server) = (None, None);
    // Unready pods are tried too, since a pod is unready when its sidecar is, however well its server runs.
    let mut running: Vec<_> =
        observed.legacy.pods.iter().chain(&observed.pods).filter(|it| pods::is_running(it)).collect();
    running.sort_by_key(|pod| !pods::is_ready(pod));
    for pod in running.into_iter().take(ATTEMPTS) {
        let Ok(client) = context.server_as(pod, credentials.clone(), trust.clone()).await else { continue };
        if let Ok(info) = answer.insert(client.live().and_then(|()| client.info()).await)
            && info.mode == "online"
        {
            server = Some(client.in_region(&info.region));
            break;
        }
    }
    if let Some(inquiry) = &mut observed.legacy.inquiry {
        inquiry.answer = answer;
    }
    Ok(server)
}
