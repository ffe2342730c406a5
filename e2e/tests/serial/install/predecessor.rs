//! The CRDs as MinIO's operator leaves them.

use tenantry_e2e::{Value, json, upstream};

use super::{kubectl, list, parse, read};

/// The real ones if they are at hand, or else ours with no metadata and without `spec.hibernate`.
fn crds() -> Vec<Value> {
    if let Some(directory) = upstream("crds") {
        let files = ["minio.min.io_tenants.yaml", "sts.min.io_policybindings.yaml"];
        return files.iter().flat_map(|file| parse(&std::fs::read_to_string(directory.join(file)).unwrap())).collect();
    }
    let mut crds = parse(&read("deploy/kustomize/crds/generated.yaml"));
    crds.retain(|crd| crd["spec"]["group"] != "tenantry.dev");
    for crd in &mut crds {
        crd["metadata"] = json!({"name": crd["metadata"]["name"]});
        let spec = &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"];
        spec["properties"].as_object_mut().unwrap().remove("hibernate");
    }
    crds
}

/// Puts them in the place of ours, with the label by which OLM claims a CRD.
pub fn install_crds() -> Vec<Value> {
    let mut crds = crds();
    for crd in &mut crds {
        crd["metadata"]["labels"] = json!({"operators.coreos.com/minio-operator.minio-operator": ""});
    }
    kubectl(&["replace", "--field-manager", "predecessor", "--filename", "-"], &list(&crds));
    assert!(!crds_are_ours());
    crds
}

pub fn crds_are_ours() -> bool {
    let field = "{.spec.versions[0].schema.openAPIV3Schema.properties.spec.properties.hibernate.type}";
    kubectl(&["get", "crd", "tenants.minio.min.io", "--output", &format!("jsonpath={field}")], "") == "boolean"
}
