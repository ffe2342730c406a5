//! The annotations by which the controller knows whether a pod is current.

use serde_json::json;
use tenantry_api::{
    StringMap,
    names::{self, Names},
    non_empty,
};

use super::{
    manifest::map,
    security,
    server::{Server, pull_secrets},
};
use crate::{json::trimmed, pods};

impl Server<'_> {
    /// The annotations that say what a pod runs.
    pub fn state_annotations(&self) -> StringMap {
        let (settings, mounted) = (self.settings, self.mounted);
        let epoch = if self.joining { pods::JOINING.into() } else { settings.epoch.to_string() };
        let certificates = if settings.tls { Names::of(self.tenant).certificates_copy() } else { String::new() };
        let mut annotations = map([
            (pods::EPOCH, &epoch),
            (pods::REVISION, &self.revision()),
            (pods::TRUST, mounted.trust.as_deref().unwrap_or_default()),
            (pods::ANCHORS, &mounted.anchors.join(",")),
            (names::ENVIRONMENT, &settings.environment),
            (names::CERTIFICATES, &certificates),
            (names::CLUSTER_DOMAIN, &settings.cluster_domain),
            (names::RESTART, self.restart.unwrap_or_default()),
        ]);
        annotations.retain(|_, value| !value.is_empty());
        annotations
    }

    /// A digest of what the user chose, not of what is rendered from it: a newer operator that renders differently
    /// finds every pod current. So an input may be added here only if it is empty for every Tenant that exists.
    pub fn revision(&self) -> String {
        let (spec, pool) = (&self.tenant.spec, self.pool);
        let side_cars = spec.side_cars.clone().unwrap_or_default();
        let inputs = json!({
            "additionalVolumeMounts": spec.additional_volume_mounts,
            "additionalVolumes": spec.additional_volumes,
            "affinity": trimmed(json!(pool.affinity)),
            "annotations": self.user_annotations(),
            "certificates": self.mounted.files,
            "containerSecurityContext": pool.container_security_context,
            "env": self.env(),
            "environment": self.settings.environment,
            "image": self.settings.image,
            "imagePullPolicy": non_empty(&spec.image_pull_policy).filter(|policy| *policy != "IfNotPresent"),
            "imagePullSecrets": pull_secrets(self.tenant),
            "initContainers": spec.init_containers,
            "labels": self.user_labels(),
            "lifecycle": spec.lifecycle,
            "liveness": spec.liveness,
            "logging": self.logging_flags(),
            "nodeSelector": pool.node_selector,
            "noIds": security::sets_no_ids(pool).then_some(true),
            "ordered": (self.is_ordered() && spec.readiness.is_none()).then_some(true),
            "priorityClassName": spec.priority_class_name,
            "readiness": spec.readiness,
            "resources": trimmed(json!(pool.resources)),
            "restart": self.restart,
            "runtimeClassName": pool.runtime_class_name,
            "schedulerName": self.scheduler(),
            "scraped": self.is_scraped().then_some(true),
            "securityContext": pool.security_context,
            "serviceAccountName": spec.service_account_name,
            "sideCarClaims": side_cars.volume_claim_templates.iter().map(|claim| claim.name()).collect::<Vec<_>>(),
            "sideCars": side_cars.containers,
            "sideCarVolumes": side_cars.volumes,
            "startup": spec.startup,
            "terminationGracePeriodSeconds": pool.termination_grace_period_seconds,
            "tolerations": pool.tolerations,
            "topologySpreadConstraints": pool.topology_spread_constraints,
            "trust": self.mounted.trust,
        });
        tenantry_runtime::digest(&trimmed(inputs))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;
    use tenantry_api::Tenant;

    use super::*;
    use crate::record::Record;

    fn revision(spec: Value) -> String {
        let record: Record = serde_json::from_str(include_str!("../../fixtures/record-v1.json")).unwrap();
        let tenant: Tenant = serde_json::from_value(json!({"spec": spec})).unwrap();
        let (pool, settings, mounted) = (&tenant.spec.pools[0], &record.settings.unwrap(), &record.mounted);
        Server {
            tenant: &tenant,
            pool,
            settings,
            mounted,
            copied: &StringMap::new(),
            joining: false,
            among_peers: false,
            restart: None,
        }
        .revision()
    }

    /// Running pods carry these values. A change that alters one restarts every such tenant.
    #[test]
    fn released_revisions_stay_the_same() {
        let (container, probe) =
            (json!([{"name": "c", "image": "i"}]), json!({"httpGet": {"path": "/", "port": 9000}}));
        let pool = json!({
            "affinity": {"nodeAffinity": {}}, "annotations": {"a": "b"}, "containerSecurityContext": {"runAsUser": 1},
            "labels": {"a": "b"}, "nodeSelector": {"a": "b"}, "resources": {"limits": {"cpu": 1}}, "runtimeClassName": "r",
            "schedulerName": "s", "securityContext": {}, "terminationGracePeriodSeconds": 9,
            "tolerations": [{"operator": "Exists"}], "topologySpreadConstraints": [{"maxSkew": 1}],
        });
        let full = json!({
            "additionalVolumeMounts": [{"name": "v", "mountPath": "/v"}], "additionalVolumes": [{"name": "v", "emptyDir": {}}],
            "env": [{"name": "TZ", "value": "UTC"}], "imagePullPolicy": "Always", "imagePullSecret": {"name": "p"},
            "initContainers": container, "lifecycle": {"preStop": {"sleep": {"seconds": 1}}}, "liveness": probe,
            "logging": {"json": true}, "pools": [pool], "priorityClassName": "p", "readiness": probe, "serviceAccountName": "s",
            "sideCars": {"containers": container, "volumeClaimTemplates": [{"metadata": {"name": "t"}}]}, "startup": probe,
        });
        assert_eq!([revision(json!({"pools": [{}]})), revision(full)], ["999c038ed57f56ae", "11e102e4f5c448ae"]);
    }
}
