/// How many bytes of Secrets and ConfigMaps one controller caches for one Tenant.
pub(crate) const MAX_SOURCE_BYTES: usize = 16 << 20;

/// Why a pass could not go on.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The API server refused a call, or did not answer.
    #[error("cannot {action}: {}", explain(source))]
    Kube {
        /// What was tried, such as "read Secret acme-env".
        action: String,
        /// The answer.
        source: Box<kube::Error>,
    },
    /// A name that the operator needs is taken.
    #[error(
        "{kind} {name} was not made by Tenantry for this Tenant, and is left alone; remove it, or rename the Tenant"
    )]
    Foreign {
        /// The object's kind.
        kind: String,
        /// The object's name.
        name: String,
    },
    /// A record exists, and this operator cannot act on it.
    #[error("the record in Secret {name} {problem}")]
    Record {
        /// The Secret's name.
        name: String,
        /// The cause and the remedy.
        problem: String,
    },
    /// The Secrets and ConfigMaps that a Tenant names are more than the operator holds for one.
    #[error(
        "with {0}, the Secrets and ConfigMaps that the Tenant names exceed {mib} MiB; keep in them only what it needs",
        mib = MAX_SOURCE_BYTES >> 20
    )]
    TooLarge(String),
    /// The Tenant is no longer what this pass started from.
    #[error("the Tenant changed while it was being acted on, and is looked at again")]
    Outdated,
    /// None of the Tenant's servers can be called.
    #[error("{0}")]
    NoServer(String),
    /// An ExternalTenant's server cannot, or may not, be used.
    #[error("{message}")]
    External {
        /// The condition reason.
        reason: &'static str,
        /// The cause and the remedy.
        message: String,
        /// Whether the cause may soon pass with nobody's help.
        is_transient: bool,
    },
    /// The system has no source of randomness.
    #[error("cannot get random bytes from the operating system")]
    Random,
}

impl Error {
    /// The condition reason for this error.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::Kube { .. } if self.needs_a_person() => "ApiRefused",
            Self::Kube { .. } | Self::Random | Self::Outdated => "ApiUnavailable",
            Self::Foreign { .. } => "NameTaken",
            Self::Record { .. } => "RecordUnreadable",
            Self::TooLarge(_) => "SourcesTooLarge",
            Self::NoServer(_) => "ServersNotReady",
            Self::External { reason, .. } => reason,
        }
    }

    /// Whether trying again, with nothing changed, would end the same way.
    pub fn needs_a_person(&self) -> bool {
        match self {
            Self::Kube { .. } => matches!(self.code(), Some(400 | 403 | 413 | 422)),
            Self::Foreign { .. } | Self::Record { .. } | Self::TooLarge(_) => true,
            Self::NoServer(_) | Self::External { .. } | Self::Random | Self::Outdated => false,
        }
    }

    /// Whether someone else wrote first, so that looking again is all that is needed.
    pub fn is_conflict(&self) -> bool {
        matches!(self, Self::Outdated) || self.code() == Some(409)
    }

    /// Whether the namespace is being deleted, and so takes no new object ever again.
    pub fn is_terminating(&self) -> bool {
        let mut causes = self.status().into_iter().flat_map(|status| &status.details).flat_map(|it| &it.causes);
        causes.any(|cause| cause.reason == "NamespaceTerminating")
    }

    /// The API server's HTTP status, if it answered.
    pub fn code(&self) -> Option<u16> {
        self.status().map(|status| status.code)
    }

    fn status(&self) -> Option<&kube::core::Status> {
        let Self::Kube { source, .. } = self else { return None };
        if let kube::Error::Api(status) = source.as_ref() { Some(status) } else { None }
    }
}

fn explain(error: &kube::Error) -> String {
    match error {
        kube::Error::Api(status) => status.message.clone(),
        other => other.to_string(),
    }
}

/// Says which call failed.
pub trait Doing<T> {
    /// `action` completes "cannot ...".
    fn doing(self, action: impl FnOnce() -> String) -> Result<T, Error>;
}

impl<T> Doing<T> for Result<T, kube::Error> {
    fn doing(self, action: impl FnOnce() -> String) -> Result<T, Error> {
        self.map_err(|source| Error::Kube { action: action(), source: Box::new(source) })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_its_cause_tells_a_namespace_that_is_going_from_a_right_that_is_missing() {
        let refusal = |causes| {
            let status =
                json!({"status": "Failure", "reason": "Forbidden", "code": 403, "details": {"causes": causes}});
            Err::<(), _>(kube::Error::Api(serde_json::from_value(status).unwrap())).doing(String::new).unwrap_err()
        };
        assert!(refusal(json!([{"reason": "NamespaceTerminating", "field": "metadata.namespace"}])).is_terminating());
        assert!(!refusal(json!([])).is_terminating());
    }
}
