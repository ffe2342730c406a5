//! Restores policies, users, groups and access keys.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::Value;
use tenantry_minio::{Client, Files, iam::AccessKey};

use crate::{
    failure::{Failure, reason},
    store::of_tenant,
};

type Items = BTreeMap<String, Value>;

const POLICIES: &str = "policies.json";
const USERS: &str = "users.json";
const GROUPS: &str = "groups.json";
const KEYS: &str = "svcaccts.json";
const USER_MAPPINGS: &str = "user_mappings.json";
const GROUP_MAPPINGS: &str = "group_mappings.json";
const LDAP_MAPPINGS: &str = "stsuser_mappings.json";

/// An export, less what MinIO would refuse or misread.
struct Import {
    /// These grant nothing until the mappings follow.
    identities: Files,
    mappings: Files,
    groups: Items,
    /// Each with its policy.
    disabled_keys: Vec<(String, Option<Value>)>,
}

fn prepare(files: &Files, now: Timestamp) -> serde_json::Result<Import> {
    let read = |name: &str| {
        let text = files.get(name).map_or("null", String::as_str);
        serde_json::from_str::<Option<Items>>(text).map(Option::unwrap_or_default)
    };
    let (mut policies, users, mut groups) = (read(POLICIES)?, read(USERS)?, read(GROUPS)?);
    // To import an empty policy is to delete it.
    policies.retain(|_, policy| policy.get("Statement").and_then(Value::as_array).is_some_and(|it| !it.is_empty()));
    // One name that is gone would make MinIO refuse a whole group, or a whole mapping.
    for members in groups.values_mut().filter_map(|group| group.get_mut("members")?.as_array_mut()) {
        members.retain(|member| member.as_str().is_some_and(|name| users.contains_key(name)));
    }
    let mappings = |name: &str| {
        let mut mappings = read(name)?;
        mappings.retain(|holder, mapping| {
            let Some(Value::String(names)) = mapping.get_mut("policy") else { return false };
            *names =
                names.split(',').map(str::trim).filter(|it| policies.contains_key(*it)).collect::<Vec<_>>().join(",");
            !names.is_empty() && (name != USER_MAPPINGS || users.contains_key(holder))
        });
        Ok((name.to_owned(), serde_json::to_string(&mappings)?))
    };
    let mappings = [USER_MAPPINGS, GROUP_MAPPINGS, LDAP_MAPPINGS].into_iter().map(mappings);
    let mappings = mappings.collect::<serde_json::Result<_>>()?;

    let (mut keys, mut disabled_keys) = (Items::new(), Vec::new());
    for (name, mut item) in read(KEYS)? {
        let key: AccessKey = serde_json::from_value(item.clone())?;
        if key.limits.expires.is_some_and(|expiry| expiry <= now) {
            continue;
        }
        if let Some(fields) = item.as_object_mut() {
            // MinIO would take a policy of `null` for one that is set.
            fields.retain(|_, value| !value.is_null());
        }
        disabled_keys.extend((!key.enabled).then(|| (name.clone(), key.limits.policy)));
        keys.insert(name, item);
    }
    let identities = [(POLICIES, &policies), (USERS, &users), (GROUPS, &groups), (KEYS, &keys)];
    let identities = identities.into_iter().map(|(name, items)| Ok((name.to_owned(), serde_json::to_string(items)?)));
    Ok(Import { identities: identities.collect::<serde_json::Result<_>>()?, mappings, groups, disabled_keys })
}

/// Gives warnings. They count what is missing and do not name it, since a name here is an access key.
pub async fn restore(client: &Client, id: &str, files: &Files) -> Result<Vec<String>, Failure> {
    let import = prepare(files, Timestamp::now()).map_err(|_| Failure::damaged(id, "its IAM data cannot be read"))?;
    let refused = client.import_iam_files(&import.identities).await.map_err(of_tenant)?;
    require_none(refused.users.len() + refused.groups.len(), "users or groups")?;
    // They arrive enabled, so this comes before any policy is attached.
    for (name, group) in &import.groups {
        if group.get("status").is_some_and(|status| status == "disabled") {
            client.disable_group(name).await.map_err(of_tenant)?;
        }
    }
    for (name, policy) in &import.disabled_keys {
        if !refused.access_keys.contains(name) {
            client.disable_access_key(name, policy.as_ref()).await.map_err(of_tenant)?;
        }
    }
    let unmapped = client.import_iam_files(&import.mappings).await.map_err(of_tenant)?;
    // A policy may deny, so a local group without its own could leave a member with more rights than before.
    let local_groups = unmapped.group_mappings.iter().filter(|name| import.groups.contains_key(*name)).count();
    require_none(unmapped.user_mappings.len() + local_groups, "attachments of policies")?;

    let missing = [
        (refused.access_keys.len(), "access keys, which may be about to expire or have lost their user"),
        (unmapped.group_mappings.len() + unmapped.ldap_mappings.len(), "policy attachments of LDAP users and groups"),
    ];
    let missing = missing.into_iter().filter(|(count, _)| *count > 0);
    Ok(missing.map(|(count, what)| format!("MinIO did not take {count} of the backup's {what}.")).collect())
}

fn require_none(refused: usize, what: &str) -> Result<(), Failure> {
    let message = format!(
        "MinIO did not take {refused} of the backup's {what}. The Tenant must use LDAP if, and only if, the one that \
         was backed up did."
    );
    if refused == 0 { Ok(()) } else { Err(Failure::lasting(reason::VERIFICATION_FAILED, message)) }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_is_gone_or_expired_is_left_out_and_the_rest_is_kept() {
        let key = |status, expiry| json!({"parent": "u", "secretKey": "s", "status": status, "expiration": expiry});
        let files = [
            (POLICIES, json!({"p": {"Statement": [{}]}, "empty": {"Statement": []}})),
            (USERS, json!({"u": {}})),
            (GROUPS, json!({"g": {"members": ["u", "gone"]}})),
            (KEYS, json!({"old": key("on", "2001-01-01T00:00:00Z"), "off": key("off", "1970-01-01T00:00:00Z")})),
            (USER_MAPPINGS, json!({"u": {"policy": "gone,p,empty"}, "gone": {"policy": "p"}})),
        ];
        let files = files.into_iter().map(|(name, items)| (name.into(), items.to_string())).collect();
        let import = prepare(&files, "2026-01-01T00:00:00Z".parse().unwrap()).unwrap();
        assert_eq!(import.mappings[USER_MAPPINGS], r#"{"u":{"policy":"p"}}"#);
        assert_eq!(import.identities[GROUPS], r#"{"g":{"members":["u"]}}"#);
        assert!(!import.identities[KEYS].contains("old") && !import.identities[POLICIES].contains("empty"));
        assert_eq!(import.disabled_keys, [("off".into(), None)]);
    }
}
