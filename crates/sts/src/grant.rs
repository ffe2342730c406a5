//! Which Tenant and which policies a namespace's bindings give to an account.

use std::collections::{BTreeMap, BTreeSet};

use tenantry_api::{binding::PolicyBindingSpec, non_empty};

/// Why a binding applies to no Tenant.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unplaced {
    #[error("the namespace has no Tenant; a PolicyBinding belongs in its Tenant's namespace")]
    NoTenant,
    #[error("the namespace has no Tenant {0}; correct the PolicyBinding's spec.tenant")]
    NoSuchTenant(String),
    #[error("the namespace has several Tenants; name one in the PolicyBinding's spec.tenant")]
    Ambiguous,
}

/// The one of `tenants` to which a binding applies.
pub fn tenant_of<'a>(binding: &PolicyBindingSpec, tenants: &[&'a str]) -> Result<&'a str, Unplaced> {
    match (non_empty(&binding.tenant), tenants) {
        (Some(name), _) => tenants.iter().copied().find(|it| *it == name).ok_or(Unplaced::NoSuchTenant(name.into())),
        (None, []) => Err(Unplaced::NoTenant),
        (None, [only]) => Ok(only),
        (None, _) => Err(Unplaced::Ambiguous),
    }
}

/// The Tenant and the policies that one account's `bindings` come to, or else what to tell the caller.
pub fn choose<'a>(
    bindings: &'a [PolicyBindingSpec],
    tenants: &[&'a str],
    asked: Option<&str>,
) -> Result<(&'a str, BTreeSet<&'a str>), String> {
    let mut grants = BTreeMap::<_, BTreeSet<_>>::new();
    let mut unplaced = None;
    for binding in bindings {
        match tenant_of(binding, tenants) {
            Ok(tenant) if asked.is_some_and(|asked| asked != tenant) => {}
            Ok(tenant) => grants.entry(tenant).or_default().extend(binding.policies.iter().map(String::as_str)),
            Err(why) => unplaced = Some(why.to_string()),
        }
    }
    if grants.len() > 1 {
        return Err("the account is bound to several Tenants; send the request to /sts/<namespace>/<tenant>".into());
    }
    grants.pop_first().ok_or_else(|| unplaced.unwrap_or("no PolicyBinding of the account is for that Tenant".into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn binding(tenant: &str, policy: &str) -> PolicyBindingSpec {
        PolicyBindingSpec { tenant: Some(tenant.into()), policies: vec![policy.into()], ..Default::default() }
    }

    #[test]
    fn an_accounts_bindings_add_up_for_the_only_tenant() {
        let bindings = [binding("", "read"), binding("acme", "write"), binding("gone", "admin")];
        assert_eq!(choose(&bindings, &["acme"], None), Ok(("acme", ["read", "write"].into())));
        assert!(choose(&bindings[..1], &["acme"], Some("other")).is_err());
        assert!(choose(&bindings[..1], &[], None).unwrap_err().contains("has no Tenant;"));
    }

    #[test]
    fn among_several_tenants_nothing_is_guessed() {
        let (bindings, tenants) = ([binding("", "admin"), binding("a", "read"), binding("b", "write")], ["a", "b"]);
        assert!(choose(&bindings[..1], &tenants, Some("a")).unwrap_err().contains("spec.tenant"));
        assert_eq!(choose(&bindings[..2], &tenants, None), Ok(("a", ["read"].into())));
        assert!(choose(&bindings, &tenants, None).unwrap_err().contains("/sts/<namespace>/<tenant>"));
        assert_eq!(choose(&bindings, &tenants, Some("b")), Ok(("b", ["write"].into())));
    }
}
