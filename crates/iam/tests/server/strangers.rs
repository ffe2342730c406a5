//! Endpoints at which something else than MinIO listens.

use std::{
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
};

use tenantry_iam::external::Target;
use tenantry_minio::Credentials;
use tenantry_runtime::{Connection, Error};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::TcpListener,
};
use tokio_rustls::{TlsAcceptor, rustls};

use crate::support::target;

const INFO: &str = r#"{"mode":"online","deploymentID":"00000000-0000-4000-8000-000000000000"}"#;
const ERROR: &str = r#"{"Code":"private","Message":"private"}"#;
const OK: &str = "200 OK\r\nX-Amz-Request-Id: 1";

fn reply(head: &str, body: &str) -> String {
    format!("HTTP/1.1 {head}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}", body.len())
}

/// Gives each connection the next of `replies`, and counts the connections.
async fn mock(replies: Vec<String>, tls: Option<TlsAcceptor>) -> (SocketAddr, Arc<AtomicUsize>) {
    async fn answer(mut stream: impl AsyncRead + AsyncWrite + Unpin, reply: &str) -> std::io::Result<()> {
        let mut request = Vec::new();
        while !request.ends_with(b"\r\n\r\n") {
            request.push(stream.read_u8().await?);
        }
        stream.write_all(reply.as_bytes()).await.and(stream.shutdown().await)
    }
    let (listener, calls) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::<AtomicUsize>::default());
    let (address, counter) = (listener.local_addr().unwrap(), calls.clone());
    tokio::spawn(async move {
        for reply in replies {
            let (stream, _) = listener.accept().await.unwrap();
            counter.fetch_add(1, SeqCst);
            // The client may hang up first.
            drop(match &tls {
                Some(tls) => async { answer(tls.accept(stream).await?, &reply).await }.await,
                None => answer(stream, &reply).await,
            });
        }
    });
    (address, calls)
}

async fn connect(replies: Vec<String>) -> Result<Connection, Error> {
    target(&format!("http://{}", mock(replies, None).await.0), Credentials::new("a", "b")).connect().await
}

#[tokio::test]
async fn no_redirect_is_followed() {
    let (elsewhere, calls) = mock(vec![reply(OK, INFO)], None).await;
    for status in ["301 Moved", "302 Found", "307 Temporary", "308 Permanent"] {
        let head = format!("{status}\r\nX-Amz-Request-Id: 1\r\nLocation: http://{elsewhere}/private");
        let error = connect(vec![reply(&head, ERROR)]).await.unwrap_err();
        let message = error.to_string();
        assert!(
            error.reason() == "NotMinIO" && message.contains("redirect") && !message.contains("private"),
            "{error}"
        );
    }
    assert_eq!(calls.load(SeqCst), 0);
}

#[tokio::test]
async fn no_reply_of_a_stranger_is_quoted() {
    let like_minio = "403 private\r\nServer: MinIO\r\nX-Amz-Request-Id: 1";
    for (reply, reason) in [
        (reply("200 OK", "<html>private</html>"), "NotMinIO"),
        (reply("200 OK", INFO), "NotMinIO"),
        (reply("403 private", ERROR), "NotMinIO"),
        (reply(like_minio, ERROR), "NotMinIO"),
        (reply(like_minio, "<Error><Code>AccessDenied</Code><Message>private</Message></Error>"), "CredentialsRefused"),
        (reply(OK, r#"{"mode":["private"]}"#), "NotMinIO"),
        (reply(OK, r#"{"mode":"online","deploymentID":"private"}"#), "NotMinIO"),
        (reply(OK, &format!("{INFO}{}", " ".repeat(17 << 20))), "NotMinIO"),
        (reply("502 private", ERROR), "EndpointUnreachable"),
        ("SSH-2.0-private\r\n".into(), "EndpointUnreachable"),
    ] {
        let error = connect(vec![reply]).await.unwrap_err();
        assert!(error.reason() == reason && !format!("{error:?}").contains("private"), "{reason}: {error}");
    }
}

#[tokio::test]
async fn a_proxy_before_minio_is_not_quoted_either() {
    let replies = vec![reply(OK, INFO), reply("403 Forbidden", ERROR), reply("200 OK", "private")];
    let Connection { client, .. } = connect(replies).await.unwrap();
    for error in [client.user("a").await.unwrap_err(), client.remove_user("a").await.unwrap_err()] {
        assert!(error.to_string().contains("not MinIO's") && !error.to_string().contains("private"), "{error}");
    }
}

#[tokio::test]
async fn a_certificate_needs_a_trusted_ca_and_the_endpoints_name() {
    let issued = rcgen::generate_simple_self_signed(["private.test".to_owned()]).unwrap();
    let key = rustls::pki_types::PrivateKeyDer::Pkcs8(issued.signing_key.serialize_der().into());
    let config = rustls::ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let config = config.with_single_cert(vec![issued.cert.der().clone()], key).unwrap();
    let (address, _) = mock(vec![reply(OK, INFO); 3], Some(Arc::new(config).into())).await;
    let connect = |url, ca| Target { ca, via: Some(address), ..target(url, Credentials::new("a", "b")) }.connect();

    assert_eq!(connect("https://private.test", Some(issued.cert.pem())).await.unwrap().url, "https://private.test");
    for (url, ca) in [("https://other.test", Some(issued.cert.pem())), ("https://private.test", None)] {
        let error = connect(url, ca).await.unwrap_err().to_string();
        assert!(error.contains("caSecret") && !error.contains("private"), "{error}");
    }
}
