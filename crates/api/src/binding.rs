//! The `sts.min.io` PolicyBinding API.

use kube::CustomResource;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use serde_with::skip_serializing_none;

use crate::names;

/// The name prefix of the users in MinIO from which STS derives sessions, and of their policies.
pub const PARENT_PREFIX: &str = "tenantry-sts-";

/// Lets a ServiceAccount exchange its token for credentials that are limited to some policies.
#[skip_serializing_none]
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[kube(group = "sts.min.io", version = "v1beta1", kind = "PolicyBinding", namespaced, schema = "disabled")]
#[kube(status = "PolicyBindingStatus", derive = "Default", derive = "PartialEq")]
pub struct PolicyBindingSpec {
    /// Who gets the credentials.
    pub application: Application,
    /// Names of policies in MinIO.
    pub policies: Vec<String>,
    /// The Tenant, where the namespace has several.
    pub tenant: Option<String>,
}

/// A ServiceAccount.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Application {
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub serviceaccount: String,
}

/// What a binding grants at present. Output only.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PolicyBindingStatus {
    /// `Ready`, or one word for what is wrong.
    pub current_state: String,
    /// The cause and the remedy.
    pub message: String,
    /// The generation that was looked at.
    pub observed_generation: i64,
}

/// The PolicyBinding CRD. Its versions have one schema, so the API server converts between them by itself.
pub fn crd() -> Value {
    let version = |name: &str, storage: bool| {
        json!({
            "name": name,
            "served": true,
            "storage": storage,
            "subresources": {"status": {}},
            "additionalPrinterColumns": [
                {"name": "State", "type": "string", "jsonPath": ".status.currentState"},
                {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
                {"name": "Message", "type": "string", "jsonPath": ".status.message", "priority": 1},
            ],
            "schema": {"openAPIV3Schema": schema()},
        })
    };
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "policybindings.sts.min.io", "labels": {"app.kubernetes.io/name": names::OPERATOR}},
        "spec": {
            "group": "sts.min.io",
            "scope": "Namespaced",
            "names": {
                "kind": "PolicyBinding",
                "listKind": "PolicyBindingList",
                "plural": "policybindings",
                "singular": "policybinding",
                "shortNames": ["policybinding"],
            },
            "versions": [version("v1alpha1", false), version("v1beta1", true)],
        },
    })
}

fn schema() -> Value {
    let text = |description: &str| json!({"type": "string", "description": description});
    let number = |description: &str| json!({"type": "integer", "format": "int64", "description": description});
    let spec = json!({
        "type": "object",
        "description": "Who gets which policies.",
        "required": ["application", "policies"],
        "properties": {
            "application": {
                "type": "object",
                "description": "The ServiceAccount that gets the credentials.",
                "required": ["namespace", "serviceaccount"],
                "properties": {
                    "namespace": text("The ServiceAccount's namespace."),
                    "serviceaccount": text("The ServiceAccount's name."),
                },
            },
            "policies": {
                "type": "array",
                "description": "Names of policies in MinIO, at most 100. While one does not exist, the account gets no credentials.",
                "items": {"type": "string"},
            },
            "tenant": text("The Tenant, in the binding's namespace. Needed only where that has several."),
        },
    });
    let status = json!({
        "type": "object",
        "description": "What the binding grants at present. Output only.",
        "properties": {
            "currentState": text("Ready, or one word for what is wrong."),
            "message": text("The cause and the remedy."),
            "observedGeneration": number("The generation that was looked at."),
            "usage": {
                "type": "object",
                "nullable": true,
                "description": "Accepted for MinIO's operator, and never written.",
                "properties": {"authotizations": number("Spelled as MinIO's operator spells it.")},
            },
        },
    });
    json!({
        "type": "object",
        "description": "Lets a ServiceAccount exchange its token for temporary credentials that are limited to some policies.",
        "properties": {
            "apiVersion": text("sts.min.io/v1beta1 or sts.min.io/v1alpha1."),
            "kind": text("Always PolicyBinding."),
            "metadata": {"type": "object"},
            "spec": spec,
            "status": status,
        },
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_schema_has_every_field_of_the_types() {
        let spec = PolicyBindingSpec { tenant: Some("acme".into()), ..Default::default() };
        let binding = json!(PolicyBinding { status: Some(Default::default()), ..PolicyBinding::new("a", spec) });
        let schema = schema();
        for part in ["spec", "status"] {
            for field in binding[part].as_object().unwrap().keys() {
                assert!(schema["properties"][part]["properties"][field].is_object(), "{part}.{field}");
            }
        }
    }
}
