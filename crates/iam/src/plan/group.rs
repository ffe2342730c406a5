use tenantry_minio::iam::{self, Holder};

use super::{Item, Plan, Situation, Step};
use crate::{Kind, Problem, validate::Group};

impl Item for Group {
    const KIND: Kind = Kind::Group;
    type Found = iam::Group;

    fn references(&self) -> Vec<(Kind, &String)> {
        self.policies.iter().flatten().map(|name| (Kind::Policy, name)).collect()
    }

    fn plan(&self, found: Option<&iam::Group>, situation: &Situation<'_>) -> Result<Plan, Problem> {
        let mut plan = situation.claim(Self::KIND, found.is_some());
        let new = iam::Group { enabled: true, ..Default::default() };
        let group = found.unwrap_or(&new);
        if found.is_none() {
            plan.steps.push(Step::CreateGroup);
        }
        // Members rely on all of them, so a group is no readier than its policies.
        let ready = self.policies.iter().try_for_each(|policies| situation.references.require(Kind::Policy, policies));
        // A disabled group hides its policies, so they are set unseen before they count again.
        if let Some(policies) = self.policies.as_ref().filter(|wanted| **wanted != group.policies || !group.enabled) {
            ready.clone()?;
            plan.steps.push(Step::SetPolicies(Holder::Group, policies.clone()));
        }
        if !group.enabled {
            plan.steps.push(Step::EnableGroup);
        }
        Ok(Plan { obstacle: ready.err(), ..plan })
    }
}
