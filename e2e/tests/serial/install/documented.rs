//! Every manifest in `examples/` and the manual. CONTRIBUTING.md says what a YAML block may hold.

use std::{fs, path::Path};

use tenantry_e2e::{Cluster, OtherCrd, Story, Value, json, manifests::pool};

use super::{ROOT, helm::helm};

/// API groups whose CRDs the cluster lacks. Their objects are only parsed.
const FOREIGN: [&str; 6] = [
    "argoproj.io",
    "cert-manager.io",
    "fluxcd.io",
    "gateway.networking.k8s.io",
    "operators.coreos.com",
    "route.openshift.io",
];

struct Sample {
    place: String,
    /// The chart that this holds values for.
    chart: Option<String>,
    yaml: String,
}

fn samples(path: &Path, found: &mut Vec<Sample>) {
    let name = path.strip_prefix(ROOT).unwrap().display();
    match path.extension().and_then(|extension| extension.to_str()) {
        _ if path.is_dir() => fs::read_dir(path).unwrap().for_each(|entry| samples(&entry.unwrap().path(), found)),
        Some("yaml" | "yml") => {
            found.push(Sample { place: name.to_string(), chart: None, yaml: fs::read_to_string(path).unwrap() });
        }
        Some("md") => {
            let page = fs::read_to_string(path).unwrap();
            let mut lines = page.lines().zip(1..);
            while let Some((line, number)) = lines.next() {
                let Some(info) = line.trim_start().strip_prefix("```") else { continue };
                let block = lines.by_ref().take_while(|(line, _)| line.trim() != "```");
                let yaml = block.flat_map(|(line, _)| [line, "\n"]).collect();
                if info.starts_with("yaml") || info.starts_with("yml") {
                    let chart = info.split_once(" values=").map(|(_, chart)| chart.into());
                    found.push(Sample { place: format!("{name}:{number}"), chart, yaml });
                }
            }
        }
        _ => {}
    }
}

/// Part of a Tenant, laid over a minimal one.
fn completed(part: Value) -> Value {
    let is_top = ["metadata", "scheduler", "spec"].iter().any(|key| part.get(key).is_some());
    let mut tenant = if is_top { part } else { json!({"spec": part}) };
    (tenant["apiVersion"], tenant["kind"]) = ("minio.min.io/v2".into(), "Tenant".into());
    tenant["metadata"]["name"] = tenant["metadata"].get("name").cloned().unwrap_or("acme".into());
    let given = tenant["spec"]["pools"].as_array().cloned().unwrap_or(vec![json!({})]);
    let whole = |given: Value| {
        let mut whole = pool("pool-0", 4, 1);
        whole
            .as_object_mut()
            .unwrap()
            .extend(given.as_object().unwrap().clone().into_iter().filter(|it| it.0 != "..."));
        whole
    };
    tenant["spec"]["pools"] = given.into_iter().map(whole).collect();
    tenant
}

/// A kustomization finds this repository in `tenantry`, beside itself.
fn check_kustomization(kustomization: &Value) -> Result<(), String> {
    let directory = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(ROOT, directory.path().join("tenantry")).unwrap();
    fs::write(directory.path().join("kustomization.yaml"), kustomization.to_string()).unwrap();
    Cluster::get().kubectl(&["kustomize", directory.path().to_str().unwrap()], b"").map(drop)
}

fn check_object(story: &Story, object: Value) -> Result<(), String> {
    let mut object = match object.get("apiVersion") {
        _ if !object.is_object() => return Err("neither an object nor part of a Tenant".into()),
        Some(version) if version == "kustomize.config.k8s.io/v1beta1" => return check_kustomization(&object),
        Some(_) => object,
        None => completed(object),
    };
    object["metadata"]["namespace"] = story.namespace.clone().into();
    let arguments = ["apply", "--server-side", "--force-conflicts", "--dry-run=server", "--validate=strict", "-f", "-"];
    let is_foreign = FOREIGN.iter().any(|group| object["apiVersion"].to_string().contains(&format!("{group}/")));
    match story.try_kubectl(&arguments, object.to_string().as_bytes()) {
        Err(refusal) if !(is_foreign && refusal.contains("no matches for kind")) => Err(refusal),
        _ if object["kind"] == "Tenant" => {
            let tenant = serde_json::from_value(object).map_err(|error| error.to_string())?;
            tenantry_api::validate::validate(&tenant).map(drop).map_err(|invalid| invalid.to_string())
        }
        _ => Ok(()),
    }
}

fn check(story: &Story, sample: &Sample) -> Result<(), String> {
    let parse = |yaml: &str| serde_saphyr::from_multiple::<Value>(yaml).map_err(|error| error.to_string());
    let mut objects = parse(&sample.yaml)?;
    if let Some(chart) = &sample.chart {
        objects = parse(&helm(story, &format!("template acme deploy/helm/{chart}"), &objects[0])?)?;
        // The rest of the operator's chart has tests of its own.
        objects.retain(|object| object["kind"] == "Deployment" || object["kind"] == "Tenant");
    }
    objects.into_iter().try_for_each(|object| check_object(story, object))
}

#[test]
fn every_documented_manifest_is_accepted() {
    let story = Story::begin();
    let _crds = [
        OtherCrd::install("cert-manager.io", "Certificate"),
        OtherCrd::install("monitoring.coreos.com", "ServiceMonitor"),
    ];
    let mut all = Vec::new();
    for path in ["README.md", "CONTRIBUTING.md", "docs", "examples"] {
        samples(&Path::new(ROOT).join(path), &mut all);
    }
    assert!(all.len() > 20);
    let faults = all.iter().filter_map(|it| check(&story, it).err().map(|fault| format!("{}: {fault}\n", it.place)));
    let faults: String = faults.collect();
    assert!(faults.is_empty(), "{faults}");

    for (mistake, expected) in [
        ("spec: {requestAutocert: true}", "requestAutocert"),
        ("pools: [{name: a, servers: 17, ...}]", "no erasure set fits"),
        ("mountPath: relative", "mountPath"),
        ("{apiVersion: minio.min.io/v1, kind: Tenant, metadata: {name: a}}", "no matches for kind"),
    ] {
        let fault = check(&story, &Sample { place: String::new(), chart: None, yaml: mistake.into() }).unwrap_err();
        assert!(fault.contains(expected), "{fault}");
    }
}
