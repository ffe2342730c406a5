//! What everything is generated from.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde_json::Value;

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The oldest Kubernetes that has everything the CRDs and the pods use.
const KUBERNETES: &str = "1.30.0";

/// What an object of `deploy/operator.yaml` is for, which decides the installs that have it.
#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    /// The operator's own namespace.
    Namespace,
    /// What runs in that namespace.
    Operator,
    /// The right to manage Tenants.
    TenantRights,
    /// The rights that no Role can give.
    ClusterRights,
    /// The right to apply the CRDs, which only `install.yaml` gives.
    CrdRights,
    /// Additions to the view, edit and admin roles.
    UserRoles,
}

pub struct Source {
    root: PathBuf,
    pub crds: Vec<Value>,
    /// `deploy/operator.yaml`, with its comments.
    pub text: String,
    objects: Vec<(Part, Value)>,
}

impl Source {
    pub fn read(root: &Path) -> Result<Self> {
        let crds = tenantry_api::installed::all_crds();
        let mut source = Self { root: root.into(), crds, text: String::new(), objects: Vec::new() };
        source.text = source.file("deploy/operator.yaml")?;
        for object in source.manifests("deploy/operator.yaml")? {
            source.objects.push((part(&object)?, leaving_crds_alone(object)));
        }
        Ok(source)
    }

    /// A file of the repository, with `$VERSION` and `$KUBERNETES` filled in.
    pub fn file(&self, path: &str) -> Result<String> {
        let text = fs::read_to_string(self.root.join(path)).map_err(|error| format!("{path}: {error}"))?;
        Ok(text.replace("$VERSION", VERSION).replace("$KUBERNETES", KUBERNETES))
    }

    pub fn template(&self, name: &str) -> Result<String> {
        self.file(&format!("crates/generate/templates/{name}"))
    }

    pub fn manifests(&self, path: &str) -> Result<Vec<Value>> {
        Ok(serde_saphyr::from_multiple(&self.file(path)?).map_err(|error| format!("{path}: {error}"))?)
    }

    pub fn parts(&self, parts: &[Part]) -> impl Iterator<Item = &Value> {
        self.objects.iter().filter(|(part, _)| parts.contains(part)).map(|(_, object)| object)
    }

    pub fn object(&self, part: Part, kind: &str) -> Result<Value> {
        let found = self.parts(&[part]).find(|object| object["kind"] == kind).cloned();
        Ok(found.ok_or(format!("deploy/operator.yaml lacks a {kind} that the installs need"))?)
    }

    pub fn container(&self) -> Result<Value> {
        at(&self.object(Part::Operator, "Deployment")?, "/spec/template/spec/containers/0").cloned()
    }

    /// [`Part::TenantRights`] for one namespace.
    pub fn roles(&self) -> Result<[Value; 2]> {
        let namespace = at(&self.object(Part::Namespace, "Namespace")?, "/metadata/name")?.clone();
        let mut role = self.object(Part::TenantRights, "ClusterRole")?;
        let mut binding = self.object(Part::TenantRights, "ClusterRoleBinding")?;
        set(&mut binding, "/roleRef", "kind", "Role")?;
        for (object, kind) in [(&mut role, "Role"), (&mut binding, "RoleBinding")] {
            set(object, "", "kind", kind)?;
            set(object, "/metadata", "namespace", namespace.clone())?;
        }
        Ok([role, binding])
    }
}

fn part(object: &Value) -> Result<Part> {
    Ok(match (text(object, "/kind")?, text(object, "/metadata/name")?) {
        ("Namespace", _) => Part::Namespace,
        ("ClusterRole" | "ClusterRoleBinding", "tenantry") => Part::TenantRights,
        ("ClusterRole" | "ClusterRoleBinding", "tenantry-cluster") => Part::ClusterRights,
        ("ClusterRole" | "ClusterRoleBinding", "tenantry-crds") => Part::CrdRights,
        ("ClusterRole", "tenantry-view" | "tenantry-edit") => Part::UserRoles,
        _ if object.pointer("/metadata/namespace").is_some() => Part::Operator,
        (kind, name) => return Err(format!("say in crates/generate/src/source.rs what {kind} {name} is for").into()),
    })
}

/// Adapts the object for the installs that bring the CRDs themselves, which all but `install.yaml` do.
fn leaving_crds_alone(mut object: Value) -> Value {
    if let Some(Value::Array(variables)) = object.pointer_mut("/spec/template/spec/containers/0/env") {
        variables.retain(|variable| variable["name"] != "TENANTRY_INSTALL_CRDS");
    }
    object
}

pub fn at<'a>(value: &'a Value, pointer: &str) -> Result<&'a Value> {
    Ok(value.pointer(pointer).ok_or(format!("an object lacks {pointer}"))?)
}

pub fn text<'a>(value: &'a Value, pointer: &str) -> Result<&'a str> {
    Ok(at(value, pointer)?.as_str().ok_or(format!("{pointer} is not a string"))?)
}

pub fn items<'a>(value: &'a Value, pointer: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    value.pointer(pointer).and_then(Value::as_array).into_iter().flatten()
}

pub fn set(value: &mut Value, parent: &str, key: &str, to: impl Into<Value>) -> Result<()> {
    let parent = value.pointer_mut(parent).and_then(Value::as_object_mut).ok_or(format!("an object lacks {parent}"))?;
    parent.insert(key.into(), to.into());
    Ok(())
}

/// Removes the object's namespace, for a tool that chooses one itself.
pub fn without_namespace(object: &Value) -> Value {
    let mut object = object.clone();
    object.get_mut("metadata").and_then(Value::as_object_mut).map(|metadata| metadata.remove("namespace"));
    object
}

/// A name for a file that holds this object alone.
pub fn file_name(object: &Value) -> Result<String> {
    Ok(format!("{}.{}.yaml", text(object, "/metadata/name")?, text(object, "/kind")?.to_lowercase()))
}
