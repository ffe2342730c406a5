//! Which requests STS refuses, which rights a session has, and when a session ends.

use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use rustls::pki_types::{PrivateKeyDer, pem::PemObject};
use tenantry_e2e::{
    Story, Value, inside, json,
    manifests::spec,
    operator,
    sts::{AUDIENCE, field, form},
    wait,
};

/// The token as the local cluster would have issued it `seconds` earlier. No token lasts under ten minutes.
fn issued_earlier(token: &str, seconds: i64) -> String {
    let parts: Vec<_> = token.split('.').collect();
    let mut claims: Value = serde_json::from_slice(&BASE64.decode(parts[1]).unwrap()).unwrap();
    for time in ["iat", "nbf", "exp"] {
        claims[time] = (claims[time].as_i64().unwrap() - seconds).into();
    }
    let signed = format!("{}.{}", parts[0], BASE64.encode(claims.to_string()));
    let key = PrivateKeyDer::from_pem_slice(inside::sh("cat $CLUSTER_STATE/private/pki/sa.key").as_bytes()).unwrap();
    let key = EcdsaKeyPair::from_private_key_der(&ECDSA_P256_SHA256_FIXED_SIGNING, key.secret_der()).unwrap();
    format!("{signed}.{}", BASE64.encode(key.sign(&aws_lc_rs::rand::SystemRandom::new(), signed.as_bytes()).unwrap()))
}

#[track_caller]
fn seconds_left(answer: &str) -> i64 {
    field(answer, "Expiration").parse::<jiff::Timestamp>().unwrap().duration_since(jiff::Timestamp::now()).as_secs()
}

/// The users and the policies that STS has made in MinIO.
fn parents(story: &Story) -> Vec<String> {
    let listed = story.root().sh("mc --json admin user list s3; mc admin policy list s3");
    let name = |line: &str| line.split(['"', ' ']).find(|word| word.starts_with("tenantry-sts-")).map(String::from);
    listed.lines().filter_map(name).collect()
}

#[track_caller]
fn assert_refused(answer: &str, code: &str, text: &str) {
    assert!(field(answer, "Code") == code && field(answer, "Message").contains(text), "{answer}");
    assert!(!answer.contains("AccessKeyId") && !answer.starts_with("HTTP/1.1 200"));
}

#[test]
fn only_a_bound_account_with_a_good_token_gets_credentials() {
    let long = |number| json!({"name": format!("bucket-with-a-long-name-{number}"), "access": "ReadWrite"});
    let policies = json!([
        {"name": "logs-rw", "buckets": [{"name": "logs", "access": "ReadWrite"}]},
        {"name": "huge", "buckets": (0..40).map(long).collect::<Value>()},
        {"name": "private-ro", "buckets": [{"name": "private", "access": "Read"}]},
        {"name": "no-deletes", "document": {"Statement": {"Effect": "Deny", "Action": "s3:DeleteObject", "Resource": "*"}}},
    ]);
    let (story, clients) = (Story::begin(), Story::begin());
    story.declare(spec(1, 1, json!({"buckets": [{"name": "logs"}, {"name": "private"}], "policies": policies})));
    let bind = |account: &str, spec: Value| story.bind(account, &clients.namespace, account, spec);
    bind("app", json!({"policies": ["logs-rw"]}));
    story.bind("early", "no-such-namespace", "app", json!({"policies": ["logs-rw"]}));
    assert!(story.binding_is("early", "Ready").contains("namespace no-such-namespace does not exist"));
    story.kubectl("delete policybinding early");
    story.ready();
    story.synced();
    let (replicas, path) = (story.sts_replicas(), format!("/sts/{}", story.namespace));
    let post = |form: &str| replicas[0].post(&path, form).unwrap();
    let ask = |account: &str| post(&form(&clients.token(account, AUDIENCE)));
    let token = clients.token("app", AUDIENCE);

    let answer = replicas[1].post(&format!("{path}?{}&DurationSeconds=900", form(&token)), "").unwrap();
    assert!((600..=900).contains(&seconds_left(&answer)), "{}", seconds_left(&answer));
    let year = post(&format!("{}&DurationSeconds=31536000", form(&token)));
    assert!((42_000..=43_200).contains(&seconds_left(&year)), "{}", seconds_left(&year));
    assert_eq!(
        story.as_session(&answer, "echo hi | mc -q pipe s3/logs/a >/dev/null; mc cat s3/logs/a").unwrap(),
        "hi\n"
    );
    let root_key = story.secret("acme-root").remove("MINIO_ROOT_USER").unwrap();
    let parent = parents(&story).remove(0);
    for beyond in [
        "mc ls s3/private",
        "mc admin user list s3",
        "mc admin accesskey ls s3 --self",
        &format!("mc admin user svcacct add s3 {root_key}"),
        &format!("mc admin user svcacct add s3 {parent}"),
        &format!("mc admin policy attach s3 consoleAdmin --user {parent}"),
    ] {
        let refused = story.as_session(&answer, beyond).unwrap_err();
        assert!(refused.contains("Access Denied"), "{beyond}: {refused}");
    }
    let refused = story.as_session(&answer, &format!("mc admin user add s3 {parent} of-my-own")).unwrap_err();
    assert!(refused.contains("Unable to add new user"), "{refused}");

    // A change of the root password leaves the parent with another password than the one that is derived now.
    story.root().sh(&format!("mc admin user add s3 {parent} from-before"));
    assert_eq!(story.as_session(&ask("app"), "mc cat s3/logs/a").unwrap(), "hi\n");

    assert_refused(&post(&form(&clients.token("app", "other"))), "InvalidIdentityToken", "audience sts.min.io");
    assert_refused(&post(&form(clients.kubectl("create token app").trim())), "InvalidIdentityToken", "audience");
    assert_refused(&post(&form("not-a-token")), "InvalidIdentityToken", "ServiceAccount");
    assert!(post(&form(&issued_earlier(&token, 1))).starts_with("HTTP/1.1 200"));
    assert_refused(&post(&form(&issued_earlier(&token, 7200))), "ExpiredTokenException", "expired");

    assert_refused(&ask("unbound"), "AccessDenied", "no PolicyBinding");
    assert_refused(&post(&form(&story.token("app", AUDIENCE))), "AccessDenied", "no PolicyBinding");
    clients.bind("self-made", &clients.namespace, "stranger", json!({"policies": ["consoleAdmin"], "tenant": "acme"}));
    assert_refused(&ask("stranger"), "AccessDenied", "no PolicyBinding");
    assert!(clients.binding_is("self-made", "TenantNotFound").contains("move the PolicyBinding"));

    assert_refused(&post(&format!("{}&Policy=%7B%7D", form(&token))), "InvalidParameterValue", "Policy");
    let padding = format!("{}&Padding={}", form(&token), "x".repeat(1 << 20));
    assert_refused(&post(&padding), "RequestEntityTooLarge", "32768");
    let answer = replicas[0].post(&format!("{path}?{}&Padding={}", form(&token), "x".repeat(100_000)), "").unwrap();
    assert!(answer.starts_with("HTTP/1.1 431") || answer.starts_with("HTTP/1.1 41"), "{answer}");

    bind("none", json!({"policies": []}));
    bind("typo", json!({"policies": ["no-such-policy", "", "readonly,readwrite"]}));
    bind("huge", json!({"policies": ["huge"]}));
    bind("partly", json!({"policies": ["logs-rw", "no-such-policy"]}));
    for account in ["none", "typo"] {
        assert_refused(&ask(account), "AccessDenied", "none of the bound policies");
        story.binding_is(account, "NoUsablePolicy");
    }
    assert_refused(&ask("huge"), "PackedPolicyTooLarge", "2048");
    story.binding_is("huge", "PolicyTooLarge");
    assert!(story.binding_is("partly", "PolicyMissing").contains("no-such-policy"));
    assert_refused(&ask("partly"), "AccessDenied", "no-such-policy");
    story.apply_all(vec![
        json!({"apiVersion": "sts.min.io/v1beta1", "kind": "PolicyBinding", "metadata": {"name": "empty"}}),
    ]);

    // A session ends with its binding, and a new binding of that name does not bring it back.
    let works = |answer: &str, bucket: &str| drop(story.as_session(answer, &format!("mc ls s3/{bucket}")).unwrap());
    let start = |policies: Value| {
        bind("job", json!({"policies": policies}));
        story.binding_is("job", "Ready");
        let answer = ask("job");
        works(&answer, "logs");
        answer
    };
    let removed = start(json!(["logs-rw"]));
    story.kubectl("delete policybinding job");
    story.session_loses(&removed, "logs");
    let edited = start(json!(["logs-rw"]));
    let current = start(json!(["logs-rw", "private-ro"]));
    [&removed, &edited].into_iter().for_each(|answer| story.session_loses(answer, "logs"));

    // A session loses the rights that its policy loses, and ends when one of its policies is removed.
    works(&current, "private");
    story.edit(|spec| spec["policies"][2]["buckets"][0]["name"] = json!("logs"));
    story.session_loses(&current, "private");
    works(&current, "logs");
    story.edit(|spec| drop(spec["policies"].as_array_mut().unwrap().remove(2)));
    story.session_loses(&current, "logs");
    story.binding_is("job", "PolicyMissing");
    wait("the parents of ended sessions to go", || parents(&story) == [parent.as_str(); 2]);
    works(&year, "logs");

    story.bind("stray", &clients.namespace, "app", json!({"policies": ["no-deletes"], "tenant": "typo"}));
    assert_refused(&ask("app"), "AccessDenied", "PolicyBinding stray");
    assert!(story.binding_is("app", "TenantNotFound").contains("PolicyBinding stray"));
    story.session_loses(&year, "logs");
    story.kubectl("delete policybinding stray");
    story.binding_is("app", "Ready");

    let other = story.named("other");
    other.declare(spec(1, 1, json!({"serviceName": "other", "hibernate": true})));
    assert_refused(&ask("app"), "AccessDenied", "several Tenants");
    bind("app", json!({"policies": ["logs-rw"], "tenant": "acme"}));
    story.binding_is("app", "Ready");
    story.binding_is("partly", "TenantAmbiguous");
    story.bind("second", &clients.namespace, "app", json!({"policies": ["consoleAdmin"], "tenant": "other"}));
    assert_refused(&ask("app"), "AccessDenied", "bound to several Tenants");
    let at = |tenant: &str| replicas[0].post(&format!("{path}/{tenant}"), &form(&token)).unwrap();
    assert_refused(&at("other"), "ServiceUnavailable", "no server is ready");
    story.binding_is("second", "TenantUnavailable");
    let answer = at("acme");
    assert!(story.as_session(&answer, "mc ls s3/logs; ! mc ls s3/private").is_ok());

    let log = operator::log_about("");
    assert!(log.contains("issued temporary credentials") && log.contains(&format!("{}/app", clients.namespace)));
    for secret in
        [&token, field(&answer, "AccessKeyId"), field(&answer, "SecretAccessKey"), field(&answer, "SessionToken")]
    {
        assert!(!log.contains(secret));
    }
}
