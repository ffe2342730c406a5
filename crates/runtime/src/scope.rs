//! The namespaces that the operator serves.

use std::{collections::BTreeSet, str::FromStr};

use futures::future;
use k8s_openapi::NamespaceResourceScope;
use kube::{Api, Client, Resource, api::ApiResource};
use tenantry_api::names;

use crate::triggers::{self, OnForbidden};

/// All namespaces, which is the default, or those on a list.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Scope(BTreeSet<String>);

/// What one list or watch can cover: all namespaces, or one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WatchTarget<'a>(pub Option<&'a str>);

impl Scope {
    /// Whether every namespace is served.
    pub fn is_all(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether `namespace` is served.
    pub fn contains(&self, namespace: &str) -> bool {
        self.is_all() || self.0.contains(namespace)
    }

    /// The lists or watches that together cover the scope.
    pub fn watch_targets(&self) -> Vec<WatchTarget<'_>> {
        if self.is_all() {
            vec![WatchTarget(None)]
        } else {
            self.0.iter().map(|name| WatchTarget(Some(name))).collect()
        }
    }

    /// Calls `notify` whenever an object of a kind may have changed, for ever.
    pub async fn watch(&self, client: &Client, resource: &ApiResource, notify: impl Fn()) {
        let follow = |target: WatchTarget<'_>| {
            triggers::follow(target.api_with(client, resource), "", OnForbidden::Warn, |_| notify())
        };
        future::join_all(self.watch_targets().into_iter().map(follow)).await;
    }
}

impl FromStr for Scope {
    type Err = String;

    /// Reads names with commas between them. Only an empty text means all namespaces, as it does to OLM.
    fn from_str(text: &str) -> Result<Self, String> {
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        let check = |name: &str| match names::is_dns_label(name) {
            true => Ok(name.to_owned()),
            false => {
                Err(format!("{name:?} cannot be a namespace; give names with commas between them, or nothing for all"))
            }
        };
        text.split(',').map(str::trim).map(check).collect::<Result<_, _>>().map(Self)
    }
}

impl WatchTarget<'_> {
    /// Whether objects in `namespace` are covered.
    pub fn covers(self, namespace: &str) -> bool {
        self.0.is_none_or(|own| own == namespace)
    }

    /// The API for a kind of object in these namespaces.
    pub fn api<K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>>(self, client: &Client) -> Api<K> {
        self.0.map_or_else(|| Api::all(client.clone()), |namespace| Api::namespaced(client.clone(), namespace))
    }

    /// The same, for a kind that is known only at run time.
    pub fn api_with(self, client: &Client, resource: &ApiResource) -> Api<kube::api::DynamicObject> {
        match self.0 {
            Some(namespace) => Api::namespaced_with(client.clone(), namespace, resource),
            None => Api::all_with(client.clone(), resource),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_empty_list_means_every_namespace() {
        for all in ["", " "] {
            assert_eq!(all.parse::<Scope>().unwrap().watch_targets(), [WatchTarget(None)]);
        }
        let two: Scope = "b, a,b".parse().unwrap();
        assert_eq!(two.watch_targets(), [WatchTarget(Some("a")), WatchTarget(Some("b"))]);
        assert!(two.contains("a") && !two.contains("c"));
        for mistake in [",", "a,", "*", "a b", "A", "a/b", "a.b", "a-"] {
            assert!(mistake.parse::<Scope>().is_err(), "{mistake}");
        }
    }
}
