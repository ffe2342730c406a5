//! Who gets nothing, and how little the others get.

use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use rustls::pki_types::{PrivateKeyDer, pem::PemObject};
use tenantry_e2e::{
    Output, Story, Value, inside, json,
    manifests::spec,
    operator,
    sts::{field, form},
};

use super::{AUDIENCE, replicas};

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

/// Runs a script in which `mc`'s alias `s3` has the credentials in `answer`.
fn as_session(story: &Story, answer: &str, script: &str) -> Output {
    let keys = ["AccessKeyId", "SecretAccessKey", "SessionToken"].map(|name| field(answer, name)).join(":");
    let url = story.status()["endpoint"].as_str().unwrap().replace("://", &format!("://{keys}@"));
    story.try_sh(&format!("export MC_CONFIG_DIR=/tmp/session MC_HOST_s3='{url}'\n{script}"))
}

#[track_caller]
fn assert_refused(answer: &str, code: &str, text: &str) {
    assert!(field(answer, "Code") == code && field(answer, "Message").contains(text), "{answer}");
    assert!(!answer.contains("AccessKeyId") && !answer.starts_with("HTTP/1.1 200"));
}

#[test]
fn only_a_bound_account_with_a_good_token_gets_credentials() {
    if !inside::is_open() {
        return;
    }
    let long = |number| json!({"name": format!("bucket-with-a-long-name-{number}"), "access": "ReadWrite"});
    let policies = json!([
        {"name": "logs-rw", "buckets": [{"name": "logs", "access": "ReadWrite"}]},
        {"name": "huge", "buckets": (0..40).map(long).collect::<Value>()},
    ]);
    let (story, clients) = (Story::begin(), Story::begin());
    story.declare(spec(1, 1, json!({"buckets": [{"name": "logs"}, {"name": "private"}], "policies": policies})));
    let bind = |account: &str, spec: Value| story.bind(account, &clients.namespace, account, spec);
    bind("app", json!({"policies": ["logs-rw"]}));
    story.ready();
    story.synced();
    let (replicas, path) = (replicas(&story), format!("/sts/{}", story.namespace));
    let post = |form: &str| replicas[0].post(&path, form).unwrap();
    let ask = |account: &str| post(&form(&clients.token(account, AUDIENCE)));
    let token = clients.token("app", AUDIENCE);

    let answer = replicas[1].post(&format!("{path}?{}&DurationSeconds=900", form(&token)), "").unwrap();
    let left = field(&answer, "Expiration").parse::<jiff::Timestamp>().unwrap().duration_since(jiff::Timestamp::now());
    assert!((600..=900).contains(&left.as_secs()), "{left}");
    assert_eq!(
        as_session(&story, &answer, "echo hi | mc -q pipe s3/logs/a >/dev/null; mc cat s3/logs/a").unwrap(),
        "hi\n"
    );
    let root_key = story.secret("acme-root").remove("MINIO_ROOT_USER").unwrap();
    for beyond in [
        "mc ls s3/private",
        "mc admin user list s3",
        "mc admin accesskey ls s3 --self",
        &format!("mc admin user svcacct add s3 {root_key}"),
    ] {
        let refused = as_session(&story, &answer, beyond).unwrap_err();
        assert!(refused.contains("Access Denied"), "{beyond}: {refused}");
    }

    assert_refused(&post(&form(&clients.token("app", "other"))), "InvalidIdentityToken", "audience sts.min.io");
    assert_refused(&post(&form(clients.kubectl("create token app").trim())), "InvalidIdentityToken", "audience");
    assert_refused(&post(&form("not-a-token")), "InvalidIdentityToken", "ServiceAccount");
    assert!(post(&form(&issued_earlier(&token, 1))).starts_with("HTTP/1.1 200"));
    assert_refused(&post(&form(&issued_earlier(&token, 7200))), "ExpiredTokenException", "expired");

    assert_refused(&ask("unbound"), "AccessDenied", "no PolicyBinding");
    assert_refused(&post(&form(&story.token("app", AUDIENCE))), "AccessDenied", "no PolicyBinding");
    clients.bind("self-made", &clients.namespace, "stranger", json!({"policies": ["consoleAdmin"], "tenant": "acme"}));
    assert_refused(&ask("stranger"), "AccessDenied", "no PolicyBinding");
    assert!(clients.binding_is("self-made", "TenantNotFound").contains("no Tenant acme"));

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
    assert_eq!(as_session(&story, &ask("partly"), "mc cat s3/logs/a").unwrap(), "hi\n");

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
    assert!(as_session(&story, &answer, "mc ls s3/logs; ! mc ls s3/private").is_ok());

    let log = operator::log_about("");
    assert!(log.contains("issued temporary credentials") && log.contains(&format!("{}/app", clients.namespace)));
    for secret in
        [&token, field(&answer, "AccessKeyId"), field(&answer, "SecretAccessKey"), field(&answer, "SessionToken")]
    {
        assert!(!log.contains(secret));
    }
}
