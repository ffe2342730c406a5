//! Gathers the logs of the servers, of KES and of the operator.

use std::{collections::BTreeSet, time::Duration};

use futures::{AsyncReadExt, StreamExt, stream};
use k8s_openapi::api::core::v1::Pod;
use kube::{Api, api::LogParams};
use serde_json::Value;
use tenantry_api::{Tenant, names};
use tenantry_runtime::Doing;

use super::gathered::{Content, Gathered, text};
use crate::cluster::Cluster;

/// A side car may print anything, so its log is left out.
const SERVER_CONTAINERS: [&str; 2] = [names::CONTAINER, "kes"];
const AT_ONCE: usize = 8;
const DEADLINE: Duration = Duration::from_secs(60);

/// What a report is about. The operator's log is about every Tenant.
pub struct Topic<'a> {
    pub tenant: &'a Tenant,
    /// The Tenant's claims and accesses, as the log names them.
    pub teams: &'a BTreeSet<String>,
}

impl Topic<'_> {
    /// Whether a line is about this Tenant, or about none.
    fn covers(&self, line: &str) -> bool {
        let (name, qualified) = (self.tenant.name(), self.tenant.qualified_name());
        let is_own_object = |it: &str| {
            let (kind, rest) = it.split_once(' ').unwrap_or_default();
            let place = rest.split([' ', '}']).next().unwrap_or_default();
            !kind.starts_with("Bucket") || self.teams.contains(&format!("{kind} {place}"))
        };
        field(line, "namespace").is_none_or(|it| it == self.tenant.namespace())
            && field(line, "tenant").is_none_or(|it| it == name || it == qualified)
            && field(line, "object").is_none_or(is_own_object)
    }
}

/// A field of a line in either of the operator's formats. One that has no quotes runs to the line's end.
fn field<'a>(line: &'a str, name: &str) -> Option<&'a str> {
    let starts = [format!("\"{name}\":\""), format!("{name}=\""), format!("{name}=")];
    starts.iter().find_map(|start| line.split_once(start))?.1.split('"').next()
}

pub async fn of_servers(cluster: &Cluster, pods: &[Value], tail: u32, out: &mut Gathered) {
    for (name, log) in read_all(cluster, pods, &SERVER_CONTAINERS, tail, out).await {
        out.files.insert(format!("logs/{name}"), Content::Text(log));
    }
}

pub async fn of_operator(cluster: &Cluster, pods: &[Value], tail: u32, topic: &Topic<'_>, out: &mut Gathered) {
    for (name, log) in read_all(cluster, pods, &[names::OPERATOR], tail, out).await {
        let own = log.split_inclusive('\n').filter(|line| topic.covers(line)).collect();
        out.files.insert(format!("operator/{name}"), Content::Text(own));
    }
}

/// Each log by its file's name. A container that has restarted also has that of its previous run.
async fn read_all(
    cluster: &Cluster,
    pods: &[Value],
    containers: &[&str],
    tail: u32,
    out: &mut Gathered,
) -> Vec<(String, String)> {
    let mut wanted = Vec::new();
    for pod in pods {
        let statuses = pod.pointer("/status/containerStatuses").and_then(Value::as_array).into_iter().flatten();
        for status in statuses.filter(|it| containers.contains(&text(it, "/name"))) {
            let has_restarted = status.get("restartCount").and_then(Value::as_i64) > Some(0);
            for previous in [false].into_iter().chain(has_restarted.then_some(true)) {
                let (container, tail_lines) = (Some(text(status, "/name").into()), Some(tail.into()));
                wanted.push((
                    pod,
                    LogParams { container, previous, tail_lines, timestamps: true, ..LogParams::default() },
                ));
            }
        }
    }
    let reads = stream::iter(&wanted).map(|(pod, params)| read(cluster, pod, params));
    let logs: Vec<_> = reads.buffered(AT_ONCE).collect().await;
    let name = |(pod, params): &(&Value, LogParams)| {
        format!("{}{}.log", text(pod, "/metadata/name"), if params.previous { ".previous" } else { "" })
    };
    let named = wanted.iter().map(name).zip(logs);
    named.filter_map(|(name, log)| out.unless_failed(&name, log).map(|log| (name, log))).collect()
}

async fn read(cluster: &Cluster, pod: &Value, params: &LogParams) -> Result<String, String> {
    let api = Api::<Pod>::namespaced(cluster.client.clone(), text(pod, "/metadata/namespace"));
    let download = async {
        let stream = api.log_stream(text(pod, "/metadata/name"), params).await.doing(|| "read the log".into());
        let (mut stream, mut bytes) = (Box::pin(stream.map_err(|error| error.to_string())?), Vec::new());
        stream.read_to_end(&mut bytes).await.map_err(|error| format!("the log broke off: {error}"))?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    };
    tokio::time::timeout(DEADLINE, download).await.unwrap_or_else(|_| Err("it took too long; lower --tail".into()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_operators_lines_about_other_tenants_are_left_out() {
        let tenant =
            serde_json::from_value(json!({"metadata": {"namespace": "s", "name": "acme"}, "spec": {}})).unwrap();
        let topic = Topic { tenant: &tenant, teams: &["BucketClaim team/c".into()].into() };
        for (line, expected) in [
            (r#"{"message":"became the leader"}"#, true),
            (r#"{"message":"m","span":{"controller":"tenant","namespace":"s","tenant":"acme"}}"#, true),
            (r#"{"message":"m","span":{"controller":"iam","namespace":"s","tenant":"acme-2"}}"#, false),
            (r#"{"message":"m","span":{"namespace":"other","tenant":"acme"}}"#, false),
            (r#"{"message":"m","span":{"object":"BucketClaim team/c","name":"claim"}}"#, true),
            (r#"{"message":"m","span":{"object":"BucketClaim team/d","name":"claim"}}"#, false),
            (
                r#"INFO reconcile{controller="iam" namespace="s" tenant="acme"}:claim{object=BucketClaim team/c}: m"#,
                true,
            ),
            (r#"INFO reconcile{controller="iam" namespace="s" tenant="other"}: m"#, false),
        ] {
            assert_eq!(topic.covers(line), expected, "{line}");
        }
    }
}
