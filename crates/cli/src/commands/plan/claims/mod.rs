//! What applying BucketClaims and BucketAccesses would do, as far as the user may see.

mod changes;
mod checks;
mod dry_run;
mod withdrawal;

use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use tenantry_api::{
    Tenant,
    conditions::READY,
    self_service::{BucketAccess, BucketClaim},
};
use tenantry_tenant::preview::{Change, Finding};
pub use withdrawal::affected;

use super::edit;
use crate::{
    cluster::Cluster,
    consent::Place,
    exit::Failure,
    lookup::{Kind, leniently},
    manifest::{Manifests, Written},
};

#[derive(Default, Serialize)]
pub struct ObjectPlan {
    #[serde(skip)]
    pub kind: String,
    pub namespace: String,
    pub name: String,
    pub exists: bool,
    /// The paths at which the object itself changes.
    pub fields: Vec<String>,
    pub changes: Vec<Change>,
    /// Why the API server or the operator would refuse it.
    pub problems: Vec<Finding>,
    pub warnings: Vec<Finding>,
}

/// The cluster as it would be with the manifests applied.
pub struct Planner<'a> {
    pub cluster: &'a Cluster,
    pub manifests: &'a Manifests,
    /// The manifests' Tenants and the views of their ExternalTenants, each merged into the one that is stored.
    pub tenants: Vec<&'a Tenant>,
}

/// An object before and after it is applied.
struct Edit<K> {
    before: Option<K>,
    after: K,
    /// The stored object's Ready condition, if that is false.
    refusal: Option<Finding>,
}

impl Planner<'_> {
    pub async fn claim(&self, written: &Written<BucketClaim>) -> Result<ObjectPlan, Failure> {
        let (mut plan, edit) = self.begin(written).await?;
        let tenant = self.check_claim(&edit.after, &mut plan).await?;
        let changes = changes::of_claim(edit.before.as_ref(), &edit.after, tenant.as_ref());
        self.finish(plan, changes, edit.refusal).await
    }

    pub async fn access(&self, written: &Written<BucketAccess>) -> Result<ObjectPlan, Failure> {
        let (mut plan, edit) = self.begin(written).await?;
        self.check_access(&edit.after, &mut plan).await?;
        self.finish(plan, changes::of_access(edit.before.as_ref(), &edit.after), edit.refusal).await
    }

    async fn begin<K>(&self, written: &Written<K>) -> Result<(ObjectPlan, Edit<K>), Failure>
    where
        K: Kind + DeserializeOwned + Default,
    {
        let Place { namespace, name } = Place::of(&written.object);
        let stored = self.cluster.look_up::<K>(Some(&namespace), &name).await?.permitted()?;
        let kind = K::kind(&()).into();
        let mut plan = ObjectPlan { kind, namespace, name, exists: stored.is_some(), ..ObjectPlan::default() };
        let after = dry_run::send::<K>(self.cluster, stored.as_ref(), &written.document, &mut plan).await?;
        plan.fields = stored.as_ref().map(|stored| edit::changed_fields(stored, &after)).unwrap_or_default();
        let refusal = stored.as_ref().and_then(refusal);
        Ok((plan, Edit { before: stored.map(leniently), after: leniently(after), refusal }))
    }

    async fn finish(
        &self,
        mut plan: ObjectPlan,
        changes: Vec<Change>,
        refusal: Option<Finding>,
    ) -> Result<ObjectPlan, Failure> {
        plan.changes = changes;
        self.check_outputs(&mut plan).await?;
        // The operator knows of causes that cannot be seen from here, such as a limit.
        if let Some(Finding { reason, message }) = refusal.filter(|_| plan.problems.is_empty()) {
            let is_alone = self.manifests.checked == 1 && self.manifests.namespaces.is_empty();
            let list = if is_alone && plan.fields.is_empty() { &mut plan.problems } else { &mut plan.warnings };
            list.push(Finding { reason, message: format!("it is not ready at present: {message}") });
        }
        Ok(plan)
    }
}

impl ObjectPlan {
    pub fn changes_anything(&self) -> bool {
        !(self.exists && self.fields.is_empty() && self.changes.is_empty())
    }

    fn refuse(&mut self, reason: &str, message: String) {
        self.problems.push(Finding { reason: reason.into(), message });
    }

    fn warn(&mut self, reason: &str, message: String) {
        self.warnings.push(Finding { reason: reason.into(), message });
    }
}

fn refusal(stored: &Value) -> Option<Finding> {
    let conditions = stored.pointer("/status/conditions")?.as_array()?;
    let text = |it: &Value, field: &str| it.get(field).and_then(Value::as_str).unwrap_or_default().to_owned();
    let ready = conditions.iter().find(|it| text(it, "type") == READY && text(it, "status") == "False")?;
    Some(Finding { reason: text(ready, "reason"), message: text(ready, "message") })
}
