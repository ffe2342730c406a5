use tenantry_minio::iam::{Holder, Names};

use super::{Item, Plan, Situation, Step};
use crate::{Kind, Problem, validate::Binding};

/// The policies that MinIO holds for a distinguished name.
#[derive(Clone)]
pub struct Mapping {
    pub holder: Holder,
    /// As MinIO spells it.
    pub dn: String,
    pub policies: Names,
}

impl Mapping {
    /// Detaches all its policies but for some.
    pub fn unbind(&self, kept: &Names) -> Step {
        Step::Unbind { holder: self.holder, dn: self.dn.clone(), policies: &self.policies - kept }
    }
}

impl Item for Binding {
    const KIND: Kind = Kind::LdapBinding;
    type Found = Mapping;

    fn references(&self) -> Vec<(Kind, &String)> {
        self.policies.iter().map(|name| (Kind::Policy, name)).collect()
    }

    fn plan(&self, found: Option<&Mapping>, situation: &Situation<'_>) -> Result<Plan, Problem> {
        let mut plan = situation.claim(Self::KIND, found.is_some());
        let none = Names::new();
        let held = found.map_or(&none, |mapping| &mapping.policies);
        situation.references.require(Kind::Policy, &self.policies, held)?;
        // Attaching comes first, since a policy may deny.
        if !self.policies.is_subset(held) {
            plan.steps.push(Step::Bind { holder: self.holder, dn: self.dn.clone(), policies: &self.policies - held });
        }
        if !held.is_subset(&self.policies) {
            plan.steps.extend(found.map(|mapping| mapping.unbind(&self.policies)));
        }
        Ok(plan)
    }
}
