//! What stands between a Tenant and being ready.

use serde::Serialize;
use tenantry_api::{names::Names, validate::Invalid};

/// What a problem asks of the user, the most urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    /// Nothing moves until a person acts.
    Stalled,
    /// It may pass by itself, or may need a person.
    Waiting,
    /// Work is under way.
    Working,
    /// Worth knowing, and no obstacle.
    Note,
}

macro_rules! reasons {
    ($($urgency:ident: $($reason:ident),+;)+) => {
        /// A condition's reason. Each is released, and has a row in `docs/troubleshooting.md`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Reason { $($($reason,)+)+ }

        impl Reason {
            #[cfg(test)]
            const ALL: &[Self] = &[$($(Self::$reason,)+)+];

            pub fn name(self) -> &'static str {
                match self { $($(Self::$reason => stringify!($reason),)+)+ }
            }

            pub fn urgency(self) -> Urgency {
                match self { $($(Self::$reason)|+ => Urgency::$urgency,)+ }
            }
        }
    };
}

reasons! {
    Stalled: InvalidSpec, InvalidEnvironment, InvalidRootCredentials, NameTaken, RecordUnreadable, ApiRefused,
        PoolMissing, PoolChanged, PoolDrained, UnknownVolumes, InvalidParity, VolumeCannotShrink, VolumeCannotGrow,
        StorageClassNotFound, PodRefused, ImagePullFailed, ServerCrashed, PreflightFailed, RestartPending,
        DecommissionFailed, CertificateInvalid, CertificateNotApproved, CertificateNotIssued,
        TakeoverMismatch, TakeoverNotApproved, KeptSecretsMissing, DeploymentGone, SourcesTooLarge, SettingsRolledBack;
    Waiting: SecretNotFound, ConfigMapNotFound, ClaimUnbound, Unschedulable, ContainerNotStarted, PodNotStopping,
        ApiUnavailable, MinioRefused, CrdMissing, KesNotReady, OtherOperatorRunning, TakeoverUnverified, ClaimsMissing,
        ClaimsInUse;
    Working: CertificatePending, Preflight, PoolJoining, Restarting, RollingRestart, ServersStarting, NotWritable,
        Decommissioning, VolumesGrowing, CertificateReloading, Hibernating, TakingOver, Restoring, RestartScheduled;
    Note: CertificateExpiring, MonitorUnavailable, PoolRemovable, SidecarsRemain, BucketWithoutService,
        ObjectRefused, PoolSuspended, SettingIgnored, DefaultRootCredentials, FieldDeprecated, ServerTooOld,
        UnknownVariable, TargetOffline, RedirectUnset, VolumesFilling;
}

#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    pub reason: Reason,
    /// The cause and the remedy.
    pub message: String,
    /// Whether it keeps the Tenant from being Ready.
    pub blocks: bool,
}

impl Reason {
    pub fn because(self, message: impl Into<String>) -> Problem {
        Problem { reason: self, message: message.into(), blocks: self.urgency() != Urgency::Note }
    }
}

impl Problem {
    pub fn stalls(&self) -> bool {
        self.reason.urgency() == Urgency::Stalled
    }
}

/// A problem, as the plugin shows it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    pub reason: String,
    /// The cause and the remedy.
    pub message: String,
}

impl From<&Problem> for Finding {
    fn from(problem: &Problem) -> Self {
        Self { reason: problem.reason.name().into(), message: problem.message.clone() }
    }
}

impl From<tenantry_pki::Error> for Problem {
    fn from(error: tenantry_pki::Error) -> Self {
        Reason::CertificateNotIssued.because(format!("{error}; check spec.certConfig"))
    }
}

impl From<Invalid> for Problem {
    fn from(invalid: Invalid) -> Self {
        Reason::InvalidSpec.because(invalid.to_string())
    }
}

impl From<tenantry_runtime::Error> for Problem {
    fn from(error: tenantry_runtime::Error) -> Self {
        use tenantry_runtime::Error;
        let reason = match error {
            Error::Foreign { .. } => Reason::NameTaken,
            Error::Record { .. } => Reason::RecordUnreadable,
            Error::TooLarge(_) => Reason::SourcesTooLarge,
            Error::NoServer(_) => Reason::NotWritable,
            _ if error.needs_a_person() => Reason::ApiRefused,
            _ => Reason::ApiUnavailable,
        };
        reason.because(error.to_string())
    }
}

/// A few of `items`, and how many more there are.
pub fn some_of(items: &[String]) -> String {
    tenantry_runtime::text::some_of(items, 4)
}

/// The command that answers a problem by annotating the Tenant.
pub fn annotate_command(names: Names<'_>, key: &str, value: &str) -> String {
    format!("kubectl -n {} annotate --overwrite tenant {} {key}={value}", names.namespace, names.tenant)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_reason_is_in_the_manual() {
        let page =
            std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/troubleshooting.md")).unwrap();
        for reason in Reason::ALL {
            assert!(page.contains(&format!("| `{}` |", reason.name())), "{reason:?} has no row");
        }
    }
}
