//! Compares the users of a Tenant that awaits its takeover with their Secrets.

use tenantry_api::TenantSpec;
use tenantry_minio::Client;
use tenantry_runtime::Context;

use crate::{
    Difference, Interrupted, Sources, concurrent::each, inherited::candidates, observe, plan::StoredUser,
    validate::console_credentials,
};

/// Lists the users, by Secret, that differ from their Secrets and that a takeover would leave as they are. `client`
/// signs as root. Nothing is written, to MinIO or to Kubernetes.
pub async fn differing_users(cx: &Context, client: &Client) -> Result<Vec<(String, Difference)>, Interrupted> {
    let mut sources = Sources::default();
    for name in candidates(&cx.tenant.spec) {
        if let Some(secret) = cx.secret(name).await? {
            sources.add_secret(name, (*secret).clone());
        }
    }
    differing_users_in(&cx.tenant.spec, &sources, client).await.map_err(Interrupted::Server)
}

/// [`differing_users`], with the Secrets at hand.
pub async fn differing_users_in(
    spec: &TenantSpec,
    sources: &Sources,
    client: &Client,
) -> Result<Vec<(String, Difference)>, tenantry_minio::Error> {
    let logins: Vec<_> = candidates(spec).filter_map(|it| Some((it, console_credentials(it, sources)?))).collect();
    let found = each(&logins, |(_, credentials)| observe::user(client, credentials, false)).await?;
    let differences = found.iter().map(|user| StoredUser::difference(user.as_ref()));
    Ok(logins.iter().zip(differences).filter_map(|((secret, _), it)| Some(((*secret).clone(), it?))).collect())
}
