//! The leader obtains the certificate from the cluster's signer, whose CA every pod has.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::Secret;
use kube::{
    ResourceExt,
    api::{DeleteParams, Patch, PatchParams},
};
use serde_json::json;
use tenantry_api::names;
use tenantry_pki::Pair;
use tenantry_runtime::{
    Doing, Error, backoff,
    csr::{self, RequestState, Submission},
    digest,
};
use tokio::time::{self, Instant};

use crate::{
    Settings, State,
    certificate::{POLL_EVERY, usable_pair},
    secrets::{ADMIN_SECRET, ISSUED_SECRET},
};

/// Where MinIO's operator runs, and so where its clients call.
const UPSTREAM_NAMESPACE: &str = "minio-operator";
/// An annotation with a digest of the names and the signer that were requested.
const REQUEST_DIGEST: &str = "tenantry.dev/order";
const SIGNING_DEADLINE: Duration = Duration::from_secs(30);
const LAST_RETRY: Duration = Duration::from_secs(600);
/// The signer backdates by five minutes. A signer that shortens lifetimes must not cause a storm of requests.
const LEAST_AGE_AT_RENEWAL: SignedDuration = SignedDuration::from_mins(6);

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error(
        "the operator has no right to CertificateSigningRequests; have an administrator bind ClusterRole \
         tenantry-cluster to it, or give the application generated credentials through the Tenant's spec.users"
    )]
    Forbidden,
    #[error(
        "{0}; give the operator a --csr-signer that this cluster has, or put a certificate in Secret {ADMIN_SECRET}"
    )]
    NotSigned(String),
    #[error(transparent)]
    Kube(#[from] Error),
    #[error(transparent)]
    Pki(#[from] tenantry_pki::Error),
}

impl State {
    pub async fn keep_certificate(&self) {
        let mut refusals = 0_u32;
        loop {
            let failure = self.renew_if_due().await.err();
            refusals = match &failure {
                Some(Failure::Kube(error)) if error.needs_a_person() => refusals.saturating_add(1),
                Some(Failure::NotSigned(_) | Failure::Pki(_)) => refusals.saturating_add(1),
                _ => 0,
            };
            let message = failure.map(|failure| failure.to_string());
            let before = std::mem::replace(&mut *self.issuance_failure.lock(), message.clone());
            if let Some(message) = message.filter(|message| before.as_ref() != Some(message)) {
                tracing::warn!("cannot obtain a certificate for STS: {message}");
            }
            time::sleep(backoff(POLL_EVERY..=LAST_RETRY, refusals.saturating_add(1))).await;
        }
    }

    async fn renew_if_due(&self) -> Result<(), Failure> {
        let (names, now) = (names(&self.settings), Timestamp::now());
        let request_digest = digest(&(&names, &self.settings.signer));
        if self.secret(ISSUED_SECRET).await?.is_some_and(|own| is_up_to_date(&own, &request_digest, now))
            || self.secret(ADMIN_SECRET).await?.is_some_and(|given| usable_pair(&given, now).is_ok())
        {
            return Ok(());
        }
        // The name is fixed, so that this replaces the request of a leader that died, whose key is lost.
        let name = format!("{}-sts-{}", names::OPERATOR, self.settings.namespace);
        match csr::find(self.client.clone(), &name).await?.map(|request| request.state) {
            Some(RequestState::Forbidden) => return Err(Failure::Forbidden),
            Some(_) => self.delete_request(&name).await?,
            None => {}
        }
        let pair = self.ask_signer(&name, names).await;
        self.delete_request(&name).await?;
        self.store(&pair?, &request_digest).await
    }

    async fn ask_signer(&self, name: &str, names: Vec<String>) -> Result<Pair, Failure> {
        let (key, signer) = (tenantry_pki::new_key()?, self.settings.signer.as_str());
        let pem = tenantry_pki::signing_request(&key, &csr::subject(names))?;
        let labels =
            [(names::MANAGED_BY, names::OPERATOR), (names::ROLE, "sts")].map(|(key, it)| (key.into(), it.into()));
        let submission = Submission { name, pem, signer, lifetime: None, approve: true };
        match csr::submit(self.client.clone(), labels.into(), submission).await {
            Err(error) if error.needs_a_person() => return Err(Failure::NotSigned(error.to_string())),
            outcome => outcome?,
        }
        let deadline = Instant::now() + SIGNING_DEADLINE;
        while Instant::now() < deadline {
            time::sleep(Duration::from_millis(250)).await;
            match csr::find(self.client.clone(), name).await?.map(|request| request.state) {
                Some(RequestState::Signed(chain)) => return Ok(Pair::parse(&chain, key.as_bytes())?),
                Some(RequestState::Refused(why)) => return Err(Failure::NotSigned(format!("it was refused ({why})"))),
                _ => {}
            }
        }
        Err(Failure::NotSigned(format!("signer {signer} did not sign the request")))
    }

    async fn delete_request(&self, name: &str) -> Result<(), Error> {
        let deleted = csr::api(self.client.clone()).delete_opt(name, &DeleteParams::default()).await;
        deleted.map(drop).doing(|| format!("delete CertificateSigningRequest {name}"))
    }

    async fn store(&self, pair: &Pair, request_digest: &str) -> Result<(), Failure> {
        let bytes = |text: &str| k8s_openapi::ByteString(text.into());
        let labels = json!({names::MANAGED_BY: names::OPERATOR, names::ROLE: "sts"});
        let secret = json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": ISSUED_SECRET, "labels": labels, "annotations": {REQUEST_DIGEST: request_digest}},
            "type": "kubernetes.io/tls",
            "data": {"tls.crt": bytes(&pair.chain_pem()), "tls.key": bytes(pair.key_pem())},
        });
        let params = PatchParams::apply("tenantry-sts").force();
        let stored = self.secrets().patch(ISSUED_SECRET, &params, &Patch::Apply(secret)).await;
        stored.doing(|| format!("write Secret {ISSUED_SECRET}"))?;
        self.secrets.lock().forget();
        self.issued.notify_one();
        Ok(())
    }
}

fn names(settings: &Settings) -> Vec<String> {
    let forms =
        |namespace| [format!("sts.{namespace}.svc"), format!("sts.{namespace}.svc.{}", settings.cluster_domain)];
    let more = settings.more_names.iter().map(|name| name.trim().to_ascii_lowercase()).filter(|name| !name.is_empty());
    let mut names: Vec<_> = [&settings.namespace, UPSTREAM_NAMESPACE].into_iter().flat_map(forms).chain(more).collect();
    names.sort();
    names.dedup();
    names
}

/// Whether the stored certificate matches `request_digest`, and has more than a third of its life left.
fn is_up_to_date(secret: &Secret, request_digest: &str, now: Timestamp) -> bool {
    let is_fresh =
        |Pair { leaf, .. }: Pair| now < leaf.renew_at() || now.duration_since(leaf.not_before) < LEAST_AGE_AT_RENEWAL;
    secret.annotations().get(REQUEST_DIGEST).is_some_and(|it| it == request_digest)
        && usable_pair(secret, now).is_ok_and(is_fresh)
}

#[cfg(test)]
mod tests {
    use k8s_openapi::ByteString;
    use tenantry_pki::Authority;

    use super::*;

    #[test]
    fn the_names_follow_the_install_and_include_those_that_existing_clients_call() {
        let settings = Settings {
            max_duration: std::time::Duration::ZERO,
            default_audience: false,
            namespace: "operators".into(),
            scope: Default::default(),
            cluster_domain: "k8s.example".into(),
            signer: String::new(),
            more_names: vec![String::new(), " STS.example.com".into()],
        };
        let expected = [
            "sts.example.com",
            "sts.minio-operator.svc",
            "sts.minio-operator.svc.k8s.example",
            "sts.operators.svc",
            "sts.operators.svc.k8s.example",
        ];
        assert_eq!(names(&settings), expected);
    }

    #[test]
    fn a_certificate_is_replaced_after_two_thirds_of_its_life_or_for_other_names() {
        let day = |number: i64| Timestamp::from_second(1_800_000_000 + number * 86_400).unwrap();
        let authority = Authority::generate("ca", day(0)).unwrap();
        let pair = authority.issue(&csr::subject(vec!["sts".into()]), day(0), Duration::from_hours(90 * 24)).unwrap();
        let data = [("public.crt", pair.chain_pem()), ("private.key", pair.key_pem().into())];
        let data = data.map(|(key, value)| (key.into(), ByteString(value.into())));
        let mut secret = Secret { data: Some(data.into()), ..Secret::default() };
        secret.annotations_mut().insert(REQUEST_DIGEST.into(), "a".into());

        assert_eq!([59, 61, 91].map(|number| is_up_to_date(&secret, "a", day(number))), [true, false, false]);
        assert!(!is_up_to_date(&secret, "b", day(1)));
        assert!(usable_pair(&secret, day(61)).is_ok() && usable_pair(&secret, day(91)).is_err());
    }
}
