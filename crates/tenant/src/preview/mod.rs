//! What the controller would do, for the plugin to show. The controller's own plans are carried out on a simulated
//! cluster, so nothing here decides anything, and nothing is written.

mod forecast;
mod offline;
mod passes;
pub(crate) mod placeholder;
mod summary;
mod supplied;
#[cfg(test)]
mod tests;

pub use forecast::{Change, Class, Forecast, Restart};
pub use offline::render;
pub use supplied::Supplied;
use tenantry_runtime::{Context, Deployments, Error, MinioOperator};

pub use crate::problem::Finding;
use crate::{
    observe::{self, Probes},
    options::Options,
    takeover,
};

/// What the controller would do with the context's Tenant, given what is in the cluster now.
pub async fn forecast(context: &Context, options: &Options, supplied: &Supplied) -> Result<Forecast, Error> {
    let (mut seen, _) = observe::kubernetes(context).await?;
    supplied.add_to(&mut seen);
    if seen.awaits_takeover() {
        takeover::inquire(context, options, &MinioOperator::default(), &mut seen).await?;
        // The caller may lack the right to list Deployments, which the operator usually has.
        for inquiry in seen.legacy.inquiry.iter_mut().filter(|it| it.deployments == Deployments::Forbidden) {
            inquiry.deployments = Deployments::Listed { running: Vec::new(), stopped: Vec::new() };
        }
    }
    seen.servers = Probes::default().servers(context, &seen).await.0;
    Ok(summary::forecast(&context.tenant, options, seen).0)
}
