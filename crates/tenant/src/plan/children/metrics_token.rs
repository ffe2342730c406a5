//! The access key whose token lets Prometheus read metrics.

use tenantry_api::{StringMap, names::Names};
use tenantry_minio::Credentials;
use tenantry_runtime::{digest, random_text};

use crate::{
    keys::{METRICS_ACCESS_KEY, METRICS_SECRET_KEY, METRICS_TOKEN},
    kinds::Kind,
    plan::stage::{Action, Inputs, Output, Target},
    problem::{Problem, Reason},
    render::manifest::map,
};

pub fn grant(inputs: &Inputs<'_>, out: &mut Output) {
    let (seen, name) = (inputs.seen, inputs.names.metrics_secret());
    match stored(inputs) {
        Some(identity) if seen.servers.token_works == Some(false) && seen.is_writable() => {
            let message = format!("The token in Secret {name} can read metrics");
            out.step(Action::GrantMetrics(identity).with_event("MetricsTokenGranted", message));
        }
        Some(_) => {}
        None if seen.sources.secret(&name).is_some() => {
            let message = format!("Secret {name} holds no identity that Tenantry made; delete it");
            out.report(Reason::MonitorUnavailable.because(message));
        }
        None => match generate(inputs.names) {
            Ok(data) => out.step(Action::CreateKeptSecret { name, role: "metrics", data }),
            Err(problem) => out.report(problem),
        },
    }
}

pub fn revoke(inputs: &Inputs<'_>, out: &mut Output) {
    let secret = inputs.seen.kept_secret(&inputs.names.metrics_secret()).filter(|_| inputs.seen.is_writable());
    if let Some((identity, secret)) = stored(inputs).zip(secret) {
        out.step(Action::RevokeMetrics { access_key: identity.access_key, secret: Target::new(Kind::SECRET, secret) });
    }
}

/// The credentials in the metrics Secret, if the operator made it for this Tenant.
fn stored(&Inputs { names, seen, .. }: &Inputs<'_>) -> Option<Credentials> {
    let secret =
        seen.sources.secret(&names.metrics_secret()).filter(|it| it.made_for.as_deref() == Some(names.tenant))?;
    Some(Credentials::new(secret.text(METRICS_ACCESS_KEY)?, secret.text(METRICS_SECRET_KEY)?))
}

/// The access key is the same each time, so that a new identity takes the place of the one whose Secret was deleted.
fn generate(names: Names<'_>) -> Result<StringMap, Problem> {
    let new = Credentials::new(format!("metrics-{:.12}", digest(&(names.namespace, names.tenant))), random_text(40)?);
    Ok(map([
        (METRICS_ACCESS_KEY, &new.access_key),
        (METRICS_SECRET_KEY, new.secret_key.expose()),
        (METRICS_TOKEN, new.metrics_token().expose()),
    ]))
}
