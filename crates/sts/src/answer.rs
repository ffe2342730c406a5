//! Answers, in the XML of AWS's STS. None repeats what the caller sent in a parameter.

use http::{HeaderValue, Response, StatusCode, header};
use quick_xml::escape::escape;
use tenantry_api::binding::Application;
use tenantry_minio::Session;

use crate::request::{AUDIENCE, Refusal};

const XMLNS: &str = "https://sts.amazonaws.com/doc/2011-06-15/";

impl Refusal {
    /// SDKs retry on 503, and on nothing else here.
    fn class(&self) -> (StatusCode, &'static str) {
        match self {
            Self::Path => (StatusCode::NOT_FOUND, "NotFound"),
            Self::Method => (StatusCode::METHOD_NOT_ALLOWED, "MethodNotAllowed"),
            Self::TooLarge => (StatusCode::PAYLOAD_TOO_LARGE, "RequestEntityTooLarge"),
            Self::Missing(_) => (StatusCode::BAD_REQUEST, "MissingParameter"),
            Self::Parameter(_) => (StatusCode::BAD_REQUEST, "InvalidParameterValue"),
            Self::Expired => (StatusCode::BAD_REQUEST, "ExpiredTokenException"),
            Self::Token => (StatusCode::BAD_REQUEST, "InvalidIdentityToken"),
            Self::Denied(_) => (StatusCode::FORBIDDEN, "AccessDenied"),
            Self::PolicyTooLarge(_) => (StatusCode::BAD_REQUEST, "PackedPolicyTooLarge"),
            Self::Unavailable(_) => (StatusCode::SERVICE_UNAVAILABLE, "ServiceUnavailable"),
        }
    }
}

pub fn refused(refusal: &Refusal) -> Response<String> {
    let (status, code) = refusal.class();
    let fault = if status.is_server_error() { "Receiver" } else { "Sender" };
    let error = elements([("Type", fault), ("Code", code), ("Message", &refusal.to_string())]);
    respond(status, "ErrorResponse", &format!("<Error>{error}</Error>"))
}

pub fn granted(account: &Application, session: &Session) -> Response<String> {
    let subject = format!("system:serviceaccount:{}:{}", account.namespace, account.serviceaccount);
    let credentials = elements([
        ("AccessKeyId", &session.credentials.access_key),
        ("SecretAccessKey", session.credentials.secret_key.expose()),
        ("SessionToken", session.token.expose()),
        ("Expiration", &session.expiration),
    ]);
    // Some SDKs read the user's ARN without asking whether there is one.
    let user = elements([("Arn", &format!("arn:minio:sts:::{subject}")), ("AssumedRoleId", &subject)]);
    let about = elements([("SubjectFromWebIdentityToken", &subject), ("Audience", AUDIENCE)]);
    let result = format!(
        "<AssumeRoleWithWebIdentityResult><Credentials>{credentials}</Credentials>\
         <AssumedRoleUser>{user}</AssumedRoleUser>{about}</AssumeRoleWithWebIdentityResult>"
    );
    respond(StatusCode::OK, "AssumeRoleWithWebIdentityResponse", &result)
}

fn elements<const N: usize>(fields: [(&str, &str); N]) -> String {
    fields.map(|(name, text)| format!("<{name}>{}</{name}>", escape(text))).concat()
}

fn respond(status: StatusCode, root: &str, content: &str) -> Response<String> {
    let mut response = Response::new(format!("<{root} xmlns=\"{XMLNS}\">{content}</{root}>\n"));
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("text/xml"));
    response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_add_elements_to_an_answer() {
        let answer = refused(&Refusal::Denied("policy </Message>&".into()));
        assert_eq!(answer.status(), 403);
        assert!(answer.body().contains("<Code>AccessDenied</Code><Message>policy &lt;/Message&gt;&amp;</Message>"));
    }
}
