//! Why a run failed, and what to do about it.

use serde::{Deserialize, Serialize};
use tenantry_minio::Error;

/// The values of [`Failure::reason`].
pub mod reason {
    pub const BACKUP_DAMAGED: &str = "BackupDamaged";
    pub const BACKUP_NOT_FOUND: &str = "BackupNotFound";
    pub const FORMAT_TOO_NEW: &str = "FormatTooNew";
    pub const INVALID_REQUEST: &str = "InvalidRequest";
    pub const MOVER_FAILED: &str = "MoverFailed";
    pub const PREFIX_TAKEN: &str = "PrefixTaken";
    pub const SOURCE_UNAVAILABLE: &str = "SourceUnavailable";
    pub const TARGET_FULL: &str = "TargetFull";
    pub const TARGET_REFUSED: &str = "TargetRefused";
    pub const TARGET_UNREACHABLE: &str = "TargetUnreachable";
    pub const TENANT_FULL: &str = "TenantFull";
    pub const VERIFICATION_FAILED: &str = "VerificationFailed";
    pub const WRONG_PASSPHRASE: &str = "WrongPassphrase";
}

/// Its text names the cause and the remedy, and holds no credential.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "camelCase")]
#[error("{message}")]
pub struct Failure {
    /// A condition's reason.
    pub reason: String,
    pub message: String,
    /// Whether another try may work with no change by a person.
    pub is_transient: bool,
}

impl Failure {
    pub(crate) fn lasting(reason: &str, message: impl Into<String>) -> Self {
        Self { reason: reason.into(), message: message.into(), is_transient: false }
    }

    pub(crate) fn transient(reason: &str, message: impl Into<String>) -> Self {
        Self { is_transient: true, ..Self::lasting(reason, message) }
    }

    pub(crate) fn damaged(id: &str, what: &str) -> Self {
        Self::lasting(reason::BACKUP_DAMAGED, format!("Backup {id} is damaged: {what}. Restore another backup."))
    }
}

/// Which of a run's two servers is meant.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Side {
    Tenant,
    Target,
}

impl Side {
    pub fn failure(self, error: &Error) -> Failure {
        match self {
            Self::Tenant => of_tenant(error),
            Self::Target => of_target(error),
        }
    }
}

pub fn is_passing(error: &Error) -> bool {
    match error {
        Error::Unreachable(cause) => !cause.contains("certificate"),
        Error::Refused { status, code, .. } => {
            !is_full(error) && (matches!(status, 408 | 429 | 500 | 502..=504) || code == "RequestTimeout")
        }
        Error::Request(_) | Error::Malformed(_) => false,
    }
}

fn is_full(error: &Error) -> bool {
    let says_so = |code: &str| code.contains("QuotaExceeded") || code.contains("StorageFull");
    matches!(error, Error::Refused { status, code, .. } if *status == 507 || says_so(code))
}

/// The client's own text calls every server MinIO. A refusal's message is left out where it may quote an access key.
pub fn cause(error: &Error) -> String {
    match error {
        Error::Refused { status: status @ (401 | 403), code, .. } => format!("{status} {code}"),
        Error::Refused { status, code, message } => format!("{status} {code}: {}", message.trim_end_matches('.')),
        Error::Request(cause) | Error::Unreachable(cause) | Error::Malformed(cause) => cause.clone(),
    }
}

fn of_tenant(error: &Error) -> Failure {
    let cause = cause(error);
    if is_full(error) {
        let message = format!("The Tenant is full ({cause}). Raise the bucket's quota, or add a pool.");
        return Failure::lasting(reason::TENANT_FULL, message);
    }
    let message = format!("A call to the Tenant's servers failed ({cause}). See the Tenant's conditions.");
    Failure { is_transient: is_passing(error), ..Failure::lasting(reason::SOURCE_UNAVAILABLE, message) }
}

fn of_target(error: &Error) -> Failure {
    let cause = cause(error);
    if is_full(error) {
        let remedy = "Make room or raise its quota, and consider keeping fewer backups. Earlier backups are unharmed.";
        return Failure::lasting(reason::TARGET_FULL, format!("The target is full ({cause}). {remedy}"));
    }
    if is_passing(error) {
        let remedy = "Check its endpoint, and that network policies let the Job reach it.";
        return Failure::transient(reason::TARGET_UNREACHABLE, format!("Cannot reach the target ({cause}). {remedy}"));
    }
    let remedy = match (error, error.code()) {
        (Error::Unreachable(_), _) => "Give the CA that signed its certificate, and an endpoint that it names.",
        (_, Some("NoSuchBucket")) => "Create the bucket, or correct its name.",
        (_, Some("InvalidAccessKeyId" | "SignatureDoesNotMatch")) => "Correct the keys in its credentials Secret.",
        (_, Some("AccessDenied")) => "Let its credentials list the bucket, and get, put and delete under the prefix.",
        _ => "Check its endpoint, region and bucket.",
    };
    Failure::lasting(reason::TARGET_REFUSED, format!("The target cannot be used ({cause}). {remedy}"))
}

/// Names a few, so that a message stays short however many there are.
pub fn some_of(names: &[impl AsRef<str>]) -> String {
    const SHOWN: usize = 3;
    let quote = |name: &str| format!("{:?}", name.chars().take(80).collect::<String>());
    let shown = names.iter().take(SHOWN).map(|name| quote(name.as_ref())).collect::<Vec<_>>().join(", ");
    match names.len().saturating_sub(SHOWN) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_fault_of_the_target_has_its_reason_and_only_outages_pass() {
        let refused = |status, code: &str| Error::Refused { status, code: code.into(), message: "key AKIA1".into() };
        for (error, reason, is_transient) in [
            (refused(507, "XMinioStorageFull"), reason::TARGET_FULL, false),
            (refused(403, "QuotaExceeded"), reason::TARGET_FULL, false),
            (refused(503, "SlowDown"), reason::TARGET_UNREACHABLE, true),
            (refused(404, "NoSuchBucket"), reason::TARGET_REFUSED, false),
            (Error::Unreachable("Connection refused".into()), reason::TARGET_UNREACHABLE, true),
            (Error::Unreachable("invalid peer certificate: UnknownIssuer".into()), reason::TARGET_REFUSED, false),
        ] {
            let failure = Side::Target.failure(&error);
            assert_eq!((failure.reason.as_str(), failure.is_transient), (reason, is_transient), "{error}");
        }
        assert!(!Side::Target.failure(&refused(403, "InvalidAccessKeyId")).message.contains("AKIA1"));
    }
}
