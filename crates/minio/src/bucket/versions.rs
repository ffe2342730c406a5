//! Versioning, and object lock, which rests on it.

use crate::{Client, Error, error::NO_SUCH_BUCKET, xml::Element};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Versioning {
    /// Never turned on. A bucket cannot return to this.
    Off,
    Enabled,
    /// Enabled, but for some prefixes or for folders.
    Partial,
    Suspended,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ObjectLock {
    pub enabled: bool,
    pub retention: Option<Retention>,
}

/// How long new objects are protected by default.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Retention {
    pub mode: RetentionMode,
    pub period: Period,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RetentionMode {
    Governance,
    Compliance,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Period {
    Days(u32),
    Years(u32),
}

impl Versioning {
    pub(super) fn read(mut document: Element) -> Self {
        let status = document.take_text(&["Status"]);
        document.take(&["MfaDelete"]);
        document.take(&["MFADelete"]);
        match status.as_str() {
            "Enabled" if document.has_content() => Self::Partial,
            "Enabled" => Self::Enabled,
            "Suspended" => Self::Suspended,
            _ => Self::Off,
        }
    }

    pub(super) fn write(enabled: bool) -> Element {
        Element::new("VersioningConfiguration").field("Status", if enabled { "Enabled" } else { "Suspended" })
    }
}

impl ObjectLock {
    pub(super) fn read(mut document: Element) -> Self {
        let retention = document.take(&["Rule", "DefaultRetention"]).and_then(|mut rule| {
            let compliance = rule.take_text(&["Mode"]).eq_ignore_ascii_case("COMPLIANCE");
            let mode = if compliance { RetentionMode::Compliance } else { RetentionMode::Governance };
            let period = rule.take_value(&["Days"]).map(Period::Days);
            Some(Retention { mode, period: period.or_else(|| rule.take_value(&["Years"]).map(Period::Years))? })
        });
        Self { enabled: document.take_text(&["ObjectLockEnabled"]) == "Enabled", retention }
    }

    pub(super) fn write(retention: Option<Retention>) -> Element {
        let rule = retention.map(|Retention { mode, period }| {
            let mode = if mode == RetentionMode::Compliance { "COMPLIANCE" } else { "GOVERNANCE" };
            let default = Element::new("DefaultRetention").field("Mode", mode);
            Element::new("Rule").with([match period {
                Period::Days(days) => default.field("Days", days),
                Period::Years(years) => default.field("Years", years),
            }])
        });
        Element::new("ObjectLockConfiguration").field("ObjectLockEnabled", "Enabled").with(rule)
    }
}

impl Client {
    pub async fn bucket_versioning(&self, bucket: &str) -> Result<Versioning, Error> {
        self.setting(bucket, "versioning", NO_SUCH_BUCKET).await.map(Versioning::read)
    }

    /// Enables versioning for every object, or suspends it.
    pub async fn set_bucket_versioning(&self, bucket: &str, enabled: bool) -> Result<(), Error> {
        self.set(bucket, "versioning", Some(Versioning::write(enabled))).await
    }

    pub async fn bucket_object_lock(&self, bucket: &str) -> Result<ObjectLock, Error> {
        self.setting(bucket, "object-lock", "ObjectLockConfigurationNotFoundError").await.map(ObjectLock::read)
    }

    /// Needs a bucket that was created with object lock.
    pub async fn set_bucket_retention(&self, bucket: &str, retention: Option<Retention>) -> Result<(), Error> {
        self.set(bucket, "object-lock", Some(ObjectLock::write(retention))).await
    }
}
