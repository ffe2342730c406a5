//! A pool's StatefulSet.

use k8s_openapi::api::{
    apps::v1::{StatefulSet, StatefulSetSpec, StatefulSetUpdateStrategy},
    core::v1::PersistentVolumeClaim,
};
use kube::{ResourceExt, api::ObjectMeta};
use serde_json::{Value, json};
use tenantry_api::{ClaimTemplate, names::Names};
use tenantry_runtime::digest;

use super::{
    manifest::{Manifest, annotated, map, selector, union},
    pod,
    server::Server,
};
use crate::{
    claims,
    json::merge_at,
    layout,
    pods::{SETTINGS, SHAPE},
};

pub fn of_pool(server: &Server<'_>) -> Manifest {
    let (spec, pool, names) = (&server.tenant.spec, server.pool, Names::of(server.tenant));
    let drives = pool.claim_templates(names).into_iter().flatten().map(|name| {
        let mut claim = claim(names, &name, &pool.volume_claim_template);
        claim.annotations_mut().extend(claims::existing_mark(pool));
        claim
    });
    let side_car_claims = spec.side_cars.iter().flat_map(|it| &it.volume_claim_templates);
    let labels = union([server.user_labels(), server.pool_labels()]);
    let annotations = union([server.user_annotations(), map([(SETTINGS, &json!(server.settings).to_string())])]);
    let spec = StatefulSetSpec {
        service_name: Some(layout::headless_service(names, server.settings)),
        selector: selector(server.selector()),
        pod_management_policy: Some(if server.is_ordered() { "OrderedReady" } else { "Parallel" }.into()),
        volume_claim_templates: Some(drives.chain(side_car_claims.map(|it| claim(names, it.name(), it))).collect()),
        replicas: Some(if spec.hibernates() { 0 } else { pool.servers }),
        template: pod::template(server),
        ..Default::default()
    };
    statefulset(annotated(pool.stateful_set(names), labels, annotations), spec)
}

/// A StatefulSet whose pods the controller replaces itself. Its [`SHAPE`] annotation shows when it has to be made anew.
pub fn statefulset(metadata: ObjectMeta, spec: StatefulSetSpec) -> Manifest {
    let on_delete = StatefulSetUpdateStrategy { type_: Some("OnDelete".into()), rolling_update: None };
    let spec = StatefulSetSpec { update_strategy: Some(on_delete), ..spec };
    let mut set = Manifest::from(StatefulSet { metadata, spec, status: None });
    let shape = digest(&immutable_fields(&set.object));
    merge_at(&mut set.object, "/metadata/annotations", json!({SHAPE: shape}));
    set
}

/// The fields of a StatefulSet's spec that Kubernetes refuses to change.
pub fn immutable_fields(set: &Value) -> Value {
    let fields = ["serviceName", "selector", "podManagementPolicy", "volumeClaimTemplates"];
    fields.into_iter().filter_map(|field| Some((field, set.get("spec")?.get(field)?.clone()))).collect()
}

pub fn claim_shape(template: &ClaimTemplate) -> String {
    digest(&template.spec)
}

fn claim(names: Names<'_>, name: &str, template: &ClaimTemplate) -> PersistentVolumeClaim {
    let given = template.metadata.clone();
    let metadata = ObjectMeta {
        name: (!name.is_empty()).then(|| name.into()),
        labels: Some(union([given.labels, names.labels()])),
        annotations: Some(union([given.annotations, map([(SHAPE, &claim_shape(template))])])),
        finalizers: Some(given.finalizers).filter(|finalizers| !finalizers.is_empty()),
        ..Default::default()
    };
    PersistentVolumeClaim { metadata, spec: Some(template.spec.clone()), status: None }
}
