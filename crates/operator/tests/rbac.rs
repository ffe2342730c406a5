//! `docs/security.md` gives the reason for each rule in `deploy/operator.yaml`, and has no rule besides.

#![allow(clippy::unwrap_used, clippy::indexing_slicing, reason = "tests")]

use serde_json::Value;

const PAGE: &str = include_str!("../../../docs/security.md");

fn roles() -> Vec<Value> {
    let objects: Vec<Value> = serde_saphyr::from_multiple(include_str!("../../../deploy/operator.yaml")).unwrap();
    objects.into_iter().filter(|object| object["kind"] == "Role" || object["kind"] == "ClusterRole").collect()
}

fn words(list: &Value, quote: &str) -> String {
    let quoted = |word: &Value| format!("{quote}{}{quote}", word.as_str().unwrap());
    list.as_array().unwrap().iter().map(quoted).collect::<Vec<_>>().join(", ")
}

#[test]
fn each_role_is_documented_rule_by_rule() {
    let roles = roles();
    assert_eq!(roles.len(), PAGE.matches("\n### ").count());
    for role in roles {
        let name = role["metadata"]["name"].as_str().unwrap();
        let section = PAGE.split_once(&format!("\n### {name}\n")).unwrap().1.split("\n#").next().unwrap();
        let rows = section.lines().filter(|line| line.starts_with("| `"));
        let documented: Vec<_> =
            rows.map(|row| row.strip_suffix(" |").unwrap().rsplit_once(" | ").unwrap().0).collect();
        let row = |rule: &Value| {
            let names = rule.get("resourceNames").map(|names| format!(" named {}", words(names, "`")));
            format!("| {}{} | {}", words(&rule["resources"], "`"), names.unwrap_or_default(), words(&rule["verbs"], ""))
        };
        assert_eq!(documented, role["rules"].as_array().unwrap().iter().map(row).collect::<Vec<_>>(), "{name}");
    }
}

#[test]
fn no_rule_has_a_wildcard_or_a_way_to_more_rights() {
    for role in roles() {
        let rules = role["rules"].to_string();
        for word in ["*", "escalate", "\"bind\"", "impersonate", "/exec", "/token", "nonResourceURLs"] {
            assert!(!rules.contains(word), "{}: {word}", role["metadata"]["name"]);
        }
    }
}

#[test]
fn only_the_operator_may_write_status() {
    let may_write = roles().into_iter().filter(|role| role["rules"].to_string().contains("/status"));
    assert!(may_write.map(|role| role["metadata"]["name"].clone()).eq(["tenantry"]));
}
