//! Requests to the cluster's signer, for servers' certificates.

use std::time::Duration;

use k8s_openapi::{ByteString, api::certificates::v1::CertificateSigningRequest};
use kube::{
    Api, Client,
    api::{ObjectMeta, Patch, PatchParams, PostParams},
};
use serde_json::json;
use tenantry_api::StringMap;
use tenantry_pki::Subject;

use crate::{Doing, Error};

/// A CertificateSigningRequest, as far as it has come.
pub struct Request {
    /// Its metadata.
    pub metadata: ObjectMeta,
    /// What has become of it.
    pub state: RequestState,
}

/// What has become of a request.
pub enum RequestState {
    /// Nobody has approved or denied it.
    Undecided,
    /// It waits for the signer.
    Approved,
    /// The chain, as PEM.
    Signed(Vec<u8>),
    /// It was denied, or the signer failed.
    Refused(String),
    /// The operator has no right to requests, as when it is installed with Roles alone.
    Forbidden,
}

/// The default signer, given the API server's version. EKS approves requests to the usual signer, but signs only
/// those of its nodes.
pub fn signer_of(version: &str) -> &'static str {
    if version.contains("-eks") { "beta.eks.amazonaws.com/app-serving" } else { "kubernetes.io/kubelet-serving" }
}

/// The only kind of subject that the kubelet-serving signer takes. For server usage only, it is no node's identity.
pub fn subject(names: Vec<String>) -> Subject {
    Subject { common_name: "system:node:tenantry".into(), organisation: Some("system:nodes".into()), names }
}

/// Reads a request. Returns `None` if there is none, and [`RequestState::Forbidden`] if the operator may not read it.
pub async fn find(client: Client, name: &str) -> Result<Option<Request>, Error> {
    match api(client).get_opt(name).await.doing(|| format!("read CertificateSigningRequest {name}")) {
        Err(error) if error.code() == Some(403) => {
            let metadata = ObjectMeta { name: Some(name.into()), ..ObjectMeta::default() };
            Ok(Some(Request { metadata, state: RequestState::Forbidden }))
        }
        found => Ok(found?.map(read)),
    }
}

fn read(request: CertificateSigningRequest) -> Request {
    let status = request.status.unwrap_or_default();
    let conditions = status.conditions.unwrap_or_default();
    let refusal = conditions.iter().find(|it| ["Denied", "Failed"].contains(&it.type_.as_str()));
    let state = match (refusal, status.certificate.filter(|chain| !chain.0.is_empty())) {
        (Some(refusal), _) => {
            RequestState::Refused(format!("{}: {}", refusal.type_, refusal.message.as_deref().unwrap_or_default()))
        }
        (None, Some(chain)) => RequestState::Signed(chain.0),
        (None, None) if conditions.iter().any(|it| it.type_ == "Approved") => RequestState::Approved,
        (None, None) => RequestState::Undecided,
    };
    Request { metadata: request.metadata, state }
}

/// A request to be made.
pub struct Submission<'a> {
    /// Its name.
    pub name: &'a str,
    /// The PKCS#10 request.
    pub pem: String,
    /// Who is to sign it.
    pub signer: &'a str,
    /// How long the certificate should last, if not as long as the signer likes.
    pub lifetime: Option<Duration>,
    /// Whether the operator approves it.
    pub approve: bool,
}

/// Creates a request. An approval holds only for the very object that was created.
pub async fn submit(client: Client, labels: StringMap, submission: Submission<'_>) -> Result<(), Error> {
    let Submission { name, pem, signer, lifetime, approve } = submission;
    let mut request = CertificateSigningRequest::default();
    request.metadata.name = Some(name.into());
    request.metadata.labels = Some(labels);
    request.spec.request = ByteString(pem.into());
    request.spec.signer_name = signer.into();
    request.spec.usages = Some(["digital signature", "key encipherment", "server auth"].map(Into::into).into());
    request.spec.expiration_seconds = lifetime.and_then(|lifetime| lifetime.as_secs().try_into().ok());
    let api = api(client);
    let created = api.create(&PostParams::default(), &request).await;
    let created = created.doing(|| format!("create CertificateSigningRequest {name}"))?;
    if approve {
        let message = "Every name is the requester's own, or on the administrator's list";
        let approval = json!({
            "metadata": {"uid": created.metadata.uid, "resourceVersion": created.metadata.resource_version},
            "status": {"conditions": [{"type": "Approved", "status": "True", "reason": "TenantryApproved", "message": message}]},
        });
        let approved = api.patch_approval(name, &PatchParams::default(), &Patch::Merge(approval)).await;
        approved.doing(|| format!("approve CertificateSigningRequest {name}"))?;
    }
    Ok(())
}

/// All requests.
pub fn api(client: Client) -> Api<CertificateSigningRequest> {
    Api::all(client)
}
