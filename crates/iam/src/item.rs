//! The kinds of things that a Tenant declares, and what can be wrong with one.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Kind {
    Policy,
    Group,
    User,
    AccessKey,
    #[serde(rename = "LDAPBinding")]
    LdapBinding,
    Bucket,
    Tier,
    /// All the replication rules of one bucket, under its name.
    Replication,
}

impl Kind {
    /// Whether MinIO names items of this kind by an access key. Everything else names them by their Secret.
    pub(crate) fn has_credentials(self) -> bool {
        matches!(self, Self::User | Self::AccessKey)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if *self == Self::LdapBinding { f.write_str("LDAPBinding") } else { fmt::Debug::fmt(self, f) }
    }
}

/// The fixed words in `status.iam`, and in the conditions of claims. The docs list each one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reason {
    SecretNotFound,
    ConfigMapNotFound,
    ApiUnavailable,
    ApiRefused,
    LimitExceeded,
    RecordFull,
    SecretTaken,
    InvalidSecret,
    InvalidCredentials,
    InvalidName,
    InvalidPolicy,
    InvalidSetting,
    Duplicate,
    AccessKeyTaken,
    UnknownPolicy,
    UnknownGroup,
    UnknownTarget,
    DependencyPending,
    UserDisabled,
    LdapEnabled,
    LdapNotEnabled,
    NotInDirectory,
    ObjectLockMismatch,
    KmsNotConfigured,
    PolicyInUse,
    GroupInUse,
    BucketNotEmpty,
    BucketProtected,
    DeletionScheduled,
    TargetUnreachable,
    TargetRefused,
    VersioningRequired,
    TierMismatch,
    TierInUse,
    TierNotEmpty,
    Refused,
    ServerError,
    NotApplied,
    Administrator,
    LeftAsFound,
    Expired,
    UndeclaredKeys,
    Unmanaged,
    UnknownBucket,
    QuotaExceeded,
    BucketTaken,
    NotAdmitted,
    AmbiguousTenant,
    TenantNotReady,
    TenantChanged,
    BucketChanged,
    NotAllowed,
    NotLent,
    QuotaRequired,
    InvalidTemplate,
    TooLarge,
    ClaimNotBound,
    NotShared,
    ServiceAccountTaken,
    OwnAccount,
}

impl Reason {
    pub(crate) fn because(self, message: impl Into<String>) -> Problem {
        Problem { reason: self, message: message.into() }
    }

    /// Whether the cause may pass with nobody's help.
    pub(crate) fn is_transient(self) -> bool {
        matches!(self, Self::ApiUnavailable | Self::ServerError | Self::NotApplied)
    }

    /// Whether the cause may be fixed at another site or by the servers' settings, which no watch would report.
    pub(crate) fn is_remote(self) -> bool {
        matches!(self, Self::TargetUnreachable | Self::TargetRefused | Self::VersioningRequired | Self::UnknownTarget)
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::LdapEnabled => f.write_str("LDAPEnabled"),
            Self::LdapNotEnabled => f.write_str("LDAPNotEnabled"),
            Self::KmsNotConfigured => f.write_str("KMSNotConfigured"),
            _ => fmt::Debug::fmt(self, f),
        }
    }
}

/// What holds one item back. The message gives the cause and the remedy, and never an access key or a secret key.
#[derive(Clone, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[error("{reason}: {message}")]
pub struct Problem {
    pub reason: Reason,
    pub message: String,
}

pub(crate) fn require(holds: bool, reason: Reason, message: impl Into<String>) -> Result<(), Problem> {
    if holds { Ok(()) } else { Err(reason.because(message)) }
}
