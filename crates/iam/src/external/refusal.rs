use tenantry_runtime::Error;

/// Why nothing is done on an ExternalTenant's server. The docs list each one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    InvalidEndpoint,
    EndpointNotAllowed,
    SecretNotFound,
    InvalidSecret,
    EndpointUnreachable,
    NotMinio,
    CredentialsRefused,
    DeploymentChanged,
    AlreadyManaged,
    ApiUnavailable,
}

impl Refusal {
    pub fn reason(self) -> &'static str {
        match self {
            Self::InvalidEndpoint => "InvalidEndpoint",
            Self::EndpointNotAllowed => "EndpointNotAllowed",
            Self::SecretNotFound => "SecretNotFound",
            Self::InvalidSecret => "InvalidSecret",
            Self::EndpointUnreachable => "EndpointUnreachable",
            Self::NotMinio => "NotMinIO",
            Self::CredentialsRefused => "CredentialsRefused",
            Self::DeploymentChanged => "DeploymentChanged",
            Self::AlreadyManaged => "AlreadyManaged",
            Self::ApiUnavailable => "ApiUnavailable",
        }
    }

    pub fn because(self, message: impl Into<String>) -> Error {
        let is_transient = matches!(self, Self::EndpointUnreachable | Self::ApiUnavailable);
        Error::External { reason: self.reason(), message: message.into(), is_transient }
    }
}
