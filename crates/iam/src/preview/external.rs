//! An ExternalTenant's server, as it would be reached once a manifest is applied.

use std::net::SocketAddr;

use tenantry_api::external::ACCEPT_DEPLOYMENT;
use tenantry_runtime::{Connection, Context, Error};

use super::Supplied;
use crate::{
    Record,
    external::{check_same, connect_via},
};

/// Connects to the endpoint, or to `via` in its place, and refuses another deployment than the one that is managed.
pub async fn connect_external(cx: &Context, via: Option<SocketAddr>, secrets: &Supplied) -> Result<Connection, Error> {
    let record: Record = cx.load_record().await?.get().cloned().unwrap_or_default();
    let known = Some(record.deployment_id().to_owned()).filter(|id| !id.is_empty()).or_else(|| cx.deployment_id());
    let connection = connect_via(cx, via, secrets).await?;
    check_same(known.as_deref(), &connection.info.deployment_id, cx.tenant.annotation(ACCEPT_DEPLOYMENT))?;
    Ok(connection)
}
