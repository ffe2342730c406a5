use std::time::Duration;

use http::{Method, StatusCode};

use crate::{Client, Error};

const DEADLINE: Duration = Duration::from_secs(5);

/// A question for one server about the whole cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Probe {
    /// Has every erasure set a write quorum?
    Write,
    /// Has every erasure set a read quorum?
    Read,
    /// Would the write quorum survive the loss of the server asked, with no drive healing?
    Maintenance,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Health {
    pub ok: bool,
    pub write_quorum: Option<u32>,
    pub healing_drives: u32,
}

impl Client {
    /// The certificate that the server presents, once it has been verified.
    pub async fn served_certificate(&self) -> Result<tenantry_pki::Certificate, Error> {
        let response = self.request(Method::GET, "/minio/health/live").deadline(DEADLINE).send_unsigned().await?;
        let der = response.tls.as_ref().and_then(|tls| tls.peer_certificate()).unwrap_or_default();
        tenantry_pki::Certificate::from_der(der.to_vec().into()).map_err(|error| Error::Malformed(error.to_string()))
    }

    /// Succeeds if this one server answers at all, whatever its peers do. Needs no valid credentials.
    pub async fn live(&self) -> Result<(), Error> {
        self.request(Method::GET, "/minio/health/live").deadline(DEADLINE).send_unsigned().await.map(drop)
    }

    /// Needs no valid credentials. `healing_drives` is counted only for [`Probe::Maintenance`].
    pub async fn health(&self, probe: Probe) -> Result<Health, Error> {
        let path = match probe {
            Probe::Write => "/minio/health/cluster",
            Probe::Read => "/minio/health/cluster/read",
            Probe::Maintenance => "/minio/health/cluster?maintenance=true",
        };
        let response = self.request(Method::GET, path).deadline(DEADLINE).send_unsigned().await?;
        let ok = match response.status {
            StatusCode::OK => true,
            StatusCode::SERVICE_UNAVAILABLE | StatusCode::PRECONDITION_FAILED => false,
            other => return Err(Error::refusal(other, &response.body)),
        };
        Ok(Health {
            ok,
            write_quorum: response.number_in_header("x-minio-write-quorum"),
            healing_drives: response.number_in_header("x-minio-healing-drives").unwrap_or(0),
        })
    }
}
