//! Takes from an object the values in which people write credentials, apart from those known to be harmless. No I/O.

use serde_json::{Map, Value};

use super::{
    credentials::Credentials,
    gathered::text,
    variables::{REDACTED, is_harmless},
};

/// The annotations that are kept, by the start of their keys. `last-applied-configuration` repeats a whole manifest.
const HARMLESS_ANNOTATIONS: [&str; 10] = [
    "tenantry.dev/",
    "cert-manager.io/",
    "deployment.kubernetes.io/",
    "kubectl.kubernetes.io/restartedAt",
    "meta.helm.sh/",
    "min.io/",
    "prometheus.io/",
    "pv.kubernetes.io/",
    "volume.beta.kubernetes.io/",
    "volume.kubernetes.io/",
];
/// Maps of free text: those of Secrets and ConfigMaps, an access's template, and the options of volumes.
const FREE_MAPS: [&str; 7] = ["data", "binaryData", "stringData", "template", "volumeAttributes", "options", "headers"];

/// `own` is a container whose command line Tenantry writes. The values of variables are added to `found`, since a log
/// may repeat them.
pub fn object(value: &mut Value, own: Option<&str>, found: &mut Credentials) {
    value.as_array_mut().into_iter().flatten().for_each(|item| object(item, own, found));
    let is_own = own == Some(text(value, "/name"));
    let Some(fields) = value.as_object_mut() else { return };
    fields.remove("managedFields");
    for (field, value) in fields {
        match (field.as_str(), &mut *value) {
            ("env" | "httpHeaders", Value::Array(items)) => items.iter_mut().for_each(|item| variable(item, found)),
            ("command" | "args", Value::Array(words)) if !is_own => words.fill(REDACTED.into()),
            (field, Value::Object(map)) if field.ends_with("nnotations") => {
                hide(map, |key| HARMLESS_ANNOTATIONS.iter().any(|it| key.starts_with(it)));
            }
            (field, Value::Object(map)) if FREE_MAPS.contains(&field) => hide(map, |_| false),
            ("endpoint" | "url", Value::String(url)) => hide_path(url, found),
            _ => {}
        }
        object(value, own, found);
    }
}

fn variable(item: &mut Value, found: &mut Credentials) {
    let name = text(item, "/name").to_owned();
    if let Some(value) = item.get_mut("value") {
        found.add(&name, &value.as_str().map_or_else(|| value.to_string(), String::from));
        if !is_harmless(&name) {
            *value = REDACTED.into();
        }
    }
}

fn hide(map: &mut Map<String, Value>, is_kept: impl Fn(&str) -> bool) {
    map.iter_mut().filter(|(key, value)| value.is_string() && !is_kept(key)).for_each(|it| *it.1 = REDACTED.into());
}

/// A webhook's path may be its credential.
fn hide_path(url: &mut String, found: &mut Credentials) {
    let Some((scheme, rest)) = url.split_once("://") else { return };
    let host = rest.rsplit_once('@').map_or(rest, |(_, host)| host);
    let (bare, path) = host.split_once(['/', '?']).unwrap_or((host, ""));
    if host != rest || !path.is_empty() {
        found.add("", url);
        let login = if host == rest { String::new() } else { format!("{REDACTED}@") };
        *url =
            format!("{scheme}://{login}{bare}{}", if path.is_empty() { String::new() } else { format!("/{REDACTED}") });
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn free_text_goes_and_what_explains_a_fault_stays() {
        let with = |secret: &str, managed: Option<Value>| {
            let container = |name: &str, word: &str| {
                let env = json!([
                    {"name": "MINIO_BROWSER", "value": "off"}, {"name": "ANY", "value": secret},
                    {"name": "REF", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}},
                ]);
                let probe = json!({"exec": {"command": [secret]}, "httpGet": {"httpHeaders": [{"name": "A", "value": secret}]}});
                json!({"name": name, "args": [word], "env": env, "livenessProbe": probe})
            };
            let annotations =
                json!({"kubectl.kubernetes.io/last-applied-configuration": secret, "tenantry.dev/epoch": "1"});
            let mut metadata = json!({"annotations": annotations});
            metadata.as_object_mut().unwrap().extend(managed.map(|it| ("managedFields".into(), it)));
            let pod = json!({
                "containers": [container("minio", "server"), container("side", secret)],
                "volumes": [{"csi": {"driver": "d", "volumeAttributes": {"any": secret}}}],
            });
            json!({"metadata": metadata, "data": {"key": secret}, "spec": {
                "template": {"spec": pod, "dsn": secret}, "serviceMetadata": {"consoleServiceAnnotations": {"any": secret}},
                "audit": [{"endpoint": format!("https://hooks.example/{secret}")}, {"endpoint": "https://s3.example/"}],
                "tiers": [{"endpoint": format!("https://{secret}@s3.example")}],
            }})
        };
        let (mut stored, mut found) = (with("hunter2hunter2", Some(json!([]))), Credentials::default());
        object(&mut stored, Some("minio"), &mut found);
        assert_eq!(stored, with(REDACTED, None));
        assert!(found.all().any(|it| it == "hunter2hunter2"));
    }
}
