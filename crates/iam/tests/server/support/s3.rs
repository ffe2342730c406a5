//! Single S3 requests, for tests that make more than `mc` could, or one that it cannot.

use std::{net::SocketAddr, time::SystemTime};

use aws_credential_types::Credentials;
use aws_sigv4::{
    http_request::{PayloadChecksumKind, SignableBody, SignableRequest, SigningSettings, sign},
    sign::v4::SigningParams,
};

pub struct S3 {
    address: SocketAddr,
    http: reqwest::Client,
}

impl S3 {
    pub fn new(address: SocketAddr) -> Self {
        // MinIO may close a connection after a refusal, so none is used twice.
        let http = reqwest::Client::builder().no_proxy().pool_max_idle_per_host(0).tls_certs_only([]).build().unwrap();
        Self { address, http }
    }

    /// Sends a request with no body. An empty access key is anonymous.
    pub async fn send(&self, (access_key, secret_key): (&str, &str), method: &str, path: &str) -> reqwest::Response {
        let url = format!("http://{}/{path}", self.address);
        let mut request = self.http.request(method.parse().unwrap(), &url).header("content-length", "0");
        if !access_key.is_empty() {
            let identity = Credentials::new(access_key, secret_key, None, None, "test").into();
            let mut settings = SigningSettings::default();
            settings.payload_checksum_kind = PayloadChecksumKind::XAmzSha256;
            let params = SigningParams::builder().identity(&identity).region("us-east-1").name("s3");
            let params = params.time(SystemTime::now()).settings(settings).build().unwrap().into();
            let signable = SignableRequest::new(method, &url, std::iter::empty(), SignableBody::Bytes(b"")).unwrap();
            for (name, value) in sign(signable, &params).unwrap().output().headers() {
                request = request.header(name, value);
            }
        }
        request.send().await.unwrap()
    }

    pub async fn can(&self, login: (&str, &str), method: &str, path: &str) -> bool {
        let answer = self.send(login, method, path).await;
        let status = answer.status();
        assert!(!status.is_server_error(), "{method} {path}: {}", answer.text().await.unwrap());
        status.is_success()
    }
}
