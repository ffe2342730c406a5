//! The result of planning.

use jiff::Timestamp;
use tenantry_api::{CertificatesStatus, PendingRestart, PoolStatus, names::Names, settings::TargetStatus};

use super::action::{Event, Step};
use crate::{
    problem::{Problem, Reason},
    record::Record,
};

/// What to do, in the order of the fields, and what to report.
#[derive(Debug, Default)]
pub struct Plan {
    /// Writes that the record is about to refer to. If one fails, nothing else is done.
    pub prerequisites: Vec<Step>,
    pub record: Option<Record>,
    /// An Event that says what storing the record sets in motion.
    pub event: Option<Event>,
    /// These are independent of each other, so one that fails holds up no other.
    pub steps: Vec<Step>,
    /// Deletions of pods. They are skipped if one of `steps` has changed a StatefulSet's spec, or failed to.
    pub replacements: Vec<Step>,
    pub heal: Heal,

    pub problems: Vec<Problem>,
    /// Why the certificates are not in order. These are among `problems` too.
    pub certificate_problems: Vec<Problem>,
    /// Why servers are missing from a tenant that goes on serving.
    pub outage: Option<Problem>,
    pub pending_restart: Option<PendingRestart>,
    pub pools: Vec<PoolStatus>,
    pub targets: Vec<TargetStatus>,
    pub certificates: Option<CertificatesStatus>,
    /// When the next pass is due, if no watch starts one earlier.
    pub revisit_at: Option<Timestamp>,
}

impl Plan {
    /// Whether storing its record cannot be undone: it puts new settings in force, or forgets a deployment.
    pub fn commits(&self, stored: Option<&Record>) -> bool {
        let Some((new, old)) = self.record.as_ref().zip(stored) else { return false };
        let epoch = |record: &Record| record.settings.as_ref().map(|settings| settings.epoch);
        (epoch(old).is_some() && epoch(new) != epoch(old))
            || (old.deployment_id.is_some() && new.deployment_id != old.deployment_id)
    }

    /// Whether it may be carried out although it was made from cached lists. Nothing is stopped, deleted or forgotten
    /// on those, and no settings replace others.
    pub fn suits_cached_reads(&self, names: Names<'_>, stored: Option<&Record>) -> bool {
        let mut steps = self.prerequisites.iter().chain(&self.steps).chain(&self.replacements);
        let keeps = |(new, old): (&Record, &Record)| {
            old.settings.is_none()
                || (&new.settings, &new.pools, &new.drained, &new.left_out)
                    == (&old.settings, &old.pools, &old.drained, &old.left_out)
        };
        steps.all(|step| step.action.suits_cached_reads(names))
            && !self.commits(stored)
            && self.record.as_ref().zip(stored).is_none_or(keeps)
    }

    /// Whether all that it waits for would be reported by a watch, or is read in every pass anyway.
    pub fn waits_for_watches(&self) -> bool {
        use Reason::{
            CertificatePending, ClaimUnbound, ConfigMapNotFound, NotWritable, RestartPending, RestartScheduled,
            SecretNotFound, ServersStarting, Unschedulable,
        };
        let is_watched = |it: &Problem| {
            !it.blocks
                || matches!(
                    it.reason,
                    CertificatePending
                        | ClaimUnbound
                        | ConfigMapNotFound
                        | NotWritable
                        | RestartPending
                        | RestartScheduled
                        | SecretNotFound
                        | ServersStarting
                        | Unschedulable
                )
        };
        self.record.as_ref().is_some_and(|record| record.takeover.is_none()) && self.problems.iter().all(is_watched)
    }

    /// Whether carrying it out changes anything.
    pub fn writes(&self, stored: Option<&Record>) -> bool {
        let steps = [&self.prerequisites, &self.steps, &self.replacements];
        steps.iter().any(|steps| !steps.is_empty()) || self.record.as_ref().is_some_and(|record| Some(record) != stored)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Heal {
    #[default]
    NotDue,
    /// It is due, and waits until every server has stayed up for `healing.settle`.
    Waiting,
    Running,
}
