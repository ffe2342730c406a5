//! Makes sure that a prefix is this deployment's alone, and lies outside it.

use serde::{Deserialize, Serialize};

use crate::{
    failure::{Failure, reason},
    layout,
    store::{Deployment, Vault, of_tenant},
};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Owner {
    format: u32,
    deployment_id: String,
    tenant: String,
}

pub async fn claim(vault: &Vault, source: &Deployment, tenant: &str) -> Result<(), Failure> {
    if vault.get(layout::OWNER).await?.is_none() {
        let owner = Owner { format: layout::FORMAT, deployment_id: source.id.clone(), tenant: tenant.into() };
        vault.create(layout::OWNER, &serde_json::to_vec(&owner).unwrap_or_default()).await?;
    }
    confirm(vault, source).await
}

/// A target with no conditional writes lets two claims pass, so this is asked again before a backup counts.
pub async fn confirm(vault: &Vault, source: &Deployment) -> Result<(), Failure> {
    let json = vault.get(layout::OWNER).await?.unwrap_or_default();
    layout::refuse_later_format(&json)?;
    let other = match serde_json::from_slice::<Owner>(&json) {
        Ok(owner) if owner.deployment_id == source.id => return Ok(()),
        Ok(owner) => format!("Tenant {:.320} (deployment {:.40})", owner.tenant, owner.deployment_id),
        Err(_) => "something else".into(),
    };
    let file = vault.key(layout::OWNER);
    let message = format!(
        "The prefix belongs to {other}. Choose another. If that owner is gone for good, delete {file:?} to take over \
         its backups, which this Tenant's retention then removes in time."
    );
    Err(Failure::lasting(reason::PREFIX_TAKEN, message))
}

/// A server has many names, so the only sure test is whether a file that is put in the target shows in the source.
pub async fn refuse_itself(vault: &Vault, source: &Deployment, bucket: &str, id: &str) -> Result<(), Failure> {
    let path = format!("{}probe-{}", layout::run(id), source.id);
    vault.put(&path, b"").await?;
    let found = source.client.get_object(bucket, &vault.key(&path), 1 << 20).await;
    vault.remove(vec![path]).await?;
    let message = "The target is this Tenant itself, so the backup would be lost with it. Choose another server.";
    found.map_err(of_tenant)?.map_or(Ok(()), |_| Err(Failure::lasting(reason::TARGET_REFUSED, message)))
}
