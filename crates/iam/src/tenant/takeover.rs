//! The users of a Tenant that is taken over from MinIO's operator.

use tenantry_api::{TenantSpec, names::Names};
use tenantry_minio::Client;
use tenantry_runtime::{Context, Error};

use crate::{
    Declarations, Difference, Interrupted, Record, Sources, concurrent::each, declarations::Entries,
    inherited::candidates, observe, plan::StoredUser, validate::console_credentials,
};

/// Lists the users, by Secret, that differ from their Secrets and that a takeover would leave as they are. `client`
/// signs as root. Nothing is written, to MinIO or to Kubernetes.
pub async fn differing_users(cx: &Context, client: &Client) -> Result<Vec<(String, Difference)>, Interrupted> {
    let mut sources = Sources::default();
    for name in candidates(Entries::of(&cx.tenant.spec)) {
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
    let logins: Vec<_> =
        candidates(Entries::of(spec)).filter_map(|it| Some((it, console_credentials(it, sources)?))).collect();
    let found = each(&logins, |(_, credentials)| observe::user(client, credentials, false)).await?;
    let differences = found.iter().map(|user| StoredUser::difference(user.as_ref()));
    Ok(logins.iter().zip(differences).filter_map(|((secret, _), it)| Some(((*secret).clone(), it?))).collect())
}

/// Notes in the record that the Tenant was taken over, if it was.
pub async fn note_takeover(cx: &Context, record: &mut Record) -> Result<(), Error> {
    if !cx.tenant.is_external() && cx.secret(&Names::of(&cx.tenant).takeover_secret()).await?.is_some() {
        record.inherit(&Declarations::of(&cx.tenant.spec));
    }
    Ok(())
}
