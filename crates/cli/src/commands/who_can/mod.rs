//! `who-can`: everyone who can read or write a bucket, by what the server holds.

mod text;

use clap::{Args, ValueEnum};
use serde::Serialize;
use tenantry_api::{Tenant, binding::PolicyBinding, non_empty};
use tenantry_iam::preview::{Answer, Owners, Question, Use, who_can};
use tenantry_minio::Info;
use tenantry_tenant::preview::Finding;

use crate::{
    cluster::Cluster,
    consent::TenantPlace,
    exit::{Exit, Failure},
    external::Route,
    flags::{Access, Format},
    lookup::Seen,
    output,
};

#[derive(Args)]
pub struct Flags {
    /// The access to ask about
    verb: Verb,
    /// The bucket's name in MinIO
    #[arg(value_parser = bucket_name)]
    bucket: String,
    /// The Tenant, or externaltenant/NAME [default: the only one in the namespace]
    tenant: Option<String>,
    #[command(flatten)]
    route: Route,
}

#[derive(Clone, Copy, ValueEnum)]
enum Verb {
    /// Download or list objects
    Read,
    /// Upload or delete objects
    Write,
}

#[derive(Serialize)]
struct Summary {
    bucket: String,
    access: Use,
    #[serde(flatten)]
    answer: Answer,
    /// What the answer cannot show, on any server.
    notes: [&'static str; 1],
    warnings: Vec<Finding>,
}

const OPENID: &str = "A login through OpenID gets its policies from its token or its role, so it may not be listed.";

/// Refuses what would change a request's path.
fn bucket_name(text: &str) -> Result<String, String> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-._:".contains(c);
    let is_name =
        (3..=63).contains(&text.len()) && text.starts_with(char::is_alphanumeric) && text.chars().all(is_plain);
    is_name
        .then(|| text.into())
        .ok_or_else(|| "give a bucket's name alone, as `kubectl tenantry usage` lists it".into())
}

pub async fn run(flags: &Flags, access: &Access, format: Option<Format>) -> Result<Exit, Failure> {
    let cluster = Cluster::connect(access).await?;
    let (context, connection) = cluster.reach(&cluster.target(flags.tenant.as_deref()).await?, &flags.route).await?;
    let (tenant, client, bucket) = (&context.tenant, &connection.client, &flags.bucket);
    if !client.has_bucket(bucket).await? {
        let tenant = TenantPlace::of(tenant);
        return Err(Failure::NoAnswer(format!("{tenant} has no bucket {bucket}; `kubectl tenantry usage` lists them")));
    }
    let owners = &Owners::load(&context, &connection).await;
    let mut warnings = Vec::from_iter(plugin_warning(&connection.info));
    warnings
        .extend(owners.unread.iter().map(|why| unchecked(format!("some are listed by their names in MinIO: {why}"))));
    let bindings = &bindings(&cluster, tenant, &mut warnings).await?;
    let wanted = match flags.verb {
        Verb::Read => Use::Read,
        Verb::Write => Use::Write,
    };
    let root = (!tenant.is_external()).then_some(client.credentials().access_key.as_str());
    let answer = who_can(client, &connection.info, &Question { wanted, bucket, root, owners, bindings }).await?;
    let summary = Summary { bucket: bucket.clone(), access: wanted, answer, notes: [OPENID], warnings };
    output::report(&summary, format).map(|()| Exit::Fine)
}

fn unchecked(message: String) -> Finding {
    Finding { reason: "NotChecked".into(), message }
}

/// STS serves no ExternalTenant.
async fn bindings(
    cluster: &Cluster,
    tenant: &Tenant,
    warnings: &mut Vec<Finding>,
) -> Result<Vec<PolicyBinding>, Failure> {
    if tenant.is_external() {
        return Ok(Vec::new());
    }
    let seen = cluster.look_up_all::<PolicyBinding>(Some(tenant.namespace())).await?;
    if let Seen::Forbidden(why) = &seen {
        warnings.push(unchecked(format!("PolicyBindings are left out; ask for the right to list them: {why}")));
    }
    let mut all = seen.found().unwrap_or_default();
    all.retain(|it| non_empty(&it.spec.tenant).is_none_or(|name| name == tenant.name()));
    Ok(all)
}

fn plugin_warning(info: &Info) -> Option<Finding> {
    let mut names = info.servers.iter().flat_map(|server| server.variables.keys());
    let name = names.find(|name| ["MINIO_POLICY_PLUGIN_URL", "MINIO_POLICY_OPA_URL"].contains(&name.as_str()))?;
    Some(unchecked(format!("the servers set {name}, so that service decides in place of the policies; ask there")))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_buckets_name_is_taken() {
        let taken =
            ["logs", "Old_name", "logs/a", "s3://logs", "...", "a", "logs?x", "*"].map(|it| bucket_name(it).is_ok());
        assert_eq!(taken, [true, true, false, false, false, false, false, false]);
    }

    #[test]
    fn a_server_that_asks_another_service_is_warned_of() {
        let warns = |name: &str| {
            let info = serde_json::from_value(json!({"servers": [{"minio_env_vars": {name: "x"}}]})).unwrap();
            plugin_warning(&info).is_some()
        };
        assert_eq!(["MINIO_POLICY_PLUGIN_URL", "MINIO_BROWSER"].map(warns), [true, false]);
    }
}
