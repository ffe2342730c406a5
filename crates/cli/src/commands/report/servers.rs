//! Gathers what the servers say of themselves.

use std::{collections::BTreeSet, time::Duration};

use serde_json::{Map, Value, json};
use tenantry_api::Tenant;
use tenantry_minio::{Drive, Info, Server};
use tenantry_runtime::{Connection, Owner};

use super::{
    gathered::{Content, Gathered},
    variables::{REDACTED, is_harmless},
};
use crate::{cluster::Cluster, exit::Failure, external::Route, target::Target};

/// MinIO takes up to 40 seconds to answer while a peer hangs.
const DEADLINE: Duration = Duration::from_secs(90);
const EXPORT_DEADLINE: Duration = Duration::from_secs(30);

/// Returns the releases that the servers run.
pub async fn gather(
    cluster: &Cluster,
    target: &Target,
    tenant: &Tenant,
    route: &Route,
    out: &mut Gathered,
) -> BTreeSet<String> {
    let connect = async {
        match target {
            Target::Tenant(_) => Ok(cluster.context(tenant, Owner::Iam)?.connect().await?),
            Target::External(_) => cluster.reach(target, route).await.map(|(_, connection)| connection),
        }
    };
    let silent = |_| Err(Failure::TimedOut("no server answered in time".into()));
    let connection = tokio::time::timeout(DEADLINE, connect).await.unwrap_or_else(silent);
    let Some(Connection { client, info, .. }) = out.unless_failed("the servers' info", connection) else {
        return BTreeSet::new();
    };
    out.files.insert("server-info.json".into(), Content::Json(describe(&info)));
    out.credentials.add("accessKey", &client.credentials().access_key);
    out.credentials.add("secretKey", client.credentials().secret_key.expose());

    // The server also knows the keys that were made by hand, which no Secret has.
    let exports = async { Ok::<_, Failure>((client.inventory().await?, client.export_iam().await?)) };
    let late = |_| Err(Failure::TimedOut("the server did not list them in time".into()));
    let exports = tokio::time::timeout(EXPORT_DEADLINE, exports).await.unwrap_or_else(late);
    if let Some((inventory, export)) =
        out.unless_failed("the keys that were made by hand, to search the logs for", exports)
    {
        let keys = export.access_keys.values().map(|key| &key.secret_key);
        inventory.users.values().chain(keys).for_each(|key| out.credentials.add("secretKey", key.expose()));
        export.access_keys.keys().for_each(|name| out.credentials.add("accessKey", name));
    }
    info.servers.into_iter().map(|server| server.version).filter(|it| !it.is_empty()).collect()
}

fn describe(info: &Info) -> Value {
    let drive = |it: &Drive| {
        json!({
            "endpoint": it.endpoint, "state": it.state, "healing": it.healing, "pool": it.pool_index, "set": it.set_index,
            "index": it.disk_index, "totalBytes": it.total_space, "usedBytes": it.used_space, "availableBytes": it.available_space,
        })
    };
    let server = |it: &Server| {
        let variable =
            |(name, value): (&String, &String)| (name.clone(), json!(if is_harmless(name) { value } else { REDACTED }));
        json!({
            "endpoint": it.endpoint, "state": it.state, "version": it.version, "uptimeSeconds": it.uptime, "network": it.network,
            "variables": Map::from_iter(it.variables.iter().map(variable)), "drives": Vec::from_iter(it.drives.iter().map(drive)),
        })
    };
    let backend = &info.backend;
    json!({
        "mode": info.mode, "deploymentID": info.deployment_id, "region": info.region, "usedBytes": info.usage_bytes,
        "objects": info.objects, "ldap": info.services.has_ldap(), "kms": info.services.has_kms(),
        "backend": {
            "type": backend.kind, "onlineDrives": backend.online_drives, "offlineDrives": backend.offline_drives,
            "parity": backend.parity, "sets": backend.sets, "drivesPerSet": backend.drives_per_set,
        },
        "servers": Vec::from_iter(info.servers.iter().map(server)),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variable_that_minio_shows_is_still_redacted_unless_it_is_harmless() {
        let variables = json!({"MINIO_BROWSER": "off", "MINIO_NOTIFY_MYSQL_DSN_STRING": "u:p@tcp(db)/x"});
        let info = serde_json::from_value(json!({"servers": [{"minio_env_vars": variables}]})).unwrap();
        let expected = json!({"MINIO_BROWSER": "off", "MINIO_NOTIFY_MYSQL_DSN_STRING": REDACTED});
        assert_eq!(describe(&info)["servers"][0]["variables"], expected);
    }
}
