//! Restricts buckets. A bucket's policy lets anonymous clients in, and its lifecycle rules delete objects.

use serde_json::Value;
use tenantry_minio::bucket::{Lifecycle, LifecycleRule};

use crate::{
    buckets::Setting,
    plan::Step,
    policy::{Comparison, Document, Scope},
};

/// Makes a bucket no more public than `wanted`, where `None` is private. `was_tried` says that MinIO refused `wanted`.
pub fn close(name: &str, stored: &Value, wanted: Option<Document>, was_tried: bool) -> Option<Step> {
    let policy = match wanted.as_ref().map(|wanted| wanted.compare(stored, Scope::Bucket(name))) {
        Some(Comparison::Same | Comparison::Wider) => return None,
        Some(Comparison::Narrower) if !was_tried => wanted,
        _ => None,
    };
    Some(Step::Set(Setting::Policy(policy)))
}

/// Keeps only the stored rules that are `valid`, or that equal a valid rule whose transition still waits for its tier.
pub fn remove_undeclared_rules(stored: &Lifecycle, valid: &Lifecycle) -> Option<Step> {
    let waiting = Lifecycle::from_iter(valid.iter().map(|rule| LifecycleRule { transition: None, ..rule.clone() }));
    let kept = Lifecycle::from_iter(stored.iter().filter(|it| valid.contains(it) || waiting.contains(it)).cloned());
    (kept != *stored).then_some(Step::Set(Setting::Lifecycle(kept)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_stays_only_as_it_is_declared() {
        let wide = LifecycleRule { id: "a".into(), expire_days: Some(1), ..LifecycleRule::default() };
        let moving = LifecycleRule { id: "b".into(), transition: Some((1, "COLD".into())), ..wide.clone() };
        let waiting = LifecycleRule { transition: None, ..moving.clone() };
        let valid = [LifecycleRule { prefix: "tmp/".into(), ..wide.clone() }, moving].into();
        assert_eq!(remove_undeclared_rules(&valid, &valid), None);
        assert_eq!(
            remove_undeclared_rules(&[wide, waiting.clone()].into(), &valid),
            Some(Step::Set(Setting::Lifecycle([waiting].into())))
        );
    }

    #[test]
    fn a_policy_is_narrowed_and_never_widened() {
        let download = Document::download("logs");
        let mut reading = download.to_json();
        reading["Statement"].as_array_mut().unwrap().remove(0);
        let narrow = Document::parse(&reading, Scope::Bucket("logs")).ok();
        let set = |policy| Some(Step::Set(Setting::Policy(policy)));
        assert_eq!(close("logs", &reading, Some(download.clone()), false), None);
        assert_eq!(close("logs", &download.to_json(), narrow.clone(), false), set(narrow.clone()));
        assert_eq!(
            [close("logs", &download.to_json(), narrow, true), close("logs", &reading, None, false)],
            [set(None), set(None)]
        );
    }
}
