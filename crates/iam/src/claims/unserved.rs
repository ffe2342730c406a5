//! Says why an object is not served, where no Tenant can.

use std::time::Duration;

use futures::{StreamExt, stream::FuturesUnordered};
use jiff::Timestamp;

use super::{cache::Presence, object::Key, queue::Check, shared::Shared};
use crate::{Problem, Reason};

const RETRY: Duration = Duration::from_secs(2);

impl Shared {
    pub async fn report_unserved(&self) {
        self.listed().await;
        let (pushed, mut running) = (self.cache.lock().unserved.pushed.clone(), FuturesUnordered::new());
        loop {
            running.extend(std::iter::from_fn(|| self.cache.lock().unserved.pop()).map(|(key, _)| self.explain(key)));
            tokio::select! {
                Some(key) = running.next() => self.cache.lock().unserved.finish(&key),
                () = pushed.notified() => {}
            }
        }
    }

    async fn explain(&self, key: Key) -> Key {
        tokio::task::yield_now().await;
        let cached = {
            let mut cache = self.cache.lock();
            let Some(cached) = cache.objects.get(&key).cloned() else { return key };
            if cached.route.is_err() {
                cache.forget(&key);
            }
            if cached.presence != Presence::Live || cached.route.iter().any(|it| cache.queues.contains_key(it)) {
                return key;
            }
            cached
        };
        let (object, mut status) = (&cached.object, (*cached.status).clone());
        let is_routed_anew =
            [Reason::NotAdmitted, Reason::AmbiguousTenant].iter().any(|it| it.to_string() == status.reason());
        let was_served =
            status.fields.observed_generation == object.generation && (status.tenant().is_some() || !is_routed_anew);
        let problem = match &cached.route {
            Err(problem) => object.fault.clone().unwrap_or_else(|| problem.clone()),
            // What its Tenant last said still holds, and its credentials work again as soon as the servers do.
            Ok(_) if was_served => return key,
            Ok(_) => tenant_not_ready(),
        };
        status.conclude(object.generation, Some(&problem), Timestamp::now());
        if let Err(error) = self.report(&key, &cached, status).await {
            tracing::warn!("{error}");
            tokio::time::sleep(RETRY).await;
            self.cache.lock().push(&key, Check::Changes);
        }
        key
    }
}

pub fn tenant_not_ready() -> Problem {
    Reason::TenantNotReady.because(
        "the Tenant is paused, or the operator cannot use it at present; this goes on by itself once it can, and the \
         Tenant's status says more",
    )
}
