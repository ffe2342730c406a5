//! HTTPS. Anyone in the cluster can connect, so connections, their time and their size are all bounded.

use std::{convert::Infallible, sync::Arc, time::Duration};

use http::{Method, Response};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::{
    io::{self, AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::Semaphore,
    time::{self, timeout},
};
use tokio_rustls::TlsAcceptor;
use tracing::Instrument;

use crate::{
    State, answer,
    exchange::WAIT_DEADLINE,
    request::{MAX_BYTES, Refusal, Request},
};

const CONNECTIONS: usize = 256;
/// The handshake, the head and the body each have this long.
const READ_DEADLINE: Duration = Duration::from_secs(5);
/// Some releases of MinIO wait a minute for a server that hangs before they grant a session.
const EXCHANGE_DEADLINE: Duration = Duration::from_secs(180);
const CONNECTION_DEADLINE: Duration = Duration::from_secs(200);
const DISCARD_BYTES: u64 = 16 << 20;

pub async fn accept(listener: TcpListener, state: &Arc<State>) {
    let permits = Arc::new(Semaphore::new(CONNECTIONS));
    while let Ok(permit) = permits.clone().acquire_owned().await {
        let Ok((stream, _)) = listener.accept().await else {
            time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let state = state.clone();
        tokio::spawn(async move {
            timeout(CONNECTION_DEADLINE, serve_connection(stream, &state)).await.ok();
            drop(permit);
        });
    }
}

async fn serve_connection(stream: TcpStream, state: &State) -> Option<()> {
    let tls = state.tls.lock().clone()?;
    stream.set_nodelay(true).ok()?;
    let mut stream = timeout(READ_DEADLINE, TlsAcceptor::from(tls).accept(stream)).await.ok()?.ok()?;
    // The future is boxed, so that a connection that only waits takes little memory.
    let service = service_fn(|request| Box::pin(async { Ok::<_, Infallible>(respond(request, state).await) }));
    let mut http = http1::Builder::new();
    http.keep_alive(false).max_buf_size(MAX_BYTES).timer(TokioTimer::new()).header_read_timeout(READ_DEADLINE);
    http.serve_connection(TokioIo::new(&mut stream), service).await.ok();
    // Closing with input unread resets the connection, and a caller that sent too much would never see why.
    stream.shutdown().await.ok();
    let mut unread = stream.into_inner().0.take(DISCARD_BYTES);
    timeout(READ_DEADLINE, io::copy(&mut unread, &mut io::sink())).await.ok()?.ok().map(drop)
}

async fn respond(request: http::Request<Incoming>, state: &State) -> Response<String> {
    let attempt = async {
        let request = read(request, state.settings.max_duration).await?;
        let account = timeout(WAIT_DEADLINE, state.authenticate(&request.token)).await??;
        let (namespace, caller) = (&request.namespace, format!("{}/{}", account.namespace, account.serviceaccount));
        let span = tracing::info_span!("sts", namespace, account = caller);
        Ok(match state.exchange(&account, &request).instrument(span.clone()).await {
            Ok(session) => answer::granted(&account, &session),
            Err(refusal) => {
                span.in_scope(|| tracing::info!("refused temporary credentials: {refusal}"));
                answer::refused(&refusal)
            }
        })
    };
    timeout(EXCHANGE_DEADLINE, attempt).await.unwrap_or_else(|late| Err(late.into())).unwrap_or_else(|refusal| {
        tracing::debug!("refused a request to STS: {refusal}");
        answer::refused(&refusal)
    })
}

async fn read(request: http::Request<Incoming>, longest: Duration) -> Result<Request, Refusal> {
    let (head, body) = request.into_parts();
    if head.method != Method::POST {
        return Err(Refusal::Method);
    }
    let query = head.uri.query().unwrap_or_default();
    let body = match timeout(READ_DEADLINE, Limited::new(body, MAX_BYTES).collect()).await {
        _ if query.len() > MAX_BYTES => return Err(Refusal::TooLarge),
        Ok(Ok(body)) => body.to_bytes(),
        Ok(Err(error)) if error.is::<LengthLimitError>() => return Err(Refusal::TooLarge),
        _ => return Err(Refusal::Parameter("the request's body did not arrive whole")),
    };
    Request::parse(head.uri.path(), query, &body, longest)
}
