//! Which Tenant and which policy a namespace's bindings give to an account.

use std::collections::{BTreeMap, BTreeSet};

use kube::ResourceExt;
use serde_json::Value;
use tenantry_api::{binding::PolicyBinding, non_empty};
use tenantry_runtime::digest;

use crate::policy::{self, Unusable};

/// The most policies that one account may be bound to. Far fewer fit into a session's policy, unless they overlap.
pub const MAX_POLICIES: usize = 100;
/// MinIO keeps a policy in a directory of its name.
pub const MAX_NAME_CHARS: usize = 255;

/// Why a binding applies to no Tenant.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unmatched {
    #[error("the namespace has no Tenant; move the PolicyBinding to its Tenant's namespace")]
    NoTenant,
    #[error(
        "the namespace has no Tenant {0}; correct the PolicyBinding's spec.tenant, or move it to that Tenant's namespace"
    )]
    NoSuchTenant(String),
    #[error("the namespace has several Tenants; name one in the PolicyBinding's spec.tenant")]
    Ambiguous,
}

/// Why an account that is bound to a Tenant has no session there.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NoSession {
    #[error(transparent)]
    Unusable(#[from] Unusable),
    #[error("the account is bound to more than {MAX_POLICIES} policies; bind fewer")]
    TooMany,
    #[error(
        "Tenant {tenant} lacks {names}, which may hold a Deny, so the account gets no credentials; declare it, or \
         remove it from the account's PolicyBindings"
    )]
    Missing { tenant: String, names: String },
    #[error("the account gets no credentials while its PolicyBinding {0}, which may hold a Deny, has no Tenant: {1}")]
    Unmatched(String, Unmatched),
}

/// An account's bindings, as they bear on one Tenant.
#[derive(Debug)]
pub struct Grant<'a> {
    pub tenant: &'a str,
    /// The bindings for this Tenant.
    pub bindings: Vec<&'a PolicyBinding>,
    /// The bindings that match no Tenant, and may have been meant for this one.
    unmatched: Vec<(&'a PolicyBinding, Unmatched)>,
}

/// The one of `tenants` to which a binding applies.
pub fn tenant_of<'a>(binding: &PolicyBinding, tenants: &'a [String]) -> Result<&'a str, Unmatched> {
    match (non_empty(&binding.spec.tenant), tenants) {
        (_, []) => Err(Unmatched::NoTenant),
        (Some(name), _) => {
            tenants.iter().map(String::as_str).find(|it| *it == name).ok_or(Unmatched::NoSuchTenant(name.into()))
        }
        (None, [only]) => Ok(only),
        (None, _) => Err(Unmatched::Ambiguous),
    }
}

/// Works out the grant that one account's `bindings` give. The error is the message for the caller.
pub fn choose<'a>(
    bindings: impl IntoIterator<Item = &'a PolicyBinding>,
    tenants: &'a [String],
    asked: Option<&str>,
) -> Result<Grant<'a>, String> {
    let (mut matched, mut unmatched) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
    for binding in bindings {
        match tenant_of(binding, tenants) {
            Ok(tenant) if asked.is_some_and(|asked| asked != tenant) => {}
            Ok(tenant) => matched.entry(tenant).or_default().push(binding),
            Err(why) => unmatched.push((binding, why)),
        }
    }
    if matched.len() > 1 {
        return Err("the account is bound to several Tenants; send the request to /sts/<namespace>/<tenant>".into());
    }
    match (matched.pop_first(), unmatched.last()) {
        (Some((tenant, bindings)), _) => Ok(Grant { tenant, bindings, unmatched }),
        (None, Some((_, why))) => Err(why.to_string()),
        (None, None) => Err("no PolicyBinding of the account is for that Tenant".into()),
    }
}

/// The grant of each account that is bound to `tenant`.
pub fn all_on<'a>(tenant: &str, bindings: &'a [PolicyBinding], tenants: &'a [String]) -> Vec<Grant<'a>> {
    let mut accounts = BTreeMap::<_, Vec<_>>::new();
    for binding in bindings {
        let account = &binding.spec.application;
        accounts.entry((&account.namespace, &account.serviceaccount)).or_default().push(binding);
    }
    accounts.into_values().filter_map(|own| choose(own, tenants, Some(tenant)).ok()).collect()
}

impl<'a> Grant<'a> {
    /// A digest that changes when a binding is added, edited or removed, even if another binding takes its name.
    pub fn digest(&self) -> String {
        let versions = self.bindings.iter().map(|binding| (&binding.metadata.uid, binding.metadata.generation));
        digest(&versions.collect::<BTreeSet<_>>())
    }

    /// The policies that the account gets.
    pub fn policies(&self) -> BTreeSet<&'a str> {
        self.bindings.iter().flat_map(|binding| names(binding)).collect()
    }

    /// The policies whose documents [`Self::policy`] needs. It skips impossible names, which MinIO would read as lists.
    pub fn to_read(&self) -> Result<BTreeSet<&'a str>, NoSession> {
        let all = || self.bindings.iter().chain(self.unmatched.iter().map(|(binding, _)| binding));
        let mut names: BTreeSet<_> = all().flat_map(|binding| names(binding)).collect();
        if names.len() > MAX_POLICIES || all().any(|binding| binding.spec.policies.len() > MAX_POLICIES) {
            return Err(NoSession::TooMany);
        }
        names.retain(|name| !name.trim().is_empty() && !name.contains(',') && name.chars().count() <= MAX_NAME_CHARS);
        Ok(names)
    }

    /// The policy of the account's sessions, given those of the `documents` that exist.
    pub fn policy(&self, documents: &BTreeMap<&str, Value>) -> Result<String, NoSession> {
        let policies = self.policies();
        let merged = policy::merge(policies.iter().filter_map(|name| documents.get(name)))?;
        let missing: Vec<_> = policies.into_iter().filter(|name| !documents.contains_key(name)).collect();
        if !missing.is_empty() {
            let names = missing.iter().map(|name| format!("policy {name:?}")).collect::<Vec<_>>().join(", ");
            return Err(NoSession::Missing { tenant: self.tenant.into(), names });
        }
        let may_deny = |binding| names(binding).any(|name| documents.get(name).is_none_or(policy::denies));
        match self.unmatched.iter().find(|(binding, _)| may_deny(binding)) {
            Some((binding, why)) => Err(NoSession::Unmatched(binding.name_any(), why.clone())),
            None => Ok(merged),
        }
    }
}

fn names(binding: &PolicyBinding) -> impl Iterator<Item = &str> {
    binding.spec.policies.iter().map(String::as_str)
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tenantry_api::binding::PolicyBindingSpec;

    use super::*;

    fn binding(tenant: &str, policies: &[&str]) -> PolicyBinding {
        let policies = policies.iter().map(ToString::to_string).collect();
        PolicyBinding::new("one", PolicyBindingSpec { tenant: Some(tenant.into()), policies, ..Default::default() })
    }

    fn chosen(bindings: &[PolicyBinding], tenants: &[&str], asked: Option<&str>) -> Result<String, String> {
        let tenants: Vec<_> = tenants.iter().map(ToString::to_string).collect();
        choose(bindings, &tenants, asked)
            .map(|it| format!("{}: {}", it.tenant, Vec::from_iter(it.policies()).join(" ")))
    }

    /// On Tenant `a`, beside `b`.
    fn policy(bindings: &[PolicyBinding]) -> Result<String, NoSession> {
        let tenants = ["a".into(), "b".into()];
        let grant = choose(bindings, &tenants, Some("a")).unwrap();
        let document = |name: &str| {
            let (effect, action) = name.split_once('-')?;
            Some(json!({"Statement": [{"Effect": effect, "Action": [action]}]}))
        };
        grant.policy(&grant.to_read()?.into_iter().filter_map(|name| Some((name, document(name)?))).collect())
    }

    #[test]
    fn an_accounts_bindings_add_up_for_the_only_tenant() {
        let bindings = [binding("", &["read"]), binding("acme", &["write"]), binding("gone", &["admin"])];
        assert_eq!(chosen(&bindings, &["acme"], None).unwrap(), "acme: read write");
        assert!(chosen(&bindings[..1], &["acme"], Some("other")).is_err());
        for binding in bindings {
            assert!(chosen(&[binding], &[], None).unwrap_err().contains("has no Tenant; move"));
        }
    }

    #[test]
    fn among_several_tenants_nothing_is_guessed() {
        let bindings = [binding("", &["admin"]), binding("a", &["read"]), binding("b", &["write"])];
        let tenants = ["a", "b"];
        assert!(chosen(&bindings[..1], &tenants, Some("a")).unwrap_err().contains("spec.tenant"));
        assert_eq!(chosen(&bindings[..2], &tenants, None).unwrap(), "a: read");
        assert!(chosen(&bindings, &tenants, None).unwrap_err().contains("/sts/<namespace>/<tenant>"));
        assert_eq!(chosen(&bindings, &tenants, Some("b")).unwrap(), "b: write");
    }

    #[test]
    fn a_policy_that_is_missing_or_can_have_no_such_name_withholds_the_others() {
        for name in ["typo", "", " ", "Deny-put,Deny-get", &format!("Deny-{}", "x".repeat(MAX_NAME_CHARS))] {
            let no_session = policy(&[binding("a", &["Allow-get"]), binding("a", &[name])]).unwrap_err();
            assert_eq!(no_session, NoSession::Missing { tenant: "a".into(), names: format!("policy {name:?}") });
        }
        assert_eq!(policy(&[binding("a", &["typo"])]), Err(Unusable::Empty.into()));
        assert!(policy(&[binding("a", &["Allow-get"]), binding("b", &["typo"])]).is_ok());
    }

    #[test]
    fn a_binding_with_no_tenant_adds_nothing_and_withholds_all_if_it_may_deny() {
        let own = || binding("a", &["Allow-get"]);
        for tenant in ["", "typo"] {
            assert_eq!(policy(&[own(), binding(tenant, &["Allow-put"])]).unwrap(), policy(&[own()]).unwrap());
            for name in ["Deny-get", "unknown"] {
                let outcome = policy(&[own(), binding(tenant, &["Allow-put", name])]);
                assert!(matches!(outcome, Err(NoSession::Unmatched(..))), "{outcome:?}");
            }
        }
    }

    #[test]
    fn too_many_policies_are_refused_before_any_is_read() {
        assert!(policy(&[binding("a", &["Allow-get"; MAX_POLICIES])]).is_ok());
        assert_eq!(policy(&[binding("a", &["Allow-get"; MAX_POLICIES + 1])]), Err(NoSession::TooMany));
        let many: Vec<_> = (0..=MAX_POLICIES).map(|number| binding("a", &[&number.to_string()])).collect();
        assert_eq!(policy(&many), Err(NoSession::TooMany));
    }

    #[test]
    fn the_digest_follows_each_accounts_own_bindings_on_the_tenant() {
        let tenants = ["a".into(), "b".into()];
        let digests = |versions: &[(&str, &str, &str, i64)]| -> Vec<String> {
            let version = |&(account, tenant, uid, generation): &(&str, &str, &str, i64)| {
                let mut binding = binding(tenant, &[]);
                binding.spec.application.serviceaccount = account.into();
                (binding.metadata.uid, binding.metadata.generation) = (Some(uid.into()), Some(generation));
                binding
            };
            all_on("a", &Vec::from_iter(versions.iter().map(version)), &tenants).iter().map(Grant::digest).collect()
        };
        let (first, second) = (("app", "a", "1", 1), ("app", "a", "2", 1));
        let both = digests(&[first, second]).remove(0);
        assert_eq!(digests(&[second, ("app", "b", "3", 1), first, ("other", "a", "4", 1)])[0], both);
        for changed in [&[first][..], &[first, ("app", "a", "2", 2)], &[first, ("app", "a", "5", 1)]] {
            assert_ne!(digests(changed)[0], both);
        }
    }
}
