//! An ExternalTenant's state, as data. No I/O.

use serde::Serialize;
use tenantry_api::{
    conditions::READY,
    external::{Endpoint, ExternalTenant, ExternalTenantStatus},
};
use tenantry_tenant::preview::Finding;

use super::summary::{is_current, problems, warnings};

#[derive(Serialize)]
pub struct ExternalSummary {
    pub namespace: String,
    pub name: String,
    pub ready: bool,
    /// None unless it is valid, since one that is not may hold a password.
    pub endpoint: Option<String>,
    pub problems: Vec<Finding>,
    pub warnings: Vec<Finding>,
    /// The object's own status, unchanged.
    pub status: ExternalTenantStatus,
}

impl From<ExternalTenant> for ExternalSummary {
    fn from(external: ExternalTenant) -> Self {
        let view = external.as_tenant();
        let mut status = view.status.clone().unwrap_or_default();
        let ready = status.condition(READY).is_some_and(|it| it.status == "True" && is_current(&view, &status));
        // Ready only repeats IAMSynced.
        status.conditions.retain(|it| it.type_ != READY);
        Self {
            namespace: view.namespace().into(),
            name: view.name().into(),
            ready,
            endpoint: Endpoint::parse(&external.spec.endpoint).ok().map(|it| it.to_string()),
            problems: problems(&view, &status),
            warnings: warnings(&view, &status),
            status: external.status.unwrap_or_default(),
        }
    }
}
