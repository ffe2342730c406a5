//! Why a workload is not adopted, and what its owner should know if it is.

use tenantry_tenant::preview::Finding;

/// The names are released, and `docs/adoption.md` lists them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Refusal {
    NotMinio,
    GatewayMode,
    FilesystemFormat,
    ServerTooOld,
    NotSettled,
    NoLogin,
    NotOnClaims,
    LayoutDiffers,
    ClaimUnsafe,
    SettingUnsupported,
    CertificateUnusable,
    ImageUnfit,
    OtherController,
    StillSynced,
    NetworkDiffers,
    NameTaken,
    ReleaseUnsafe,
    InvalidTenant,
}

impl Refusal {
    /// `message` gives the cause and the remedy.
    pub fn because(self, message: impl Into<String>) -> Finding {
        Finding { reason: format!("{self:?}"), message: message.into() }
    }
}

#[derive(Debug, Default)]
pub struct Remarks {
    pub refusals: Vec<Finding>,
    /// What is not carried over, or changes.
    pub notes: Vec<String>,
}

impl Remarks {
    pub fn refuse(&mut self, refusal: Refusal, message: impl Into<String>) {
        self.refusals.push(refusal.because(message));
    }

    pub fn note(&mut self, message: impl Into<String>) {
        self.notes.push(message.into());
    }

    /// Lets the other checks go on after a refusal, so that one run names every obstacle.
    pub fn or_refuse<T>(&mut self, outcome: Result<T, Finding>) -> Option<T> {
        outcome.map_err(|refusal| self.refusals.push(refusal)).ok()
    }
}
