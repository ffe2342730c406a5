//! Asks a server which of its providers and targets it reaches.

use std::collections::BTreeMap;

use futures::future;
use k8s_openapi::api::core::v1::Pod;
use tenantry_api::{StringMap, names, settings::Purpose};
use tenantry_minio::{Client, Error, Info, Probe, Provider};
use tenantry_runtime::Context;

use crate::{
    environment::targets::{self, TargetId},
    observed::{Observed, Providers, Trial, target_states},
    pods,
};

pub async fn providers(client: &Client, info: &Info, environment: &StringMap) -> Providers {
    let ask = async |id: TargetId| {
        let answer = client.openid_provider(id.role(environment, &info.region).as_deref()).await;
        let offline = |error: Error| Provider::Offline(error.to_string());
        (id, answer.unwrap_or_else(offline))
    };
    let all = targets::of(environment).into_iter().filter(|id| id.purpose == Purpose::Identity && id.is_open_id());
    future::join_all(all.map(ask)).await.into_iter().collect()
}

/// What each server that tries new settings says, by its pod's name.
pub async fn trials(context: &Context, observed: &Observed) -> BTreeMap<String, Trial> {
    let ask = async |pod: &Pod| {
        let environment = observed.children.secret(pods::annotation(pod, names::ENVIRONMENT))?;
        let trial = trial(&context.server(pod).await.ok()?, &environment).await;
        Some((pods::name(pod).to_owned(), trial))
    };
    let running = observed.preflights.iter().filter(|pod| pods::is_ready(pod));
    future::join_all(running.map(ask)).await.into_iter().flatten().collect()
}

async fn trial(client: &Client, environment: &StringMap) -> Trial {
    if client.health(Probe::Write).await.is_err() {
        return Trial::Unreachable;
    }
    // MinIO sets its notification targets up after it has loaded IAM, and logs what it cannot use until then.
    let has_iam = client.openid_provider(None).await.is_ok_and(|it| it != Provider::Starting);
    let (info, errors) = future::join(client.info(), client.logged_errors()).await;
    let errors = errors.unwrap_or_default();
    match info.ok().filter(|info| has_iam && info.mode == "online") {
        Some(info) => {
            let providers = providers(client, &info, environment).await;
            Trial::Serving { targets: target_states(&info, &providers), errors }
        }
        None => Trial::Starting { errors },
    }
}
