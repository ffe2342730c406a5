//! Stands between an operator and both the API server and MinIO, and takes each write through the [`Gate`].
//!
//! The operator learns the servers' addresses from their pods, so those are swapped for addresses on loopback. A server
//! with TLS is relayed unread, and writes to it are not seen.

use std::{
    collections::BTreeMap,
    convert::Infallible,
    net::{Ipv4Addr, SocketAddr},
    sync::{
        Arc, Mutex, OnceLock,
        atomic::{AtomicU32, Ordering},
    },
};

use http::{Method, Request, Response, StatusCode, header};
use http_body_util::BodyExt;
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use kube::client::Body;
use tenantry_e2e::{Cluster, Value};
use tokio::{
    net::{TcpListener, TcpStream},
    task::AbortHandle,
};

use crate::gate::Gate;

const SERVER_PORT: u16 = 9000;
const TLS_HANDSHAKE: u8 = 0x16;
const SERVICE_ACCOUNT: &str = "system:serviceaccount:tenantry-system:tenantry";

type Answer = Option<Response<Body>>;

pub struct Proxy {
    pub gate: Gate,
    /// A server, and a path at which it does not answer.
    pub silence: OnceLock<(Ipv4Addr, &'static str)>,
    namespace: String,
    http: reqwest::Client,
    /// By the pod's own address.
    stand_ins: Mutex<BTreeMap<Ipv4Addr, Ipv4Addr>>,
    listeners: Mutex<Vec<AbortHandle>>,
}

#[derive(Clone, Copy)]
enum Upstream {
    Kubernetes,
    Minio(Ipv4Addr),
}

impl Proxy {
    /// Returns the address that stands for the API server.
    pub fn start(namespace: &str) -> (Arc<Self>, SocketAddr) {
        let http = reqwest::Client::builder().no_proxy().pool_max_idle_per_host(0);
        let http = http.tls_backend_preconfigured(tenantry_pki::client_config(Vec::new()).unwrap()).build().unwrap();
        let (gate, silence, stand_ins, listeners) = Default::default();
        let proxy = Arc::new(Self { gate, silence, namespace: namespace.into(), http, stand_ins, listeners });
        let address = proxy.listen((Ipv4Addr::LOCALHOST, 0).into(), Upstream::Kubernetes);
        (proxy, address)
    }

    pub fn close(&self) {
        self.listeners.lock().unwrap().iter().for_each(AbortHandle::abort);
    }

    fn listen(self: &Arc<Self>, address: SocketAddr, upstream: Upstream) -> SocketAddr {
        let listener = std::net::TcpListener::bind(address).unwrap();
        listener.set_nonblocking(true).unwrap();
        let (address, proxy) = (listener.local_addr().unwrap(), self.clone());
        let task = Cluster::get().runtime.spawn(async move {
            let listener = TcpListener::from_std(listener).unwrap();
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(proxy.clone().serve(stream, upstream));
            }
        });
        self.listeners.lock().unwrap().push(task.abort_handle());
        address
    }

    async fn serve(self: Arc<Self>, mut stream: TcpStream, upstream: Upstream) -> Option<()> {
        let mut first = [0];
        stream.set_nodelay(true).ok()?;
        stream.peek(&mut first).await.ok()?;
        if let (Upstream::Minio(pod), [TLS_HANDSHAKE]) = (upstream, first) {
            let mut server = TcpStream::connect((pod, SERVER_PORT)).await.ok()?;
            return tokio::io::copy_bidirectional(&mut stream, &mut server).await.ok().map(drop);
        }
        let service = service_fn(|request| {
            // The request runs in a task of its own, so that it continues when the operator is killed.
            let answer = tokio::spawn(self.clone().answer(request, upstream));
            async {
                let lost = || Response::builder().status(StatusCode::BAD_GATEWAY).body(Body::empty()).unwrap();
                Ok::<_, Infallible>(answer.await.unwrap().unwrap_or_else(lost))
            }
        });
        http1::Builder::new().serve_connection(TokioIo::new(stream), service).await.ok()
    }

    async fn answer(self: Arc<Self>, request: Request<Incoming>, upstream: Upstream) -> Answer {
        let (head, body) = request.into_parts();
        let request = Request::from_parts(head, Vec::from(body.collect().await.ok()?.to_bytes()));
        let write = self.name_write(&request);
        let send = async {
            match upstream {
                Upstream::Kubernetes => self.ask_kubernetes(request).await,
                Upstream::Minio(pod) => self.ask_minio(pod, request).await,
            }
        };
        match write {
            Some(write) => self.gate.pass(&write, send).await?,
            None => send.await,
        }
    }

    fn name_write(&self, request: &Request<Vec<u8>>) -> Option<String> {
        let (method, path) = (request.method(), request.uri().path());
        if [Method::GET, Method::HEAD].contains(method) || is_lease(path) {
            return None;
        }
        let Some((_, resource)) = path.split_once(&format!("/namespaces/{}/", self.namespace)) else {
            return Some(format!("{method} {}", request.uri()).replace(&self.namespace, "NAMESPACE"));
        };
        let object: Value = serde_json::from_slice(request.body()).unwrap_or_default();
        let condition = &object["status"]["conditions"][0];
        let about = [&object["reason"], &condition["reason"], &object["metadata"]["name"]].map(Value::as_str);
        let about = about.into_iter().flatten().find(|it| !resource.ends_with(it));
        Some([method.as_str(), resource].into_iter().chain(about).collect::<Vec<_>>().join(" "))
    }

    async fn ask_kubernetes(self: &Arc<Self>, mut request: Request<Vec<u8>>) -> Answer {
        let uri = request.uri().clone();
        request.headers_mut().remove(header::HOST);
        // Each operator has a Lease of its own, beyond the rights of the installed one.
        if !is_lease(uri.path()) {
            request.headers_mut().insert("impersonate-user", SERVICE_ACCOUNT.parse().unwrap());
        }
        let response = Cluster::get().client.send(request.map(Body::from)).await.ok()?;
        if !uri.path().ends_with("/pods") || uri.query().is_some_and(|query| query.contains("watch=true")) {
            return Some(response);
        }
        let (mut head, body) = response.into_parts();
        let mut list: Value = serde_json::from_slice(&body.collect().await.ok()?.to_bytes()).ok()?;
        for pod in list.get_mut("items").and_then(Value::as_array_mut).into_iter().flatten() {
            if let Some(address) = pod["status"]["podIP"].as_str() {
                pod["status"]["podIP"] = self.stand_in(address.parse().unwrap()).to_string().into();
            }
        }
        head.headers.remove(header::CONTENT_LENGTH);
        Some(Response::from_parts(head, list.to_string().into_bytes().into()))
    }

    fn stand_in(self: &Arc<Self>, pod: Ipv4Addr) -> Ipv4Addr {
        static NEXT: AtomicU32 = AtomicU32::new(Ipv4Addr::new(127, 1, 0, 1).to_bits());
        *self.stand_ins.lock().unwrap().entry(pod).or_insert_with(|| {
            let address = Ipv4Addr::from_bits(NEXT.fetch_add(1, Ordering::Relaxed));
            self.listen((address, SERVER_PORT).into(), Upstream::Minio(pod));
            address
        })
    }

    /// The `Host` header stays, and with it the signature.
    async fn ask_minio(&self, pod: Ipv4Addr, request: Request<Vec<u8>>) -> Answer {
        if self.silence.get() == Some(&(pod, request.uri().path())) {
            return std::future::pending().await;
        }
        let (head, body) = request.into_parts();
        let request = self.http.request(head.method, format!("http://{pod}:{SERVER_PORT}{}", head.uri));
        let response = request.headers(head.headers).body(body).send().await.ok()?;
        let (mut head, body) = Response::from(response).into_parts();
        head.headers.remove(header::TRANSFER_ENCODING);
        Some(Response::from_parts(head, body.collect().await.ok()?.to_bytes().into()))
    }
}

fn is_lease(path: &str) -> bool {
    path.starts_with("/apis/coordination.k8s.io/")
}
