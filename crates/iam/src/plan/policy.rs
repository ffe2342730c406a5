use serde_json::Value;
use tenantry_minio::iam::Names;

use super::{Item, Plan, Situation, Step};
use crate::{
    Kind, Problem, Reason,
    policy::{Document, Scope},
    validate::Policy,
};

/// A policy, and what its grants depend on.
pub struct StoredPolicy {
    /// `None` if the policy is missing, and null if MinIO fails to return it, as it does for one with `NotAction`.
    pub document: Option<Value>,
    /// The buckets of its `Append` grants that lack versioning, or do not exist.
    pub unversioned: Names,
}

impl Item for Policy {
    const KIND: Kind = Kind::Policy;
    type Found = StoredPolicy;

    fn exists(found: Option<&StoredPolicy>) -> bool {
        found.is_some_and(|found| found.document.is_some())
    }

    fn plan(&self, found: Option<&StoredPolicy>, situation: &Situation<'_>) -> Result<Plan, Problem> {
        let mut plan = situation.claim(Self::KIND, Self::exists(found));
        let mut document = self.document.clone();
        if let Some(unversioned) = found.map(|found| &found.unversioned)
            && let Some(bucket) = unversioned.first()
        {
            let problem = Reason::VersioningRequired.because(format!(
                "Append allows nothing on bucket {bucket}, where an upload could replace an object; give that \
                 versioning: Enabled"
            ));
            plan.obstacle = situation.tolerate(Err(problem), Self::exists(found))?;
            let granted = Document::granting(&self.grants, unversioned).and_then(|it| it.with_denials_of(&document));
            document = granted.map_err(|it| Reason::InvalidPolicy.because(it))?;
        }
        if !found.and_then(|found| found.document.as_ref()).is_some_and(|it| document.matches(it, Scope::Identity)) {
            plan.steps.push(Step::PutPolicy(document.to_json()));
        }
        Ok(plan)
    }
}
