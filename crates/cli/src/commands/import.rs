//! `import`: what was made by hand in MinIO, as Tenant fields.

use clap::Args;
use serde_json::{Map, Value, json};
use tenantry_api::{StringMap, TenantSpec, iam::MAX_ITEMS};

use crate::{
    cluster::Cluster,
    exit::{Exit, Failure},
    external::Route,
    flags::{Access, Format},
    output::{self, count},
};

const LISTS: [&str; 5] = ["policies", "groups", "users", "ldapBindings", "buckets"];

#[derive(Args)]
pub struct Flags {
    /// The Tenant, or externaltenant/NAME [default: the only one in the namespace]
    tenant: Option<String>,
    /// Print the Secrets that the imported users need, with their passwords, in place of the fields
    #[arg(long)]
    secrets: bool,
    #[command(flatten)]
    route: Route,
}

pub async fn run(flags: &Flags, access: &Access, format: Option<Format>) -> Result<Exit, Failure> {
    let cluster = Cluster::connect(access).await?;
    let target = cluster.target(flags.tenant.as_deref()).await?;
    let (stored, (context, connection)) = (target.stored(), cluster.reach(&target, &flags.route).await?);
    let (tenant, import) = (&context.tenant, tenantry_iam::preview::import(&context, &connection).await?);
    import.omissions.iter().for_each(|omission| output::tell(format_args!("left as it is: {omission}")));

    if flags.secrets {
        let secret = |(name, data): (&String, &StringMap)| {
            let metadata = json!({"name": name, "namespace": tenant.namespace()});
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data})
        };
        return output::objects(&Vec::from_iter(import.secrets.iter().map(secret)), format).map(|()| Exit::Fine);
    }
    let fields = fields(stored.get("spec").unwrap_or_default(), &import.entries);
    for (name, _) in fields.iter().filter(|(_, list)| list.as_array().is_some_and(|it| it.len() > MAX_ITEMS as usize)) {
        output::tell(format_args!("warning: a Tenant takes {MAX_ITEMS} {name} at most; remove some imported ones"));
    }
    if fields.is_empty() {
        output::tell("there is nothing to import");
    } else if !import.secrets.is_empty() {
        output::tell(format_args!(
            "the users need {}; create them with: kubectl tenantry import {kind}{name} -n {}{route} --secrets | kubectl create -f -",
            count(import.secrets.len(), "Secret"),
            tenant.namespace(),
            kind = if tenant.is_external() { "externaltenant/" } else { "" },
            route = flags.route.connect_to.map(|address| format!(" --connect-to {address}")).unwrap_or_default(),
            name = tenant.name(),
        ));
    }
    output::data(&json!({"spec": fields}), format.unwrap_or(Format::Yaml)).map(|()| Exit::Fine)
}

/// Returns each list that gains entries in full, because Kubernetes replaces a list and a dropped entry gets deleted.
pub(super) fn fields(spec: &Value, imported: &TenantSpec) -> Map<String, Value> {
    let imported = json!(imported);
    let entries = |spec: &Value, list: &str| spec.get(list).and_then(Value::as_array).cloned().unwrap_or_default();
    let grown = LISTS.into_iter().filter(|list| !entries(&imported, list).is_empty());
    grown.map(|list| (list.into(), [entries(spec, list), entries(&imported, list)].concat().into())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_declared_stays_as_it_was_written() {
        let spec = json!({"buckets": [{"name": "old", "quota": 5}], "users": [{"name": "u"}], "env": [{"name": "A"}]});
        let imported = serde_json::from_value(json!({"buckets": [{"name": "new"}]})).unwrap();
        assert_eq!(json!(fields(&spec, &imported)), json!({"buckets": [{"name": "old", "quota": 5}, {"name": "new"}]}));
    }
}
