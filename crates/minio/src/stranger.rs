//! Replies from an address at which anything may listen. Only MinIO's own words may reach an error's message.

use http::{HeaderMap, StatusCode};

use crate::{Client, Error};

/// MinIO sets it before any handler runs. `Server` would not do, since proxies replace that.
const REQUEST_ID: &str = "x-amz-request-id";
const BAD_CERTIFICATE: &str = "invalid peer certificate: ";

impl Client {
    /// Takes any reply that is a redirect, or lacks MinIO's request ID, for an error that tells only its HTTP status.
    pub fn expecting_only_minio(&self) -> Self {
        Self { expects_only_minio: true, ..self.clone() }
    }

    pub(crate) fn check_origin(&self, status: StatusCode, headers: &HeaderMap) -> Result<(), Error> {
        let code = status.as_u16();
        match Error::refusal(status, b"") {
            _ if !self.expects_only_minio => Ok(()),
            _ if status.is_redirection() => {
                Err(Error::Malformed(format!("it is a redirect (HTTP {code}), which is never followed")))
            }
            _ if headers.contains_key(REQUEST_ID) => Ok(()),
            bare if bare.is_outage() => Err(Error::Unreachable(format!("a proxy answered HTTP {code}"))),
            _ => Err(Error::Malformed(format!("it is HTTP {code} with no X-Amz-Request-Id, so it is not MinIO's"))),
        }
    }

    /// Leaves out what a refused certificate says, such as the names that it is for.
    pub(crate) fn transport_error(&self, error: reqwest::Error) -> Error {
        match Error::transport(error) {
            Error::Unreachable(ref cause)
                if self.expects_only_minio
                    && let Some((_, fault)) = cause.split_once(BAD_CERTIFICATE) =>
            {
                let fault = fault.split([';', ':', '(', '{']).next().unwrap_or_default();
                Error::Unreachable(format!("{BAD_CERTIFICATE}{}", fault.trim()))
            }
            other => other,
        }
    }
}
