//! What a caller asks for, and why it can be refused.

use std::{collections::BTreeMap, num::IntErrorKind, ops::RangeInclusive, time::Duration};

use tenantry_api::names;
use tenantry_minio::Secret;

pub const AUDIENCE: &str = "sts.min.io";
/// The limit for a request's head, and again for its body. AWS takes tokens of up to 20,000 characters.
pub const MAX_BYTES: usize = 32 * 1024;
/// How long MinIO lets a session be.
pub const LIFETIMES: RangeInclusive<Duration> = Duration::from_mins(15)..=Duration::from_hours(365 * 24);
const DEFAULT_LIFETIME: Duration = Duration::from_hours(1);

/// Why a caller gets no credentials.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("send requests to /sts/<namespace> or /sts/<namespace>/<tenant>")]
    Path,
    #[error("send requests by POST")]
    Method,
    #[error("a request may have at most {MAX_BYTES} bytes")]
    TooLarge,
    #[error("{0} is missing")]
    Missing(&'static str),
    #[error("{0}")]
    Parameter(&'static str),
    #[error("the token has expired; read it from its file again for each request")]
    Expired,
    #[error("the token is not that of a ServiceAccount in this cluster, with audience {AUDIENCE}")]
    Token,
    #[error("{0}")]
    Denied(String),
    #[error("{0}")]
    PolicyTooLarge(String),
    #[error("{0}")]
    Unavailable(String),
}

#[derive(Debug, PartialEq, Eq)]
pub struct Request {
    pub namespace: String,
    pub tenant: Option<String>,
    pub token: Secret,
    pub lifetime: Duration,
}

impl Request {
    /// AWS's SDKs put the parameters in the body, and some of MinIO's in the query.
    pub fn parse(path: &str, query: &str, body: &[u8], longest: Duration) -> Result<Self, Refusal> {
        let (namespace, tenant) = target(path).ok_or(Refusal::Path)?;
        let mut parameters = BTreeMap::new();
        let given = form_urlencoded::parse(query.as_bytes()).chain(form_urlencoded::parse(body));
        for (name, value) in given.filter(|(_, value)| !value.is_empty()) {
            // Ignoring a caller's own policy would give it more than it asked for.
            if name.to_ascii_lowercase().starts_with("policy") {
                return Err(Refusal::Parameter("Policy and PolicyArns are not accepted: PolicyBindings decide"));
            }
            if parameters.insert(name, value.clone()).is_some_and(|earlier| earlier != value) {
                return Err(Refusal::Parameter("a parameter is given twice, with different values"));
            }
        }
        let required = |name: &'static str| parameters.get(name).ok_or(Refusal::Missing(name));
        if required("Action")? != "AssumeRoleWithWebIdentity" {
            return Err(Refusal::Parameter("Action must be AssumeRoleWithWebIdentity"));
        }
        if parameters.get("Version").is_some_and(|version| version != "2011-06-15") {
            return Err(Refusal::Parameter("Version must be 2011-06-15"));
        }
        let lifetime = parameters.get("DurationSeconds").map_or(Some(DEFAULT_LIFETIME), |seconds| lifetime(seconds));
        Ok(Self {
            namespace: namespace.into(),
            tenant: tenant.map(Into::into),
            token: Secret::new(required("WebIdentityToken")?.trim()),
            lifetime: lifetime.ok_or(Refusal::Parameter("DurationSeconds must be a number from 900 on"))?.min(longest),
        })
    }
}

fn lifetime(seconds: &str) -> Option<Duration> {
    match seconds.parse() {
        Ok(seconds) => Some(Duration::from_secs(seconds)).filter(|it| it >= LIFETIMES.start()),
        Err(error) => (*error.kind() == IntErrorKind::PosOverflow).then_some(Duration::MAX),
    }
}

fn target(path: &str) -> Option<(&str, Option<&str>)> {
    let rest = path.strip_prefix("/sts/")?.trim_end_matches('/');
    let (namespace, tenant) = rest.split_once('/').map_or((rest, None), |(first, second)| (first, Some(second)));
    (names::is_dns_label(namespace) && tenant.is_none_or(names::is_object_name)).then_some((namespace, tenant))
}

#[cfg(test)]
mod tests {
    use super::*;

    const FORM: &str = "Action=AssumeRoleWithWebIdentity&Version=2011-06-15&WebIdentityToken=abc%0A&RoleArn=any";

    fn parse(path: &str, query: &str, body: &[u8]) -> Result<Request, Refusal> {
        Request::parse(path, query, body, Duration::from_hours(12))
    }

    fn with(more: &str) -> Result<Request, Refusal> {
        parse("/sts/team", "", format!("{FORM}&{more}").as_bytes())
    }

    #[test]
    fn parameters_may_be_in_the_query_or_the_body() {
        let expected = || Request {
            namespace: "team".into(),
            tenant: None,
            token: Secret::new("abc"),
            lifetime: DEFAULT_LIFETIME,
        };
        assert_eq!(with("Policy="), Ok(expected()));
        assert_eq!(parse("/sts/team/", FORM, b""), Ok(expected()));
        assert_eq!(parse("/sts/team/acme/", FORM, FORM.as_bytes()).unwrap().tenant.unwrap(), "acme");
    }

    #[test]
    fn a_path_holds_only_names() {
        for path in ["/", "/sts", "/sts/", "/sts//a", "/sts/..", "/sts/a/..", "/sts/a/b/c", "/sts/a%2Fb", "/sts/A"] {
            assert_eq!(parse(path, FORM, b""), Err(Refusal::Path), "{path}");
        }
    }

    #[test]
    fn a_callers_own_policy_is_refused_wherever_it_stands() {
        for policy in ["Policy=%7B%7D", "policy=x", "%50olicy=x", "PolicyArns.member.1.arn=x", "Policy=&Policy=x"] {
            assert!(with(policy).unwrap_err().to_string().starts_with("Policy and"), "{policy}");
            assert!(parse("/sts/team", policy, FORM.as_bytes()).is_err(), "{policy}");
        }
    }

    #[test]
    fn a_long_session_is_shortened_and_not_refused() {
        let granted = |asked: &str| with(&format!("DurationSeconds={asked}")).ok().map(|it| it.lifetime.as_secs());
        assert_eq!(["899", "-1", "1h"].map(granted), [None; 3]);
        assert_eq!(granted("900"), Some(900));
        assert_eq!(["43200", "43201", "31536001", &"9".repeat(30)].map(granted), [Some(43_200); 4]);
        let shortest = *LIFETIMES.start();
        assert_eq!(Request::parse("/sts/team", FORM, b"", shortest).unwrap().lifetime, shortest);
    }

    #[test]
    fn other_mistakes_are_named() {
        let error = |form: &str| parse("/sts/team", form, b"").unwrap_err().to_string();
        assert_eq!(error("Action=AssumeRoleWithWebIdentity"), "WebIdentityToken is missing");
        assert!(error("Action=AssumeRole").starts_with("Action must"));
        assert!(error(&FORM.replace("2011", "2012")).starts_with("Version must"));
        assert!(error(&format!("{FORM}&WebIdentityToken=other")).contains("twice"));
    }
}
