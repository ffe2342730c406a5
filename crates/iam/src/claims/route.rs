//! Which Tenant an object is for. No I/O.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Selector, SelectorExt};
use tenantry_api::{
    StringMap, external, non_empty,
    self_service::{BucketClaimSpec, TenantRef},
};

use super::object::TenantKey;
use crate::{Problem, Reason, item::require};

/// Kubernetes gives every namespace this label.
const NAME_LABEL: &str = "kubernetes.io/metadata.name";

pub type Route = Result<TenantKey, Problem>;

/// A namespace, with its labels if they could be read.
#[derive(Clone, Copy)]
pub struct Namespace<'a> {
    pub name: &'a str,
    pub labels: Option<&'a StringMap>,
}

impl Namespace<'_> {
    /// Fails if that depends on labels that could not be read. An invalid selector admits nobody.
    pub fn is_admitted_by(self, selector: &LabelSelector) -> Result<bool, Problem> {
        let expressions = selector.match_expressions.iter().flatten().map(|it| &it.key);
        let mut keys = selector.match_labels.iter().flat_map(BTreeMap::keys).chain(expressions);
        let name = StringMap::from([(NAME_LABEL.into(), self.name.into())]);
        let labels = self.labels.or(keys.all(|key| key == NAME_LABEL).then_some(&name)).ok_or_else(|| {
            Reason::ApiUnavailable.because(format!(
                "the operator cannot read the labels of namespace {}; if this lasts, let it get that Namespace",
                self.name
            ))
        })?;
        Ok(Selector::try_from(selector.clone()).is_ok_and(|selector| selector.matches(labels)))
    }
}

#[derive(Default)]
pub struct Tenants {
    pub all: BTreeSet<TenantKey>,
    /// Of those that have `selfService`.
    pub selectors: BTreeMap<TenantKey, LabelSelector>,
}

impl Tenants {
    /// A claim stays with the Tenant that it is `bound` to, which has to know when its consent is withdrawn.
    pub fn route(&self, spec: &BucketClaimSpec, namespace: Namespace<'_>, bound: Option<TenantKey>) -> Route {
        let admits = |selector| namespace.is_admitted_by(selector) == Ok(true);
        let mut admitting = self.selectors.iter().filter(|(_, selector)| admits(selector)).map(|(key, _)| key.clone());
        let found = match (bound, &spec.tenant_ref) {
            (Some(bound), _) => Some(bound).filter(|it| self.all.contains(it)),
            (None, Some(reference)) => {
                Some(named(reference, namespace.name)?).filter(|it| self.selectors.get(it).is_some_and(admits))
            }
            (None, None) => {
                let (first, message) =
                    (admitting.next(), "several Tenants admit this namespace; name one in tenantRef");
                require(admitting.next().is_none(), Reason::AmbiguousTenant, message)?;
                first
            }
        };
        found.ok_or_else(|| not_admitted(namespace))
    }
}

pub fn named(reference: &TenantRef, own_namespace: &str) -> Route {
    let name = match non_empty(&reference.kind) {
        Some(external::KIND) => external::qualify(&reference.name),
        None | Some("Tenant") => {
            let message = "no Tenant can have that name; for an ExternalTenant, give its name and set tenantRef.kind";
            require(external::unqualify(&reference.name).is_none(), Reason::InvalidSetting, message)?;
            reference.name.clone()
        }
        Some(_) => return Err(Reason::InvalidSetting.because("tenantRef.kind can only be Tenant or ExternalTenant")),
    };
    Ok((non_empty(&reference.namespace).unwrap_or(own_namespace).into(), name))
}

/// The same words whether or not the Tenant exists, so that status tells a team nothing about other namespaces.
pub fn not_admitted(Namespace { name, labels }: Namespace<'_>) -> Problem {
    let unread = if labels.is_none() { ", whose labels the operator cannot read" } else { "" };
    Reason::NotAdmitted.because(format!(
        "no such Tenant admits namespace {name}{unread}; check tenantRef, or ask the administrator to admit it under \
         spec.selfService"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tenants(selectors: &[(&str, Option<&str>)]) -> Tenants {
        let mut tenants = Tenants::default();
        for (name, selector) in selectors {
            let key = ("storage".to_string(), name.to_string());
            tenants.selectors.extend(selector.map(|yaml| (key.clone(), serde_saphyr::from_str(yaml).unwrap())));
            tenants.all.insert(key);
        }
        tenants
    }

    fn route(tenants: &Tenants, spec: &str, bound: Option<&str>) -> Result<String, Problem> {
        let labels = StringMap::from([("storage".into(), "a".into())]);
        let namespace = Namespace { name: "team", labels: Some(&labels) };
        let bound = bound.map(|name| ("storage".into(), name.into()));
        tenants.route(&serde_saphyr::from_str(spec).unwrap(), namespace, bound).map(|(_, name)| name)
    }

    #[test]
    fn a_missing_tenant_and_one_that_does_not_admit_read_the_same() {
        let all = tenants(&[("closed", None), ("other", Some("matchLabels: {storage: b}"))]);
        let refusals = ["closed", "other", "missing"]
            .map(|name| route(&all, &format!("tenantRef: {{namespace: storage, name: {name}}}"), None).unwrap_err());
        assert!(refusals.iter().all(|it| it.reason == Reason::NotAdmitted && *it == refusals[0]));
    }

    #[test]
    fn with_no_reference_exactly_one_tenant_must_admit_until_the_claim_is_bound() {
        let (a, b) = (("a", Some("matchLabels: {storage: a}")), ("b", Some("{}")));
        assert_eq!(route(&tenants(&[a, ("c", None)]), "{}", None).unwrap(), "a");
        assert_eq!(route(&tenants(&[a, b]), "{}", None).unwrap_err().reason, Reason::AmbiguousTenant);
        assert_eq!(route(&tenants(&[b, ("c", None)]), "{}", Some("c")).unwrap(), "c");
    }

    #[test]
    fn the_kind_tells_a_tenant_from_an_external_one_of_the_same_name() {
        let all = tenants(&[("nas", Some("{}")), ("nas.external", Some("{}"))]);
        let to =
            |fields| route(&all, &format!("tenantRef: {{namespace: storage, {fields}}}"), None).map_err(|it| it.reason);
        assert_eq!(["name: nas", "name: nas, kind: ExternalTenant"].map(|it| to(it).unwrap()), ["nas", "nas.external"]);
        assert!(
            ["name: nas.external", "name: nas, kind: Other"].iter().all(|it| to(it) == Err(Reason::InvalidSetting))
        );
        assert_eq!(route(&all, "{}", None).unwrap_err().reason, Reason::AmbiguousTenant);
    }

    #[test]
    fn unread_labels_admit_nobody_by_their_absence() {
        let admits =
            |yaml| Namespace { name: "team", labels: None }.is_admitted_by(&serde_saphyr::from_str(yaml).unwrap()).ok();
        assert_eq!(admits("matchExpressions: [{key: untrusted, operator: DoesNotExist}]"), None);
        assert_eq!([admits("{}"), admits("matchLabels: {kubernetes.io/metadata.name: team}")], [Some(true); 2]);
        assert_eq!(admits("matchExpressions: [{key: kubernetes.io/metadata.name, operator: Typo}]"), Some(false));
    }
}
