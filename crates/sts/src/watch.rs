//! When the leader reviews which bindings. Each Tenant has a loop of its own, so none waits for another.
//!
//! Every Tenant is reviewed once, as its bindings may have gone while no operator ran. One that does not use STS then
//! costs nothing until a binding in its namespace changes.

use std::{
    collections::BTreeMap,
    fmt::Debug,
    pin::pin,
    time::{Duration, Instant},
};

use futures::{
    FutureExt, Stream, StreamExt,
    stream::{self, FuturesUnordered},
};
use k8s_openapi::NamespaceResourceScope;
use kube::{
    Resource, ResourceExt,
    core::PartialObjectMeta,
    runtime::{
        WatchStreamExt,
        watcher::{self, Event},
    },
};
use tenantry_api::{Tenant, binding::PolicyBinding};
use tenantry_runtime::WatchTarget;
use tokio::{
    sync::{Semaphore, watch},
    time::{self, timeout},
};
use tracing::Instrument;

use crate::{
    State,
    review::{DEADLINE, Outcome},
};

/// Settled bindings are reviewed this often, because policies live in MinIO, which cannot be watched.
const SETTLED: Duration = Duration::from_secs(60);
const UNSETTLED: Duration = Duration::from_secs(10);
/// This can be long, because a change of status wakes the loop when the servers return, unless the Tenant is paused.
const STOPPED: Duration = Duration::from_secs(300);
/// This pause gathers a burst of changes, including a loop's own writes, into one review.
const PAUSE: Duration = Duration::from_secs(1);
const READING_AT_ONCE: usize = 4;
const PAGE: u32 = 25;

/// A namespace and one of its Tenants. `None` stands for the namespace's bindings that match no Tenant.
type Key = (String, Option<String>);

/// What a watch reports.
enum Change<'a> {
    /// The key has the Tenant's name, or `None` if a binding was written.
    Written(Key),
    Deleted(Key),
    /// Tenants are about to be listed anew.
    TenantsUnknown(WatchTarget<'a>),
    /// Bindings were listed anew, and no event reports those that were deleted meanwhile.
    BindingsUnknown(WatchTarget<'a>),
}

/// Every Tenant, with the way to wake its loop. A loop ends when its entry goes, or when it has nothing to do.
#[derive(Default)]
struct Loops(BTreeMap<Key, watch::Sender<()>>);

impl Loops {
    /// Forgets a namespace whose loop has ended. A Tenant's entry stays, so that it is not taken for a new Tenant.
    fn ended(&mut self, key: &Key) {
        if key.1.is_none() && self.0.get(key).is_some_and(watch::Sender::is_closed) {
            self.0.remove(key);
        }
    }

    /// Wakes the loops that a change concerns, and returns those that have to be started.
    fn take(&mut self, change: Change<'_>) -> Vec<(Key, watch::Receiver<()>)> {
        let due = match change {
            // The IAM controller reports in a Tenant's status once it has changed a policy.
            Change::Written(key @ (_, Some(_))) if let Some(waker) = self.0.get(&key) => {
                waker.send_replace(());
                Vec::new()
            }
            // A new Tenant makes the bindings that name no Tenant ambiguous, so the running loops are woken too.
            Change::Written(key @ (_, Some(_))) => {
                let running = self.within(&key.0).filter(|(_, waker)| !waker.is_closed()).map(|(key, _)| key.clone());
                let mut due: Vec<_> = running.collect();
                due.extend((!due.is_empty()).then(|| (key.0.clone(), None)));
                due.push(key);
                due
            }
            Change::Written((namespace, None)) | Change::Deleted((namespace, None)) => self.all_of(namespace),
            Change::Deleted(key) => {
                self.0.remove(&key);
                self.all_of(key.0)
            }
            Change::TenantsUnknown(target) => {
                let mut covered: Vec<_> = self.0.keys().filter(|key| target.covers(&key.0)).cloned().collect();
                // A Tenant may have been deleted meanwhile, which leaves the bindings of a running loop unmatched.
                covered.retain(|key| self.0.remove(key).is_some_and(|waker| !waker.is_closed()));
                covered.into_iter().map(|(namespace, _)| (namespace, None)).collect()
            }
            Change::BindingsUnknown(target) => self.0.keys().filter(|key| target.covers(&key.0)).cloned().collect(),
        };
        let start = |key: Key| {
            let waker = self.0.entry(key.clone()).or_default();
            waker.send(()).is_err().then(|| (key, waker.subscribe()))
        };
        due.into_iter().filter_map(start).collect()
    }

    fn within(&self, namespace: &str) -> impl Iterator<Item = (&Key, &watch::Sender<()>)> {
        self.0.range((namespace.to_owned(), None)..).take_while(move |(key, _)| key.0 == namespace)
    }

    fn all_of(&self, namespace: String) -> Vec<Key> {
        let tenants = self.within(&namespace).map(|(key, _)| key.clone()).filter(|key| key.1.is_some());
        tenants.chain([(namespace.clone(), None)]).collect()
    }
}

impl State {
    pub async fn follow_bindings(&self) {
        let watches = self.settings.scope.watch_targets().into_iter().flat_map(|target| {
            let tenants = self.events::<Tenant>(target).filter_map(move |event| async move {
                match event {
                    Event::Apply(it) | Event::InitApply(it) => {
                        Some(Change::Written((it.namespace()?, it.metadata.name)))
                    }
                    Event::Delete(it) => Some(Change::Deleted((it.namespace()?, it.metadata.name))),
                    Event::Init => Some(Change::TenantsUnknown(target)),
                    Event::InitDone => None,
                }
            });
            let bindings = self.events::<PolicyBinding>(target).filter_map(move |event| async move {
                match event {
                    Event::Apply(it) | Event::InitApply(it) => Some(Change::Written((it.namespace()?, None))),
                    Event::Delete(it) => Some(Change::Deleted((it.namespace()?, None))),
                    Event::Init => None,
                    Event::InitDone => Some(Change::BindingsUnknown(target)),
                }
            });
            [tenants.boxed_local(), bindings.boxed_local()]
        });
        let permits = Semaphore::new(READING_AT_ONCE);
        let (mut changes, mut loops, mut running) =
            (pin!(stream::select_all(watches)), Loops::default(), FuturesUnordered::new());
        loop {
            tokio::select! {
                Some(change) = changes.next() => {
                    for (key, woken) in loops.take(change) {
                        running.push(self.keep(key.clone(), woken, &permits).map(|()| key));
                    }
                }
                Some(key) = running.next() => loops.ended(&key),
                else => return,
            }
        }
    }

    fn events<K>(&self, target: WatchTarget<'_>) -> impl Stream<Item = Event<PartialObjectMeta<K>>> + use<K>
    where
        K: Resource<Scope = NamespaceResourceScope, DynamicType = ()> + Clone + Debug + Send + 'static,
    {
        let events = watcher::watcher(target.api(&self.client), watcher::Config::default().page_size(PAGE));
        let warn = |error: &watcher::Error| match error {
            // The kind's CRD is not installed, and may be later.
            watcher::Error::InitialListFailed(kube::Error::Api(status)) if status.code == 404 => {}
            _ => tracing::warn!(%error, kind = %K::kind(&()), "a watch for STS failed"),
        };
        events.default_backoff().filter_map(move |event| std::future::ready(event.inspect_err(warn).ok()))
    }

    async fn keep(&self, (namespace, tenant): Key, mut woken: watch::Receiver<()>, permits: &Semaphore) {
        let span = tracing::info_span!("sts", namespace, tenant);
        let mut used = None::<Instant>;
        loop {
            woken.mark_unchanged();
            // The review is boxed, so that an idle loop does not hold its memory.
            let review = match &tenant {
                Some(tenant) => self.review_tenant(&namespace, tenant, permits).boxed_local(),
                None => self.review_unmatched(&namespace, permits).boxed_local(),
            };
            let outcome = timeout(DEADLINE, review).instrument(span.clone()).await;
            let outcome = outcome.map_err(|error| error.to_string()).and_then(|it| it.map_err(|it| it.to_string()));
            let outcome = outcome.unwrap_or_else(|why| {
                span.in_scope(|| tracing::warn!("cannot review PolicyBindings: {why}"));
                Outcome::Unsettled
            });
            if matches!(outcome, Outcome::Settled | Outcome::Unsettled) {
                used = Some(Instant::now());
            }
            let wait = match next_review(outcome, used.map(|at| at.elapsed())) {
                Some(wait) => wait,
                None if woken.has_changed().is_ok_and(|has| has) => Duration::ZERO,
                None => return,
            };
            time::sleep(PAUSE).await;
            if matches!(timeout(wait, woken.changed()).await, Ok(Err(_))) {
                return;
            }
        }
    }
}

/// How long until the next review, if one is needed, given how long ago there were last bindings or parents.
fn next_review(outcome: Outcome, since_used: Option<Duration>) -> Option<Duration> {
    match (outcome, since_used) {
        // An exchange that was under way, and was cut off, may yet leave a parent.
        (Outcome::Unused, since) => since.filter(|since| *since < SETTLED).map(|_| SETTLED),
        (Outcome::Stopped, since) if since.is_none_or(|since| since > STOPPED) => Some(STOPPED),
        (Outcome::Settled, _) => Some(SETTLED),
        (Outcome::Stopped | Outcome::Unsettled, _) => Some(UNSETTLED),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(namespace: &str, tenant: &str) -> Key {
        (namespace.into(), Some(tenant.to_owned()).filter(|it| !it.is_empty()))
    }

    /// Each ends at once, as a loop with nothing to do does.
    fn started(loops: &mut Loops, change: Change<'_>) -> Vec<Key> {
        loops.take(change).into_iter().map(|(key, _)| key).collect()
    }

    #[test]
    fn a_tenant_without_bindings_is_reviewed_once_and_then_only_for_bindings_of_its_namespace() {
        let mut loops = Loops::default();
        for namespace in ["a", "b"] {
            assert_eq!(started(&mut loops, Change::Written(key(namespace, "acme"))), [key(namespace, "acme")]);
        }
        assert_eq!(started(&mut loops, Change::Written(key("a", "acme"))), []);
        assert_eq!(started(&mut loops, Change::Deleted(key("a", ""))), [key("a", "acme"), key("a", "")]);
        assert_eq!(started(&mut loops, Change::BindingsUnknown(WatchTarget(Some("b")))), [key("b", "acme")]);
    }

    #[test]
    fn a_running_loop_is_woken_by_its_tenant_and_by_a_new_neighbour_and_ends_with_its_tenant() {
        let mut loops = Loops::default();
        let (_, mut woken) = loops.take(Change::Written(key("a", "acme"))).remove(0);
        for (tenant, expected) in [("acme", vec![]), ("other", vec![key("a", ""), key("a", "other")])] {
            woken.mark_unchanged();
            assert_eq!(started(&mut loops, Change::Written(key("a", tenant))), expected);
            assert!(woken.has_changed().unwrap());
        }
        assert_eq!(started(&mut loops, Change::Deleted(key("a", "acme"))), [key("a", "other"), key("a", "")]);
        assert!(woken.has_changed().is_err());
    }

    #[test]
    fn a_loop_ends_only_once_it_has_seen_that_no_parent_is_left() {
        let (just_now, long_ago) = (Some(Duration::ZERO), Some(Duration::from_hours(1)));
        assert_eq!([None, just_now, long_ago].map(|it| next_review(Outcome::Unused, it)), [None, Some(SETTLED), None]);
        let stopped = [None, just_now, long_ago].map(|it| next_review(Outcome::Stopped, it).unwrap());
        assert_eq!(stopped, [STOPPED, UNSETTLED, STOPPED]);
    }
}
