//! The CEL rules by which the API server refuses edits that cannot work.

use schemars::{Schema, SchemaGenerator, json_schema};
use serde_json::{Value, json};

use crate::names::MAX_STATEFULSET_NAME;

fn rule(rule: &str, message: &str) -> Value {
    json!({"rule": rule, "message": message})
}

/// A rule that never makes a stored Tenant uneditable.
fn at_creation(rule: &str, message: &str) -> Value {
    json!({"rule": format!("oldSelf.hasValue() || ({rule})"), "message": message, "optionalOldSelf": true})
}

/// `value` gives the expression for the value, from the name of the object that holds it.
fn immutable(value: impl Fn(&str) -> String, message: &str) -> Value {
    rule(&format!("({}) == ({})", value("self"), value("oldSelf")), message)
}

/// The rule of a field that may be added and removed, and not changed. Another CRD can prune the field, and it must then
/// be possible to put it back. The operator's record guards the rest.
pub(crate) fn unchanged(message: &str) -> Vec<Value> {
    vec![rule("self == oldSelf", message)]
}

/// The bound on the name lets the API server estimate the cost of the rules that read it.
pub(crate) fn metadata(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "properties": {"name": {"type": "string", "maxLength": 253}}})
}

pub(crate) fn tenant() -> Vec<Value> {
    vec![
        at_creation(
            "self.metadata.name.matches('^[a-z]([-a-z0-9]*[a-z0-9])?$')",
            "a Tenant's name becomes part of Service names: start it with a letter, and use only a-z, 0-9 and '-'",
        ),
        at_creation(
            &format!("self.spec.pools.all(p, size(self.metadata.name) + 1 + size(p.name) <= {MAX_STATEFULSET_NAME})"),
            &format!(
                "<tenant>-<pool> names a StatefulSet, which may have {MAX_STATEFULSET_NAME} characters: shorten either name"
            ),
        ),
        at_creation(
            "self.spec.pools.all(p, p.name.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$'))",
            "a pool's name becomes part of host names: use only a-z, 0-9 and '-'",
        ),
    ]
}

pub(crate) fn spec() -> Vec<Value> {
    vec![
        immutable(
            |it| format!("has({it}.mountPath) && {it}.mountPath != '' ? {it}.mountPath : '/export'"),
            "mountPath cannot change, because MinIO knows its drives by path: restore it",
        ),
        immutable(
            |it| format!("has({it}.subPath) ? {it}.subPath : ''"),
            "subPath cannot change, because the servers would start on empty directories: restore it",
        ),
    ]
}

pub(crate) fn pools() -> Vec<Value> {
    vec![
        rule("size(self) > 0", "a Tenant needs at least one pool: add one, or set hibernate to stop the servers"),
        rule(
            "size(self) < 2 || self.all(p, p.servers * p.volumesPerServer > 1)",
            "MinIO cannot combine a pool of one drive with other pools: give every pool two drives or more, \
             or copy the data to a new Tenant",
        ),
        rule(
            "size(self) == 0 || self.exists(p, !has(p.decommission) || !p.decommission)",
            "the objects of a decommissioned pool need somewhere to go: keep at least one pool without decommission",
        ),
    ]
}

pub(crate) fn pool() -> Vec<Value> {
    vec![
        immutable(
            |it| format!("{it}.servers"),
            "servers cannot change, because MinIO cannot resize a pool: restore it and add a new pool",
        ),
        immutable(
            |it| format!("{it}.volumesPerServer"),
            "volumesPerServer cannot change, because MinIO cannot resize a pool: restore it and add a new pool",
        ),
        immutable(
            |it| {
                let metadata = format!("{it}.volumeClaimTemplate.metadata");
                format!("has({metadata}) && has({metadata}.name) ? {metadata}.name : ''")
            },
            "the claim template's name cannot change, because the servers would start on new, empty volumes: restore it",
        ),
        immutable(
            |it| format!("has({it}.selectorLabels) ? {it}.selectorLabels : {{}}"),
            "selectorLabels cannot change, because a StatefulSet's selector is fixed: restore them and use labels",
        ),
        // The same test as `erasure::Geometry::of`.
        rule(
            "self.servers * self.volumesPerServer == 1 || [2,3,4,5,6,7,8,9,10,11,12,13,14,15,16].exists(n, \
             (self.servers * self.volumesPerServer) % n == 0 && (self.servers % n == 0 || n % self.servers == 0))",
            "no erasure set fits these drives: a set has 2 to 16 drives, must divide servers x volumesPerServer, \
             and must spread evenly over the servers. Choose other counts, such as a multiple of 4 servers",
        ),
    ]
}
