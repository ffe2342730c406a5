//! What an ExternalTenant needs beyond a Tenant's controller: a way to its server, and the right to manage that.

mod connection;
mod deployments;
mod election;
mod refusal;

pub use connection::{Target, ca, confirm_deployment, connect, connect_via};
pub use deployments::Deployments;
pub use election::check_same;
pub(crate) use refusal::Refusal;
use tenantry_runtime::{Connection, Context};

use crate::{Interrupted, OwnAccount};

/// What the operator must leave alone on the context's server. On a Tenant's it signs as root, and that is nothing.
pub async fn own_account(cx: &Context, connection: &Connection) -> Result<OwnAccount, Interrupted> {
    if cx.external_server().is_none() {
        return Ok(OwnAccount::default());
    }
    OwnAccount::find(&connection.client, &connection.info).await.map_err(|error| match error.code() {
        Some("AccessDenied") => Refusal::CredentialsRefused
            .because(
                "MinIO does not tell the account where its own rights come from, so nothing is changed; allow it \
                 admin:GetUser, admin:GetGroup and admin:ExportIAM",
            )
            .into(),
        _ => Interrupted::Server(error),
    })
}
