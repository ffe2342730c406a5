//! What the watches have reported, and which jobs each change calls for. No I/O.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Instant,
};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use tenantry_api::{StringMap, self_service::BucketClaimSpec};
use tenantry_runtime::SourceKind;

use super::{
    grants::unavailable,
    object::{Key, Object, Spec, TenantKey},
    queue::{Check, Queue},
    route::{Namespace, Route, Tenants, not_admitted},
    status::Status,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Presence {
    Live,
    /// The watch delivered its deletion, with its last spec.
    Deleted(Instant),
    /// It went unseen, or with its CRD. Its deletion policy states no intent.
    Missing,
}

/// The resource versions of a Secret or ConfigMap. One that is deleted has an empty version.
#[derive(Clone, Default)]
pub struct Versions {
    /// What the watch last reported.
    pub seen: Option<String>,
    /// What was last written, or found to be right.
    pub verified: Option<String>,
}

#[derive(Clone)]
pub struct Cached {
    pub object: Arc<Object>,
    pub presence: Presence,
    /// As the watch delivered it, or as it is being written.
    pub status: Arc<Status>,
    pub route: Route,
    pub secret: Versions,
    pub config_map: Versions,
}

impl Cached {
    pub fn is_for(&self, tenant: &TenantKey) -> bool {
        self.route.as_ref() == Ok(tenant)
    }

    pub fn versions(&mut self, kind: SourceKind) -> &mut Versions {
        if kind == SourceKind::Secret { &mut self.secret } else { &mut self.config_map }
    }
}

#[derive(Default)]
pub struct Cache {
    /// A deleted object stays until its Tenant has confirmed that it is gone.
    pub objects: BTreeMap<Key, Box<Cached>>,
    /// Of the namespaces that have objects. `None` if they could not be read.
    pub labels: BTreeMap<String, Option<StringMap>>,
    tenants: Tenants,
    /// The accesses that name each claim.
    dependents: BTreeMap<Key, BTreeSet<Key>>,
    /// The objects that ask for each Secret, by its namespace and name.
    secrets: BTreeMap<(String, String), Vec<Key>>,
    /// Of the Tenants that can reach their servers.
    pub queues: BTreeMap<TenantKey, Queue>,
    /// The objects that no such Tenant serves, and that only get a status.
    pub unserved: Queue,
}

impl Cache {
    pub fn namespace<'a>(&'a self, name: &'a str) -> Namespace<'a> {
        Namespace { name, labels: self.labels.get(name).and_then(Option::as_ref) }
    }

    pub fn write(&mut self, key: Key, object: Object, status: Status) {
        let before = self.take(&key);
        let is_same = before.as_ref().is_some_and(|it| it.presence == Presence::Live && *it.object == object);
        let is_reported = before.as_ref().is_some_and(|it| *it.status == status);
        for claim in object.claims(&key) {
            self.dependents.entry(claim).or_default().insert(key.clone());
        }
        if let Some(name) = object.secret_name(&key) {
            self.secrets.entry((key.namespace.clone(), name)).or_default().push(key.clone());
        }
        let (secret, config_map, route) = match before {
            Some(before) => (before.secret, before.config_map, before.route),
            None => (Versions::default(), Versions::default(), self.route(&key, &object, &status)),
        };
        let (object, status, presence) = (Arc::new(object), Arc::new(status), Presence::Live);
        self.objects.insert(key.clone(), Box::new(Cached { object, presence, status, route, secret, config_map }));
        if !is_same {
            self.refresh(&key);
        } else if !is_reported {
            self.reroute(&key);
        }
    }

    /// Notes that an object is gone, as far as the watch knows.
    pub fn delete(&mut self, key: &Key, presence: Presence) {
        if let Some(cached) = self.objects.get_mut(key) {
            cached.presence = presence;
            self.push(key, Check::Changes);
        }
    }

    /// Drops an object, unless it has come back.
    pub fn forget(&mut self, key: &Key) {
        if self.objects.get(key).is_some_and(|it| it.presence != Presence::Live) {
            self.take(key);
            self.refresh(key);
            if self.within(&key.namespace).next().is_none() {
                self.labels.remove(&key.namespace);
            }
        }
    }

    pub fn set_labels(&mut self, namespace: &str, labels: Option<StringMap>) {
        if self.labels.get(namespace) != Some(&labels) {
            self.labels.insert(namespace.into(), labels);
            oldest_first(self.within(namespace)).iter().for_each(|key| self.refresh(key));
        }
    }

    pub fn set_tenant(&mut self, tenant: TenantKey, selector: Option<&LabelSelector>) {
        let is_new = self.tenants.all.insert(tenant.clone());
        let is_edited = self.tenants.selectors.get(&tenant) != selector;
        match selector {
            Some(selector) => self.tenants.selectors.insert(tenant.clone(), selector.clone()),
            None => self.tenants.selectors.remove(&tenant),
        };
        if is_edited {
            self.refresh_where(|_| true);
        } else if is_new {
            self.refresh_where(|it| it.route.is_err() && it.status.tenant().as_ref() == Some(&tenant));
        }
    }

    pub fn remove_tenants(&mut self, is_gone: &dyn Fn(&TenantKey) -> bool) {
        let had_selector = self.tenants.selectors.extract_if(.., |key, _| is_gone(key)).count() > 0;
        self.tenants.all.retain(|key| !is_gone(key));
        self.refresh_where(|it| had_selector || it.route.as_ref().is_ok_and(is_gone));
    }

    /// Notes that a Secret or ConfigMap has a new version.
    pub fn source_changed(&mut self, kind: SourceKind, namespace: &str, name: &str, version: &str) {
        for key in self.secrets.get(&(namespace.into(), name.into())).cloned().unwrap_or_default() {
            if let Some(versions) = self.objects.get_mut(&key).map(|it| it.versions(kind)) {
                versions.seen = Some(version.into());
                if versions.seen != versions.verified {
                    self.push(&key, Check::Changes);
                }
            }
        }
    }

    pub fn push(&mut self, key: &Key, check: Check) {
        let Some(cached) = self.objects.get(key) else { return };
        let queue = cached.route.as_ref().ok().and_then(|tenant| self.queues.get_mut(tenant));
        queue.unwrap_or(&mut self.unserved).push(key, check);
    }

    pub fn push_dependents(&mut self, claim: &Key, check: Check) {
        self.dependents_of(claim).iter().for_each(|key| self.push(key, check));
    }

    /// Gives another try to a namespace's objects that are not ready, since there is room now.
    pub fn push_waiting(&mut self, namespace: &str) {
        let waiting = self.within(namespace).filter(|(_, it)| it.presence == Presence::Live && !it.status.is_ready());
        oldest_first(waiting).iter().for_each(|key| self.push(key, Check::Changes));
    }

    pub fn routed_to<'a>(&'a self, tenant: &'a TenantKey) -> impl Iterator<Item = (&'a Key, &'a Cached)> {
        self.objects.iter().map(|(key, it)| (key, &**it)).filter(|(_, it)| it.is_for(tenant))
    }

    fn within(&self, namespace: &str) -> impl Iterator<Item = (&Key, &Cached)> {
        let all = self.objects.range(Key::claim(namespace, "")..).map(|(key, it)| (key, &**it));
        all.take_while(move |(key, _)| key.namespace == namespace)
    }

    fn dependents_of(&self, claim: &Key) -> Vec<Key> {
        let keys = self.dependents.get(claim).into_iter().flatten();
        oldest_first(keys.filter_map(|key| Some((key, &**self.objects.get(key)?))))
    }

    fn take(&mut self, key: &Key) -> Option<Box<Cached>> {
        let cached = self.objects.remove(key)?;
        for claim in cached.object.claims(key) {
            if self.dependents.get_mut(&claim).is_some_and(|all| all.remove(key) && all.is_empty()) {
                self.dependents.remove(&claim);
            }
        }
        if let Some(secret) = cached.object.secret_name(key).map(|name| (key.namespace.clone(), name))
            && let Some(all) = self.secrets.get_mut(&secret)
        {
            all.retain(|other| other != key);
            if all.is_empty() {
                self.secrets.remove(&secret);
            }
        }
        Some(cached)
    }

    fn refresh_where(&mut self, is_due: impl Fn(&Cached) -> bool) {
        let due = self.objects.iter().map(|(key, it)| (key, &**it)).filter(|(_, it)| is_due(it));
        oldest_first(due).iter().for_each(|key| self.refresh(key));
    }

    /// Calls for a job for an object, and for the accesses that name it.
    fn refresh(&mut self, key: &Key) {
        self.reroute(key);
        self.dependents_of(key).iter().for_each(|key| self.reroute(key));
    }

    /// Calls for a job at the object's Tenant, and at the one that it has left.
    fn reroute(&mut self, key: &Key) {
        let Some(cached) = self.objects.get(key) else { return };
        let stays = cached.presence != Presence::Live && cached.route.iter().any(|it| self.tenants.all.contains(it));
        let route = if stays { cached.route.clone() } else { self.route(key, &cached.object, &cached.status) };
        if let Some(Ok(left)) = self.objects.get_mut(key).map(|it| std::mem::replace(&mut it.route, route)) {
            self.queues.get_mut(&left).into_iter().for_each(|queue| queue.push(key, Check::Changes));
        }
        self.push(key, Check::Changes);
    }

    /// An access follows the claims that it may see, and stays where it is bound while any of them is there, or none is
    /// anywhere.
    fn route(&self, key: &Key, object: &Object, status: &Status) -> Route {
        let namespace = self.namespace(&key.namespace);
        let claims = match &object.spec {
            Spec::Claim(spec) => return self.tenants.route(spec, namespace, status.tenant()),
            Spec::Access(_) | Spec::Undecodable => object.claims(key),
        };
        let is_shared =
            |spec: &BucketClaimSpec| spec.shared_with.iter().flatten().any(|it| it.namespace == key.namespace);
        let visible = claims.iter().filter_map(|claim| {
            let cached = self.objects.get(claim)?;
            let is_visible = claim.namespace == key.namespace || cached.object.claim().is_some_and(is_shared);
            cached.route.clone().ok().filter(|_| is_visible)
        });
        let (visible, bound) = (Vec::from_iter(visible), status.tenant());
        let bound = bound.filter(|it| self.tenants.all.contains(it) && (visible.is_empty() || visible.contains(it)));
        let refusal = || claims.first().map_or_else(|| not_admitted(namespace), |claim| unavailable(key, claim));
        bound.or_else(|| visible.into_iter().next()).ok_or_else(refusal)
    }
}

/// The order in which limits admit objects.
pub fn oldest_first<'a>(objects: impl Iterator<Item = (&'a Key, &'a Cached)>) -> Vec<Key> {
    let mut objects = Vec::from_iter(objects);
    objects.sort_by_key(|(_, it)| it.object.created_at);
    objects.into_iter().map(|(key, _)| key.clone()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        Reason,
        claims::object::{ObjectKind, tests::object},
    };

    const SHARED: &str = "spec: {sharedWith: [{namespace: b, access: Read}]}";
    const READER: &str = "spec: {buckets: [{claim: logs, namespace: a, access: Read}]}";

    fn acme() -> TenantKey {
        ("storage".into(), "acme".into())
    }

    fn write(cache: &mut Cache, kind: ObjectKind, path: &str, yaml: &str) -> Key {
        let (key, object, status) = object(kind, path, yaml);
        cache.write(key.clone(), object, status);
        key
    }

    /// A cache with a Tenant that admits everyone.
    fn serving() -> Cache {
        let mut cache = Cache::default();
        cache.set_tenant(acme(), Some(&LabelSelector::default()));
        cache.queues.insert(acme(), Queue::default());
        cache
    }

    fn jobs(cache: &mut Cache) -> Vec<String> {
        let queue = cache.queues.get_mut(&acme()).unwrap();
        let mut names = Vec::new();
        while let Some((key, _)) = queue.pop() {
            queue.finish(&key);
            names.push(key.name);
        }
        names
    }

    #[test]
    fn an_edit_calls_for_that_claim_and_its_accesses_alone() {
        let mut cache = serving();
        (0..100).for_each(|n| drop(write(&mut cache, ObjectKind::BucketClaim, &format!("a/{n}"), "spec: {}")));
        write(&mut cache, ObjectKind::BucketClaim, "a/logs", SHARED);
        write(&mut cache, ObjectKind::BucketAccess, "b/reader", READER);
        assert_eq!(jobs(&mut cache).len(), 102);
        write(&mut cache, ObjectKind::BucketClaim, "a/logs", SHARED);
        assert_eq!(jobs(&mut cache), [""; 0]);
        write(&mut cache, ObjectKind::BucketClaim, "a/logs", "spec: {}");
        assert_eq!(jobs(&mut cache), ["logs", "reader"]);
    }

    #[test]
    fn a_claim_that_is_not_shared_looks_like_none() {
        let mut cache = serving();
        let reader = write(&mut cache, ObjectKind::BucketAccess, "b/reader", READER);
        let missing = cache.objects[&reader].route.clone().unwrap_err();
        write(&mut cache, ObjectKind::BucketClaim, "a/logs", "spec: {}");
        assert_eq!((&cache.objects[&reader].route, missing.reason), (&Err(missing.clone()), Reason::NotShared));
        write(&mut cache, ObjectKind::BucketClaim, "a/logs", SHARED);
        assert!(cache.objects[&reader].is_for(&acme()));
    }

    #[test]
    fn an_object_that_is_forgotten_leaves_no_trace() {
        let mut cache = serving();
        cache.set_labels("b", Some(StringMap::new()));
        let reader = write(&mut cache, ObjectKind::BucketAccess, "b/reader", READER);
        cache.forget(&reader);
        assert_eq!(cache.objects.len(), 1);
        cache.delete(&reader, Presence::Missing);
        cache.forget(&reader);
        assert!(cache.objects.is_empty() && cache.dependents.is_empty() && cache.secrets.is_empty());
        assert!(cache.labels.is_empty());
    }
}
