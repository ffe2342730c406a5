//! What is wrong with new settings on which MinIO starts. It carries on without whatever it cannot use, and only logs that.

use std::collections::BTreeSet;

use tenantry_api::{StringMap, settings::Purpose};

use crate::{
    environment::{
        AUTHORITIES,
        targets::{self, TargetId},
    },
    observed::TargetStates,
};

/// The words by which an error at start names a subsystem, in lower case, and how that subsystem's variables start.
const SUBSYSTEMS: [(&str, &str); 17] = [
    ("api config", "MINIO_API_"),
    ("audit", "MINIO_AUDIT_"),
    ("authnplugin", "MINIO_IDENTITY_PLUGIN_"),
    ("authzplugin", "MINIO_POLICY_"),
    ("batch config", "MINIO_BATCH_"),
    ("browser config", "MINIO_BROWSER_"),
    ("compression", "MINIO_COMPRESS"),
    ("drive config", "MINIO_DRIVE_"),
    ("heal config", "MINIO_HEAL_"),
    ("ilm config", "MINIO_ILM_"),
    ("lambda target", "MINIO_LAMBDA_"),
    ("ldap config", "MINIO_IDENTITY_LDAP_"),
    ("logger webhook config", "MINIO_LOGGER_"),
    ("notification target", "MINIO_NOTIFY_"),
    ("openid", "MINIO_IDENTITY_OPENID_"),
    ("scanner config", "MINIO_SCANNER_"),
    ("site config", "MINIO_SITE_"),
];

/// Why `wanted` must not come into force, going by what a server that tried it reaches and has logged. What was wrong
/// before does not count, so a target that is down holds up no other change. The text may quote a credential.
pub fn of_trial(
    wanted: &StringMap,
    in_force: &StringMap,
    online_now: &TargetStates,
    tried: &TargetStates,
    errors: &[String],
) -> Option<String> {
    let differs = |name: &&String| wanted.get(*name) != in_force.get(*name);
    let changed: BTreeSet<_> = wanted.keys().chain(in_force.keys()).filter(differs).collect();
    let has_new_authorities = changed.iter().any(|name| *name == AUTHORITIES);
    let (local, all): (Vec<_>, Vec<_>) = targets::of(wanted).into_iter().partition(|id| id.is_local(wanted));
    let is_at_stake = |id: &&TargetId| {
        id.settings(wanted) != id.settings(in_force) || (has_new_authorities && online_now.is_online(id))
    };
    if let Some(id) = all.iter().filter(is_at_stake).find(|id| !tried.is_online(id)) {
        let word = match id.purpose {
            Purpose::Identity => &id.kind,
            Purpose::Audit => "audit",
            Purpose::Notification => "notif",
        };
        let logged = errors.iter().rfind(|line| line.to_ascii_lowercase().contains(word));
        let told = tried.get(id).and_then(|state| state.as_ref().err()).filter(|why| !why.is_empty());
        return Some(match told.or(logged) {
            Some(why) => format!("{id} does not work ({why})"),
            None => format!("{id} is offline, so check its address, its certificate and its credentials"),
        });
    }
    let is_refusal = |line: &&String| {
        let line = line.to_ascii_lowercase();
        let is_changed = |start: &str| {
            changed.iter().any(|name| name.starts_with(start))
                && !local.iter().any(|id| id.variable("").starts_with(start))
        };
        ["invalid", "unable to"].iter().any(|words| line.contains(words))
            && !line.contains("unable to send")
            && SUBSYSTEMS.iter().any(|(words, start)| line.contains(words) && is_changed(start))
    };
    errors.iter().find(is_refusal).map(|line| format!("MinIO would ignore them ({line})"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::render::manifest::{map, union};

    fn redis(address: &str) -> StringMap {
        map([("MINIO_NOTIFY_REDIS_ENABLE_r", "on"), ("MINIO_NOTIFY_REDIS_ADDRESS_r", address)])
    }

    fn fault(wanted: &StringMap, in_force: &StringMap, errors: &[&str]) -> Option<String> {
        let errors = Vec::from_iter(errors.iter().map(ToString::to_string));
        of_trial(wanted, in_force, &TargetStates::default(), &TargetStates::default(), &errors)
    }

    #[test]
    fn only_what_changes_can_fail() {
        let (down, log) = (redis("a:1"), ["config: Invalid api configuration: x", "notify: connection refused"]);
        let expected = "notification target r (redis) does not work (notify: connection refused)";
        assert_eq!(fault(&redis("b:1"), &down, &log).unwrap(), expected);
        assert_eq!(fault(&union([down.clone(), map([("MINIO_SITE_NAME", "s")])]), &down, &log), None);
        let refused = fault(&union([down.clone(), map([("MINIO_API_REQUESTS_MAX", "x")])]), &down, &log);
        assert!(refused.unwrap().contains("Invalid api configuration"));
    }

    #[test]
    fn a_target_in_a_side_car_is_not_tried() {
        assert_eq!(fault(&redis("localhost:1"), &StringMap::new(), &["notify: connection refused"]), None);
    }

    #[test]
    fn new_authorities_must_still_vouch_for_what_is_online() {
        let (in_force, none) = (redis("a:1"), TargetStates::default());
        let online = TargetStates(targets::of(&in_force).into_iter().map(|id| (id, Ok(()))).collect());
        let wanted = union([in_force.clone(), map([(AUTHORITIES, "pem")])]);
        assert!(of_trial(&wanted, &in_force, &online, &none, &[]).is_some());
        assert!(of_trial(&wanted, &in_force, &none, &none, &[]).is_none());
    }
}
