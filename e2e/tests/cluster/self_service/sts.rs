//! A BucketAccess for a ServiceAccount.

use tenantry_e2e::{
    Story, Team, json,
    sts::{AUDIENCE, field, form},
    wait,
};

use super::{ACCESS, access_to};

pub fn an_account_gets_sessions_that_end_with_its_access(story: &Story, team: &Team, bucket: &str) {
    let reader = access_to("photos", "Read", json!({"serviceAccountName": "reader"}));
    let token = |account: &str| {
        team.apply(json!({"kind": "ServiceAccount", "metadata": {"name": account}}));
        team.kubectl(&format!("create token {account} --audience {AUDIENCE}")).trim().to_owned()
    };
    // The last is an account of the same name in another namespace.
    let (own, other, namesake) = (token("reader"), token("other"), story.token("reader", AUDIENCE));
    team.granted("reader", reader.clone());
    assert_eq!(team.find("Secret", "reader"), None);
    let replicas = story.sts_replicas();
    let ask = |replica: usize, token: &str| {
        replicas[replica].post(&format!("/sts/{}", story.namespace), &form(token)).unwrap()
    };
    let session = |replica| wait("a session", || Some(ask(replica, &own)).filter(|it| it.contains("<SessionToken>")));
    let read = format!("mc cat s3/{bucket}/cat.txt");

    let first = session(0);
    assert_eq!(story.as_session(&first, &read).unwrap(), "purr\n");
    let refused = story.as_session(&first, &format!("mc rm s3/{bucket}/cat.txt")).unwrap_err();
    assert!(refused.contains("Insufficient permissions") || refused.contains("Access Denied"), "{refused}");
    assert_eq!(story.as_session(&first, "mc ls s3").unwrap().lines().count(), 1);
    assert_eq!([field(&ask(0, &other), "Code"), field(&ask(1, &namesake), "Code")], ["AccessDenied"; 2]);

    team.access("second", reader);
    team.reports(ACCESS, "second", "ServiceAccountTaken");
    team.delete(ACCESS, "second");

    let ends = |session: &str| {
        let refusals = ["Access Denied", "Access Key Id", "account is disabled"];
        let is_refusal = |error: String| refusals.iter().any(|text| error.contains(text));
        wait("the session to end", || story.as_session(session, &format!("mc ls s3/{bucket}")).is_err_and(is_refusal));
        wait("STS to refuse another", || ask(0, &own).contains("<Code>AccessDenied<"));
    };
    team.set_admitted(false);
    ends(&first);
    team.set_admitted(true);
    team.reports(ACCESS, "reader", "Ready");
    let second = session(1);
    assert_eq!(story.as_session(&second, &read).unwrap(), "purr\n");
    team.delete(ACCESS, "reader");
    ends(&second);
}
