//! The ServiceMonitor, and the identity whose token it carries.

use tenantry_api::{
    StringMap,
    names::{self, Names},
};
use tenantry_minio::Credentials;
use tenantry_runtime::{Error, digest, random_text};

use super::{Action, Planner, action::Target, workload::Workload};
use crate::{kinds::Kind, problem::Reason, render};

/// The key of the bearer token in the metrics Secret.
pub const TOKEN: &str = "token";
pub const ACCESS_KEY: &str = "accessKey";
const SECRET_KEY: &str = "secretKey";

impl Planner<'_> {
    pub(super) fn monitor(&mut self, workload: &Workload) {
        let name = self.names.metrics_secret();
        let secret = self.seen.sources.secret(&name);
        let is_ours = secret.is_some_and(|secret| secret.made_for.as_deref() == Some(self.names.tenant));
        let identity = secret
            .filter(|_| is_ours)
            .and_then(|it| Some(Credentials::new(it.text(ACCESS_KEY)?, it.text(SECRET_KEY)?)));
        if !self.tenant.spec.service_monitor() {
            let stored = self.seen.kept.iter().find(|kept| kept.name.as_ref() == Some(&name));
            if let Some((identity, stored)) = identity.zip(stored).filter(|_| self.is_writable()) {
                self.step(Action::RevokeMetrics {
                    access_key: identity.access_key,
                    secret: Target::new(Kind::Secret, stored),
                });
            }
            return;
        }

        match identity {
            Some(identity) if self.seen.servers.token_works == Some(false) && self.is_writable() => {
                let message = format!("The token in Secret {name} can read metrics");
                self.step(Action::GrantMetrics(identity).announced("MetricsTokenGranted", message));
            }
            Some(_) => {}
            None if secret.is_some() => self.report(
                Reason::MonitorUnavailable
                    .because(format!("Secret {name} holds no identity that Tenantry made; delete it")),
            ),
            None => {
                if let Some(data) = self.or_report(new_identity(self.names).map_err(Into::into)) {
                    self.step(Action::Keep { name, role: "metrics", data });
                }
            }
        }
        if self.seen.children.unknown_kinds.contains(&Kind::ServiceMonitor) {
            let message = "there is no ServiceMonitor, as its CRD is not installed; install the Prometheus Operator";
            return self.report(Reason::MonitorUnavailable.because(message));
        }
        let server_name = workload.certificates.files.get(names::SERVER_NAME_KEY).filter(|_| workload.settings.tls);
        self.want(
            Kind::ServiceMonitor,
            render::monitor::service_monitor(&self.tenant, server_name.map(String::as_str)),
        );
    }
}

impl Action {
    /// Whether it only sets monitoring up. Revoking a token is not among these, as that must not fail quietly.
    pub fn is_for_monitoring(&self) -> bool {
        match self {
            Self::Create { kind, .. } | Self::Update { target: Target { kind, .. }, .. } => {
                *kind == Kind::ServiceMonitor
            }
            other => matches!(other, Self::GrantMetrics(_)),
        }
    }
}

/// The access key is the same each time, so that a new identity takes the place of the one whose Secret was deleted.
fn new_identity(names: Names<'_>) -> Result<StringMap, Error> {
    let suffix: String = digest(&(names.namespace, names.tenant)).chars().take(12).collect();
    let identity = Credentials::new(format!("metrics-{suffix}"), random_text(40)?);
    let token = identity.metrics_token();
    let data = [
        (ACCESS_KEY, identity.access_key.as_str()),
        (SECRET_KEY, identity.secret_key.expose()),
        (TOKEN, token.expose()),
    ];
    Ok(data.into_iter().map(|(key, value)| (key.into(), value.into())).collect())
}
