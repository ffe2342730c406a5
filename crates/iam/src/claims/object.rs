//! A BucketClaim or a BucketAccess, cut down to what the controller acts on.

use std::{borrow::Cow, fmt};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::ObjectReference;
use kube::{
    Api, Client,
    api::{ApiResource, DynamicObject},
};
use serde::{Deserialize, Serialize};
use tenantry_api::{
    iam::Access,
    non_empty,
    self_service::{BucketAccess, BucketAccessSpec, BucketClaim, BucketClaimSpec, ClaimGrant, names::ROTATE},
};
use tenantry_runtime::digest;

use super::{status::Status, validate::check_size};
use crate::{Problem, Reason};

/// A Tenant's namespace and qualified name, which tells an ExternalTenant from it.
pub type TenantKey = (String, String);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum ObjectKind {
    BucketClaim,
    BucketAccess,
}

impl ObjectKind {
    pub const ALL: [Self; 2] = [Self::BucketClaim, Self::BucketAccess];

    pub fn resource(self) -> ApiResource {
        match self {
            Self::BucketClaim => ApiResource::erase::<BucketClaim>(&()),
            Self::BucketAccess => ApiResource::erase::<BucketAccess>(&()),
        }
    }
}

/// Names an object. The keys of one namespace sort together.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Key {
    pub namespace: String,
    pub kind: ObjectKind,
    pub name: String,
}

impl Key {
    pub fn claim(namespace: &str, name: &str) -> Self {
        Self { namespace: namespace.into(), kind: ObjectKind::BucketClaim, name: name.into() }
    }

    /// The claim that a grant of this object names.
    pub fn granted(&self, grant: &ClaimGrant) -> Self {
        Self::claim(non_empty(&grant.namespace).unwrap_or(&self.namespace), &grant.claim)
    }

    pub fn api(&self, client: &Client) -> Api<DynamicObject> {
        Api::namespaced_with(client.clone(), &self.namespace, &self.kind.resource())
    }

    pub fn reference(&self, uid: &str) -> ObjectReference {
        let ApiResource { api_version, kind, .. } = self.kind.resource();
        ObjectReference {
            api_version: Some(api_version),
            kind: Some(kind),
            namespace: Some(self.namespace.clone()),
            name: Some(self.name.clone()),
            uid: Some(uid.into()),
            ..ObjectReference::default()
        }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} {}/{}", self.kind, self.namespace, self.name)
    }
}

#[derive(Debug, PartialEq)]
pub enum Spec {
    Claim(Box<BucketClaimSpec>),
    Access(Box<BucketAccessSpec>),
    /// It was stored under another CRD, and is left as it is.
    Undecodable,
}

#[derive(Debug, PartialEq)]
pub struct Object {
    pub uid: String,
    pub generation: Option<i64>,
    pub created_at: Timestamp,
    /// Someone's finalizer holds it, while the garbage collector may be deleting what it owns.
    pub is_deleting: bool,
    /// A digest of annotation `tenantry.dev/rotate`.
    pub rotate: Option<String>,
    pub spec: Spec,
    /// Why part of the spec was left out. What gives or takes access is always kept.
    pub fault: Option<Problem>,
}

impl Object {
    pub fn read(kind: ObjectKind, DynamicObject { metadata, data, .. }: DynamicObject) -> (Key, Self, Status) {
        let written = data.get("spec").unwrap_or_default();
        let mut fault = check_size(written).err();
        let spec = match kind {
            ObjectKind::BucketClaim => Box::<BucketClaimSpec>::deserialize(written).map(|mut spec| {
                fault.iter().for_each(|_| spec.settings = Default::default());
                Spec::Claim(spec)
            }),
            ObjectKind::BucketAccess => Box::<BucketAccessSpec>::deserialize(written).map(|mut spec| {
                spec.template.take_if(|_| fault.is_some());
                Spec::Access(spec)
            }),
        };
        let spec = spec.unwrap_or_else(|error| {
            fault = Some(Reason::InvalidSetting.because(format!("the spec cannot be read: {error}; correct it")));
            Spec::Undecodable
        });
        let object = Self {
            uid: metadata.uid.unwrap_or_default(),
            generation: metadata.generation,
            created_at: metadata.creation_timestamp.map(|time| time.0).unwrap_or_default(),
            is_deleting: metadata.deletion_timestamp.is_some(),
            rotate: metadata.annotations.as_ref().and_then(|all| all.get(ROTATE)).map(digest),
            spec,
            fault,
        };
        let status = data.get("status").and_then(|it| Status::deserialize(it).ok()).unwrap_or_default();
        let (namespace, name) = (metadata.namespace.unwrap_or_default(), metadata.name.unwrap_or_default());
        (Key { namespace, kind, name }, object, status)
    }

    pub fn claim(&self) -> Option<&BucketClaimSpec> {
        if let Spec::Claim(spec) = &self.spec { Some(spec) } else { None }
    }

    /// The credentials that the object asks for, with a claim's `secretName` spelled out.
    pub fn access(&self, key: &Key) -> Option<Cow<'_, BucketAccessSpec>> {
        match &self.spec {
            Spec::Access(spec) => Some(Cow::Borrowed(spec)),
            Spec::Claim(spec) => Some(Cow::Owned(BucketAccessSpec {
                secret_name: Some(non_empty(&spec.secret_name)?.into()),
                buckets: vec![ClaimGrant { claim: key.name.clone(), access: Access::ReadWrite, ..Default::default() }],
                ..BucketAccessSpec::default()
            })),
            Spec::Undecodable => None,
        }
    }

    /// The name of the Secret that the object asks for.
    pub fn secret_name(&self, key: &Key) -> Option<String> {
        let spec = self.access(key).filter(|spec| non_empty(&spec.service_account_name).is_none())?;
        Some(non_empty(&spec.secret_name).unwrap_or(&key.name).into())
    }

    /// The other objects that it names.
    pub fn claims(&self, key: &Key) -> Vec<Key> {
        let Spec::Access(spec) = &self.spec else { return Vec::new() };
        spec.buckets.iter().map(|grant| key.granted(grant)).collect()
    }
}

#[cfg(test)]
pub mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// An object called `namespace/name`, from the YAML of its spec and status.
    pub fn object(kind: ObjectKind, path: &str, yaml: &str) -> (Key, Object, Status) {
        let (namespace, name) = path.split_once('/').unwrap();
        let mut object: Value = serde_saphyr::from_str(yaml).unwrap();
        object["metadata"] = json!({"namespace": namespace, "name": name, "uid": path, "generation": 1});
        Object::read(kind, serde_json::from_value(object).unwrap())
    }

    #[test]
    fn a_spec_that_is_too_large_keeps_only_what_decides_access() {
        let large = "x".repeat(20_000);
        let yaml = format!("spec: {{tags: {{a: {large}}}, sharedWith: [{{namespace: b, access: Read}}]}}");
        let (_, claim, _) = object(ObjectKind::BucketClaim, "a/c", &yaml);
        assert_eq!(claim.fault.as_ref().unwrap().reason, Reason::TooLarge);
        let spec = claim.claim().unwrap();
        assert!(spec.settings.tags.is_none() && spec.shared_with.is_some());
    }
}
