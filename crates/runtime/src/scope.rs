//! The namespaces that the operator serves.

use std::{collections::BTreeSet, str::FromStr};

use k8s_openapi::NamespaceResourceScope;
use kube::{Api, Client, Resource, api::ApiResource};
use tenantry_api::names;

/// All namespaces, which is the default, or those on a list.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Scope(BTreeSet<String>);

/// What one list or watch can cover: all namespaces, or one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WatchTarget<'a>(pub Option<&'a str>);

impl Scope {
    /// Whether `namespace` is served.
    pub fn contains(&self, namespace: &str) -> bool {
        self.0.is_empty() || self.0.contains(namespace)
    }

    /// The lists or watches that together cover the scope.
    pub fn watch_targets(&self) -> Vec<WatchTarget<'_>> {
        let listed = Vec::from_iter(self.0.iter().map(|name| WatchTarget(Some(name))));
        if listed.is_empty() { vec![WatchTarget(None)] } else { listed }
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

    /// The API for a kind of object in the namespaces that are covered.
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
