//! Builds, signs and sends a request, and reads its answer.

use std::time::{Duration, SystemTime};

use aws_sigv4::{
    http_request::{
        PayloadChecksumKind, PercentEncodingMode, SignableBody, SignableRequest, SigningSettings,
        UriPathNormalizationMode, sign,
    },
    sign::v4::SigningParams,
};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Deserializer, de::DeserializeOwned};

use crate::{Client, Error, envelope::Sealer, error::root_cause};

/// A Tenant's owner chooses the server's image, so an answer must not be able to exhaust our memory.
pub(crate) const MAX_RESPONSE_BYTES: usize = 16 << 20;
/// Signature V4 leaves exactly these characters bare.
pub(crate) const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

pub(crate) struct Request<'a> {
    client: &'a Client,
    method: Method,
    /// Path and query, percent-encoded.
    target: String,
    headers: Vec<(String, String)>,
    body: Vec<u8>,
    deadline: Duration,
    service: &'static str,
    /// The largest answer that is read.
    limit: usize,
}

pub(crate) struct Response {
    pub(crate) status: StatusCode,
    pub(crate) headers: HeaderMap,
    pub(crate) tls: Option<reqwest::tls::TlsInfo>,
    pub(crate) body: Vec<u8>,
}

impl Client {
    /// A request for `path`, which is sent as it is.
    pub(crate) fn request(&self, method: Method, path: &str) -> Request<'_> {
        let (headers, body) = Default::default();
        let (deadline, limit) = (self.deadline, MAX_RESPONSE_BYTES);
        Request { client: self, method, target: path.into(), headers, body, deadline, service: "s3", limit }
    }

    /// A request for a route of the admin API, such as `pools/list`.
    pub(crate) fn admin(&self, method: Method, route: &str) -> Request<'_> {
        self.request(method, &format!("/minio/admin/v3/{route}"))
    }

    /// A request for a bucket.
    pub(crate) fn bucket(&self, method: Method, bucket: &str) -> Request<'_> {
        self.request(method, &format!("/{}", utf8_percent_encode(bucket, RESERVED)))
    }
}

impl Request<'_> {
    /// Adds a name to the path.
    pub(crate) fn segment(mut self, name: &str) -> Self {
        self.target.push('/');
        self.target.extend(utf8_percent_encode(name, RESERVED));
        self
    }

    pub(crate) fn query(mut self, name: &str, value: &str) -> Self {
        self.target.push(if self.target.contains('?') { '&' } else { '?' });
        self.target.push_str(name);
        self.target.push('=');
        self.target.extend(utf8_percent_encode(value, RESERVED));
        self
    }

    pub(crate) fn header(mut self, name: &str, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    pub(crate) fn body(mut self, body: impl Into<Vec<u8>>) -> Self {
        self.body = body.into();
        self
    }

    /// Sends `body` in the encrypted envelope.
    pub(crate) fn sealed(self, body: &impl ToString) -> Result<Self, Error> {
        let signer = &self.client.signer;
        let sealer = signer.sealer.get_or_init(|| Sealer::new(&signer.credentials.secret_key));
        let sealed = sealer.as_ref().map_err(Error::clone)?.seal(body.to_string().as_bytes())?;
        Ok(self.header("content-type", "application/octet-stream").body(sealed))
    }

    pub(crate) fn deadline(mut self, deadline: Duration) -> Self {
        self.deadline = deadline;
        self
    }

    pub(crate) fn limit(mut self, bytes: usize) -> Self {
        self.limit = bytes;
        self
    }

    /// Signs for another service than S3.
    pub(crate) fn service(mut self, service: &'static str) -> Self {
        self.service = service;
        self
    }

    /// Signs and sends. An answer other than 2xx is an error.
    pub(crate) async fn send(self) -> Result<Response, Error> {
        let response = exchange(self.client, self.limit, self.build_signed()?).await?;
        if response.status.is_success() { Ok(response) } else { Err(Error::refusal(response.status, &response.body)) }
    }

    /// Sends a request whose answer says nothing more than that it worked.
    pub(crate) async fn execute(self) -> Result<(), Error> {
        self.send().await.map(drop)
    }

    /// Sends, and gives `None` where MinIO answers with the error `missing`.
    pub(crate) async fn send_unless(self, missing: &str) -> Result<Option<Response>, Error> {
        match self.send().await {
            Err(error) if error.code() == Some(missing) => Ok(None),
            other => other.map(Some),
        }
    }

    /// Reads a streamed answer, for `timeout` and about `limit` bytes at most. Also returns whether it was cut short.
    pub(crate) async fn sample(self, timeout: Duration, limit: usize) -> Result<(Vec<u8>, bool), Error> {
        let mut response = start(self.client, self.build_signed()?).await?;
        let mut body = Vec::new();
        let read = async {
            while let Some(chunk) = response.chunk().await.map_err(Error::transport)? {
                body.extend_from_slice(&chunk);
                if body.len() > limit {
                    return Ok(true);
                }
            }
            Ok::<_, Error>(false)
        };
        let is_cut = tokio::time::timeout(timeout, read).await.unwrap_or(Ok(true))?;
        if response.status().is_success() { Ok((body, is_cut)) } else { Err(Error::refusal(response.status(), &body)) }
    }

    /// Sends with no signature, and returns the answer whatever its status.
    pub(crate) async fn send_unsigned(self) -> Result<Response, Error> {
        exchange(self.client, self.limit, self.build()?).await
    }

    fn build_signed(self) -> Result<reqwest::Request, Error> {
        let (client, service, mut request) = (self.client, self.service, self.build()?);
        add_signature(client, service, &mut request).map(|()| request)
    }

    fn build(self) -> Result<reqwest::Request, Error> {
        let url = format!("{}{}", self.client.origin, self.target);
        let mut builder = self.client.http.request(self.method.clone(), url).timeout(self.deadline);
        for (name, value) in self.headers {
            // An object's metadata may be any UTF-8, which only the conversion from bytes allows.
            builder = builder.header(name, value.as_bytes());
        }
        if matches!(self.method, Method::PUT | Method::POST) || !self.body.is_empty() {
            // MinIO answers 411 to some empty PUTs that do not state their length.
            builder = builder.header(http::header::CONTENT_LENGTH, self.body.len()).body(self.body);
        }
        builder.build().map_err(Error::transport)
    }
}

impl Response {
    pub(crate) fn json<T: DeserializeOwned>(&self) -> Result<T, Error> {
        from_json(&self.body)
    }

    pub(crate) fn number_in_header(&self, name: &str) -> Option<u32> {
        self.headers.get(name)?.to_str().ok()?.parse().ok()
    }
}

pub(crate) fn from_json<T: DeserializeOwned>(body: &[u8]) -> Result<T, Error> {
    // serde's own message quotes the offending value, which could be a key.
    serde_json::from_slice(body).map_err(|error| {
        Error::Malformed(format!("unexpected JSON at line {}, column {}", error.line(), error.column()))
    })
}

/// Go writes an empty list or map as `null`.
pub(crate) fn null_as_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(d: D) -> Result<T, D::Error> {
    Ok(Option::deserialize(d)?.unwrap_or_default())
}

fn add_signature(client: &Client, service: &str, request: &mut reqwest::Request) -> Result<(), Error> {
    let failed = |error: &dyn std::error::Error| Error::Request(root_cause(error));
    let crate::Credentials { access_key, secret_key } = client.credentials();
    let identity = aws_credential_types::Credentials::new(access_key, secret_key.expose(), None, None, "").into();
    let mut settings = SigningSettings::default();
    settings.percent_encoding_mode = PercentEncodingMode::Single;
    settings.uri_path_normalization_mode = UriPathNormalizationMode::Disabled;
    settings.payload_checksum_kind = PayloadChecksumKind::XAmzSha256;
    let params = SigningParams::builder()
        .identity(&identity)
        .region(&client.region)
        .name(service)
        .time(SystemTime::now())
        .settings(settings)
        .build()
        .map_err(|error| failed(&error))?;

    let headers = request.headers().iter().filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?)));
    let body = SignableBody::Bytes(request.body().and_then(reqwest::Body::as_bytes).unwrap_or_default());
    let signable = SignableRequest::new(request.method().as_str(), request.url().as_str(), headers, body)
        .map_err(|error| failed(&error))?;
    let (instructions, _) = sign(signable, &params.into()).map_err(|error| failed(&error))?.into_parts();
    for header in instructions.into_parts().0 {
        let mut value = HeaderValue::from_bytes(header.value().as_bytes())
            .map_err(|_| Error::Request("the access key holds a control character".into()))?;
        value.set_sensitive(true);
        request.headers_mut().insert(header.name(), value);
    }
    Ok(())
}

/// Sends a request, and waits for the head of its answer.
async fn start(client: &Client, request: reqwest::Request) -> Result<reqwest::Response, Error> {
    let response = client.http.execute(request).await.map_err(|error| client.transport_error(error))?;
    client.check_origin(response.status(), response.headers()).map(|()| response)
}

async fn exchange(client: &Client, limit: usize, request: reqwest::Request) -> Result<Response, Error> {
    let mut response = start(client, request).await?;
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(Error::transport)? {
        if body.len() + chunk.len() > limit {
            return Err(Error::Malformed(format!("it is larger than {} MiB", limit >> 20)));
        }
        body.extend_from_slice(&chunk);
    }
    let tls = response.extensions_mut().remove();
    Ok(Response { status: response.status(), headers: std::mem::take(response.headers_mut()), tls, body })
}
