//! What has been read for a report, and what could not be.

use std::{collections::BTreeMap, fmt::Display};

use kube::api::{ApiResource, ListParams};
use serde::Serialize;
use serde_json::{Value, json};
use tenantry_runtime::{Doing, Error, WatchTarget, pages};

use super::{credentials::Credentials, redact};
use crate::cluster::Cluster;

#[derive(Default)]
pub struct Gathered {
    /// By path in the archive. They are not yet scrubbed.
    pub files: BTreeMap<String, Content>,
    pub gaps: Vec<Gap>,
    pub credentials: Credentials,
}

pub enum Content {
    Json(Value),
    Yaml(Value),
    Text(String),
}

#[derive(Serialize)]
pub struct Gap {
    pub what: String,
    pub why: String,
}

impl Gathered {
    pub fn note(&mut self, what: impl Display, why: impl Display) {
        self.gaps.push(Gap { what: what.to_string(), why: why.to_string() });
    }

    pub fn unless_failed<T>(&mut self, what: impl Display, read: Result<T, impl Display>) -> Option<T> {
        read.map_err(|why| self.note(what, why)).ok()
    }

    /// Adds a file with some objects, unless there are none. `own` is a container whose command line Tenantry writes.
    pub fn add_objects(&mut self, path: &str, mut objects: Vec<Value>, own: Option<&str>) {
        objects.iter_mut().for_each(|object| redact::object(object, own, &mut self.credentials));
        if !objects.is_empty() {
            self.files
                .insert(path.into(), Content::Yaml(json!({"apiVersion": "v1", "kind": "List", "items": objects})));
        }
    }
}

/// The objects that `keep` accepts, as they are stored. A kind that the cluster lacks has none.
pub async fn list(
    cluster: &Cluster,
    resource: &ApiResource,
    namespace: Option<&str>,
    params: &ListParams,
    keep: impl Fn(&Value) -> bool,
) -> Result<Vec<Value>, Error> {
    // The items of a list lack their kind.
    let complete = |object| {
        let mut object = json!(object);
        let kind = [("apiVersion".into(), json!(resource.api_version)), ("kind".into(), json!(resource.kind))];
        object.as_object_mut()?.extend(kind);
        Some(object).filter(&keep)
    };
    let api = WatchTarget(namespace).api_with(&cluster.client, resource);
    match pages::list(&api, params, complete).await.doing(|| format!("list {}", resource.plural)) {
        Err(error) if error.code() == Some(404) => Ok(Vec::new()),
        listed => listed,
    }
}

/// The text at a JSON pointer, which is empty if there is none.
pub fn text<'a>(object: &'a Value, pointer: &str) -> &'a str {
    object.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

pub fn label<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object.pointer("/metadata/labels")?.get(key)?.as_str()
}
