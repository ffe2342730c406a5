//! Clients that dial a Tenant's Service themselves, for programs that `run-inside` starts.

use std::time::{Duration, SystemTime};

use aws_sigv4::{
    http_request::{PayloadChecksumKind, SignableBody, SignableRequest, SigningSettings, sign},
    sign::v4::SigningParams,
};
use http::Method;
use tenantry_minio::{Client, Credentials, Endpoint};
use tenantry_pki::{Certificate, client_config};

use crate::{Cluster, Story};

/// A new attempt finds a Service that was not routed at the last, so each is short. A busy machine can need more than one.
const CONNECT_DEADLINE: Duration = Duration::from_secs(1);
const CONNECT_ATTEMPTS: usize = 5;

/// Stores and reads objects as one identity: each request on a new connection, with TLS verified. None is sent twice.
#[derive(Clone)]
pub struct S3 {
    http: reqwest::Client,
    url: String,
    endpoint: Endpoint,
    credentials: Credentials,
}

impl Story {
    /// `None` until the Tenant has an endpoint, and with TLS a CA.
    pub fn s3(&self, credentials: Credentials) -> Option<S3> {
        let url = self.status()["endpoint"].as_str()?.to_owned();
        let (scheme, host) = url.split_once("://")?;
        let service = self.find("Service", host.split('.').next()?)?;
        let trust = match scheme {
            "https" => Some(self.find("ConfigMap", &format!("{}-ca", self.name))?["data"]["ca.crt"].as_str()?.into()),
            _ => None,
        };
        let (port, address) = (if trust.is_some() { 443 } else { 80 }, service["spec"]["clusterIP"].as_str()?);
        Some(S3::new(Endpoint { host: host.into(), port, address: address.parse().ok(), trust }, credentials))
    }

    /// The credentials in a Secret: root's, or a user's under the `AWS_*` keys.
    pub fn credentials(&self, secret: &str) -> Option<Credentials> {
        let values = self.find("Secret", secret).map(|_| self.secret(secret))?;
        let keys = [
            ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"],
            ["MINIO_ROOT_USER", "MINIO_ROOT_PASSWORD"],
            ["username", "password"],
        ];
        keys.iter().find_map(|[user, password]| Some(Credentials::new(values.get(*user)?, values.get(*password)?)))
    }
}

impl S3 {
    pub fn new(endpoint: Endpoint, credentials: Credentials) -> Self {
        let trusted = endpoint.trust.as_deref().map(|pem| Certificate::parse_all(pem).unwrap());
        let (scheme, default) = if trusted.is_some() { ("https", 443) } else { ("http", 80) };
        let port = if endpoint.port == default { String::new() } else { format!(":{}", endpoint.port) };
        let url = format!("{scheme}://{}{port}", endpoint.host);
        let http = reqwest::Client::builder()
            .no_proxy()
            .pool_max_idle_per_host(0)
            .connect_timeout(CONNECT_DEADLINE)
            .timeout(Duration::from_secs(15))
            .tls_backend_preconfigured(client_config(trusted.unwrap_or_default()).unwrap())
            .resolve(&endpoint.host, (endpoint.address.unwrap(), endpoint.port).into());
        Self { http: http.build().unwrap(), url, endpoint, credentials }
    }

    /// The same identity, with connections of its own that stay open between requests, as an SDK's do.
    pub fn keeping_connections(&self) -> Self {
        let Endpoint { host, port, address, trust } = &self.endpoint;
        let trusted = trust.as_deref().map(|pem| Certificate::parse_all(pem).unwrap());
        let http = reqwest::Client::builder()
            .no_proxy()
            .timeout(Duration::from_secs(15))
            .tls_backend_preconfigured(client_config(trusted.unwrap_or_default()).unwrap())
            .resolve(host, (address.unwrap(), *port).into());
        Self { http: http.build().unwrap(), ..self.clone() }
    }

    pub fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    /// The operator's own client, as the same identity.
    pub fn admin(&self) -> Client {
        Client::new(&self.endpoint, self.credentials.clone()).unwrap()
    }

    /// `path` is a bucket, or a bucket and a key.
    pub fn put(&self, path: &str, body: &[u8]) -> Result<(), String> {
        self.send(Method::PUT, path, body).map(drop)
    }

    pub fn get(&self, path: &str) -> Result<Vec<u8>, String> {
        self.send(Method::GET, path, b"")
    }

    fn send(&self, method: Method, path: &str, body: &[u8]) -> Result<Vec<u8>, String> {
        let (url, Credentials { access_key, secret_key }) = (format!("{}/{path}", self.url), &self.credentials);
        let identity = aws_credential_types::Credentials::new(access_key, secret_key.expose(), None, None, "").into();
        let mut settings = SigningSettings::default();
        settings.payload_checksum_kind = PayloadChecksumKind::XAmzSha256;
        let params = SigningParams::builder().identity(&identity).region("us-east-1").name("s3");
        let params = params.time(SystemTime::now()).settings(settings).build().unwrap();
        let signable = SignableRequest::new(method.as_str(), &url, std::iter::empty(), SignableBody::Bytes(body));
        let (signature, _) = sign(signable.unwrap(), &params.into()).unwrap().into_parts();

        let request = self.http.request(method, &url).header("content-length", body.len()).body(body.to_vec());
        let request = signature.headers().fold(request, |request, (name, value)| request.header(name, value));
        Cluster::get().runtime.block_on(async {
            let mut answer = request.try_clone().unwrap().send().await;
            for _ in 1..CONNECT_ATTEMPTS {
                if answer.as_ref().is_err_and(|error| error.is_connect() && error.is_timeout()) {
                    answer = request.try_clone().unwrap().send().await;
                }
            }
            let response = answer.map_err(|error| format!("{error:?}"))?;
            let (status, body) = (response.status(), response.bytes().await.map_err(|error| error.to_string())?);
            if status.is_success() { Ok(body.into()) } else { Err(String::from_utf8_lossy(&body).into()) }
        })
    }
}
