//! The writes that a plan can ask for.

use std::{fmt, time::Duration};

use kube::api::ObjectMeta;
use serde_json::Value;
use tenantry_api::StringMap;
use tenantry_minio::Credentials;
use tenantry_pki::Subject;

use crate::kinds::Kind;

/// An object as it was seen. No action reaches a later object of the same name.
#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    pub kind: Kind,
    pub name: String,
    pub uid: Option<String>,
    /// Set where the action is right only for exactly what was seen.
    pub resource_version: Option<String>,
}

impl Target {
    pub fn new(kind: Kind, metadata: &ObjectMeta) -> Self {
        Self {
            kind,
            name: metadata.name.clone().unwrap_or_default(),
            uid: metadata.uid.clone(),
            resource_version: None,
        }
    }

    pub fn exact(kind: Kind, metadata: &ObjectMeta) -> Self {
        Self { resource_version: metadata.resource_version.clone(), ..Self::new(kind, metadata) }
    }
}

#[derive(Clone, PartialEq)]
pub enum Action {
    /// Creates an object, unless the name is taken.
    Create {
        kind: Kind,
        name: String,
        object: Value,
    },
    /// Undoes `repairs` (a JSON patch), then applies the object. `generation` is the one that was seen.
    Update {
        target: Target,
        object: Value,
        repairs: Vec<Value>,
        generation: Option<i64>,
        /// Whether this very object was applied before, so that someone else has changed it since.
        is_repair: bool,
    },
    /// Applies the object in place of what MinIO's operator wrote.
    Adopt {
        target: Target,
        object: Value,
    },
    /// Removes the status that MinIO's operator wrote.
    ClearStatus,
    /// Merges `change` into an object that is not rendered.
    Amend {
        target: Target,
        change: Value,
    },
    /// Deletes a StatefulSet and leaves its pods, if `object` is fit to take its place.
    Vacate {
        target: Target,
        object: Value,
    },
    Delete(Target),
    SetOwners {
        target: Target,
        owners: Value,
    },
    GrowClaim {
        target: Target,
        size: String,
    },
    /// Creates a Secret that lives as long as the volumes do.
    Keep {
        name: String,
        role: &'static str,
        data: StringMap,
    },
    /// Deletes one pod. With `ask`, only if that server says that quorum survives it.
    StopPod {
        target: Target,
        ask: bool,
    },
    /// Deletes pods at once.
    StopPods {
        targets: Vec<Target>,
        grace_seconds: Option<u32>,
    },
    /// Creates a CertificateSigningRequest.
    RequestCertificate {
        name: String,
        key: String,
        subject: Subject,
        lifetime: Option<Duration>,
        approve: bool,
    },
    /// Starts to drain the pool with this server argument.
    StartDrain(String),
    CancelDrain(String),
    /// Makes these credentials an identity that can read metrics and nothing else.
    GrantMetrics(Credentials),
    /// Removes that identity, and then its Secret.
    RevokeMetrics {
        access_key: String,
        secret: Target,
    },
}

/// Objects and keys stay out of logs and test output.
impl fmt::Debug for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut on = |verb: &str, target: &Target| write!(f, "{verb} {:?} {}", target.kind, target.name);
        match self {
            Self::Update { target, .. } => on("update", target),
            Self::Adopt { target, .. } => on("adopt", target),
            Self::Amend { target, .. } => on("amend", target),
            Self::Vacate { target, .. } => on("vacate", target),
            Self::Delete(target) => on("delete", target),
            Self::SetOwners { target, .. } => on("set owners of", target),
            Self::GrowClaim { target, .. } => on("grow", target),
            Self::StopPod { target, .. } => on("stop", target),
            Self::ClearStatus => f.write_str("clear the status"),
            Self::Create { kind, name, .. } => write!(f, "create {kind:?} {name}"),
            Self::Keep { name, .. } => write!(f, "create Secret {name}"),
            Self::StopPods { targets, .. } => write!(f, "stop {} pods", targets.len()),
            Self::RequestCertificate { name, .. } => write!(f, "create CertificateSigningRequest {name}"),
            Self::StartDrain(pool) => write!(f, "start draining {pool}"),
            Self::CancelDrain(pool) => write!(f, "stop draining {pool}"),
            Self::GrantMetrics(_) => f.write_str("create the metrics identity"),
            Self::RevokeMetrics { .. } => f.write_str("remove the metrics identity"),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub action: Action,
    /// The reason and message of an Event, once the action has succeeded.
    pub event: Option<(&'static str, String)>,
}

impl From<Action> for Step {
    fn from(action: Action) -> Self {
        Self { action, event: None }
    }
}

impl Action {
    /// Whether it destroys something, or sets that in motion, so that the Tenant is read again first.
    pub fn is_irreversible(&self) -> bool {
        match self {
            Self::Delete(target) => target.kind == Kind::PersistentVolumeClaim,
            // Only a rendered child has the Tenant for its controller, and it can be made again.
            Self::SetOwners { owners, .. } => owners.as_array().into_iter().flatten().any(|owner| {
                owner.get("kind").is_some_and(|kind| kind == "Tenant") && owner.get("controller").is_none()
            }),
            Self::GrowClaim { .. } | Self::StartDrain(_) | Self::StopPods { .. } | Self::RevokeMetrics { .. } => true,
            _ => false,
        }
    }

    /// Whether it writes a child that the servers do not need.
    pub fn is_dispensable(&self) -> bool {
        match self {
            Self::Create { kind, .. }
            | Self::Update { target: Target { kind, .. }, .. }
            | Self::SetOwners { target: Target { kind, .. }, .. }
            | Self::Delete(Target { kind, .. }) => kind.is_dispensable(),
            _ => false,
        }
    }

    pub fn announced(self, reason: &'static str, message: impl Into<String>) -> Step {
        Step { action: self, event: Some((reason, message.into())) }
    }
}
