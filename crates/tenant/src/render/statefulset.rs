//! A pool's StatefulSet and its disruption budget.

use serde_json::{Value, json};
use tenantry_api::{
    ClaimTemplate,
    names::{self, Names},
};
use tenantry_runtime::digest;

use super::{layout, merged, pod::Server, trimmed};

/// Annotation: the settings in force, from which a lost record is recovered.
pub const SETTINGS: &str = "tenantry.dev/settings";
/// Annotation on a StatefulSet: a digest of its immutable fields. On a claim: a digest of its template's spec.
pub const SHAPE: &str = "tenantry.dev/shape";

pub fn statefulset(server: &Server<'_>) -> Value {
    let (spec, pool, names) = (&server.tenant.spec, server.pool, Names::of(server.tenant));
    let drives = layout::drives(pool, "").into_iter().map(|(name, _)| claim(names, &name, &pool.volume_claim_template));
    let side_car_claims = spec.side_cars.iter().flat_map(|it| &it.volume_claim_templates);
    let immutable = json!({
        "serviceName": names.headless_service(),
        "selector": {"matchLabels": server.selector()},
        "podManagementPolicy": if server.is_ordered() { "OrderedReady" } else { "Parallel" },
        "volumeClaimTemplates": drives.chain(side_car_claims.map(|it| claim(names, it.name(), it))).collect::<Value>(),
    });
    let annotations = json!({SHAPE: digest(&immutable), SETTINGS: json!(server.settings).to_string()});
    let mutable = json!({
        "replicas": if spec.hibernates() { 0 } else { pool.servers },
        "updateStrategy": {"type": "OnDelete"},
        "template": server.template(),
    });
    json!({
        "metadata": {
            "name": names.pool(&pool.name),
            "labels": merged([server.own_labels(), server.pool_labels()]),
            "annotations": merged([server.own_annotations(), annotations]),
        },
        "spec": merged([immutable, mutable]),
    })
}

pub fn claim_shape(template: &ClaimTemplate) -> String {
    digest(&template.spec)
}

fn claim(names: Names<'_>, name: &str, template: &ClaimTemplate) -> Value {
    let metadata = json!({
        "name": name,
        "labels": merged([json!(template.metadata.labels), json!(names.labels())]),
        "annotations": merged([json!(template.metadata.annotations), json!({SHAPE: claim_shape(template)})]),
        "finalizers": template.metadata.finalizers,
    });
    json!({"metadata": trimmed(metadata), "spec": template.spec})
}

pub fn budget(names: Names<'_>, pool: &str, spare: u32) -> Value {
    let labels = json!({names::TENANT: names.tenant, names::POOL: pool});
    json!({
        "metadata": {"name": names.pool(pool), "labels": labels},
        "spec": {"maxUnavailable": spare, "selector": {"matchLabels": labels}},
    })
}
