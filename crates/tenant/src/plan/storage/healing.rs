//! When to heal. A server that returns gets the objects that it missed only as they are read or scanned, which can
//! take months, and until then they have less redundancy than their parity promises.

use crate::plan::{
    stage::{Heal, Inputs, Output},
    workload::InForce,
};

/// What to do now, and the next values of the record's fields.
pub struct Healing {
    pub heal: Heal,
    pub heal_due: bool,
    pub whole: Option<String>,
}

pub fn heal(inputs: &Inputs<'_>, InForce { record, .. }: &InForce, out: &mut Output) -> Healing {
    let (seen, processes) = (inputs.seen, inputs.seen.healthy_processes());
    let lost_drives = seen.servers.cluster.as_ref().is_some_and(|cluster| cluster.info.backend.offline_drives > 0);
    // A lone server misses nothing by restarting, and neither do servers that start for the first time.
    let restarted = record.has_peers() && processes.is_some() && processes != record.whole;
    let missed_writes = (record.heal_due && !seen.healed) || (record.whole.is_some() && (lost_drives || restarted));
    let heal = match inputs.tenant.heal_after.filter(|_| missed_writes && record.parity != Some(0)) {
        None => Heal::NotDue,
        Some(settle) if inputs.has_been_healthy_for(settle, out) => Heal::Running,
        Some(_) => Heal::Waiting,
    };
    Healing { heal, heal_due: heal != Heal::NotDue, whole: processes.or(record.whole.clone()) }
}
