//! Leader election, which decides the replica that runs the controllers.
//!
//! No replica reads another's clock. A leader counts [`RENEW_DEADLINE`] from before it sent a renewal, and a standby
//! counts the longer [`LEASE_DURATION`] from after it saw that renewal. So a leader stops before another can begin.

use std::{pin::pin, sync::Arc, task::Poll, time::Duration};

use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::MicroTime,
};
use kube::{Api, Client, api::PostParams};
use parking_lot::Mutex;
use tenantry_api::names;
use tokio::time::{self, Instant};

use crate::Doing;

const NAME: &str = names::OPERATOR;
/// How long a standby waits for a silent leader.
const LEASE_DURATION: Duration = Duration::from_secs(15);
/// How long one renewal lets a leader act.
const RENEW_DEADLINE: Duration = Duration::from_secs(12);
const RENEW_EVERY: Duration = Duration::from_secs(2);
const POLL_EVERY: Duration = Duration::from_secs(1);
/// This leaves time for a second try on a new connection within [`RENEW_DEADLINE`].
const CALL_DEADLINE: Duration = Duration::from_secs(5);

/// The time until which this replica may act as the leader. Each renewal extends it.
#[derive(Clone, Debug)]
pub struct Leadership(Arc<Mutex<Instant>>);

impl Leadership {
    fn end(&self) -> Instant {
        *self.0.lock()
    }

    /// Polls `work` only while this replica leads. A process that was frozen wakes with every task due at once, and no
    /// task may act before the one that notices the lost Lease.
    pub async fn while_leading<T>(&self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        let is_over = || Instant::now() >= self.end();
        std::future::poll_fn(|context| if is_over() { Poll::Pending } else { work.as_mut().poll(context) }).await
    }
}

/// Why a replica no longer leads.
#[derive(Debug, thiserror::Error)]
pub enum LeadershipLost {
    /// The Lease was not renewed in time.
    #[error("Lease {NAME} was not renewed for {} s, so this replica stops before another takes over", RENEW_DEADLINE.as_secs())]
    Expired,
    /// Someone else holds the Lease.
    #[error("Lease {NAME} is now held by {0:?}, so this replica stops")]
    Replaced(String),
}

/// One replica's part in the election.
pub struct Elector {
    api: Api<Lease>,
    identity: String,
    /// The Lease as this replica last wrote it.
    written: Option<Lease>,
    leadership: Leadership,
}

impl Elector {
    /// No two processes that run at once may have the same `identity`. One that finds its own in the Lease has been
    /// restarted, and leads again without waiting.
    pub fn new(client: Client, namespace: &str, identity: String) -> Self {
        let leadership = Leadership(Arc::new(Mutex::new(Instant::now())));
        Self { api: Api::namespaced(client, namespace), identity, written: None, leadership }
    }

    /// Waits until this replica leads. `on_read` is called whenever the Lease has been read.
    pub async fn acquire(&mut self, on_read: impl Fn()) -> Leadership {
        let (mut observed, mut last_warning) = (ObservedLease::new(), None);
        loop {
            let attempt = async {
                let lease = self.read().await?;
                on_read();
                let spec = lease.as_ref().map(|lease| lease.spec.clone().unwrap_or_default());
                if !observed.is_free(spec, &self.identity, Instant::now()) {
                    return Ok(false);
                }
                let started = Instant::now();
                self.claim(lease).await?;
                *self.leadership.0.lock() = started + RENEW_DEADLINE;
                Ok(true)
            };
            match within_deadline(attempt).await {
                Ok(true) => return self.leadership.clone(),
                Ok(false) => last_warning = None,
                Err(None) => {}
                Err(error) if error == last_warning => {}
                Err(error) => {
                    tracing::warn!(error, "cannot take part in the election");
                    last_warning = error;
                }
            }
            time::sleep(POLL_EVERY).await;
        }
    }

    /// Renews the Lease for as long as that works. When this returns, the leadership has ended for good.
    pub async fn keep_renewing(&mut self) -> LeadershipLost {
        let mut pause = RENEW_EVERY;
        loop {
            let (end, leadership) = (self.leadership.end(), self.leadership.clone());
            let attempt = async {
                time::sleep(pause).await;
                (Instant::now(), within_deadline(self.renew()).await)
            };
            let outcome = time::timeout_at(end, leadership.while_leading(attempt)).await;
            pause = match outcome.ok().filter(|_| Instant::now() < end) {
                None => return LeadershipLost::Expired,
                Some((started, Ok(None))) => {
                    *self.leadership.0.lock() = started + RENEW_DEADLINE;
                    RENEW_EVERY
                }
                Some((_, Ok(Some(other)))) => {
                    *self.leadership.0.lock() = Instant::now();
                    return LeadershipLost::Replaced(other);
                }
                Some((_, Err(error))) => {
                    tracing::warn!(error, "a renewal of the Lease failed");
                    POLL_EVERY / 2
                }
            };
        }
    }

    /// Ends the leadership, and frees the Lease if this replica holds it, so that a standby need not wait.
    pub async fn release(self) {
        *self.leadership.0.lock() = Instant::now();
        let release = async {
            // A renewal that was cut off can still land between the read and the write.
            loop {
                let Some(mut lease) = self.read().await?.filter(|lease| holder(lease) == Some(&self.identity)) else {
                    return Ok(());
                };
                lease.spec.get_or_insert_default().holder_identity = None;
                match self.write(&lease).await {
                    Err(error) if error.is_conflict() => {}
                    outcome => return outcome.map(|_| tracing::info!("handed over the Lease")),
                }
            }
        };
        if let Err(error) = within_deadline(release).await {
            tracing::warn!(error, "cannot hand over the Lease, so a standby waits for it to run out");
        }
    }

    /// Returns the holder, if that is now someone else.
    async fn renew(&mut self) -> Result<Option<String>, crate::Error> {
        // After a failed write, the state of the Lease is unknown, so it is read again.
        let lease = match self.written.take() {
            Some(lease) => Some(lease),
            None => self.read().await?,
        };
        match lease.as_ref().map(holder) {
            Some(other) if other != Some(&self.identity) => Ok(Some(other.unwrap_or("nobody").into())),
            _ => self.claim(lease).await.map(|()| None),
        }
    }

    async fn claim(&mut self, lease: Option<Lease>) -> Result<(), crate::Error> {
        let mut lease = lease.unwrap_or_else(|| {
            let mut lease = Lease::default();
            lease.metadata.name = Some(NAME.into());
            lease.metadata.labels = Some([(names::MANAGED_BY.into(), names::OPERATOR.into())].into());
            lease
        });
        lease.spec = Some(held_by(lease.spec.unwrap_or_default(), &self.identity, jiff::Timestamp::now()));
        self.written = Some(self.write(&lease).await?);
        Ok(())
    }

    async fn read(&self) -> Result<Option<Lease>, crate::Error> {
        self.api.get_opt(NAME).await.doing(|| format!("read Lease {NAME}"))
    }

    /// A PUT needs the version that was read, or else that there is no Lease. Unlike a POST it has a name, so RBAC can
    /// allow it for this one Lease.
    async fn write(&self, lease: &Lease) -> Result<Lease, crate::Error> {
        self.api.replace(NAME, &PostParams::default(), lease).await.doing(|| format!("write Lease {NAME}"))
    }
}

/// Limits a call's time. The error is `None` if the only trouble is that another replica wrote first.
async fn within_deadline<T>(call: impl Future<Output = Result<T, crate::Error>>) -> Result<T, Option<String>> {
    match time::timeout(CALL_DEADLINE, call).await {
        Ok(outcome) => outcome.map_err(|error| (!matches!(error.code(), Some(409 | 422))).then(|| error.to_string())),
        Err(_) => Err(Some("the API server did not answer in time".into())),
    }
}

fn holder(lease: &Lease) -> Option<&str> {
    tenantry_api::non_empty(&lease.spec.as_ref()?.holder_identity)
}

fn held_by(mut spec: LeaseSpec, identity: &str, now: jiff::Timestamp) -> LeaseSpec {
    if spec.holder_identity.as_deref() != Some(identity) {
        spec.holder_identity = Some(identity.into());
        spec.acquire_time = Some(MicroTime(now));
        spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |count| count.saturating_add(1)));
    }
    let lease_duration_seconds = LEASE_DURATION.as_secs().try_into().ok();
    LeaseSpec { renew_time: Some(MicroTime(now)), lease_duration_seconds, ..spec }
}

/// What a standby has seen of the Lease.
struct ObservedLease {
    spec: Option<LeaseSpec>,
    since: Instant,
    wait: Duration,
}

impl ObservedLease {
    fn new() -> Self {
        Self { spec: None, since: Instant::now(), wait: Duration::ZERO }
    }

    /// Notes the Lease as it is at `now`, and says whether `identity` may take it.
    fn is_free(&mut self, spec: Option<LeaseSpec>, identity: &str, now: Instant) -> bool {
        if spec != self.spec {
            // The holder of a deleted Lease may not know of that yet, so a deletion does not shorten the wait.
            if let Some(spec) = &spec {
                let asked = Duration::from_secs(spec.lease_duration_seconds.unwrap_or(0).try_into().unwrap_or(0));
                let is_taken = tenantry_api::non_empty(&spec.holder_identity).is_some_and(|holder| holder != identity);
                self.wait = if is_taken { asked.max(LEASE_DURATION) } else { Duration::ZERO };
            }
            (self.spec, self.since) = (spec, now);
        }
        now.duration_since(self.since) >= self.wait
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    fn lease(holder: &str, renewed: i64) -> Option<LeaseSpec> {
        Some(held_by(LeaseSpec::default(), holder, jiff::Timestamp::from_second(renewed).unwrap()))
    }

    /// Whether replica `b` may take the Lease, at each of its looks.
    fn polls<const N: usize>(seen: [(u64, Option<LeaseSpec>); N]) -> [bool; N] {
        let mut observed = ObservedLease::new();
        let start = Instant::now();
        seen.map(|(second, spec)| observed.is_free(spec, "b", start + Duration::from_secs(second)))
    }

    #[test]
    fn a_standby_waits_out_the_last_renewal_by_its_own_clock() {
        let seen = [(0, lease("a", 0)), (14, lease("a", 1)), (28, lease("a", 1)), (29, lease("a", 1))];
        assert_eq!(polls(seen), [false, false, false, true]);
        assert!(RENEW_DEADLINE + RENEW_EVERY < LEASE_DURATION);
    }

    #[test]
    fn a_lease_that_is_new_released_or_its_own_is_taken_at_once() {
        assert_eq!(polls([(0, None)]), [true]);
        assert_eq!(polls([(0, lease("b", 0))]), [true]);
        assert_eq!(polls([(0, lease("a", 0)), (1, lease("", 0))]), [false, true]);
    }

    #[test]
    fn deleting_the_lease_does_not_make_a_second_leader() {
        assert_eq!(polls([(0, lease("a", 0)), (1, None), (15, None), (16, None)]), [false, false, false, true]);
    }

    #[test]
    fn only_a_new_holder_counts_as_a_transition() {
        let now = jiff::Timestamp::now();
        let renewed = held_by(lease("a", 0).unwrap(), "a", now);
        assert_eq!((renewed.lease_transitions, &renewed.acquire_time), (Some(0), &lease("a", 0).unwrap().acquire_time));
        assert_eq!(held_by(renewed, "b", now).lease_transitions, Some(1));
    }

    #[test]
    fn no_work_is_done_after_the_leadership_ends() {
        let until = |end| Leadership(Arc::new(Mutex::new(end)));
        assert_eq!(until(Instant::now() + Duration::from_hours(1)).while_leading(async { 1 }).now_or_never(), Some(1));
        assert_eq!(until(Instant::now()).while_leading(async { 1 }).now_or_never(), None);
    }
}
