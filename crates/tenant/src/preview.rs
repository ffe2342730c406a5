//! What the controller would do, for the plugin to show. Its own plans are carried out on a copy of what was
//! observed, so nothing here decides anything, and nothing is written.

mod net;
mod offline;
mod rehearsal;
mod stand_in;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, sync::Arc};

pub use offline::render;
use rehearsal::Rehearsal;
use serde::Serialize;
use tenantry_api::Tenant;
use tenantry_runtime::{Context, Deployments, Error, Predecessor, Source};

pub use crate::problem::Finding;
use crate::{
    Options,
    observe::{self, Probes},
    observed::Observed,
    takeover,
};

/// Secrets and ConfigMaps that are applied along with the Tenant, by name.
#[derive(Clone, Debug, Default)]
pub struct Supplied {
    pub secrets: BTreeMap<String, Source>,
    pub config_maps: BTreeMap<String, Source>,
}

/// What applying a Tenant leads to. It holds names and paths, and no value of any Secret.
#[derive(Debug, Default, Serialize)]
pub struct Forecast {
    pub changes: Vec<Change>,
    /// In the order in which they happen.
    pub restarts: Vec<Restart>,
    /// What keeps the Tenant from being Ready in the end.
    pub problems: Vec<Finding>,
    pub warnings: Vec<Finding>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Change {
    /// create, update, replace, delete, grow, drain or another verb.
    pub action: String,
    pub kind: String,
    pub name: String,
    /// The parts that change.
    pub details: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Restart {
    pub class: Class,
    pub pods: Vec<String>,
    /// Why, where the controller says.
    pub cause: Option<String>,
    /// Whether it waits for approval.
    pub needs_approval: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum Class {
    /// One pod at a time.
    Rolling,
    /// All pods at once.
    Together,
    /// The pods stop, and do not come back.
    Stop,
}

/// What the controller would do with the context's Tenant, given what is in the cluster now.
pub async fn forecast(context: &Context, options: &Options, supplied: &Supplied) -> Result<Forecast, Error> {
    let (mut seen, _) = observe::kubernetes(context).await?;
    supplied.add_to(&mut seen);
    if seen.awaits_takeover() {
        takeover::inquire(context, options, &Predecessor::default(), &mut seen).await?;
        // Whether the operator may look for its predecessor does not follow from whether the caller may.
        for inquiry in seen.legacy.inquiry.iter_mut().filter(|it| it.deployments == Deployments::Forbidden) {
            inquiry.deployments = Deployments::Listed { running: Vec::new(), stopped: Vec::new() };
        }
    }
    seen.servers = Probes::default().servers(context, &seen).await.0;
    Ok(net::forecast(&context.tenant, options, seen).0)
}

impl Supplied {
    fn add_to(&self, seen: &mut Observed) {
        let shared = |(name, source): (&String, &Source)| (name.clone(), Arc::new(source.clone()));
        seen.sources.secrets.extend(self.secrets.iter().map(shared));
        seen.sources.config_maps.extend(self.config_maps.iter().map(shared));
    }
}

fn rehearse(tenant: &Tenant, options: &Options, seen: Observed) -> Rehearsal {
    let mut rehearsal = Rehearsal::new(tenant.clone(), seen);
    rehearsal.settle(options);
    rehearsal
}
