//! The way from this machine to an ExternalTenant's server.

use std::net::{IpAddr, SocketAddr};

use clap::Args;
use tenantry_api::{
    conditions::READY,
    external::{AllowedHosts, Endpoint, ExternalTenant},
};
use tenantry_iam::preview::{Supplied, connect_external};
use tenantry_runtime::{Connection, Context, Error, Metrics};
use tenantry_tenant::preview::Finding;

use crate::{cluster::Cluster, exit::Failure};

const NOT_ALLOWED: &str = "EndpointNotAllowed";
const UNREACHABLE: &str = "EndpointUnreachable";
/// What the operator finds only after it has checked the host.
const LATER_REASONS: [&str; 7] = [
    "SecretNotFound",
    "InvalidSecret",
    UNREACHABLE,
    "NotMinIO",
    "CredentialsRefused",
    "DeploymentChanged",
    "AlreadyManaged",
];

#[derive(Args)]
pub struct Route {
    /// Reach an ExternalTenant's endpoint at this address, such as that of a port-forward
    #[arg(long, value_name = "IP:PORT")]
    pub connect_to: Option<SocketAddr>,
}

/// Whether the operator would call an endpoint. The plugin calls no other, since a manifest that is under review could
/// otherwise have it sign requests to any host.
#[derive(Debug, PartialEq)]
pub enum Permission {
    Granted(Endpoint),
    Refused(Finding),
    Unknown(Endpoint),
}

/// What can be said of the endpoint with no cluster. The error has a field's path, and what is wrong there.
pub fn endpoint(external: &ExternalTenant) -> Result<Endpoint, (&'static str, String)> {
    let server = external.server();
    let endpoint = Endpoint::parse(&server.endpoint).map_err(|fault| ("spec.endpoint", format!("it {fault}")))?;
    if server.ca_secret.is_some() && !endpoint.tls {
        return Err(("spec.caSecret", "it has no use with http; use https, or remove it".into()));
    }
    Ok(endpoint)
}

/// Goes by the operator's `--external-endpoints` if they are known, and else by what it reported of the `stored` object.
pub fn permission(
    wanted: &ExternalTenant,
    stored: Option<&ExternalTenant>,
    allowed: Option<&AllowedHosts>,
) -> Permission {
    let refused = |reason: &str, message| Permission::Refused(Finding { reason: reason.into(), message });
    let endpoint = match endpoint(wanted) {
        Ok(endpoint) => endpoint,
        Err((path, fault)) => return refused("InvalidEndpoint", format!("{path}: {fault}")),
    };
    let reported = stored.filter(|it| self::endpoint(it).as_ref() == Ok(&endpoint)).and_then(was_allowed);
    match allowed.map(|hosts| hosts.allow(&endpoint)).or(reported) {
        Some(true) => Permission::Granted(endpoint),
        Some(false) => {
            let remedy = "ask the administrator to add it";
            refused(NOT_ALLOWED, format!("--external-endpoints does not list {}; {remedy}", endpoint.authority()))
        }
        None => Permission::Unknown(endpoint),
    }
}

fn was_allowed(stored: &ExternalTenant) -> Option<bool> {
    let status = stored.status.as_ref()?;
    let ready = status.conditions.iter().find(|it| it.type_ == READY)?;
    let reason = ready.reason.as_str();
    // A call to Kubernetes can fail before the check too, and status then keeps the items of an earlier pass.
    let mut pending = status.iam.iter().flat_map(|it| it.pending.iter().flatten());
    let is_of_item = !reason.starts_with("Api") && pending.any(|it| it.reason == reason);
    let has_passed = ready.status == "True" || is_of_item || LATER_REASONS.contains(&reason);
    let is_current = ready.observed_generation == stored.metadata.generation;
    (is_current && (has_passed || reason == NOT_ALLOWED)).then_some(has_passed)
}

impl Cluster {
    /// The IAM controller's view of `external`.
    pub fn external_context(&self, external: &ExternalTenant) -> Result<Context, Failure> {
        let metrics = Metrics::new().map_err(|error| Failure::NoAnswer(error.to_string()))?;
        Ok(Context::detached_external(self.client.clone(), external, metrics))
    }
}

impl Route {
    /// The inner error is one for which the operator would stop too. It may well reach what this machine cannot.
    pub async fn connect(
        &self,
        context: &Context,
        endpoint: &Endpoint,
        secrets: &Supplied,
    ) -> Result<Result<Connection, Finding>, Failure> {
        let is_address = endpoint.host.parse::<IpAddr>().is_ok();
        if self.connect_to.is_some() && is_address {
            let message = "--connect-to needs an endpoint with a name; run this where its address can be reached";
            return Err(Failure::Usage(message.into()));
        }
        match connect_external(context, self.connect_to, secrets).await {
            Err(Error::External { reason: UNREACHABLE, message, .. }) => {
                let remedy = match self.connect_to {
                    Some(address) => format!("Check that {address} leads there"),
                    None if is_address => "If only the cluster reaches it, run this there".into(),
                    None => "If only the cluster reaches it, open a tunnel and give that with --connect-to".into(),
                };
                Err(Failure::NoAnswer(format!("the plugin calls {endpoint} from this machine: {message}. {remedy}")))
            }
            Err(Error::External { reason, message, .. }) => Ok(Err(Finding { reason: reason.into(), message })),
            other => Ok(Ok(other?)),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn nas(endpoint: &str, reported: Option<(&str, i64)>) -> ExternalTenant {
        let condition = |(reason, generation): (&str, i64)| {
            json!({
                "type": "Ready", "status": if reason == "Synced" { "True" } else { "False" }, "reason": reason, "message": "",
                "observedGeneration": generation, "lastTransitionTime": "2030-01-01T00:00:00Z",
            })
        };
        let spec = json!({"endpoint": endpoint, "credentialsSecret": {"name": "admin"}});
        let iam = json!({"pending": [{"reason": "UnknownPolicy"}, {"reason": "ApiRefused"}]});
        let status = json!({"conditions": Vec::from_iter(reported.map(condition)), "iam": iam});
        serde_json::from_value(json!({"metadata": {"generation": 2}, "spec": spec, "status": status})).unwrap()
    }

    #[test]
    fn only_an_endpoint_that_the_operator_allows_is_called() {
        let (same, other) = ("https://NAS:443/", "https://other");
        for (stored, allowed, expected) in [
            (None, Some("other, nas:443"), Some(true)),
            (None, Some("nas:9000"), Some(false)),
            (None, Some(""), Some(false)),
            (None, None, None),
            (Some(nas(same, Some(("Synced", 2)))), None, Some(true)),
            (Some(nas(same, Some(("Synced", 2)))), Some("other"), Some(false)),
            (Some(nas(same, Some(("Synced", 1)))), None, None),
            (Some(nas(same, Some((NOT_ALLOWED, 2)))), None, Some(false)),
            (Some(nas(same, Some(("DeploymentChanged", 2)))), None, Some(true)),
            (Some(nas(same, Some(("UnknownPolicy", 2)))), None, Some(true)),
            (Some(nas(same, Some(("ApiRefused", 2)))), None, None),
            (Some(nas(same, Some(("RecordUnreadable", 2)))), None, None),
            (Some(nas(same, None)), None, None),
            (Some(nas(other, Some(("Synced", 2)))), None, None),
        ] {
            let allowed = allowed.map(|hosts| hosts.parse().unwrap());
            let found = match permission(&nas("https://nas", None), stored.as_ref(), allowed.as_ref()) {
                Permission::Granted(_) => Some(true),
                Permission::Refused(_) => Some(false),
                Permission::Unknown(_) => None,
            };
            assert_eq!(found, expected, "{stored:?} {allowed:?}");
        }
    }
}
