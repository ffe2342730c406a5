//! The writes that a plan can ask for.

use std::{fmt, time::Duration};

use k8s_openapi::api::core::v1::Pod;
use kube::api::ObjectMeta;
use serde_json::Value;
use tenantry_api::{StringMap, names::Names};
use tenantry_minio::{Configuration, Credentials};
use tenantry_pki::Subject;

use crate::kinds::Kind;

/// An object as it was seen. Its UID keeps an action from reaching a later object of the same name.
#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    pub kind: Kind,
    pub name: String,
    pub uid: Option<String>,
    /// Set if the action must fail once the object has changed.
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
    /// Sends the JSON patch `repairs`, which undoes edits by hand, and then applies the object.
    /// `generation` is the one that was seen.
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
    Patch {
        target: Target,
        change: Value,
    },
    /// Deletes a StatefulSet and orphans its pods, if the API server would accept `object`. The next pass creates that.
    Replace {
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
    /// Like [`Self::GrowClaim`], but the spec does not ask for this size, so a refusal leaves the Tenant Ready.
    AutoGrowClaim {
        target: Target,
        size: String,
        /// How full the pool is, for the message of a refusal.
        state: String,
    },
    /// Creates a Secret that lives as long as the volumes do.
    CreateKeptSecret {
        name: String,
        role: &'static str,
        data: StringMap,
    },
    /// Deletes one pod. With `checks_quorum`, that server must first say that quorum survives its loss.
    StopPod {
        target: Target,
        checks_quorum: bool,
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
    /// Stores an audit target's settings in MinIO.
    Configure(Configuration),
    RemoveConfiguration(String),
    /// Makes these credentials an identity that can read metrics and nothing else.
    GrantMetrics(Credentials),
    /// Removes that identity, and then its Secret.
    RevokeMetrics {
        access_key: String,
        secret: Target,
    },
}

/// It prints only names, so that objects and keys stay out of logs and test output.
impl fmt::Debug for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut on = |verb: &str, target: &Target| write!(f, "{verb} {:?} {}", target.kind, target.name);
        match self {
            Self::Update { target, .. } => on("update", target),
            Self::Adopt { target, .. } => on("adopt", target),
            Self::Patch { target, .. } => on("patch", target),
            Self::Replace { target, .. } => on("replace", target),
            Self::Delete(target) => on("delete", target),
            Self::SetOwners { target, .. } => on("set owners of", target),
            Self::GrowClaim { target, .. } | Self::AutoGrowClaim { target, .. } => on("grow", target),
            Self::StopPod { target, .. } => on("stop", target),
            Self::ClearStatus => f.write_str("clear the status"),
            Self::Create { kind, name, .. } => write!(f, "create {kind:?} {name}"),
            Self::CreateKeptSecret { name, .. } => write!(f, "create Secret {name}"),
            Self::StopPods { targets, .. } => write!(f, "stop {} pods", targets.len()),
            Self::RequestCertificate { name, .. } => write!(f, "create CertificateSigningRequest {name}"),
            Self::StartDrain(pool) => write!(f, "start draining {pool}"),
            Self::CancelDrain(pool) => write!(f, "stop draining {pool}"),
            Self::Configure(configuration) => write!(f, "set {configuration:?}"),
            Self::RemoveConfiguration(target) => write!(f, "remove {target}"),
            Self::GrantMetrics(_) => f.write_str("create the metrics identity"),
            Self::RevokeMetrics { .. } => f.write_str("remove the metrics identity"),
        }
    }
}

/// The reason and the message of an Event.
pub type Event = (&'static str, String);

#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub action: Action,
    /// It is recorded once the action has succeeded.
    pub event: Option<Event>,
}

impl Step {
    /// Deletes a pod, so that its StatefulSet makes it again from the current template.
    pub fn replace_pod(pod: &Pod, checks_quorum: bool, why: &str) -> Self {
        let target = Target::new(Kind::POD, &pod.metadata);
        let message = format!("Replacing pod {}: {why}", target.name);
        Action::StopPod { target, checks_quorum }.with_event("PodReplaced", message)
    }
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
            Self::Delete(target) => target.kind == Kind::CLAIM,
            // An owner reference gets the object deleted with the Tenant. One with `controller` is a child's, which is
            // harmless.
            Self::SetOwners { owners, .. } => owners.as_array().into_iter().flatten().any(|owner| {
                owner.get("kind").is_some_and(|kind| kind == "Tenant") && owner.get("controller").is_none()
            }),
            Self::GrowClaim { .. }
            | Self::AutoGrowClaim { .. }
            | Self::RemoveConfiguration(_)
            | Self::StartDrain(_)
            | Self::StopPods { .. }
            | Self::RevokeMetrics { .. } => true,
            _ => false,
        }
    }

    /// Whether it does no harm if what it was planned from is out of date. A write that the API server makes conditional
    /// on that is such, and so is clearing up after a certificate's request.
    pub fn suits_cached_reads(&self, names: Names<'_>) -> bool {
        match self {
            Self::Create { .. }
            | Self::Update { .. }
            | Self::CreateKeptSecret { .. }
            | Self::RequestCertificate { .. } => true,
            Self::Delete(Target { kind, name, .. }) => {
                *kind == Kind::SIGNING_REQUEST || (*kind, name) == (Kind::SECRET, &names.request_secret())
            }
            _ => false,
        }
    }

    /// The kind of child that it creates, updates or deletes.
    pub fn child_kind(&self) -> Option<Kind> {
        match self {
            Self::Create { kind, .. }
            | Self::Update { target: Target { kind, .. }, .. }
            | Self::SetOwners { target: Target { kind, .. }, .. }
            | Self::Delete(Target { kind, .. }) => Some(*kind),
            _ => None,
        }
    }

    /// Whether it only sets monitoring up. Revoking a token is not among these, as that must not fail quietly.
    pub fn is_for_monitoring(&self) -> bool {
        match self {
            Self::Create { kind, .. } | Self::Update { target: Target { kind, .. }, .. } => {
                *kind == Kind::SERVICE_MONITOR
            }
            other => matches!(other, Self::GrantMetrics(_)),
        }
    }

    pub fn with_event(self, reason: &'static str, message: impl Into<String>) -> Step {
        Step { action: self, event: Some((reason, message.into())) }
    }
}
