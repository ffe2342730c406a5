//! STS under other flags than the defaults.

use tenantry_e2e::{Story, json, manifests::spec, operator, sts::form};

/// The flag is on until this is dropped.
struct DefaultAudience;

fn set_variable(change: &str) {
    operator::kubectl(&format!("set env deployment/tenantry {change}"));
    operator::kubectl("rollout status deployment/tenantry --timeout 180s");
    operator::all_ready();
}

impl Drop for DefaultAudience {
    fn drop(&mut self) {
        set_variable("TENANTRY_STS_DEFAULT_AUDIENCE-");
    }
}

#[test]
fn a_pods_default_token_counts_only_with_the_flag_and_another_audiences_never() {
    let story = Story::running(spec(1, 1, json!({})));
    let for_another = story.token("app", "vault");
    let default = story.kubectl("create token app");
    story.bind("app", &story.namespace, "app", json!({"policies": ["readwrite"]}));
    story.binding_is("app", "Ready");
    let granted = || {
        let replica = story.sts_replicas().remove(0);
        let answer = |token| replica.post(&format!("/sts/{}", story.namespace), &form(token)).unwrap();
        [default.trim(), &for_another].map(|token| answer(token).contains("<SessionToken>"))
    };
    assert_eq!(granted(), [false, false]);

    let _flag = DefaultAudience;
    set_variable("TENANTRY_STS_DEFAULT_AUDIENCE=true");
    assert_eq!(granted(), [true, false]);
}
