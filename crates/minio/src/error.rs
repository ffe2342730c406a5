use serde::Deserialize;

/// Why a call failed. No message holds a URL, since admin URLs carry access keys.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The call could not be made as asked, and nothing was sent.
    #[error("cannot make a request to MinIO: {0}")]
    Request(String),
    /// No complete answer came. The call may or may not have taken effect.
    #[error("cannot reach MinIO: {0}")]
    Unreachable(String),
    /// MinIO answered with an error.
    #[error("MinIO answered {status} {code}: {message}")]
    Refused { status: u16, code: String, message: String },
    /// The answer was not what the protocol promises.
    #[error("cannot read MinIO's answer: {0}")]
    Malformed(String),
}

pub(crate) const NO_SUCH_BUCKET: &str = "NoSuchBucket";
/// Messages end up in Events, which hold 1 kB.
const MAX_MESSAGE_CHARS: usize = 400;
const NO_ANSWER: &str = "no answer in time";

impl Error {
    /// Whether the server took the request, and let its deadline pass.
    pub fn is_unanswered(&self) -> bool {
        matches!(self, Self::Unreachable(cause) if cause == NO_ANSWER)
    }

    /// MinIO's name for the error, such as `NoSuchBucket`.
    pub fn code(&self) -> Option<&str> {
        match self {
            Self::Refused { code, .. } => Some(code),
            _ => None,
        }
    }

    /// Whether the server as a whole is away, so that other calls would fail too.
    pub fn is_outage(&self) -> bool {
        matches!(self, Self::Unreachable(_) | Self::Refused { status: 429 | 502..=504, .. })
    }

    pub(crate) fn transport(error: reqwest::Error) -> Self {
        if error.is_builder() {
            Self::Request(root_cause(&error.without_url()))
        } else if error.is_timeout() {
            Self::Unreachable(if error.is_connect() { "connecting timed out" } else { NO_ANSWER }.into())
        } else {
            Self::Unreachable(root_cause(&error.without_url()))
        }
    }

    /// Reads an error body, which is JSON from the admin API and XML from S3.
    pub(crate) fn refusal(status: http::StatusCode, body: &[u8]) -> Self {
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Body {
            code: String,
            #[serde(default)]
            message: String,
        }
        let text = String::from_utf8_lossy(body);
        let Body { code, message } =
            serde_json::from_str(&text).ok().or_else(|| quick_xml::de::from_str(&text).ok()).unwrap_or_else(|| Body {
                code: status.canonical_reason().unwrap_or("Unknown").replace(' ', ""),
                message: "no details were given".into(),
            });
        let clip = |text: String| text.chars().take(MAX_MESSAGE_CHARS).collect();
        Self::Refused { status: status.as_u16(), code: clip(code), message: clip(message) }
    }
}

/// The outer errors of an HTTP client only name its layers; the innermost says what happened.
pub(crate) fn root_cause(mut error: &dyn std::error::Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}

#[cfg(test)]
mod tests {
    use http::StatusCode;

    use super::*;

    #[test]
    fn reads_json_xml_and_bare_refusals() {
        let json = Error::refusal(StatusCode::NOT_FOUND, br#"{"Code":"XMinioAdminNoSuchUser","Message":"gone"}"#);
        assert_eq!(json.to_string(), "MinIO answered 404 XMinioAdminNoSuchUser: gone");
        let xml = Error::refusal(StatusCode::CONFLICT, b"<Error><Code>BucketNotEmpty</Code><Key/></Error>");
        assert_eq!(xml.code(), Some("BucketNotEmpty"));
        assert!(!xml.is_outage());
        let bare = Error::refusal(StatusCode::SERVICE_UNAVAILABLE, b"");
        assert_eq!(bare.code(), Some("ServiceUnavailable"));
        assert!(bare.is_outage());
    }
}
