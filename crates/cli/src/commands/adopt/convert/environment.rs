//! `env`, `configuration` and `rootCredentials`, with every credential in a Secret.

use k8s_openapi::api::core::v1::Container;
use serde_json::{Value, json};
use tenantry_api::names::{ROOT_PASSWORD, ROOT_USER};
use tenantry_minio::Info;

use super::{
    draft::Draft,
    setup::Setup,
    variables::{CONFIG_FILE, DEFAULT_ROOT, Origin, Variable, Variables},
};
use crate::commands::adopt::{
    object::Kind,
    remarks::{Refusal, Remarks},
};

/// What the operator derives from other fields.
const REPLACED: [&str; 11] = [
    "MINIO_VOLUMES",
    "MINIO_ARGS",
    "MINIO_ENDPOINTS",
    "MINIO_OPTS",
    "MINIO_ADDRESS",
    "MINIO_CONSOLE_ADDRESS",
    "MINIO_ROOT_USER_FILE",
    "MINIO_ROOT_PASSWORD_FILE",
    "MINIO_ACCESS_KEY_FILE",
    "MINIO_SECRET_KEY_FILE",
    CONFIG_FILE,
];
/// The starts of the names that only Bitnami's scripts read.
const OF_BITNAMI: [&str; 11] = [
    "BITNAMI_",
    "MINIO_DISTRIBUTED_",
    "MINIO_SCHEME",
    "MINIO_DATA_DIR",
    "MINIO_CERTS_DIR",
    "MINIO_FORCE_NEW_KEYS",
    "MINIO_SKIP_CLIENT",
    "MINIO_DEFAULT_BUCKETS",
    "MINIO_STARTUP_TIMEOUT",
    "MINIO_API_PORT_NUMBER",
    "MINIO_CONSOLE_PORT_NUMBER",
];
/// The starts of the names that decide what can be read, and by whom.
const VITAL: [&str; 6] =
    ["MINIO_KMS_", "MINIO_IDENTITY_", "MINIO_POLICY_", "MINIO_ETCD_", "MINIO_STORAGE_CLASS_", "MINIO_ERASURE_"];
const CREDENTIAL_WORDS: [&str; 12] = [
    "PASS",
    "PWD",
    "SECRET",
    "TOKEN",
    "KEY",
    "CREDENTIAL",
    "DSN",
    "CONNECTION_STRING",
    "LICENSE",
    "WEBHOOK_ENDPOINT",
    "AUTH",
    "ROOT_USER",
];

pub fn carry(setup: &Setup, draft: &mut Draft<'_>) {
    let Variables { all, config_file, .. } = &setup.variables;
    let in_file = || all.iter().filter(|(_, it)| it.origin == Origin::ConfigFile).map(|(name, _)| name);
    let configuration = config_file.as_ref().filter(|file| {
        file.source.kind == Kind::Secret && file.key == "config.env" && in_file().all(|it| is_carried(it))
    });
    match (configuration, config_file) {
        (Some(file), _) => draft.set("configuration", json!({"name": file.source.name})),
        (None, Some(file)) => draft.remarks.note(format!(
            "a Tenant cannot read key {} of {} as it is, so its variables are copied; edit the copies from now on",
            file.key, file.source
        )),
        (None, None) => {}
    }

    let flags = setup.command.variables.iter().map(|(name, value)| json!({"name": name, "value": value}));
    let mut env = Vec::from_iter(flags);
    for (name, variable) in all.iter().filter(|(name, _)| is_carried(name)) {
        let is_given = configuration.is_some() && variable.origin == Origin::ConfigFile;
        if !is_given && !setup.command.variables.contains_key(name) {
            env.extend(entry(name, variable, &setup.variables, draft));
        }
    }
    // A reference finds only the variables that come before it.
    env.sort_by_key(|it| it.get("value").and_then(Value::as_str).is_some_and(|text| text.contains("$(")));

    let source = |name: &str| {
        let from =
            env.iter().find(|it| it.get("name").is_some_and(|it| it == name))?.pointer("/valueFrom/secretKeyRef")?;
        Some((from.get("name")?.clone(), from.get("key")?.clone()))
    };
    if let Some(((secret, user), (other, password))) = source(ROOT_USER).zip(source(ROOT_PASSWORD))
        && secret == other
    {
        draft.set("rootCredentials", json!({"name": secret, "userKey": user, "passwordKey": password}));
        env.retain(|it| it.get("name").is_some_and(|name| name != ROOT_USER && name != ROOT_PASSWORD));
    }
    draft.set("env", env);
    draft.set("logging", &setup.command.logging);
    if [ROOT_USER, ROOT_PASSWORD].iter().all(|name| setup.variables.get(name) == Some(DEFAULT_ROOT)) {
        draft.set("allowDefaultRootCredentials", true);
        draft.remarks.note("root has MinIO's default credentials, which everyone knows; change them after the switch");
    }
}

fn entry(name: &str, variable: &Variable, all: &Variables, draft: &mut Draft<'_>) -> Option<Value> {
    let is_shared = name.starts_with("MINIO_");
    let from = |source: Value| Some(json!({"name": name, "valueFrom": source}));
    match (&variable.origin, &variable.value) {
        _ if name == "MINIO_CONFIG" => {
            let message = "MINIO_CONFIG names a file with the drives and addresses; give those as arguments first";
            draft.remarks.refuse(Refusal::SettingUnsupported, message);
            None
        }
        (Origin::Key(source, key), _) => {
            let field = if source.kind == Kind::Secret { "secretKeyRef" } else { "configMapKeyRef" };
            from(json!({field: {"name": source.name, "key": key}}))
        }
        (Origin::Pod(source), value) if !is_shared || value.is_some() => from(json!(source)),
        (Origin::Literal(text), Some(value)) if !is_credential(name, value, all) => {
            // The operator hands MinIO's variables over in a Secret, where Kubernetes replaces no reference.
            Some(json!({"name": name, "value": if is_shared { value } else { text }}))
        }
        (Origin::Literal(text), None) if !is_shared && !is_credential(name, text, all) => {
            Some(json!({"name": name, "value": text}))
        }
        (_, Some(value)) => from(json!({"secretKeyRef": {"name": draft.hide(name, value), "key": name}})),
        (_, None) => {
            let message = format!("variable {name} differs from pod to pod; give all pods one value first");
            draft.remarks.refuse(Refusal::SettingUnsupported, message);
            None
        }
    }
}

/// Moves the credentials that another container of the pod has in its `env` into the Secret.
pub fn without_credentials(mut container: Container, all: &Variables, draft: &mut Draft<'_>) -> Container {
    for variable in container.env.iter_mut().flatten() {
        // Text with a reference has to stay in the pod, where it is replaced.
        let is_hidden = |value: &mut String| is_credential(&variable.name, value, all) && !value.contains("$(");
        if let Some(value) = variable.value.take_if(is_hidden) {
            let key = format!("{}.{}", container.name, variable.name);
            let source = json!({"secretKeyRef": {"name": draft.hide(&key, &value), "key": key}});
            variable.value_from = serde_json::from_value(source).ok();
        }
    }
    container
}

/// Checks that the servers run with what the workload says now, since a Secret can change under a running pod.
pub fn compare(setup: &Setup, info: &Info, remarks: &mut Remarks) {
    let (mut changed, mut unknown) = (Vec::new(), Vec::new());
    for (name, running) in info.servers.iter().flat_map(|it| &it.variables).filter(|(name, _)| is_carried(name)) {
        match setup.variables.all.get(name) {
            Some(Variable { value: Some(value), .. }) if value != running && !running.starts_with("*** ") => {
                changed.push(name.as_str());
            }
            None if !running.is_empty() && !is_incidental(name, running) => unknown.push(name.as_str()),
            _ => {}
        }
    }
    for names in [&mut changed, &mut unknown] {
        names.sort_unstable();
        names.dedup();
    }
    let (vital, others): (Vec<_>, Vec<_>) = unknown.into_iter().partition(|it| starts_with_any(it, &VITAL));
    if !changed.is_empty() {
        let names = changed.join(", ");
        let message =
            format!("the servers run with other values of {names} than the workload gives; restart them first");
        remarks.refuse(Refusal::NotSettled, message);
    }
    if !vital.is_empty() {
        let names = vital.join(", ");
        let message = format!("the servers have {names} from a script, a file or the image; set that in env first");
        remarks.refuse(Refusal::SettingUnsupported, message);
    }
    if !others.is_empty() && !setup.command.is_implied {
        remarks.note(format!(
            "the servers have {} from a script or the image, and the Tenant does not",
            others.join(", ")
        ));
    }
}

/// What MinIO's image sets, root's earlier names, and the links to a Service whose name starts with `minio`.
fn is_incidental(name: &str, value: &str) -> bool {
    ["MINIO_UPDATE_MINISIGN_PUBKEY", "MINIO_ACCESS_KEY", "MINIO_SECRET_KEY"].contains(&name)
        || (name, value) == ("MINIO_KMS_SECRET_KEY_FILE", "kms_master_key")
        || value.starts_with("tcp://")
        || ["_SERVICE_HOST", "_SERVICE_PORT", "_TCP_"].iter().any(|part| name.contains(part))
}

pub fn is_carried(name: &str) -> bool {
    !REPLACED.contains(&name) && !starts_with_any(name, &OF_BITNAMI)
}

/// In doubt a value counts as a credential, which costs only a look into the Secret.
fn is_credential(name: &str, value: &str, all: &Variables) -> bool {
    let name = name.to_ascii_uppercase();
    let is_named_so = CREDENTIAL_WORDS.iter().any(|word| name.contains(word)) && !name.ends_with("_AUTH_TYPE");
    is_named_so || value.contains(['@', '?']) || value.contains(all.root().secret_key.expose())
}

fn starts_with_any(name: &str, starts: &[&str]) -> bool {
    starts.iter().any(|start| name.starts_with(start))
}
