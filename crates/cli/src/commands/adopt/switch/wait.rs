//! Waiting for the cluster.

use std::time::{Duration, Instant};

use crate::{exit::Failure, output};

/// Clients wait too, so the pauses are short.
const POLL: Duration = Duration::from_millis(200);
/// After this long, a wait is no longer about seconds.
const BRISK: Duration = Duration::from_secs(20);
const SLOW_POLL: Duration = Duration::from_secs(1);

pub enum Poll<T> {
    Done(T),
    /// With what is still the case.
    Waiting(String),
}

/// Asks until `check` is done or finds a problem, or until `limit` has passed, unless that is zero. An API server that
/// does not answer is waited for too.
pub async fn until<T>(limit: Duration, mut check: impl AsyncFnMut() -> Result<Poll<T>, Failure>) -> Result<T, Failure> {
    let (began, mut told) = (Instant::now(), String::new());
    loop {
        let state = match check().await {
            Ok(Poll::Done(value)) => return Ok(value),
            Ok(Poll::Waiting(state)) => state,
            Err(Failure::Cluster(error)) if !error.needs_a_person() => error.to_string(),
            Err(failure) => return Err(failure),
        };
        if !limit.is_zero() && began.elapsed() >= limit {
            return Err(Failure::TimedOut(format!("after {}s, {state}", limit.as_secs())));
        }
        let is_slow = began.elapsed() > BRISK;
        if is_slow && state != told {
            output::tell(format_args!("waiting: {state}"));
            told = state;
        }
        tokio::time::sleep(if is_slow { SLOW_POLL } else { POLL }).await;
    }
}
