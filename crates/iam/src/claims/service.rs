//! The loop that runs one Tenant's jobs: for changes at once, at the times that jobs ask for, and in turn for drift.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use futures::{
    FutureExt, StreamExt,
    future::{BoxFuture, OptionFuture},
    stream::FuturesUnordered,
};
use tenantry_runtime::{RETRY, backoff};
use tokio::time::{self, Instant};

use super::{
    cache::oldest_first,
    job::{self, Again, TenantState},
    object::Key,
    queue::{Check, Queue},
    terms::Terms,
};

/// The drift check visits at most 20 objects a second, so that it costs the servers little however many there are.
const SHORTEST_PACE: Duration = Duration::from_millis(50);
/// While jobs keep coming, what they have recorded is stored this often.
const SAVE_EVERY: Duration = Duration::from_secs(2);
/// The changes of this long share one pass of the Tenant, which counts them in its status. While jobs keep coming,
/// its regular passes do.
const GATHER_COUNTS: Duration = Duration::from_secs(2);
const RECONNECT_PAUSE: Duration = Duration::from_secs(1);

/// Takes the Tenant's queue away when it is dropped, so that its objects are told that they wait.
struct Registration<'a>(&'a TenantState);

impl Drop for Registration<'_> {
    fn drop(&mut self) {
        let mut cache = self.0.shared.cache.lock();
        cache.queues.remove(&self.0.tenant);
        oldest_first(cache.routed_to(&self.0.tenant)).iter().for_each(|key| cache.push(key, Check::Changes));
    }
}

/// The time at which each object next needs a job.
#[derive(Default)]
struct Timers {
    by_time: BTreeSet<(Instant, Key)>,
    /// With how many jobs in a row have failed.
    by_key: BTreeMap<Key, (Instant, u32)>,
}

impl Timers {
    fn set(&mut self, key: Key, Again { after, has_failed, .. }: Again) {
        let before = self.by_key.remove(&key);
        if let Some((at, _)) = before {
            self.by_time.remove(&(at, key.clone()));
        }
        let failures = if has_failed { before.map_or(0, |it| it.1).saturating_add(1) } else { 0 };
        let wait = after.into_iter().chain(has_failed.then(|| backoff(RETRY, failures))).min();
        if let Some(at) = wait.and_then(|wait| Instant::now().checked_add(wait)) {
            self.by_time.insert((at, key.clone()));
            self.by_key.insert(key, (at, failures));
        }
    }

    fn pop(&mut self) -> Option<Key> {
        self.by_time.first().filter(|(at, _)| *at <= Instant::now())?;
        self.by_time.pop_first().map(|(_, key)| key)
    }
}

/// One round of the drift check.
struct Round {
    /// The objects that are left, last first.
    left: Vec<Key>,
    size: u32,
    /// The last visit. The next waits until it has started, so that visits do not pile up in the queue.
    visiting: Option<Key>,
    visited_at: Instant,
    /// The first round goes at full pace, since anything may have happened while no operator ran.
    is_first: bool,
    /// The usage has just been read, and the first visit follows at once.
    is_starting: bool,
}

impl Round {
    fn next_visit(&self, interval: Duration) -> Instant {
        let pace = if self.is_first || self.is_starting { Duration::ZERO } else { interval / self.size.max(1) };
        self.visited_at + pace.max(SHORTEST_PACE)
    }
}

pub async fn run(state: Arc<TenantState>) {
    state.shared.listed().await;
    let mut round = Round {
        left: state.keys(),
        size: 0,
        visiting: None,
        visited_at: Instant::now(),
        is_first: true,
        is_starting: false,
    };
    let mut terms = state.terms.subscribe();
    while terms.wait_for(Option::is_some).await.is_ok() {
        serve(&state, &mut round).await;
        time::sleep(RECONNECT_PAUSE).await;
    }
}

/// Runs jobs until the servers are away. A job that has started always finishes.
async fn serve(state: &TenantState, round: &mut Round) {
    let (queue, mut handed) = (Queue::default(), state.terms.subscribe());
    let pushed = queue.pushed.clone();
    state.shared.cache.lock().queues.insert(state.tenant.clone(), queue);
    let _registration = Registration(state);
    let (mut running, mut timers, mut digest) = (FuturesUnordered::new(), Timers::default(), String::new());
    let (mut saving, mut measuring) = (None::<BoxFuture<'_, bool>>, None::<BoxFuture<'_, ()>>);
    let (mut saved_at, mut save_has_failed, mut count_at) = (Instant::now(), false, None);
    loop {
        // After an edit of the Tenant, thousands of jobs find nothing to do. Only one starts in each turn of the
        // runtime, so that they slow no other job's calls, and no other Tenant's.
        tokio::task::yield_now().await;
        let Some(terms) = handed.borrow_and_update().clone() else { break };
        if digest != terms.digest {
            digest.clone_from(&terms.digest);
            let keys = state.keys();
            state.with_queue(|queue| keys.iter().for_each(|key| queue.push(key, Check::Changes)));
        }
        if measuring.is_none() && round.next_visit(terms.interval) <= Instant::now() {
            measuring = visit(state, round).then(|| state.measure(terms.clone()).boxed());
        }
        let mut next = None;
        state.with_queue(|queue| {
            std::iter::from_fn(|| timers.pop()).for_each(|key| queue.push(&key, Check::Changes));
            next = queue.pop();
        });
        let has_started = next.is_some();
        running.extend(next.map(|(key, check)| job::run(state, terms.clone(), key, check).boxed()));
        let is_unsaved = saving.is_none() && state.parts.records.lock().has_unsaved();
        let save_at = if running.is_empty() && !save_has_failed { saved_at } else { saved_at + SAVE_EVERY };
        if is_unsaved && save_at <= Instant::now() {
            saving = Some(save(state, terms.clone()).boxed());
        }
        if count_at.take_if(|at| running.is_empty() && *at <= Instant::now()).is_some() {
            terms.cx.waker()();
        }
        let due = [
            count_at.filter(|_| running.is_empty()),
            measuring.is_none().then(|| round.next_visit(terms.interval)),
            timers.by_time.first().map(|(at, _)| *at),
            (is_unsaved && saving.is_none()).then_some(save_at),
        ];
        tokio::select! {
            biased;
            Some(has_worked) = OptionFuture::from(saving.as_mut()) => {
                (saving, saved_at, save_has_failed) = (None, Instant::now(), !has_worked);
            }
            Some(()) = OptionFuture::from(measuring.as_mut()) => measuring = None,
            Some((key, again)) = running.next() => {
                state.with_queue(|queue| queue.finish(&key));
                if again.is_disconnected {
                    state.terms.send_if_modified(|now| now.take_if(|now| Arc::ptr_eq(now, &terms)).is_some());
                    terms.cx.waker()();
                }
                count_at = count_at.or(again.concerns_tenant.then(|| Instant::now() + GATHER_COUNTS));
                timers.set(key, again);
            }
            () = std::future::ready(()), if has_started => {}
            Some(()) = OptionFuture::from(due.into_iter().flatten().min().map(time::sleep_until)) => {}
            () = pushed.notified() => {}
            _ = handed.changed() => {}
        }
    }
    tokio::join!(running.count(), OptionFuture::from(saving));
}

/// Queues the next object of the round. Returns true if it starts a new round instead.
fn visit(state: &TenantState, round: &mut Round) -> bool {
    round.visited_at = Instant::now();
    if round.left.is_empty() {
        round.left = state.keys();
        (round.size, round.is_first) = (round.left.len().try_into().unwrap_or(u32::MAX), false);
        round.is_starting = round.size > 0;
        return round.is_starting;
    }
    round.is_starting = false;
    state.with_queue(|queue| {
        if !round.visiting.iter().any(|key| queue.is_due(key)) {
            round.visiting = round.left.pop();
            round.visiting.iter().for_each(|key| queue.push(key, Check::All));
        }
    });
    false
}

async fn save(state: &TenantState, terms: Arc<Terms>) -> bool {
    state.parts.save_all(&terms.cx).await.inspect_err(|error| tracing::warn!("{error}")).is_ok()
}
