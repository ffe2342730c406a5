//! `/metrics`, `/healthz` and `/readyz`.

use std::{
    convert::Infallible,
    net::{Ipv4Addr, SocketAddr},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use hyper::{Response, StatusCode, header, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use tenantry_runtime::Metrics;
use tokio::{net::TcpListener, time};

const CONNECTION_DEADLINE: Duration = Duration::from_secs(10);

pub struct Server {
    listener: TcpListener,
    metrics: Metrics,
    ready: Arc<AtomicBool>,
}

impl Server {
    pub async fn bind(address: SocketAddr, metrics: Metrics) -> Result<Self, String> {
        let listener = match TcpListener::bind(address).await {
            // A node may have no IPv6.
            Err(_) if address.ip().is_unspecified() => TcpListener::bind((Ipv4Addr::UNSPECIFIED, address.port())).await,
            bound => bound,
        };
        let listener =
            listener.map_err(|error| format!("cannot listen on {address}: {error}; choose another --listen"))?;
        Ok(Self { listener, metrics, ready: Arc::default() })
    }

    /// The switch that makes `/readyz` succeed.
    pub fn ready(&self) -> Arc<AtomicBool> {
        self.ready.clone()
    }

    pub async fn serve(self) {
        loop {
            let Ok((stream, _)) = self.listener.accept().await else {
                time::sleep(Duration::from_millis(100)).await;
                continue;
            };
            let (metrics, ready) = (self.metrics.clone(), self.ready.clone());
            let service = service_fn(move |request| {
                std::future::ready(Ok::<_, Infallible>(answer(
                    request.uri().path(),
                    &metrics,
                    ready.load(Ordering::Relaxed),
                )))
            });
            let connection = http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(stream), service);
            tokio::spawn(time::timeout(CONNECTION_DEADLINE, connection));
        }
    }
}

fn answer(path: &str, metrics: &Metrics, ready: bool) -> Response<String> {
    let (status, body) = match path {
        "/metrics" => metrics
            .render()
            .map_or_else(|error| (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()), |text| (StatusCode::OK, text)),
        "/readyz" if !ready => (StatusCode::SERVICE_UNAVAILABLE, "Tenants have not been listed yet\n".into()),
        "/healthz" | "/readyz" => (StatusCode::OK, "ok\n".into()),
        _ => (StatusCode::NOT_FOUND, "not found\n".into()),
    };
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response
        .headers_mut()
        .insert(header::CONTENT_TYPE, header::HeaderValue::from_static("text/plain; version=0.0.4; charset=utf-8"));
    response
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_readiness_waits_for_the_tenants_to_be_listed() {
        let metrics = Metrics::new().unwrap();
        let codes = |ready| ["/metrics", "/healthz", "/readyz", "/"].map(|path| answer(path, &metrics, ready).status());
        assert_eq!(codes(false), [200, 200, 503, 404]);
        assert_eq!(codes(true), [200, 200, 200, 404]);
    }
}
