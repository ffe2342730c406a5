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
        let has_peers = record.pools.values().map(|pool| pool.servers).sum::<i32>() > 1;
        let lost_drives = seen.servers.cluster.as_ref().is_some_and(|cluster| cluster.info.backend.offline_drives > 0);
        let restarted = has_peers && seen.whole().is_some_and(|now| Some(now) != record.whole);
        record.heal_due = (record.heal_due && !seen.healed) || (record.whole.is_some() && (lost_drives || restarted));
        record.whole = seen.whole().or(record.whole.take());

        let settle = self.tenant.heal_after.filter(|_| record.parity != Some(0));
        record.heal_due &= settle.is_some();
        self.plan.heal = match settle.zip(seen.whole_for) {
            _ if !record.heal_due => Heal::NotDue,
            Some((settle, stayed)) if stayed >= settle => Heal::Running,
            Some((settle, stayed)) => {
                self.revisit_at(seen.now.checked_add(settle - stayed).unwrap_or(seen.now));
                Heal::Waiting
            }
            None => Heal::Waiting,
        };
    }
}
