//! `status.targets`: whether the servers reach each provider and target, and what a person needs to use it.

use std::{collections::BTreeSet, time::Duration};

use tenantry_api::{
    StringMap,
    settings::{Purpose, TargetStatus},
};

use crate::{
    environment::{
        targets::{self, TargetId, switch},
        typed::{AUDIT_TARGET, CONSOLE_URL},
    },
    observed::TargetStates,
    plan::{
        diagnosis::redact,
        stage::{Inputs, Output},
        workload::InForce,
    },
    problem::{Reason, some_of},
};

/// No other call shows whether an OpenID provider is online.
const ASK_PROVIDERS_EVERY: Duration = Duration::from_secs(60);
/// MinIO connects to its targets only after it has begun to answer, and to an audit webhook with the first entry.
const CONNECT_SECONDS: u8 = 15;
/// Variables can set up many more than status should hold.
const LISTED: usize = 100;
const CALLBACK: &str = "/oauth_callback";

pub fn targets(inputs: &Inputs<'_>, InForce { record, workload, .. }: &InForce, out: &mut Output) -> Vec<TargetStatus> {
    let Some((workload, environment)) = workload.as_ref().and_then(|it| Some((it, it.environment.as_ref()?))) else {
        return Vec::new();
    };
    let (servers, mut all) = (&inputs.seen.servers, targets::of(environment));
    let set = record.audit.iter().filter(|(_, fingerprint)| !fingerprint.is_empty());
    all.extend(set.map(|(kind, _)| TargetId::new(Purpose::Audit, kind, AUDIT_TARGET)));
    // What the servers say counts only once they run these settings.
    let cluster = servers.cluster.as_ref().filter(|_| record.warm && workload.runs_everywhere(inputs));
    let declared = BTreeSet::from_iter(all.iter().map(TargetStates::as_reported));
    all.extend(servers.targets.0.keys().filter(|id| cluster.is_some() && !declared.contains(id)).cloned());
    if all.iter().any(TargetId::is_open_id) {
        out.revisit_at(inputs.after(ASK_PROVIDERS_EVERY));
    }

    let (mut statuses, mut offline) = (Vec::new(), Vec::new());
    for id in all.into_iter().take(LISTED) {
        let uptimes =
            cluster.iter().flat_map(|it| &it.info.servers).filter(|it| it.state == "online").map(|it| it.uptime);
        let since_set =
            record.preflights.get(&id.subsystem()).map(|it| inputs.seen.now.duration_since(it.at).as_secs());
        let is_connecting =
            !servers.targets.is_online(&id) && uptimes.chain(since_set).any(|it| it < CONNECT_SECONDS.into());
        if is_connecting {
            out.revisit_at(inputs.after(Duration::from_secs(CONNECT_SECONDS.into())));
        }
        let cluster = cluster.filter(|_| !is_connecting);
        let message = cluster.and_then(|_| match servers.targets.get(&id) {
            Some(Ok(())) => None,
            Some(Err(why)) if why.is_empty() => Some("it does not answer; check that it runs".into()),
            Some(Err(why)) => Some(redact(why.clone(), environment)),
            None => Some("the servers could not load it; read their log, and restart them once it works".into()),
        });
        offline.extend(message.as_ref().map(|why| format!("{id} is offline: {why}")));
        let region = servers.cluster.as_ref().map(|it| it.info.region.as_str());
        let arn = region.and_then(|region| match id.purpose {
            Purpose::Notification => Some(format!("arn:minio:sqs:{region}:{}:{}", id.name, id.kind)),
            _ => id.role(environment, region),
        });
        let redirect_url = id.is_open_id().then(|| redirect(&id, environment, out)).flatten();
        let TargetId { purpose, kind, name } = id;
        let online = cluster.map(|_| message.is_none());
        statuses.push(TargetStatus { purpose, kind, name, online, message, arn, redirect_url });
    }
    if !offline.is_empty() {
        out.report(Reason::TargetOffline.because(some_of(&offline)));
    }
    statuses
}

fn redirect(id: &TargetId, environment: &StringMap, out: &mut Output) -> Option<String> {
    let is_dynamic = id.value(environment, "redirect_uri_dynamic").and_then(switch) == Some(true);
    let console = environment.get(CONSOLE_URL).map(|url| format!("{}{CALLBACK}", url.trim_end_matches('/')));
    let found =
        is_dynamic.then(|| CALLBACK.into()).or(id.value(environment, "redirect_uri").map(Into::into)).or(console);
    if found.is_none() && environment.get("MINIO_BROWSER").and_then(|it| switch(it)) != Some(false) {
        out.report(Reason::RedirectUnset.because(format!(
            "{id} sends the browser back to a pod's address; set features.domains.console, or move it to identity.openID"
        )));
    }
    found
}
