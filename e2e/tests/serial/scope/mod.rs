//! An operator that serves some namespaces with Roles alone.

mod install;

use std::time::Duration;

use install::Install;
use tenantry_e2e::{
    Cluster, Story, json,
    manifests::spec,
    openssl::{self, Key},
    operator,
    sts::{field, form},
    wait,
};
use tenantry_pki::{Authority, Subject};

#[test]
fn with_roles_alone_it_serves_its_namespaces_and_says_what_needs_more() {
    let _stopped = operator::stop();
    let [first, second, outside] = [(); 3].map(|()| Story::begin());
    let install = Install::with_roles(&[&first, &outside], &format!("{},{}", first.namespace, second.namespace));
    outside.declare(spec(1, 1, json!({})));
    second.declare(spec(1, 1, json!({"requestAutoCert": true})));

    // The second namespace has no Role yet, and holds up no other.
    first.declare(spec(1, 1, json!({"requestAutoCert": true, "buckets": [{"name": "logs"}]})));
    first.says("Stalled", "CertificateNotIssued", "no right; set certConfig.issuer to Internal");
    first.edit(|spec| spec["certConfig"] = json!({"issuer": "Internal"}));
    first.ready();
    first.synced();
    assert!(first.root().can_store("logs"));
    first.bind("app", &outside.namespace, "app", json!({"policies": ["readonly"]}));
    let message = first.binding_is("app", "STSUnavailable");
    assert!(message.contains("tenantry-cluster") && message.contains("spec.users"), "{message}");
    let log = install.log();
    assert!(log.contains("cannot watch Tenants") && !log.contains("at the cluster scope"), "{log}");

    // An administrator's certificate needs no rights, and lets callers hear why they get nothing.
    let (authority, name) = (openssl::authority("corp"), format!("sts.{}.svc", install.home.namespace));
    let given = openssl::certificate("sts", Key::RsaPkcs1, &[&name], Some(&authority));
    install.home.put_secret("sts-tls", &[("tls.crt", &given.certificate), ("tls.key", &given.key)]);
    let replica = install.serves_under(&authority.certificate).remove(0);
    let token = outside.token("app", "sts.min.io");
    let ask = |story: &Story| replica.post(&format!("/sts/{}", story.namespace), &form(&token)).unwrap();
    assert!(field(&ask(&first), "Message").contains("needs TokenReviews"));

    // Rights that come later take effect with no restart.
    install.give_role(&second, "clusterrole/tenantry");
    install.give_cluster_rights();
    install.home.put_secret("sts-tls", &[("tls.crt", &given.certificate), ("tls.key", "damaged")]);
    wait("the bad renewal to be noticed", || {
        install.log().matches("sts-tls is not used").count() == operator::REPLICAS
    });
    first.binding_is("app", "Ready");
    assert!(!field(&ask(&first), "AccessKeyId").is_empty());
    assert!(field(&ask(&outside), "Message").contains("does not serve"));
    let own = wait("the operator's own certificate", || install.home.find("Secret", "tenantry-sts-tls"));

    // The operator has to renew its certificate: this one is in the last third of its life, and no client trusts its CA.
    let then = jiff::Timestamp::now() - Duration::from_hours(20);
    let subject = Subject { names: vec![name], ..Subject::default() };
    let old = Authority::generate("old", then).unwrap().issue(&subject, then, Duration::from_hours(24)).unwrap();
    install.home.put_secret("tenantry-sts-tls", &[("tls.crt", &old.chain_pem()), ("tls.key", old.key_pem())]);
    assert_eq!(
        install.home.get("Secret", "tenantry-sts-tls")["metadata"]["annotations"],
        own["metadata"]["annotations"]
    );
    install.home.kubectl("delete secret sts-tls");
    install.serves_under(&first.cluster_authority());

    second.ready();
    assert!(outside.status().is_null() && outside.names("StatefulSet").is_empty());
    let pods = install.home.list("Pod", operator::SELECTOR);
    assert!(pods.iter().all(|pod| pod["status"]["containerStatuses"][0]["restartCount"] == 0));
    let requester = format!("system:serviceaccount:{}:tenantry", install.home.namespace);
    wait("nothing cluster-scoped to be left", || {
        Cluster::get().list("", "CertificateSigningRequest", "").iter().all(|it| it["spec"]["username"] != requester)
    });
}

#[test]
fn a_kind_that_it_may_not_use_holds_up_nothing_else() {
    let _stopped = operator::stop();
    let story = Story::begin();
    let install = Install::with_roles(&[&story], &story.namespace);
    let allow_budgets = |verbs: &[&str]| {
        story.edit_object("Role", "tenantry", |role| {
            let rules = role["rules"].as_array_mut().unwrap();
            rules
                .retain(|rule| !["policy", "monitoring.coreos.com"].iter().any(|group| rule["apiGroups"][0] == *group));
            rules.push(json!({"apiGroups": ["policy"], "resources": ["poddisruptionbudgets"], "verbs": verbs}));
        });
    };
    allow_budgets(&["get"]);
    let operator = format!("system:serviceaccount:{}:tenantry", install.home.namespace);
    wait("the right to go", || story.try_kubectl(&["auth", "can-i", "--as", &operator, "list", "pdb"], b"").is_err());

    story.declare(spec(3, 1, json!({"prometheusOperator": true})));
    story.says("Ready", "Serving", "may not list PodDisruptionBudgets or ServiceMonitors");
    allow_budgets(&["get", "list", "watch"]);
    story.says("Ready", "Serving", "cannot apply PodDisruptionBudget acme-pool-0");
    allow_budgets(&["*"]);
    wait("the budget", || story.find("PodDisruptionBudget", "acme-pool-0").is_some());
}
