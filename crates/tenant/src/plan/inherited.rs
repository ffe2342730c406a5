//! What stays as MinIO's operator made it, in objects that are rendered from the spec.

use serde_json::{Value, json};

use crate::{
    drift,
    json::{merge_at, merged},
    observed::Child,
    pods::{INHERITED, SHAPE},
    render::{manifest::Manifest, statefulset::immutable_fields},
};

/// An inherited StatefulSet keeps its immutable fields for as long as they mean what the spec says. If they do not, it
/// is replaced like any other, but only after it is adopted, and not while its pods have to keep their sidecar.
pub fn keep_immutable_fields(live: &Child, set: &mut Manifest, keeps_sidecar: bool) {
    let fits = if live.inherited { fits(live, &set.object) } else { live.annotation(SHAPE) == set.annotation(SHAPE) };
    if !(live.inherited || (live.annotation(INHERITED).is_some() && (fits || keeps_sidecar))) {
        return;
    }
    let shape =
        (!fits).then(|| json!({SHAPE: live.annotation(SHAPE).filter(|_| !live.inherited).unwrap_or("inherited")}));
    let selector = live.body.pointer("/spec/selector/matchLabels").cloned().unwrap_or_default();
    merge_at(&mut set.object, "/metadata/annotations", merged([json!({INHERITED: "true"}), json!(shape)]));
    merge_at(&mut set.object, "/spec/template/metadata/labels", selector);
    merge_at(&mut set.object, "/spec", immutable_fields(&live.body));
}

/// Our labels on a claim template are no reason to replace a StatefulSet, so only its name and spec are compared.
fn fits(live: &Child, set: &Value) -> bool {
    let mut wanted = immutable_fields(set);
    for claim in wanted.get_mut("volumeClaimTemplates").and_then(Value::as_array_mut).into_iter().flatten() {
        *claim = json!({"metadata": {"name": claim.pointer("/metadata/name")}, "spec": claim.get("spec")});
    }
    drift::contains(&live.body, &json!({"spec": wanted}))
}

/// MinIO's operator never resets a Service's type, so a user may have exposed it by hand. This is the type that such a
/// Service keeps until the spec names one.
pub fn service_type(live: &Child) -> Option<&str> {
    match live.inherited {
        true => live.body.pointer("/spec/type")?.as_str().filter(|kind| *kind != "ClusterIP"),
        false => live.annotation(INHERITED),
    }
}
