//! What a rehearsal comes to, with all that came and went on the way left out.

use serde_json::{Value, json};
use tenantry_api::Tenant;

use super::{Change, Finding, Forecast, rehearse};
use crate::{
    Options, drift,
    kinds::Kind,
    observed::{Child, Observed},
    problem::Reason,
};

/// Also returns what there is in the end.
pub fn forecast(tenant: &Tenant, options: &Options, seen: Observed) -> (Forecast, Observed) {
    let before = seen.children.ours.clone();
    let end = rehearse(tenant, options, seen);
    let change = |action: &str, child: &Child, name: &str, details| Change {
        action: action.into(),
        kind: format!("{:?}", child.kind),
        name: name.into(),
        details,
    };

    let mut changes = end.changes;
    for child in &end.seen.children.ours {
        changes.extend(match before.iter().find(|old| (old.kind, old.name()) == (child.kind, child.name())) {
            None => {
                Some(change("create", child, &stem(child).map_or(child.name().into(), |it| format!("{it}*")), vec![]))
            }
            Some(old) if child.kind == Kind::STATEFUL_SET && end.vacated.contains(child.name()) => {
                Some(change("replace", child, child.name(), differences(old, child)))
            }
            Some(old) => {
                let details = differences(old, child);
                let is_rewritten = !details.is_empty() || old.metadata.annotations != child.metadata.annotations;
                is_rewritten.then(|| change("update", child, child.name(), details))
            }
        });
    }
    let gone = before.iter().filter(|old| end.seen.children.get(old.kind, old.name()).is_none());
    changes.extend(
        gone.filter(|old| !end.spared.contains(old.name())).map(|old| change("delete", old, old.name(), vec![])),
    );
    changes.sort_by(|a, b| (&a.kind, &a.name).cmp(&(&b.kind, &b.name)));

    // These last only as long as something outside takes, which a rehearsal cannot wait for.
    let passes = [Reason::CertificatePending, Reason::Decommissioning];
    let (problems, notes): (Vec<_>, Vec<_>) =
        end.problems.iter().partition(|problem| problem.blocks && !passes.contains(&problem.reason));
    let forecast = Forecast {
        changes,
        restarts: end.restarts,
        problems: problems.into_iter().map(Finding::from).collect(),
        warnings: end.warnings.into_iter().chain(notes.into_iter().map(Finding::from)).collect(),
    };
    (forecast, end.seen)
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
