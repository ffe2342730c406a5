//! Small types that many parts of the API use.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

/// An object in the Tenant's namespace.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NameRef {
    /// The object's name. Empty means none.
    pub name: Option<String>,
}

impl NameRef {
    /// The name, unless the reference is empty.
    pub fn get(&self) -> Option<&str> {
        non_empty(&self.name)
    }
}

/// Labels, annotations or a node selector.
pub type StringMap = std::collections::BTreeMap<String, String>;

/// Manifests write `""` for "not set" as often as they leave a field out.
pub fn non_empty(text: &Option<String>) -> Option<&str> {
    text.as_deref().filter(|text| !text.is_empty())
}
