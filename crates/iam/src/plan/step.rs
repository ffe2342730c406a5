use serde_json::Value;
use tenantry_minio::{
    Credentials, Tier, TierCredentials, TierPlace,
    bucket::{Contents, Destination, ReplicationRule},
    iam::{Holder, Limits, Names},
};

use crate::{buckets::Setting, record::Fingerprint};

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
    DisableUser,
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
    /// Carries the key's present policy, which MinIO would otherwise erase.
    DisableKey(Option<Value>),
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

    AddTier {
        tier: Tier,
        credentials: TierCredentials,
        /// Whether the remote place may hold objects already.
        reclaim: bool,
    },
    SetTierCredentials {
        place: TierPlace,
        credentials: TierCredentials,
    },
    RemoveTier,

    /// With no rules, MinIO removes all the bucket's targets too.
    SetRules(Vec<ReplicationRule>),
    /// Adds a target, unless it has an `arn` already, and then `rules` for it. `rule` is the id of the first.
    Connect {
        rule: String,
        arn: Option<String>,
        destination: Destination,
        credentials: Credentials,
        rules: Vec<ReplicationRule>,
    },
    SetTargetCredentials {
        rule: String,
        arn: String,
        destination: Destination,
        credentials: Credentials,
    },
    RemoveTarget(String),
}

impl Step {
    /// The part of the item that the step sets, or `None` if it makes or removes the whole.
    pub fn part(&self) -> Option<&'static str> {
        Some(match self {
            Self::PutPolicy(_) => "document",
            Self::EnableGroup | Self::SetStatus { .. } | Self::DisableUser | Self::DisableKey(_) => "status",
            Self::SetPassword { .. } => "password",
            Self::SetPolicies(..) | Self::SetPoliciesWhileDisabled(_) | Self::Bind { .. } | Self::Unbind { .. } => {
                "policies"
            }
            Self::Join(_) | Self::Leave(_) => "groups",
            Self::UpdateKey { what, .. } => what,
            Self::Set(setting) => setting.name(),
            Self::SetTierCredentials { .. } | Self::SetTargetCredentials { .. } => "credentials",
            Self::SetRules(_) => "rules",
            Self::Connect { .. } | Self::RemoveTarget(_) => "targets",
            _ => return None,
        })
    }

    /// Whether the item's later steps go on if this one fails. A bad lifecycle rule must not keep a bucket public.
    pub fn is_independent(&self) -> bool {
        matches!(
            self,
            Self::Set(_)
                | Self::SetRules(_)
                | Self::Connect { .. }
                | Self::SetTargetCredentials { .. }
                | Self::RemoveTarget(_)
        )
    }

    /// Whether the step lets MinIO do something that no later step can undo. Removals are confirmed separately.
    pub fn is_irreversible(&self) -> bool {
        match self {
            Self::Set(setting) => setting.is_irreversible(),
            Self::SetRules(rules) | Self::Connect { rules, .. } => !rules.is_empty(),
            Self::CreateBucket { object_lock } => *object_lock,
            _ => false,
        }
    }

    /// The remote place that the step sends credentials for, and their fingerprint for the record.
    pub fn sent(&self) -> Option<(String, Option<Fingerprint>)> {
        let (place, digest) = match self {
            Self::AddTier { tier: Tier { place, .. }, credentials, .. }
            | Self::SetTierCredentials { place, credentials } => (address(place), Fingerprint::of(credentials)),
            Self::Connect { arn: None, destination, credentials, .. }
            | Self::SetTargetCredentials { destination, credentials, .. } => {
                (destination.to_string(), Fingerprint::of(credentials))
            }
            _ => return None,
        };
        Some((place, Some(digest)))
    }

    pub fn remote_access_key(&self) -> Option<&str> {
        match self {
            Self::AddTier { credentials: TierCredentials::Keys(credentials), .. }
            | Self::SetTierCredentials { credentials: TierCredentials::Keys(credentials), .. }
            | Self::Connect { credentials, .. }
            | Self::SetTargetCredentials { credentials, .. } => Some(&credentials.access_key),
            _ => None,
        }
    }
}

/// How messages and the record name a place.
pub fn address(TierPlace { kind, endpoint, bucket, prefix }: &TierPlace) -> String {
    let endpoint = endpoint.as_ref().map(|it| format!("{it}/")).unwrap_or_default();
    format!("{} {endpoint}{bucket}/{prefix}", kind.name())
}
