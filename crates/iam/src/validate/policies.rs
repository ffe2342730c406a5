use std::collections::BTreeSet;

use tenantry_api::iam::{self, Access, BucketGrant, ConfigMapKey};

use super::declared::{check_name, check_unreserved};
use crate::{
    Problem, Reason, Sources, buckets,
    declarations::Origin,
    item::require,
    policy::{Document, Scope},
    sources::list_keys,
};

pub const BUILT_IN: [&str; 5] = ["consoleAdmin", "diagnostics", "readonly", "readwrite", "writeonly"];
/// Many policies can name one large key, and each is parsed and held.
const MAX_BYTES_READ: usize = 4 << 20;

#[derive(Clone, Hash)]
pub struct Policy {
    pub document: Document,
    /// The shorthand that the document stands for, if any.
    pub grants: Vec<BucketGrant>,
}

impl Policy {
    pub fn appends(&self) -> bool {
        appended(&self.grants).next().is_some()
    }
}

/// The buckets to which some of `grants` give `Append`.
pub fn appended<'a>(grants: impl IntoIterator<Item = &'a BucketGrant>) -> impl Iterator<Item = &'a String> {
    grants.into_iter().filter(|grant| grant.access == Access::Append).map(|grant| &grant.name)
}

/// `bytes_read` counts what the Tenant's policies have taken from ConfigMaps so far.
pub fn policy(
    entry: &iam::Policy,
    origin: Origin,
    sources: &Sources,
    bytes_read: &mut usize,
) -> Result<Policy, Problem> {
    let name = &entry.name;
    check_name("policy", name)?;
    check_unreserved("its name", name, origin)?;
    require(
        !BUILT_IN.contains(&name.as_str()),
        Reason::InvalidName,
        format!("policy {name} is built in and cannot be redefined; choose another name"),
    )?;
    let document = match (&entry.document, &entry.document_from, entry.buckets.as_deref().filter(|it| !it.is_empty())) {
        (Some(document), None, None) => Document::parse(&document.0, Scope::Identity),
        (None, Some(source), None) => {
            let text = read(&source.config_map_key_ref, sources)?;
            let message = format!(
                "with this one, the documents in ConfigMaps exceed {} MiB; share policies between users",
                MAX_BYTES_READ >> 20
            );
            require(*bytes_read + text.len() <= MAX_BYTES_READ, Reason::LimitExceeded, message)?;
            *bytes_read += text.len();
            Document::parse(&text.into(), Scope::Identity)
        }
        (None, None, Some(grants)) => {
            grants.iter().try_for_each(|grant| buckets::check_name(&grant.name))?;
            Document::granting(grants, &BTreeSet::new())
        }
        (None, None, None) if origin == Origin::Team => Document::confined(None),
        _ => Err("set exactly one of document, documentFrom and buckets".into()),
    };
    let document =
        if origin == Origin::Team { document.and_then(|it| Document::confined(Some(&it))) } else { document };
    let grants = entry.buckets.clone().unwrap_or_default();
    document.map(|document| Policy { document, grants }).map_err(|error| Reason::InvalidPolicy.because(error))
}

fn read<'a>(ConfigMapKey { name, key }: &ConfigMapKey, sources: &'a Sources) -> Result<&'a str, Problem> {
    let map = sources.config_map(name)?;
    map.text(key).ok_or_else(|| {
        Reason::InvalidPolicy.because(match map.data.contains_key(key) {
            true => format!("key {key} of ConfigMap {name} is not UTF-8; save the file as UTF-8"),
            false => format!("ConfigMap {name} has no key {key}; it has {}", list_keys(map)),
        })
    })
}
