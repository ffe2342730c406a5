//! The bundle for the Operator Lifecycle Manager.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Map, Value, json};

use crate::{
    output::{Files, HEADER},
    source::{Part, Result, Source, at, file_name, items, set, text, without_namespace},
};

const MANIFESTS: &str = "deploy/olm/manifests";
/// OLM makes these from the ClusterServiceVersion.
const IN_THE_CSV: [&str; 4] = ["Deployment", "Role", "RoleBinding", "ServiceAccount"];
const ANNOTATIONS: [(&str, &str); 6] = [
    ("operators.operatorframework.io.bundle.mediatype.v1", "registry+v1"),
    ("operators.operatorframework.io.bundle.manifests.v1", "manifests/"),
    ("operators.operatorframework.io.bundle.metadata.v1", "metadata/"),
    ("operators.operatorframework.io.bundle.package.v1", "tenantry"),
    ("operators.operatorframework.io.bundle.channels.v1", "stable"),
    ("operators.operatorframework.io.bundle.channel.default.v1", "stable"),
];

pub fn add(source: &Source, files: &mut Files) -> Result<()> {
    files.own(MANIFESTS);
    files.yaml(format!("{MANIFESTS}/tenantry.clusterserviceversion.yaml"), [&csv(source)?])?;
    let beside = source.parts(&[Part::Operator]).filter(|object| IN_THE_CSV.iter().all(|kind| object["kind"] != *kind));
    for object in source.crds.iter().chain(beside) {
        files.yaml(format!("{MANIFESTS}/{}", file_name(object)?), [&without_namespace(object)])?;
    }

    let annotations: Map<_, _> = ANNOTATIONS.iter().map(|&(key, value)| (key.into(), value.into())).collect();
    files.yaml("deploy/olm/metadata/annotations.yaml", [&json!({"annotations": annotations})])?;
    let labels = ANNOTATIONS.map(|(key, value)| format!("LABEL {key}={value}\n")).concat();
    let copies = "COPY manifests /manifests/\nCOPY metadata /metadata/\n";
    files.text("deploy/olm/bundle.Dockerfile", format!("{HEADER}FROM scratch\n\n{labels}\n{copies}"));
    Ok(())
}

fn csv(source: &Source) -> Result<Value> {
    let mut csv: Value = serde_saphyr::from_str(&source.template("csv.yaml")?)?;
    let image = at(&source.container()?, "/image")?.clone();
    let tenant = example_tenant(source)?;
    let related =
        json!([{"name": "tenantry", "image": image}, {"name": "server", "image": at(&tenant, "/spec/image")?}]);
    let examples: Vec<_> = [&tenant].into_iter().chain(items(&csv, "/metadata/annotations/alm-examples")).collect();
    let examples = serde_json::to_string_pretty(&examples)?;
    let icon =
        json!([{"mediatype": "image/svg+xml", "base64data": BASE64_STANDARD.encode(source.template("icon.svg")?)}]);
    let owned = owned(source, &csv)?;

    set(&mut csv, "/metadata/annotations", "alm-examples", examples)?;
    set(&mut csv, "/metadata/annotations", "containerImage", image)?;
    set(&mut csv, "/spec", "relatedImages", related)?;
    set(&mut csv, "/spec", "icon", icon)?;
    set(&mut csv, "/spec", "install", install(source)?)?;
    set(&mut csv, "/spec/customresourcedefinitions", "owned", owned)?;
    Ok(csv)
}

fn example_tenant(source: &Source) -> Result<Value> {
    let objects = source.manifests("examples/quickstart.yaml")?;
    let tenant = objects.iter().find(|object| object["kind"] == "Tenant");
    let mut tenant = without_namespace(tenant.ok_or("examples/quickstart.yaml has no Tenant")?);
    // The example cannot know its namespace, and must not admit every one.
    let consent = json!({"namespaceSelector": {"matchLabels": {"tenantry.dev/storage": "acme"}}});
    set(&mut tenant, "/spec", "selfService", consent)?;
    Ok(tenant)
}

fn install(source: &Source) -> Result<Value> {
    let mut deployment = source.object(Part::Operator, "Deployment")?;
    let targets =
        json!({"fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.annotations['olm.targetNamespaces']"}});
    let mut env: Vec<_> = items(&source.container()?, "/env").cloned().collect();
    env.push(json!({"name": "TENANTRY_NAMESPACES", "valueFrom": targets}));
    set(&mut deployment, "/spec/template/spec/containers/0", "env", env)?;

    let account = at(&deployment, "/spec/template/spec/serviceAccountName")?;
    let grant = |parts: &[Part]| {
        let rules: Vec<_> = source.parts(parts).flat_map(|object| items(object, "/rules")).collect();
        json!([{"serviceAccountName": account, "rules": rules}])
    };
    Ok(json!({
        "strategy": "deployment",
        "spec": {
            // OLM grants these in each target namespace, or everywhere if there is none.
            "permissions": grant(&[Part::TenantRights, Part::Operator]),
            "clusterPermissions": grant(&[Part::ClusterRights]),
            "deployments": [{
                "name": at(&deployment, "/metadata/name")?,
                "label": at(&deployment, "/metadata/labels")?,
                "spec": at(&deployment, "/spec")?,
            }],
        },
    }))
}

/// Repeats the template's entry for each version of each CRD, the stored one first, with descriptions from its schema.
fn owned(source: &Source, csv: &Value) -> Result<Vec<Value>> {
    let mut owned = Vec::new();
    for crd in &source.crds {
        let name = text(crd, "/metadata/name")?;
        let template = items(csv, "/spec/customresourcedefinitions/owned").find(|entry| entry["name"] == name);
        let template = template.ok_or(format!("templates/csv.yaml does not describe {name}"))?;
        let mut versions: Vec<_> = items(crd, "/spec/versions").collect();
        versions.sort_by_key(|version| version["storage"] != true);
        for version in versions {
            let mut entry = template.clone();
            set(&mut entry, "", "kind", text(crd, "/spec/names/kind")?)?;
            set(&mut entry, "", "version", text(version, "/name")?)?;
            for section in ["spec", "status"] {
                let schema = at(version, &format!("/schema/openAPIV3Schema/properties/{section}"))?;
                let list = format!("{section}Descriptors");
                let descriptors = items(template, &format!("/{list}")).map(|it| described(it, schema));
                set(&mut entry, "", &list, descriptors.collect::<Result<Vec<_>>>()?)?;
            }
            owned.push(entry);
        }
    }
    Ok(owned)
}

fn described(descriptor: &Value, schema: &Value) -> Result<Value> {
    let path = text(descriptor, "/path")?;
    let pointer = format!("/properties/{}/description", path.replace("[0]", "/items").replace('.', "/properties/"));
    let description = text(schema, &pointer).map_err(|_| format!("templates/csv.yaml: the CRD has no field {path}"))?;
    let mut descriptor = descriptor.clone();
    set(&mut descriptor, "", "description", description)?;
    Ok(descriptor)
}
