//! Port-forwarding to servers, through the API server.

use std::{
    collections::BTreeMap,
    net::{Ipv4Addr, SocketAddr},
    sync::Arc,
};

use k8s_openapi::api::core::v1::Pod;
use kube::Api;
use tenantry_api::names::SERVER_PORT;
use tenantry_runtime::Relay;
use tokio::{
    net::{TcpListener, TcpStream},
    sync::Mutex,
};

/// Each pod gets one port on loopback, for as long as the command runs.
pub fn to_pods(pods: Api<Pod>) -> Relay {
    let open = Arc::new(Mutex::new(BTreeMap::new()));
    Arc::new(move |pod| {
        let (pods, open) = (pods.clone(), open.clone());
        Box::pin(async move {
            let mut open = open.lock().await;
            if let Some(address) = open.get(&pod) {
                return Ok(*address);
            }
            let address = listen(pods, pod.clone()).await?;
            open.insert(pod, address);
            Ok(address)
        })
    })
}

async fn listen(pods: Api<Pod>, pod: String) -> Result<SocketAddr, String> {
    // This trial shows a refusal as an error. Later it would show only as a connection that closes.
    let trial = pods.portforward(&pod, &[SERVER_PORT]).await;
    trial
        .map_err(|error| format!("cannot forward a port ({error}); this needs get and create on pods/portforward"))?
        .abort();

    let unbound = |error| format!("cannot listen on loopback: {error}");
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.map_err(unbound)?;
    let address = listener.local_addr().map_err(unbound)?;
    tokio::spawn(async move {
        while let Ok((local, _)) = listener.accept().await {
            tokio::spawn(forward(pods.clone(), pod.clone(), local));
        }
    });
    Ok(address)
}

/// On any failure the connection closes, and the call that used it reports that.
async fn forward(pods: Api<Pod>, pod: String, mut local: TcpStream) -> Option<()> {
    local.set_nodelay(true).ok()?;
    let mut tunnel = pods.portforward(&pod, &[SERVER_PORT]).await.ok()?;
    let mut remote = tunnel.take_stream(SERVER_PORT)?;
    let copied = tokio::io::copy_bidirectional(&mut local, &mut remote).await;
    tunnel.abort();
    copied.ok().map(drop)
}
