//! When to heal. A server that returns gets the objects that it missed only as they are read or scanned, which can
//! take months, and until then they have less redundancy than their parity promises.

use super::Planner;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Heal {
    #[default]
    NotDue,
    /// Until every server has stayed up for `healing.settle`.
    Waiting,
    Running,
}

impl Planner<'_> {
    pub(super) fn heal(&mut self) {
        let (seen, record) = (self.seen, &mut self.record);
        // A lone server misses nothing by restarting, and a tenant that is starting for the first time has no past.
        let has_peers = record.has_peers();
        let lost_drives = seen.servers.cluster.as_ref().is_some_and(|cluster| cluster.info.backend.offline_drives > 0);
        let restarted = has_peers && seen.whole().is_some_and(|now| Some(now) != record.whole);
        record.heal_due = (record.heal_due && !seen.healed) || (record.whole.is_some() && (lost_drives || restarted));
        record.whole = seen.whole().or(record.whole.take());

        let settle = self.tenant.heal_after.filter(|_| record.parity != Some(0));
        record.heal_due &= settle.is_some();
        let is_due = record.heal_due;
        self.plan.heal = match settle.filter(|_| is_due) {
            None => Heal::NotDue,
            Some(settle) if self.has_been_whole_for(settle) => Heal::Running,
            Some(_) => Heal::Waiting,
        };
    }
}
