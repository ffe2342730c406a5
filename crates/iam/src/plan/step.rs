use serde_json::Value;
use tenantry_minio::{
    Credentials,
    bucket::Contents,
    iam::{Holder, Limits, Names},
};

use crate::validate::Setting;

/// One write to MinIO, about the item that it was planned for.
#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    PutPolicy(Value),
    RemovePolicy,

    CreateGroup,
    EnableGroup,
    RemoveGroup,

    CreateUser {
        credentials: Credentials,
        enabled: bool,
    },
    SetPassword {
        credentials: Credentials,
        enabled: bool,
    },
    /// Also sets the password, which cannot be checked while the user is disabled.
    SetStatus {
        credentials: Credentials,
        enabled: bool,
    },
    SetPolicies(Holder, Names),
    SetPoliciesWhileDisabled(Names),
    Join(String),
    Leave(String),
    RemoveUser,

    CreateKey {
        parent: String,
        credentials: Credentials,
        limits: Limits,
    },
    /// `what` names the part that differs.
    UpdateKey {
        credentials: Credentials,
        limits: Limits,
        what: &'static str,
    },
    RemoveKey,

    Bind {
        holder: Holder,
        dn: String,
        policies: Names,
    },
    Unbind {
        holder: Holder,
        dn: String,
        policies: Names,
    },

    CreateBucket {
        object_lock: bool,
    },
    Set(Setting),
    RemoveBucket(Contents),
}

impl Step {
    /// The part of the item that the step sets, or `None` if it makes or removes the whole.
    pub fn part(&self) -> Option<&'static str> {
        Some(match self {
            Self::PutPolicy(_) => "document",
            Self::EnableGroup | Self::SetStatus { .. } => "status",
            Self::SetPassword { .. } => "password",
            Self::SetPolicies(..) | Self::SetPoliciesWhileDisabled(_) | Self::Bind { .. } | Self::Unbind { .. } => {
                "policies"
            }
            Self::Join(_) | Self::Leave(_) => "groups",
            Self::UpdateKey { what, .. } => what,
            Self::Set(setting) => setting.name(),
            _ => return None,
        })
    }

    /// Whether the item's later steps go on if this one fails. A bad lifecycle rule must not keep a bucket public.
    pub fn is_independent(&self) -> bool {
        matches!(self, Self::Set(_))
    }
}
