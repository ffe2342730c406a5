use serde_json::Value;

use super::{Item, Plan, Situation, Step};
use crate::{Kind, Problem, policy::Scope, validate::Policy};

pub enum StoredPolicy {
    Document(Value),
    /// MinIO fails to return it, as it does for one with `NotAction`.
    Unreadable,
}

impl Item for Policy {
    const KIND: Kind = Kind::Policy;
    type Found = StoredPolicy;

    fn plan(&self, found: Option<&StoredPolicy>, situation: &Situation<'_>) -> Result<Plan, Problem> {
        let mut plan = situation.claim(Self::KIND, found.is_some());
        if !matches!(found, Some(StoredPolicy::Document(stored)) if self.document.matches(stored, Scope::Identity)) {
            plan.steps.push(Step::PutPolicy(self.document.to_json()));
        }
        Ok(plan)
    }
}
