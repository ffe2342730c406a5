//! Consent that is given, withdrawn and given again. The same credentials return, and the data is still there.

use tenantry_e2e::{Mc, Story, Team, Value, json, wait};

use super::{ACCESS, CLAIM, amend};

fn reads(key: &Mc, path: &str) -> bool {
    key.try_sh(&format!("mc cat s3/{path}/hello")).is_ok_and(|text| text == "hello\n")
}

pub fn the_label_and_the_selector_switch_credentials_off_and_on(story: &Story, team: &Team) {
    let bucket = team.bound("logs", json!({"secretName": "logs", "deletionPolicy": "DeleteIfEmpty"}));
    let (key, secret) = (story.user_from(team, "logs"), team.secret("logs"));
    assert!(key.can_store(&bucket));
    let admitting = story.self_service(json!({}));
    let narrower = json!({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": story.namespace}}});
    let terms = |is_given, otherwise: &Value| {
        story.edit(|spec| spec["selfService"] = if is_given { admitting.clone() } else { otherwise.clone() });
    };
    let switches: [&dyn Fn(bool); 3] =
        [&|is_given| team.set_admitted(is_given), &|is_given| terms(is_given, &narrower), &|is_given| {
            terms(is_given, &Value::Null)
        }];
    for consent in switches {
        consent(false);
        team.reports(CLAIM, "logs", "NotAdmitted");
        wait("the key to be disabled", || key.is_disabled());
        consent(true);
        team.reports(CLAIM, "logs", "Ready");
        assert!(reads(&key, &bucket) && team.secret("logs") == secret);
    }
}

pub fn a_share_is_the_most_that_another_namespace_gets(story: &Story, owner: &Team, guest: &Team) {
    let share = |access: Option<&str>| {
        let shares = Vec::from_iter(access.map(|access| json!({"namespace": guest.namespace, "access": access})));
        owner.bound("chunks", json!({"secretName": "chunks", "sharedWith": shares}))
    };
    let grant =
        |access: &str| json!({"claim": "chunks", "namespace": owner.namespace, "access": access, "prefix": "audit/"});
    let (shared, own) = (share(Some("Read")), guest.bound("scratch", json!({})));
    let (folder, writer) = (format!("{shared}/audit"), story.user_from(owner, "chunks"));
    assert!(writer.can_store(&shared) && writer.can_store(&folder));
    let write = format!("mc -q cp /tmp/hello s3/{folder}/more");

    guest.granted("reader", json!({"buckets": [grant("Read")]}));
    let reader = story.user_from(guest, "reader");
    assert!(reads(&reader, &folder) && reader.is_denied(&write));
    assert!(reader.is_denied(&format!("mc cat s3/{shared}/hello")), "it is outside the prefix");
    guest.access("both", json!({"buckets": [{"claim": "scratch", "access": "ReadWrite"}, grant("ReadWrite")]}));
    guest.reports(ACCESS, "both", "NotShared");
    assert_eq!(guest.find("Secret", "both"), None);

    share(Some("ReadWrite"));
    guest.reports(ACCESS, "both", "Ready");
    let both = story.user_from(guest, "both");
    assert!(both.can_store(&folder) && both.can_store(&own));

    share(Some("Read"));
    wait("the access to be narrowed", || both.is_denied(&write));
    assert!(reads(&both, &folder));

    share(None);
    guest.reports(ACCESS, "reader", "NotShared");
    wait("the reader to be disabled", || reader.is_disabled());
    wait("the other access to lose that bucket", || both.is_denied(&format!("mc cat s3/{folder}/hello")));
    assert!(both.can_store(&own));

    share(Some("ReadWrite"));
    guest.reports(ACCESS, "reader", "Ready");
    assert!(reads(&reader, &folder));
    wait("the other access to regain that bucket", || both.can_store(&folder));

    // The owner's namespace cannot share what it may no longer use.
    owner.set_admitted(false);
    wait("the reader to be disabled", || reader.is_disabled());
    owner.set_admitted(true);
    wait("the reader to work again", || reads(&reader, &folder));
}

pub fn a_lent_bucket_stays_the_tenants(story: &Story, borrower: &Team, other: &Team) {
    let lend = |namespaces: &[&str]| {
        amend(story, |spec| spec["buckets"] = json!([{"name": "old-logs", "quota": "5Gi", "claimableBy": namespaces}]));
    };
    amend(story, |spec| {
        spec["selfService"] = story.self_service(json!({"allow": ["Delete"], "defaults": {"quota": "1Gi"}}));
        spec["iam"]["deletionGracePeriod"] = "0s".into();
    });
    lend(&[&borrower.namespace]);
    let root = story.root();
    assert!(root.can_store("old-logs"));
    let claim = json!({"existingBucket": "old-logs", "secretName": "old"});
    other.claim("old", claim.clone());
    other.reports(CLAIM, "old", "NotLent");
    assert_eq!(borrower.bound("old", claim), "old-logs");
    let key = story.user_from(borrower, "old");
    assert!(reads(&key, "old-logs"));

    lend(&[]);
    borrower.reports(CLAIM, "old", "NotLent");
    wait("the key to be disabled", || key.is_disabled());
    lend(&[&borrower.namespace]);
    borrower.reports(CLAIM, "old", "Ready");
    assert!(reads(&key, "old-logs"));

    // Whether the operator refuses these fields or ignores them, they must have no effect.
    borrower.claim(
        "old",
        json!({"existingBucket": "old-logs", "secretName": "old", "quota": "2Gi", "deletionPolicy": "Delete"}),
    );
    wait("a verdict on the edit", || borrower.reason(CLAIM, "old"));
    assert_eq!(root.json("quota info s3/old-logs")["quota"], 5_u64 << 30);
    borrower.delete(CLAIM, "old");
    wait("the key to end", || key.is_unknown());
    borrower.bound("afterwards", json!({}));
    assert!(reads(&root, "old-logs"));
}
