//! Events on a Tenant. Each is an object of its own: kube's recorder would fold two messages of one reason into the
//! first.

use k8s_openapi::{
    api::core::v1::{Event, EventSource},
    apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time},
};
use kube::{Resource, api::PostParams};
use tenantry_api::names;

use crate::{Context, Doing, text::clip};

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
        tracing::info!(reason, "{message}");
        let now = Time(jiff::Timestamp::now());
        let event = Event {
            metadata: ObjectMeta { generate_name: Some(format!("{}-", self.tenant.name())), ..ObjectMeta::default() },
            involved_object: self.tenant.object_ref(&()),
            type_: Some(format!("{severity:?}")),
            reason: Some(reason.into()),
            message: Some(clip(message, MAX_MESSAGE_BYTES)),
            source: Some(EventSource { component: Some(names::OPERATOR.into()), host: None }),
            reporting_component: Some(self.field_manager().into()),
            first_timestamp: Some(now.clone()),
            last_timestamp: Some(now),
            count: Some(1),
            ..Event::default()
        };
        let created = self.api::<Event>().create(&PostParams::default(), &event).await;
        if let Err(error) = self.note_terminating(created.doing(|| "record an Event".into())) {
            tracing::warn!("{error}");
        }
    }
}
