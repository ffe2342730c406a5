use serde_json::Value;
use tenantry_api::iam::{self, ConfigMapKey};

use super::{buckets, check_name};
use crate::{
    Problem, Reason, Sources,
    item::require,
    policy::{Document, Scope},
    sources::list_keys,
};

pub const BUILT_IN: [&str; 5] = ["consoleAdmin", "diagnostics", "readonly", "readwrite", "writeonly"];

#[derive(Clone, Hash)]
pub struct Policy {
    pub document: Document,
}

pub fn policy(entry: &iam::Policy, sources: &Sources) -> Result<Policy, Problem> {
    let name = &entry.name;
    check_name("policy", name)?;
    require(
        !BUILT_IN.contains(&name.as_str()),
        Reason::InvalidName,
        format!("policy {name} is built in and cannot be redefined; choose another name"),
    )?;
    let document = match (&entry.document, &entry.document_from, entry.buckets.as_deref().filter(|it| !it.is_empty())) {
        (Some(document), None, None) => Document::parse(&document.0, Scope::Identity),
        (None, Some(source), None) => Document::parse(&read(&source.config_map_key_ref, sources)?, Scope::Identity),
        (None, None, Some(grants)) => {
            grants.iter().try_for_each(|grant| buckets::check_name(&grant.name))?;
            Document::granting(grants)
        }
        _ => Err("set exactly one of document, documentFrom and buckets".into()),
    };
    document.map(|document| Policy { document }).map_err(|error| Reason::InvalidPolicy.because(error))
}

fn read(ConfigMapKey { name, key }: &ConfigMapKey, sources: &Sources) -> Result<Value, Problem> {
    let map = sources.config_map(name)?;
    map.text(key).map(Value::from).ok_or_else(|| {
        Reason::InvalidPolicy.because(match map.data.contains_key(key) {
            true => format!("key {key} of ConfigMap {name} is not UTF-8; save the file as UTF-8"),
            false => format!("ConfigMap {name} has no key {key}; it has {}", list_keys(map)),
        })
    })
}
