//! What the shipped dashboard and alerts ask of Prometheus.

use std::collections::BTreeSet;

use tenantry_e2e::{Value, manifests};

pub const DIRECTORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../deploy/monitoring");

/// The queries of the panels and variables, as Grafana would send them for Tenant `acme`.
pub fn dashboard(namespace: &str) -> Vec<String> {
    let dashboard: Value =
        serde_json::from_slice(&std::fs::read(format!("{DIRECTORY}/dashboard.json")).unwrap()).unwrap();
    let panels = each(&dashboard["panels"]).flat_map(|panel| each(&panel["targets"]));
    let variables = each(&dashboard["templating"]["list"]).filter(|it| it["type"] == "query").map(|variable| {
        let arguments = variable["query"].as_str().unwrap().strip_prefix("label_values(").unwrap();
        arguments.rsplit_once(',').unwrap().0
    });
    let fill = |query: &str| {
        query.replace("$namespace", namespace).replace("$tenant", "acme").replace("$__rate_interval", "1m")
    };
    panels.map(|target| target["expr"].as_str().unwrap()).chain(variables).map(fill).collect()
}

/// Every series that an alert selects, as a metric's name and its matchers. The stories with a second site, with a
/// grace period, with an ExternalTenant, with backups and with targets check those groups'.
pub fn alert_selectors() -> BTreeSet<String> {
    let rule = manifests::read(format!("{DIRECTORY}/alerts.yaml")).remove(0);
    let alerts = each(&rule["spec"]["groups"])
        .filter(|group| {
            ["tenantry-sites", "tenantry-deletions", "tenantry-external", "tenantry-backups", "tenantry-settings"]
                .iter()
                .all(|it| group["name"] != *it)
        })
        .flat_map(|group| each(&group["rules"]));
    alerts.flat_map(|alert| selectors(alert["expr"].as_str().unwrap())).collect()
}

/// Any word that is no function, operator, label or string counts as a metric.
fn selectors(mut rest: &str) -> Vec<String> {
    let mut found = Vec::new();
    while let Some(start) = rest.find(|c: char| c.is_ascii_alphabetic() || c == '[' || c == '"') {
        rest = rest.split_at(start).1;
        let length = rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(rest.len());
        let (word, after) = rest.split_at(length);
        let past = |end: char| after.split_once(end).unwrap();
        rest = match word {
            "" if after.starts_with('"') => after.splitn(3, '"').last().unwrap(),
            "" => past(']').1,
            "by" | "on" => past(')').1,
            "and" | "or" | "unless" | "count" | "max" | "min" | "sum" => after,
            _ if after.starts_with('(') => after,
            _ if after.starts_with('{') => {
                found.push(format!("{word}{}}}", past('}').0));
                past('}').1
            }
            _ => {
                found.push(word.into());
                after
            }
        };
    }
    found
}

fn each(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

#[test]
fn every_metric_in_an_expression_is_found() {
    let expression = r#"sum by (a, b) (rate(one{c="d"}[5m])) > 0.5 unless on (a) (two + three)[7d:1m] - time()"#;
    assert_eq!(selectors(expression), [r#"one{c="d"}"#, "two", "three"]);
    assert_eq!(selectors(r#"count by (a) (label_replace(one, "a", "$1", "b", "(.+)") or two)"#), ["one", "two"]);
}
