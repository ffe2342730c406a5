//! A Tenant becomes a running cluster.

use tenantry_e2e::{
    Story, holds_for, json,
    manifests::{example, pool, spec},
    wait,
};

#[test]
fn the_quickstart_serves_its_user_and_then_causes_no_writes() {
    let story = Story::begin();
    story.apply_all(example("quickstart.yaml"));
    story.ready();
    story.synced();

    let nodes: std::collections::BTreeSet<_> =
        story.pods().iter().map(|pod| pod["spec"]["nodeName"].to_string()).collect();
    assert_eq!(nodes.len(), story.list("Node", "").len().min(4), "servers spread over the nodes");
    let status = story.status();
    assert_eq!(status["currentState"], "Initialized");
    assert_eq!([&status["healthStatus"], &status["servers"]], ["green", "4/4"]);
    assert_eq!([&status["drivesOnline"], &status["writeQuorum"]], [4, 3]);
    assert!(story.is("CertificatesReady") && !story.is("Reconciling") && !story.is("Stalled"));
    let table = story.kubectl("get tenants");
    let columns: Vec<_> = table.split_whitespace().collect();
    assert_eq!(
        columns[..11],
        ["NAME", "READY", "HEALTH", "SERVERS", "IAM", "AGE", "acme", "True", "green", "4/4", "True"]
    );

    // A label on a child starts a full pass, and the time spans several ticks.
    wait("the Event that comes last", || story.count_events("Ready") == 1);
    let writes = story.operator_writes();
    story.kubectl("label service minio poke=1");
    holds_for(22, "the Tenant is ready", || story.is("Ready"));
    assert_eq!(story.operator_writes(), writes);

    assert!(story.user("app-credentials").can_store("photos"));
}

#[test]
fn a_new_tenant_finds_what_an_earlier_one_left_and_starts_once_a_node_fits() {
    let story = Story::begin();
    let labels = json!({"app.kubernetes.io/managed-by": "tenantry", "v1.min.io/tenant": "acme"});
    for name in ["minio", "unwanted"] {
        let metadata = json!({"name": name, "labels": labels});
        story.apply(json!({"kind": "Service", "metadata": metadata, "spec": {"ports": [{"port": 1}]}}));
    }
    let (mut spec, label) = (spec(1, 1, json!({})), format!("{}/fits", story.namespace));
    spec["pools"][0]["nodeSelector"] = json!({&label: "yes"});
    story.declare(spec);
    story.reports("Ready", "Unschedulable");
    assert_eq!(story.names("Service"), ["acme-console", "acme-hl", "minio"]);

    story.kubectl(&format!("label nodes --all {label}=yes"));
    story.ready();
    story.kubectl(&format!("label nodes --all {label}-"));
}

#[test]
fn every_layout_runs() {
    let story = Story::begin();
    let layouts = [
        ("single", json!([pool("p", 1, 1)]), 1),
        ("drives", json!([pool("p", 1, 4)]), 4),
        ("pools", json!([pool("a", 2, 2), pool("b", 1, 4)]), 8),
    ];
    for (name, pools, _) in &layouts {
        let more = json!({"pools": pools, "serviceName": name, "mountPath": "/data/", "subPath": "minio"});
        story.named(name).declare(spec(1, 1, more));
    }
    for (name, _, drives) in layouts {
        let tenant = story.named(name);
        tenant.ready();
        assert_eq!(tenant.status()["drivesOnline"], drives);
        let root = tenant.root();
        root.fill(3);
        assert_eq!(root.verify(), 3);
    }
    assert!(story.names("PersistentVolumeClaim").contains(&"data1-pools-a-1".into()));
    assert_eq!(story.names("PodDisruptionBudget"), [""; 0], "no pool here can lose a server");
}

#[test]
fn servers_may_start_in_order() {
    let story = Story::running(spec(2, 1, json!({"podManagementPolicy": "OrderedReady"})));
    assert_eq!(story.get("StatefulSet", "acme-pool-0")["spec"]["podManagementPolicy"], "OrderedReady");
    let root = story.root();
    root.fill(1);
    assert_eq!(root.verify(), 1);
}

#[test]
fn every_pod_setting_reaches_the_pod() {
    let story = Story::begin();
    let class = story.namespace.clone();
    let owner = json!([{"apiVersion": "v1", "kind": "Namespace", "name": class, "uid": story.get("Namespace", &class)["metadata"]["uid"]}]);
    story.apply(json!({"kind": "PriorityClass", "metadata": {"name": class, "ownerReferences": owner}, "value": 7}));
    story.apply(
        json!({"kind": "RuntimeClass", "metadata": {"name": class, "ownerReferences": owner}, "handler": "runc"}),
    );
    story.apply(json!({"kind": "ServiceAccount", "metadata": {"name": "mine"}}));
    story.apply(json!({"kind": "ConfigMap", "metadata": {"name": "site"}, "data": {"region": "north-1"}}));
    let probe = json!({"httpGet": {"path": "/minio/health/live", "port": 9000, "scheme": "HTTP"}, "periodSeconds": 3, "failureThreshold": 60});
    let as_given = json!({
        "resources": {"requests": {"cpu": "10m", "memory": "64Mi"}},
        "nodeSelector": {"kubernetes.io/os": "linux"},
        "affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [
            {"weight": 1, "preference": {"matchExpressions": [{"key": "fast", "operator": "Exists"}]}},
        ]}},
        "topologySpreadConstraints": [{"maxSkew": 2, "topologyKey": "zone", "whenUnsatisfiable": "ScheduleAnyway"}],
        "schedulerName": "default-scheduler",
        "runtimeClassName": class,
        "terminationGracePeriodSeconds": 3,
    });
    let mut own = pool("pool-0", 1, 1);
    own.as_object_mut().unwrap().extend(as_given.as_object().unwrap().clone());
    own["tolerations"] = json!([{"key": "storage", "operator": "Exists"}]);
    own["securityContext"] = json!({"runAsUser": 1234});
    own["containerSecurityContext"] = json!({"runAsGroup": 4321});
    (own["labels"], own["annotations"], own["selectorLabels"]) =
        (json!({"a": "pool"}), json!({"b": "pool"}), json!({"app": "minio"}));
    let more = json!({
        "pools": [own],
        "poolsMetadata": {"labels": {"a": "all", "c": "all"}, "annotations": {"d": "all"}},
        "env": [
            {"name": "MINIO_SITE_REGION", "valueFrom": {"configMapKeyRef": {"name": "site", "key": "region"}}},
            {"name": "NODE", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}},
        ],
        "liveness": probe, "readiness": probe, "startup": probe,
        "logging": {"json": true},
        "lifecycle": {"preStop": {"sleep": {"seconds": 1}}},
        "priorityClassName": class,
        "serviceAccountName": "mine",
        "imagePullSecret": {"name": "one"}, "imagePullSecrets": [{"name": "two"}],
        "initContainers": [story.container("first", "echo prepared >/shared/note", &[])],
        "sideCars": {"containers": [story.container("beside", "sleep 3600", &[])]},
        "additionalVolumes": [{"name": "shared", "emptyDir": {}}],
        "additionalVolumeMounts": [{"name": "shared", "mountPath": "/shared"}],
    });
    story.apply(json!({"kind": "Tenant", "metadata": {"name": "acme"}, "scheduler": {"name": "overridden"}, "spec": spec(1, 1, more)}));
    story.ready();

    let pod = story.get("Pod", "acme-pool-0-0");
    let (metadata, pod) = (&pod["metadata"], &pod["spec"]);
    let server = &pod["containers"][0];
    for (field, expected) in as_given.as_object().unwrap() {
        assert_eq!(if field == "resources" { &server[field] } else { &pod[field] }, expected, "{field}");
    }
    assert_eq!(["a", "c", "app"].map(|key| &metadata["labels"][key]), ["pool", "all", "minio"]);
    assert_eq!(server["lifecycle"], json!({"preStop": {"sleep": {"seconds": 1}}}));
    assert_eq!(["b", "d"].map(|key| &metadata["annotations"][key]), ["pool", "all"]);
    assert_eq!(story.get("StatefulSet", "acme-pool-0")["spec"]["selector"]["matchLabels"]["app"], "minio");
    assert_eq!(
        [&pod["priority"], &pod["securityContext"]["runAsUser"], &server["securityContext"]["runAsGroup"]],
        [7, 1234, 4321]
    );
    assert_eq!(
        [&pod["tolerations"][0]["key"], &pod["serviceAccountName"], &server["env"][0]["name"]],
        ["storage", "mine", "NODE"]
    );
    assert_eq!(pod["imagePullSecrets"], json!([{"name": "one"}, {"name": "two"}]));
    assert_eq!(
        ["livenessProbe", "readinessProbe", "startupProbe"].map(|probe| &server[probe]["periodSeconds"]),
        [3, 3, 3]
    );
    assert!(server["args"].as_array().unwrap().contains(&json!("--json")));
    assert_eq!(story.kubectl("exec acme-pool-0-0 --container beside -- cat /shared/note"), "prepared\n");
    assert_eq!(story.root().json("admin info s3")["info"]["region"], "north-1");

    let writes = story.operator_writes();
    story.kubectl("label service minio poke=1");
    holds_for(3, "the Tenant is ready", || story.is("Ready"));
    let is_object = |write: &&String| !write.contains("/status") && !write.contains("/events");
    let count = |writes: Option<Vec<String>>| writes.iter().flatten().filter(is_object).count();
    assert_eq!(count(story.operator_writes()), count(writes), "Kubernetes' defaults are not taken for drift");
}

#[test]
fn root_credentials_come_from_any_source() {
    let story = Story::begin();
    let password = "p=$HOME #1 'x'";
    let sources = [
        ("file", json!({"configuration": {"name": "file"}})),
        ("plain", json!({"rootCredentials": {"name": "plain", "userKey": "id", "passwordKey": "pw"}})),
        (
            "vars",
            json!({"env": [
                {"name": "MINIO_ROOT_USER", "value": "vars"},
                {"name": "MINIO_ROOT_PASSWORD", "valueFrom": {"secretKeyRef": {"name": "plain", "key": "pw"}}},
            ]}),
        ),
    ];
    for (name, mut more) in sources.clone() {
        more["serviceName"] = name.into();
        story.named(name).declare(spec(1, 1, more));
    }
    story.named("file").says("Ready", "SecretNotFound", "Secret file not found");
    story.named("vars").says("Ready", "SecretNotFound", "Secret plain not found");
    assert_eq!(story.names("StatefulSet"), [""; 0]);

    let file = format!("\u{feff}# root\r\nexport MINIO_ROOT_USER='file'\r\n\r\nMINIO_ROOT_PASSWORD=\"{password}\"\r\n");
    story.put_secret("file", &[("config.env", &file)]);
    story.put_secret("plain", &[("id", "plain\n"), ("pw", &format!("{password}\n"))]);
    for (name, _) in sources {
        let tenant = story.named(name);
        tenant.ready();
        tenant.mc(name, password).sh("mc mb s3/mine");
        assert!(tenant.mc("minioadmin", "minioadmin").try_sh("mc ls s3").is_err());
        assert!(story.find("Secret", &format!("{name}-root")).is_none());
    }
    let public = story.kubectl("get tenants,statefulsets,pods,events --output json")
        + &tenantry_e2e::operator::log_about(&story.namespace);
    assert!(!public.contains("$HOME"), "the password is nowhere but in Secrets");
}
