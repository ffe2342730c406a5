//! Stands before a MinIO, and goes dark for good at a chosen write, or holds each write until a test has looked.

use std::{
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
};

use tokio::{
    io::{self, AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::{Mutex, mpsc, oneshot},
};

type Steps = mpsc::UnboundedSender<oneshot::Sender<()>>;

pub struct Proxy {
    pub address: SocketAddr,
    /// Held by each request that reached the server, until the server answers it.
    turn: Arc<Mutex<()>>,
}

impl Proxy {
    /// The first `writes` writes reach `server`. The answer to the last of them is lost, as is everything later.
    pub async fn start(server: SocketAddr, writes: usize) -> Self {
        Self::with(server, writes, None).await
    }

    /// Before each write, with the server at rest, the receiver gets a value. The write goes on once that is dropped.
    pub async fn stepping(server: SocketAddr) -> (Self, mpsc::UnboundedReceiver<oneshot::Sender<()>>) {
        let (steps, receiver) = mpsc::unbounded_channel();
        (Self::with(server, usize::MAX, Some(steps)).await, receiver)
    }

    async fn with(server: SocketAddr, writes: usize, steps: Option<Steps>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let proxy = Self { address: listener.local_addr().unwrap(), turn: Arc::default() };
        let (left, turn) = (Arc::new(AtomicUsize::new(writes)), proxy.turn.clone());
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(relay(client, server, left.clone(), turn.clone(), steps.clone()));
            }
        });
        proxy
    }

    /// Waits until the server has dealt with all that reached it.
    pub async fn drain(&self) {
        drop(self.turn.lock().await);
    }
}

async fn relay(
    mut client: TcpStream,
    server: SocketAddr,
    left: Arc<AtomicUsize>,
    turn: Arc<Mutex<()>>,
    steps: Option<Steps>,
) -> io::Result<()> {
    let mut server = TcpStream::connect(server).await?;
    client.set_nodelay(true).and(server.set_nodelay(true))?;
    let (mut asked, mut answered) = (vec![0; 1 << 16], vec![0; 1 << 16]);
    let mut held = None;
    loop {
        tokio::select! {
            size = client.read(&mut asked) => {
                let bytes = &asked[..size?];
                if bytes.is_empty() {
                    // The client has given up, and the server may still be at work.
                    return if held.is_some() { server.read(&mut answered).await.map(drop) } else { Ok(()) };
                }
                if held.is_none() {
                    held = Some(turn.lock().await);
                    if left.load(SeqCst) == 0 {
                        return Ok(());
                    }
                    let is_write = !bytes.starts_with(b"GET ");
                    left.fetch_sub(usize::from(is_write), SeqCst);
                    if let Some(steps) = steps.as_ref().filter(|_| is_write) {
                        let (step, looked) = oneshot::channel();
                        drop((steps.send(step), looked.await));
                    }
                }
                server.write_all(bytes).await?;
            }
            size = server.read(&mut answered) => {
                let bytes = &answered[..size?];
                if bytes.is_empty() || left.load(SeqCst) == 0 {
                    return Ok(());
                }
                held = None;
                client.write_all(bytes).await?;
            }
        }
    }
}
