//! `/metrics`, `/healthz` and `/readyz`.

use std::{collections::BTreeSet, convert::Infallible, sync::Arc, time::Duration};

use hyper::{Response, StatusCode, header, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tenantry_runtime::Metrics;
use tokio::{net::TcpListener, time};

const CONNECTION_DEADLINE: Duration = Duration::from_secs(10);

/// What a replica must have done once, whether it leads or not, before it may replace another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Check {
    Crds,
    Tenants,
    Lease,
    Certificate,
}

#[derive(Clone, Default)]
pub struct Readiness(Arc<Mutex<BTreeSet<Check>>>);

impl Readiness {
    pub fn pass(&self, check: Check) {
        self.0.lock().insert(check);
    }

    fn first_missing(&self) -> Option<&'static str> {
        let checks = [
            (Check::Crds, "the CRDs have not been applied and established yet\n"),
            (Check::Tenants, "Tenants have not been listed yet\n"),
            (Check::Lease, "the Lease has not been read yet\n"),
            (Check::Certificate, "the certificate of STS has not been looked for yet\n"),
        ];
        checks.into_iter().find(|(check, _)| !self.0.lock().contains(check)).map(|(_, why)| why)
    }
}

pub async fn serve(listener: TcpListener, metrics: Metrics, readiness: Readiness) {
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let (metrics, readiness) = (metrics.clone(), readiness.clone());
        let service = service_fn(move |request| {
            std::future::ready(Ok::<_, Infallible>(answer(request.uri().path(), &metrics, &readiness)))
        });
        let connection = http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(stream), service);
        tokio::spawn(time::timeout(CONNECTION_DEADLINE, connection));
    }
}

fn answer(path: &str, metrics: &Metrics, readiness: &Readiness) -> Response<String> {
    let (status, body) = match path {
        "/metrics" => metrics
            .render()
            .map_or_else(|error| (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()), |text| (StatusCode::OK, text)),
        "/readyz" if let Some(why) = readiness.first_missing() => (StatusCode::SERVICE_UNAVAILABLE, why.into()),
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
    fn only_readiness_waits_and_it_waits_for_every_check() {
        let (metrics, readiness) = (Metrics::new().unwrap(), Readiness::default());
        let codes = || ["/metrics", "/healthz", "/readyz", "/"].map(|path| answer(path, &metrics, &readiness).status());
        for check in [Check::Lease, Check::Crds, Check::Tenants, Check::Certificate] {
            assert_eq!(codes(), [200, 200, 503, 404]);
            readiness.pass(check);
        }
        assert_eq!(codes(), [200, 200, 200, 404]);
    }
}
