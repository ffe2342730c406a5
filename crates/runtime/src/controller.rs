//! The loop that runs one controller for one Tenant. Each has a task of its own, so no Tenant waits for another.

use std::{
    ops::RangeInclusive,
    panic::AssertUnwindSafe,
    sync::{Arc, atomic::Ordering},
    time::{Duration, Instant},
};

use futures::FutureExt;
use tokio::time;

use crate::{
    Context, Metrics, Owner,
    worker::{CachedTenant, Worker},
};

/// The shortest and the longest wait before a failed pass or watch is tried again.
pub const RETRY: RangeInclusive<Duration> = Duration::from_millis(250)..=Duration::from_secs(30);
/// Each call has its own deadline. This one stops a pass that makes very many calls.
const PASS_DEADLINE: Duration = Duration::from_secs(600);
/// This pause gathers a burst of changes into one pass.
const PAUSE: Duration = Duration::from_millis(50);

/// Reconciles one Tenant. A value lives as long as its Tenant does, and may keep what is costly to find again,
/// but a pass can be cut off at any `await` and the value dropped.
pub trait Controller: Send + 'static {
    /// Which controller this is.
    const OWNER: Owner;

    /// One pass: observe, plan, apply, report.
    fn reconcile(&mut self, context: &Context) -> impl Future<Output = Next> + Send;
}

/// When the next pass starts, unless a change starts it sooner.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    /// After this long.
    After(Duration),
    /// This pass failed. The wait starts short, and grows with each failure since the last change.
    Retry,
}

impl Worker {
    pub(crate) async fn run<C: Controller>(self: Arc<Self>, make: Arc<impl Fn() -> C>, metrics: Metrics) {
        let mut controller = make();
        let mut failures = 0;
        let mut is_tick = false;
        loop {
            let started = Instant::now();
            let CachedTenant { tenant, external, undecodable } = self.cached.lock().clone();
            let context =
                Context { tenant, external, is_tick, worker: self.clone(), metrics: metrics.clone(), relay: None };
            // The pass and the report of its failure are boxed, so that an idle Tenant does not hold their memory.
            let pass = match &undecodable {
                None => controller.reconcile(&context).boxed(),
                Some(error) => report_undecodable(&context, error).boxed(),
            };
            let next = match finish(pass, PASS_DEADLINE).await {
                Ok(next) => next,
                Err((reason, message)) => {
                    tracing::error!(reason, "a pass did not finish");
                    controller = make();
                    context.report_stalled(reason, &message).boxed().await;
                    Next::Retry
                }
            };
            if self.terminating.load(Ordering::Relaxed) {
                return tracing::info!("the namespace is being deleted, so work on this Tenant ends");
            }
            drop(context);
            metrics.count_pass(self.owner, next == Next::Retry, started.elapsed());
            self.sources.drop_unused(started);

            // A change resets the backoff, because it may have removed the cause, as when the servers have come up.
            failures = if next == Next::Retry { 1 + if is_tick { failures } else { 0 } } else { 0 };
            let wait = match next {
                Next::After(wait) => wait,
                // Tenants that failed together, as when the API server was away, must not all come back together.
                Next::Retry => backoff(RETRY, failures).mul_f64(1.0 - fastrand::f64() / 4.0),
            };
            time::sleep(PAUSE).await;
            is_tick = time::timeout(wait.saturating_sub(PAUSE), self.changed.notified()).await.is_err();
        }
    }
}

/// The wait after `failures` in a row. It starts at the shortest of `waits`, and doubles up to the longest.
pub fn backoff(waits: RangeInclusive<Duration>, failures: u32) -> Duration {
    waits.start().saturating_mul(2u32.saturating_pow(failures.saturating_sub(1))).min(*waits.end())
}

async fn report_undecodable(context: &Context, error: &str) -> Next {
    let message = format!("the Tenant cannot be read, and is left untouched: {error}; correct that value");
    let is_reported = context.report_stalled("Undecodable", &message).await;
    if is_reported { Next::After(Duration::from_secs(86_400)) } else { Next::Retry }
}

/// Runs a pass to its end, or says why it did not get there.
async fn finish(pass: impl Future<Output = Next>, deadline: Duration) -> Result<Next, (&'static str, String)> {
    match time::timeout(deadline, AssertUnwindSafe(pass).catch_unwind()).await {
        Ok(Ok(next)) => Ok(next),
        Ok(Err(_)) => Err((
            "OperatorFault",
            "the operator failed on this Tenant, and tries again; report this with its log".into(),
        )),
        Err(_) => Err((
            "DeadlineExceeded",
            format!(
                "work on this Tenant did not finish in {} s, and starts again; see whether its servers and the API \
                 server are slow",
                deadline.as_secs()
            ),
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retries_slow_down_to_a_limit() {
        assert_eq!([1, 2, 3, u32::MAX].map(|failures| backoff(RETRY, failures).as_millis()), [250, 500, 1000, 30_000]);
    }

    #[tokio::test]
    async fn a_pass_that_panics_or_hangs_has_a_reason() {
        let reason = |outcome: Result<Next, (&'static str, String)>| outcome.unwrap_err().0;
        assert_eq!(finish(async { Next::Retry }, PASS_DEADLINE).await, Ok(Next::Retry));
        assert_eq!(reason(finish(async { panic!("a bug") }, PASS_DEADLINE).await), "OperatorFault");
        assert_eq!(reason(finish(std::future::pending(), Duration::ZERO).await), "DeadlineExceeded");
    }
}
