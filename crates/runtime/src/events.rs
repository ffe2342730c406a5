//! Events. Each is an object of its own: kube's recorder would fold two messages of one reason into the
//! first.

use k8s_openapi::{
    api::core::v1::{Event, EventSource, ObjectReference},
    apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference, Time},
};
use kube::{Api, Resource, api::PostParams};
use tenantry_api::names;

use crate::{Context, Doing, Error, Owner, text::clip};

const MAX_MESSAGE_BYTES: usize = 1024;

/// Whether an Event asks for attention.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    /// Something went as it should.
    Normal,
    /// Something needs a look.
    Warning,
}

impl Context {
    /// Logs a change and records it as an Event. Call it when something happens, not on every pass.
    pub async fn event(&self, severity: Severity, reason: &str, message: &str) {
        let OwnerReference { api_version, kind, .. } = self.owner_reference();
        let object =
            ObjectReference { api_version: Some(api_version), kind: Some(kind), ..self.tenant.object_ref(&()) };
        let recorded = record_event(self.client(), object, self.worker.owner, severity, reason, message);
        if let Err(error) = self.note_terminating(recorded.await) {
            tracing::warn!("{error}");
        }
    }
}

/// Logs a change to any object, and records it as an Event in that object's namespace.
pub async fn record_event(
    client: kube::Client,
    object: ObjectReference,
    owner: Owner,
    severity: Severity,
    reason: &str,
    message: &str,
) -> Result<(), Error> {
    tracing::info!(reason, "{message}");
    let api = Api::<Event>::namespaced(client, object.namespace.as_deref().unwrap_or_default());
    let now = Time(jiff::Timestamp::now());
    let event = Event {
        metadata: ObjectMeta {
            generate_name: object.name.as_ref().map(|name| format!("{name}-")),
            ..ObjectMeta::default()
        },
        involved_object: object,
        type_: Some(format!("{severity:?}")),
        reason: Some(reason.into()),
        message: Some(clip(message, MAX_MESSAGE_BYTES)),
        source: Some(EventSource { component: Some(names::OPERATOR.into()), host: None }),
        reporting_component: Some(owner.field_manager().into()),
        first_timestamp: Some(now.clone()),
        last_timestamp: Some(now),
        count: Some(1),
        ..Event::default()
    };
    api.create(&PostParams::default(), &event).await.map(drop).doing(|| "record an Event".into())
}
