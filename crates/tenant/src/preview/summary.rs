//! Compares the simulated cluster before and after, which leaves out whatever came and went on the way.

use serde_json::{Value, json};
use tenantry_api::Tenant;

use super::{
    forecast::{Change, Forecast},
    passes,
};
use crate::{
    drift,
    kinds::Kind,
    observed::{Child, Observed},
    options::Options,
    problem::{Finding, Reason},
};

/// Also returns what there is in the end.
pub fn forecast(tenant: &Tenant, options: &Options, seen: Observed) -> (Forecast, Observed) {
    let before = seen.children.ours.clone();
    let (notes, after) = passes::settle(tenant.clone(), options, seen);
    let change = |action: &str, child: &Child, name: &str, details| Change {
        action: action.into(),
        kind: format!("{:?}", child.kind),
        name: name.into(),
        details,
    };

    let Forecast { mut changes, restarts, mut warnings, .. } = notes.forecast;
    for child in &after.children.ours {
        changes.extend(match before.iter().find(|old| (old.kind, old.name()) == (child.kind, child.name())) {
            None => {
                Some(change("create", child, &stem(child).map_or(child.name().into(), |it| format!("{it}*")), vec![]))
            }
            Some(old) if child.kind == Kind::STATEFUL_SET && notes.replaced.contains(child.name()) => {
                Some(change("replace", child, child.name(), differences(old, child)))
            }
            Some(old) => {
                let details = differences(old, child);
                let is_rewritten = !details.is_empty() || old.metadata.annotations != child.metadata.annotations;
                is_rewritten.then(|| change("update", child, child.name(), details))
            }
        });
    }
    let gone = before.iter().filter(|old| after.children.get(old.kind, old.name()).is_none());
    changes.extend(
        gone.filter(|old| after.kept_secret(old.name()).is_none() || old.kind != Kind::SECRET)
            .map(|old| change("delete", old, old.name(), vec![])),
    );
    changes.sort_by(|a, b| (&a.kind, &a.name).cmp(&(&b.kind, &b.name)));

    // These problems pass once a signer or MinIO has done its work, so they are only warnings.
    let temporary = [Reason::CertificatePending, Reason::Decommissioning];
    let (problems, others): (Vec<_>, Vec<_>) =
        notes.problems.iter().partition(|it| it.blocks && !temporary.contains(&it.reason));
    warnings.extend(others.into_iter().map(Finding::from));
    (Forecast { changes, restarts, problems: problems.into_iter().map(Finding::from).collect(), warnings }, after)
}

/// The name, up to its digest, of a Secret that is named by its content.
pub fn stem(child: &Child) -> Option<&str> {
    let is_immutable = child.kind == Kind::SECRET && child.body.get("immutable").is_some_and(|it| *it == true);
    is_immutable.then(|| child.name().trim_end_matches(|c: char| c.is_ascii_hexdigit()))
}

/// The paths at which `new` sets what `old` lacks.
fn differences(old: &Child, new: &Child) -> Vec<String> {
    let whole = |child: &Child| {
        let metadata = json!({"labels": child.metadata.labels, "annotations": child.metadata.annotations});
        crate::json::merged([child.body.clone(), json!({"metadata": metadata, "status": null})])
    };
    let mut paths = Vec::new();
    compare("", &whole(old), &whole(new), &mut paths);
    paths
}

fn compare(path: &str, old: &Value, new: &Value, paths: &mut Vec<String>) {
    match (old, new) {
        _ if drift::contains_at(path, old, new) => {}
        (Value::Object(old), Value::Object(new)) if path != "data" => {
            for (key, new) in new.iter().filter(|(key, _)| !key.starts_with("tenantry.dev/")) {
                let path = if path.is_empty() { key.clone() } else { format!("{path}.{key}") };
                compare(&path, old.get(key).unwrap_or_default(), new, paths);
            }
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            for (index, (old, new)) in old.iter().zip(new).enumerate() {
                compare(&format!("{path}[{index}]"), old, new, paths);
            }
        }
        _ => paths.push(path.into()),
    }
}
