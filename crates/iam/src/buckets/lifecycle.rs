//! A bucket's lifecycle rules. They delete objects, so none is sent that MinIO would take more widely than it is
//! written.

use std::{collections::BTreeSet, ops::RangeInclusive};

use tenantry_api::{iam, non_empty};
use tenantry_minio::bucket::LifecycleRule;

use crate::{Problem, Reason, server::Server};

/// MinIO adds a day and counts nanoseconds in 63 bits. With one day more, the time of expiry lies in the past.
const MAX_DAYS: u32 = 106_750;
/// Servers released before this month take an object that has any one of a rule's tags.
const ALL_TAGS_SINCE: &str = "2024-03";

/// Each rule, or what is wrong with it.
pub fn lifecycle_rules(entries: &[iam::LifecycleRule], server: &Server) -> Vec<Result<LifecycleRule, Problem>> {
    let mut ids = BTreeSet::new();
    let check = |(entry, number): (&iam::LifecycleRule, usize)| {
        let id = non_empty(&entry.id).map_or_else(|| format!("rule-{number}"), String::from);
        let checked = match ids.insert(id.clone()) {
            true => rule(entry, id.clone(), server),
            false => Err("has the id of another; give each its own".into()),
        };
        checked.map_err(|fault| Reason::InvalidSetting.because(format!("lifecycle rule {id} {fault}")))
    };
    entries.iter().zip(1..).map(check).collect()
}

pub fn days(count: i32, allowed: RangeInclusive<u32>) -> Result<u32, String> {
    let days = u32::try_from(count).ok().filter(|days| allowed.contains(days));
    days.ok_or_else(|| {
        format!("has {count} days, which MinIO cannot count; use {} to {}", allowed.start(), allowed.end())
    })
}

fn rule(entry: &iam::LifecycleRule, id: String, server: &Server) -> Result<LifecycleRule, String> {
    let expiry = |count| days(count, 1..=MAX_DAYS).map_err(|fault| format!("{fault}, or omit it to keep objects"));
    let transition = |it: &iam::Transition| days(it.days, 0..=MAX_DAYS).map(|days| (days, it.tier.clone()));
    let rule = LifecycleRule {
        id,
        prefix: entry.prefix.clone().unwrap_or_default(),
        tags: entry.tags.clone().unwrap_or_default(),
        expire_days: entry.expire_days.map(expiry).transpose()?,
        expire_delete_markers: entry.expire_delete_markers == Some(true),
        noncurrent_expire_days: entry.noncurrent_expire_days.map(expiry).transpose()?,
        transition: entry.transition.as_ref().map(transition).transpose()?,
        foreign: false,
    };
    let expires = rule.expire_days.or(rule.noncurrent_expire_days).is_some() || rule.expire_delete_markers;
    let has_control = ([&rule.id, &rule.prefix].into_iter().chain(rule.tags.keys()).chain(rule.tags.values()))
        .any(|text| text.contains(|c: char| c.is_ascii_control() && !matches!(c, '\t' | '\n')));
    let fault = if !expires && rule.transition.is_none() {
        "does nothing; add expireDays, noncurrentExpireDays, expireDeleteMarkers or transition"
    } else if rule.expire_delete_markers && (rule.expire_days.is_some() || !rule.tags.is_empty()) {
        "combines expireDeleteMarkers with expireDays or tags; give it a rule of its own"
    } else if rule.tags.contains_key("") {
        "has a tag with an empty key, which MinIO would leave out of the filter; name the tag"
    } else if rule.tags.len() > 1 && server.release.as_deref().is_some_and(|release| release < ALL_TAGS_SINCE) {
        "has several tags, and these servers would take an object with any one of them; upgrade them, or use one tag"
    } else if rule.transition.as_ref().is_some_and(|(_, tier)| tier.is_empty()) {
        "has a transition with no tier; name one"
    } else if has_control {
        "holds a control character, which XML does not carry; remove it"
    } else {
        return Ok(rule);
    };
    Err(fault.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fault(yaml: &str, release: &str) -> Option<String> {
        let server = Server { release: Some(release.into()), ..Server::default() };
        let rules = lifecycle_rules(&[serde_saphyr::from_str(&format!("{{{yaml}}}")).unwrap()], &server);
        rules[0].clone().err().map(|problem| problem.message)
    }

    #[test]
    fn what_minio_would_take_more_widely_is_refused() {
        for (yaml, expected) in [
            ("expireDays: 106751", "use 1 to 106750, or omit it"),
            ("noncurrentExpireDays: 999999", "use 1 to 106750"),
            ("transition: {days: 106751, tier: COLD}", "use 0 to 106750"),
            ("transition: {days: 1, tier: ''}", "no tier"),
            ("expireDays: 1, tags: {'': tmp}", "empty key"),
            (r#"expireDays: 1, prefix: "a\r""#, "control character"),
            ("expireDays: 1, tags: {a: b, c: d}", "any one of them"),
        ] {
            let message = fault(yaml, "2024-02-26T09:33:48Z").unwrap();
            assert!(message.contains(expected), "{yaml}: {message}");
        }
        assert_eq!(fault("expireDays: 106750, tags: {a: b, c: ''}", "2024-03-03T17:50:39Z"), None);
    }
}
