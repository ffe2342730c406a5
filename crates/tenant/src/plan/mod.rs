//! Every decision of the controller. It reads only [`Observed`], and does no I/O.
//!
//! Each stage takes the results of those before it, so the compiler checks their order. A stage adds its writes and
//! problems to an [`Output`], which no stage can read.

mod audit;
mod children;
mod diagnosis;
mod environment;
mod inherited;
mod kes;
mod restarts;
mod stage;
mod status;
mod storage;
pub mod takeover;
#[cfg(test)]
mod tests;
mod tls;
mod workload;
mod writes;

pub use children::{child_kinds, is_dispensable};
pub use diagnosis::{ROUTINE_SECONDS, awaits_only_nodes};
pub use restarts::{awaits_drives, awaits_returned_server, ends_first_boot};
pub use stage::{Action, Heal, Plan, Step, Target};
use stage::{Inputs, Output};
use tenantry_api::Tenant;

use crate::{
    observed::Observed,
    options::Options,
    problem::Problem,
    record::{Mounted, Record},
};

/// `salt` is used if the Tenant has none yet.
pub fn plan(tenant: &Tenant, options: &Options, seen: &Observed, salt: &str) -> Plan {
    Inputs::new(tenant, options, seen).and_then(|inputs| run_stages(&inputs, salt)).unwrap_or_else(|refusal| {
        // Whatever else is wrong, a Tenant that asks to keep its volumes must not take them along when it is deleted.
        let steps = if tenant.spec.deletes_volumes() { Vec::new() } else { storage::set_owners(tenant, seen, None) };
        Plan { steps, problems: vec![refusal], ..Plan::default() }
    })
}

/// An error leaves the Tenant untouched.
fn run_stages(inputs: &Inputs<'_>, salt: &str) -> Result<Plan, Problem> {
    let recovered = storage::recover(inputs, salt)?;
    if recovered.awaits_takeover(inputs) {
        return takeover::begin(inputs, recovered.into_record());
    }

    let mut out = Output::default();
    if let Some(waiting) = storage::await_restore(inputs, &recovered, &mut out)? {
        return Ok(waiting);
    }

    // These stages decide what the servers run from now on.
    let pools = storage::review_pools(inputs, recovered, &mut out)?;
    let certificates = tls::gather(inputs, &pools.record, &mut out);
    let environment = environment::resolve(inputs, &pools.record, &mut out);
    let (in_force, rollout) = restarts::choose_settings(inputs, pools, environment, certificates, &mut out);
    if let Some(obstacle) = storage::check_existing_claims(inputs, &in_force.record, &mut out) {
        return Ok(storage::wait_for_claims(out, obstacle));
    }
    let in_force = audit::configure(inputs, in_force, &mut out);

    // These bring the cluster in line with that.
    children::plan(inputs, &in_force, &mut out);
    let progress = restarts::replace_pods(inputs, &in_force, &rollout, &mut out);
    storage::maintain_claims(inputs, &in_force, &mut out);
    let space = storage::auto_grow(inputs, &in_force, &mut out);
    let draining = storage::drain_pools(inputs, &in_force, &mut out);
    let readiness = status::readiness(inputs, &in_force, &mut out);
    kes::plan(inputs, &in_force, progress, &mut out);
    let tls = status::certificates(inputs, &in_force, &readiness, &mut out);
    let targets = status::targets(inputs, &in_force, &mut out);
    let storage::Healing { heal, heal_due, whole } = storage::heal(inputs, &in_force, &mut out);

    // These need to know every child and every problem.
    let mut writes = writes::compare(inputs, &in_force.record, out);
    let takeover = takeover::finish(inputs, &in_force.record, &mut writes);
    let plan = writes::prune(inputs, writes);
    let kept = storage::secrets_in_use(inputs, &in_force.record, &plan.problems);

    let mounted = Mounted { fulfilled: tls.fulfilled, ..in_force.record.mounted };
    let record = Record {
        draining,
        settled: readiness.settled,
        mounted,
        heal_due,
        whole,
        takeover,
        kept,
        usage: space.usage,
        ..in_force.record
    };
    Ok(Plan {
        steps: [plan.steps, storage::set_owners(&inputs.tenant, inputs.seen, Some(&record))].concat(),
        heal,
        outage: readiness.outage,
        pools: status::pools(inputs, &record, &space.pools),
        targets,
        certificates: Some(tls.status),
        certificate_problems: tls.problems,
        record: Some(record),
        ..plan
    })
}
