//! The way back, from wherever a switch has got to.

use std::time::Duration;

use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod, PodSpec, Secret};
use kube::{
    ResourceExt,
    api::{DeleteParams, DynamicObject},
};
use serde::Deserialize;
use serde_json::{Value, json};
use tenantry_api::{Tenant, names};
use tenantry_minio::Probe;
use tenantry_runtime::is_ready;

use super::{
    Switch,
    wait::{Poll, until},
};
use crate::{
    commands::adopt::{
        convert::Setup,
        found::{Found, named_by},
        object::Kind,
        record::{self, Phase, Record, settings},
        survey::{client, context},
        workload::{Workload, has_ended, writes_to},
    },
    exit::Failure,
    output,
};

/// Giving up on the way back would leave no servers at all, so a short `--timeout` does not apply to it.
const LEAST_TIMEOUT: Duration = Duration::from_secs(300);
const ANSWER_TIMEOUT: Duration = Duration::from_secs(60);
/// The garbage collector takes up to 30 seconds to learn of a CRD that was just installed.
const COLLECTION_TIMEOUT: Duration = Duration::from_secs(60);

impl Switch<'_> {
    pub async fn undo(&self, mut record: Record) -> Result<(), Failure> {
        let limit = if self.timeout.is_zero() { self.timeout } else { self.timeout.max(LEAST_TIMEOUT) };
        let tenant: Option<Tenant> = record.tenant().get(self.cluster).await?;
        match &tenant {
            Some(tenant) => obstacle(&record, tenant).map_or(Ok(()), |why| Err(Failure::Problem(why)))?,
            None if record.phase == Phase::Adopted => return Err(tenant_is_gone(&record)),
            None => {}
        }
        for claim in record.claims.iter().map(|name| Kind::PersistentVolumeClaim.named(name)) {
            let Some(live) = claim.get::<PersistentVolumeClaim>(self.cluster).await? else {
                return Err(Failure::Problem(format!("{claim} is gone, so {} cannot come back", record.workload)));
            };
            if has_tenant_as_owner(&live) {
                let message =
                    format!("{claim} would go with the Tenant; set volumeDeletionPolicy to Retain, and wait a moment");
                return Err(Failure::Problem(message));
            }
        }
        if record.phase == Phase::Adopted {
            self.check_old_servers_can_start(&record).await?;
        }
        record.enter(self.cluster, Phase::Undoing).await?;

        if let Some(tenant) = tenant {
            output::tell(format_args!("deleting {}", record.tenant()));
            record.tenant().patch(self.cluster, &json!({"metadata": {"annotations": {names::PAUSED: "true"}}})).await?;
            self.restore_services(&record, limit).await?;
            record.tenant().delete(self.cluster, tenant.uid(), DeleteParams::background()).await?;
        }
        until(limit, async || self.check_drives_are_free(&record).await).await?;
        // A pass that was under way when the Tenant was paused may have taken the Services again.
        self.restore_services(&record, limit).await?;
        self.remove_traces(&record).await?;

        if record.workload.get::<Value>(self.cluster).await?.is_none() {
            output::tell(format_args!("creating {}", record.workload));
            record.workload.create(self.cluster, &record.manifest, false).await?;
        }
        for (object, patch) in &record.edits {
            object.patch(self.cluster, patch).await?;
        }
        for edit in &record.releases {
            edit.revert(self.cluster).await?;
        }
        until(limit, async || self.check_old_servers(&record).await).await?;
        // A pod without a probe is ready before its server listens.
        if let Err(why) = until(ANSWER_TIMEOUT, async || self.check_old_servers_answer(&record).await).await {
            output::tell(format_args!("warning: {} is ready, but {why}", record.workload));
        }
        record.remove(self.cluster).await?;
        // This wait comes last, so that it keeps no client waiting.
        if let Err(why) = until(COLLECTION_TIMEOUT, async || self.check_children_are_gone(&record).await).await {
            output::tell(format_args!("warning: {why}; wait for the garbage collector before you adopt again"));
        }
        Ok(())
    }

    /// Time has passed since the switch, and servers that work are not stopped for ones that would not start.
    async fn check_old_servers_can_start(&self, record: &Record) -> Result<(), Failure> {
        let template = record.manifest.pointer("/spec/template/spec").and_then(|it| PodSpec::deserialize(it).ok());
        let needed = named_by(&template.unwrap_or_default());
        for (object, _) in record.edits.iter().filter(|(object, _)| needed.contains(object)) {
            if object.get::<Value>(self.cluster).await?.is_none() {
                return Err(Failure::Problem(format!(
                    "{} needs {object}, which is gone; restore it first",
                    record.workload
                )));
            }
        }
        let pods: Vec<Pod> = Kind::Pod.list(self.cluster, "").await?;
        let is_foreign = |pod: &&Pod| names::made_for(&pod.metadata) != Some(&record.tenant);
        match pods.iter().filter(is_foreign).find(|pod| writes_to(pod, &record.claims)) {
            Some(pod) => {
                Err(Failure::Problem(format!("pod {} can write to a drive's claim; stop it first", pod.name_any())))
            }
            None => Ok(()),
        }
    }

    /// A Service without an owner outlives the Tenant, and so keeps its address.
    async fn restore_services(&self, record: &Record, limit: Duration) -> Result<(), Failure> {
        for (name, saved) in &record.services {
            let service = Kind::Service.named(name);
            until(limit, async || {
                match service.get::<DynamicObject>(self.cluster).await? {
                    Some(live) if live.metadata.deletion_timestamp.is_some() => {
                        return Ok(Poll::Waiting(format!("{service} is being deleted")));
                    }
                    Some(live) => service.replace(self.cluster, &restored(live, saved)).await?,
                    None => drop(service.create(self.cluster, saved, false).await?),
                }
                Ok(Poll::Done(()))
            })
            .await?;
        }
        Ok(())
    }

    async fn check_drives_are_free(&self, record: &Record) -> Result<Poll<()>, Failure> {
        let workload: Option<Workload> = record.workload.get(self.cluster).await?;
        if workload
            .as_ref()
            .is_some_and(|it| names::made_for(&it.metadata).is_some() || it.metadata.deletion_timestamp.is_some())
        {
            return Ok(Poll::Waiting(format!("the name of {} is not free yet", record.workload)));
        }
        // A StatefulSet that is left would start its pods again.
        let own = self.own_selector(record);
        if let Some(set) = Kind::StatefulSet.list::<DynamicObject>(self.cluster, &own).await?.first() {
            return Ok(Poll::Waiting(format!("the Tenant's StatefulSet {} is still there", set.name_any())));
        }
        let pods: Vec<Pod> = Kind::Pod.list(self.cluster, "").await?;
        let is_in_the_way = |pod: &&Pod| writes_to(pod, &record.claims) && !workload.iter().any(|it| it.runs(pod));
        let waiting = pods.iter().find(is_in_the_way).map(|pod| format!("pod {} has not stopped", pod.name_any()));
        Ok(waiting.map_or(Poll::Done(()), Poll::Waiting))
    }

    async fn remove_traces(&self, record: &Record) -> Result<(), Failure> {
        for claim in record.claims.iter().map(|name| Kind::PersistentVolumeClaim.named(name)) {
            let Some(live) = claim.get::<PersistentVolumeClaim>(self.cluster).await? else { continue };
            if live.labels().get(names::TENANT) == Some(&record.tenant) {
                let labels = json!({names::TENANT: null, names::POOL: null, names::MANAGED_BY: null});
                let own = live.annotations().keys().filter(|key| key.starts_with("tenantry.dev/"));
                let annotations = Value::from_iter(own.map(|key| (key.clone(), Value::Null)));
                claim.patch(self.cluster, &json!({"metadata": {"labels": labels, "annotations": annotations}})).await?;
            }
        }
        let selector = format!("{}={}", names::KEPT_WITH_VOLUMES, record.tenant);
        let kept: Vec<Secret> = Kind::Secret.list(self.cluster, &selector).await?;
        for name in kept.iter().map(ResourceExt::name_any).chain(record.secrets.iter().cloned()) {
            Kind::Secret.named(name).delete(self.cluster, None, DeleteParams::default()).await?;
        }
        Ok(())
    }

    fn own_selector(&self, record: &Record) -> String {
        names::Names { tenant: &record.tenant, namespace: &self.cluster.namespace }.own_selector()
    }

    /// Another adoption would take the deleted Tenant's children for objects of the workload's owner.
    async fn check_children_are_gone(&self, record: &Record) -> Result<Poll<()>, Failure> {
        let own = self.own_selector(record);
        for kind in [Kind::Service, Kind::Secret, Kind::NetworkPolicy, Kind::PodDisruptionBudget] {
            let objects: Vec<DynamicObject> = kind.list(self.cluster, &own).await?;
            if let Some(child) = objects.iter().find(|it| has_tenant_as_owner(*it)) {
                return Ok(Poll::Waiting(format!("the Tenant's {} is still there", kind.named(child.name_any()))));
            }
        }
        Ok(Poll::Done(()))
    }

    async fn check_old_servers_answer(&self, record: &Record) -> Result<Poll<()>, Failure> {
        let silent = Poll::Waiting("its servers do not take writes".into());
        let Some(workload) = record.workload.get(self.cluster).await? else { return Ok(silent) };
        let found = Found::read(self.cluster, workload).await?;
        let (Ok(setup), Some(pod)) = (Setup::of(&found), found.servers().into_iter().next()) else { return Ok(silent) };
        let client = client(&context(self.cluster, &record.tenant)?, &setup, pod).await?;
        Ok(if client.health(Probe::Write).await.is_ok_and(|it| it.ok) { Poll::Done(()) } else { silent })
    }

    async fn check_old_servers(&self, record: &Record) -> Result<Poll<()>, Failure> {
        let workload: Option<Workload> = record.workload.get(self.cluster).await?;
        let workload =
            workload.ok_or_else(|| Failure::Problem(format!("{} has been deleted again", record.workload)))?;
        let pods: Vec<Pod> = Kind::Pod.list(self.cluster, "").await?;
        let ready = pods.iter().filter(|pod| workload.runs(pod) && !has_ended(pod) && is_ready(pod)).count();
        let wanted = workload.spec.replicas as usize;
        Ok(if ready >= wanted {
            Poll::Done(())
        } else {
            Poll::Waiting(format!("{workload} has {ready} of {wanted} pods ready"))
        })
    }
}

fn has_tenant_as_owner(object: &impl ResourceExt) -> bool {
    object.owner_references().iter().any(|owner| owner.kind == "Tenant")
}

/// Why the old workload could not serve what the Tenant has stored since.
fn obstacle(record: &Record, tenant: &Tenant) -> Option<String> {
    let (name, workload) = (tenant.name(), &record.workload);
    if !matches!(tenant.spec.pools.as_slice(), [only] if only.existing_claims == record.claims) {
        return Some(format!(
            "Tenant {name} has other pools by now, whose objects {workload} would not see; there is no way back"
        ));
    }
    if tenant.spec.deletes_volumes() {
        return Some(format!(
            "deleting Tenant {name} would delete the claims; set volumeDeletionPolicy to Retain first"
        ));
    }
    let now = settings(tenant);
    let changed = now.as_object()?.iter().filter(|(field, value)| record.settings.get(field) != Some(value));
    let changed = Vec::from_iter(changed.map(|(field, _)| format!("spec.{field}")));
    (!changed.is_empty()).then(|| {
        format!(
            "Tenant {name} has changed in {}, so {workload} may not read what is stored; set that back first",
            changed.join(", ")
        )
    })
}

pub fn tenant_is_gone(record: &Record) -> Failure {
    Failure::Problem(format!(
        "{} was adopted as Tenant {}, which is gone; apply that Tenant again, or delete {} to forget the adoption",
        record.workload,
        record.tenant,
        record::secret(&record.workload)
    ))
}

/// The live Service with the labels, annotations and spec that it had, and no Tenant as its owner.
fn restored(mut live: DynamicObject, saved: &Value) -> Value {
    let map = |field: &str| {
        saved.pointer(&format!("/metadata/{field}")).and_then(|it| serde_json::from_value(it.clone()).ok())
    };
    (live.metadata.labels, live.metadata.annotations) = (map("labels"), map("annotations"));
    live.owner_references_mut().retain(|owner| owner.kind != "Tenant");
    let mut spec = saved.get("spec").cloned().unwrap_or_default();
    // These cannot change, and differ only if the Service was made anew.
    for field in ["clusterIP", "clusterIPs"] {
        if let Some((value, present)) = spec.get_mut(field).zip(live.data.pointer(&format!("/spec/{field}"))) {
            value.clone_from(present);
        }
    }
    live.data = json!({"spec": spec});
    json!(live)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn there_is_no_way_back_to_a_workload_that_would_miss_or_lose_objects() {
        let spec = json!({"image": "old", "pools": [{"name": "pool-0", "existingClaims": ["store"]}]});
        let adopted: Tenant = serde_json::from_value(json!({"metadata": {"name": "store"}, "spec": spec})).unwrap();
        let record = json!({
            "phase": "Adopted", "workload": {"kind": "Deployment", "name": "store"}, "manifest": {}, "tenant": "store",
            "settings": settings(&adopted), "deploymentId": "id", "claims": ["store"], "services": {}, "edits": [],
            "releases": [], "secrets": [],
        });
        let record = serde_json::from_value(record).unwrap();
        let after = |edit: fn(&mut tenantry_api::TenantSpec)| {
            let mut tenant = adopted.clone();
            edit(&mut tenant.spec);
            obstacle(&record, &tenant)
        };
        assert_eq!(after(|it| it.buckets.push(Default::default())), None);
        assert!(after(|it| it.pools.push(Default::default())).unwrap().contains("other pools"));
        assert!(after(|it| it.image = Some("new".into())).unwrap().contains("spec.image"));
        assert!(after(|it| it.kes = Some(Default::default())).unwrap().contains("spec.kes"));
        let deletes = after(|it| it.volume_deletion_policy = Some(tenantry_api::VolumeDeletionPolicy::Delete));
        assert!(deletes.unwrap().contains("Retain"));
    }

    #[test]
    fn a_service_loses_the_tenant_and_keeps_its_address() {
        let owner = |kind: &str| json!({"apiVersion": "v1", "kind": kind, "name": "store", "uid": kind});
        let metadata =
            json!({"labels": {names::TENANT: "store"}, "ownerReferences": [owner("Tenant"), owner("Other")]});
        let live =
            json!({"metadata": metadata, "spec": {"clusterIP": "10.0.0.2", "selector": {names::TENANT: "store"}}});
        let saved =
            json!({"metadata": {"labels": {"a": "b"}}, "spec": {"clusterIP": "10.0.0.1", "selector": {"a": "b"}}});
        let expected = json!({
            "metadata": {"labels": {"a": "b"}, "ownerReferences": [owner("Other")]},
            "spec": {"clusterIP": "10.0.0.2", "selector": {"a": "b"}},
        });
        assert_eq!(restored(serde_json::from_value(live).unwrap(), &saved), expected);
    }
}
