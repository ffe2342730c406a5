//! A MinIO server of a test's own, and `mc` to look at it with.

use std::{
    fs,
    io::{BufReader, Write},
    net::{Ipv4Addr, SocketAddr, TcpListener},
    path::PathBuf,
    process::{Child, Command, Stdio},
    sync::{
        atomic::{AtomicU8, Ordering},
        mpsc,
    },
    time::{Duration, Instant},
};

use serde_json::{Value, json};
use tenantry_minio::{Client, Credentials, Endpoint, Probe};

const ROOT: (&str, &str) = ("root", "root-password");
const PATIENCE: Duration = Duration::from_secs(60);
const KMS: (&str, &str) = ("MINIO_KMS_SECRET_KEY", "test-key:AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=");

pub struct Minio {
    pub address: SocketAddr,
    directory: PathBuf,
    command: Command,
    process: Process,
}

/// Ends with its test.
struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).expect("the process can be ended");
    }
}

fn program(name: &str) -> Command {
    let directory = std::env::var_os("TENANTRY_TEST_BIN").expect("TENANTRY_TEST_BIN is not set; run `make unit`");
    let mut command = Command::new(PathBuf::from(directory).join(name));
    command.env_clear().env("HOME", env!("CARGO_TARGET_TMPDIR")).env("PATH", "/usr/bin:/bin");
    command
}

/// Waits for what MinIO does in its own time.
pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let began = Instant::now();
    while !holds().await {
        assert!(began.elapsed() < 4 * PATIENCE, "waited in vain for {what}");
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
}

impl Minio {
    pub async fn start() -> Self {
        Self::with(|_| Vec::new()).await
    }

    /// With a region, a KMS and a notification target.
    pub async fn equipped() -> Self {
        Self::with(|address| {
            let hook = format!("http://{address}/minio/health/live");
            let fixed = [KMS, ("MINIO_SITE_REGION", "eu-1"), ("MINIO_NOTIFY_WEBHOOK_ENABLE_hook", "on")];
            let fixed = fixed.into_iter().map(|(name, value)| (name, value.to_owned()));
            fixed.chain([("MINIO_NOTIFY_WEBHOOK_ENDPOINT_hook", hook)]).collect()
        })
        .await
    }

    /// With a scanner that never rests. It is what counts a tier's objects, and retries replication.
    pub async fn scanning() -> Self {
        Self::with(|_| vec![("MINIO_SCANNER_SPEED", "fastest".into())]).await
    }

    async fn with(environment: impl FnOnce(SocketAddr) -> Vec<(&'static str, String)>) -> Self {
        // MinIO would share a port with another that was given the same one, so each has an address of its own.
        static STARTED: AtomicU8 = AtomicU8::new(1);
        let ip = Ipv4Addr::new(127, 1, std::process::id() as u8, STARTED.fetch_add(1, Ordering::Relaxed));
        let address = TcpListener::bind((ip, 0)).unwrap().local_addr().unwrap();
        let directory = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(format!("minio-{ip}-{}", address.port()));
        fs::create_dir_all(&directory).unwrap();
        let mut command = program("minio");
        command
            .current_dir(&directory)
            .args(["server", "--quiet", "--certs-dir=certs", &format!("--address={address}"), "data"])
            .envs([("MINIO_ROOT_USER", ROOT.0), ("MINIO_ROOT_PASSWORD", ROOT.1)])
            .envs([("MINIO_BROWSER", "off"), ("MINIO_UPDATE", "off")])
            .envs(environment(address))
            .stdout(Stdio::null())
            .stderr(fs::File::create(directory.join("log")).unwrap());
        let mut minio = Self { address, directory, process: Process(command.spawn().unwrap()), command };
        minio.await_start().await;
        minio
    }

    pub fn stop(&mut self) {
        self.process.0.kill().and_then(|()| self.process.0.wait()).expect("MinIO can be ended");
    }

    /// Starts again, at the same address and with the same data.
    pub async fn resume(&mut self) {
        self.process = Process(self.command.spawn().unwrap());
        self.await_start().await;
    }

    async fn await_start(&mut self) {
        let (client, began) = (Self::client(self.address), Instant::now());
        while !(client.health(Probe::Write).await.is_ok_and(|it| it.ok) && client.await_iam().await.is_ok()) {
            let is_starting = self.process.0.try_wait().unwrap().is_none() && began.elapsed() < PATIENCE;
            assert!(is_starting, "MinIO did not start: {:?}", fs::read_to_string(self.directory.join("log")));
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        // MinIO's policy parser builds its JSON decoders on first use, with no lock, so two first uploads at once can
        // panic. The operator retries, but these tests judge single passes. This one is parsed, and then refused.
        let unversioned = json!({"Statement": [{"Effect": "Allow", "Action": ["s3:*"], "Resource": "arn:aws:s3:::*"}]});
        let refusal = client.put_policy("unversioned", &unversioned).await.unwrap_err();
        assert!(refusal.to_string().contains("version"), "{refusal}");
    }

    /// A root client for the server, or for a proxy, at `address`.
    pub fn client(address: SocketAddr) -> Client {
        let endpoint = Endpoint { host: address.ip().to_string(), port: address.port(), address: None, trust: None };
        Client::new(&endpoint, Credentials::new(ROOT.0, ROOT.1)).unwrap()
    }

    pub fn root(&self) -> Mc {
        self.login(ROOT.0, ROOT.1)
    }

    /// Empty keys are anonymous.
    pub fn login(&self, access_key: &str, secret_key: &str) -> Mc {
        let directory = self.directory.join(format!("mc-{}", tenantry_runtime::digest(&(access_key, secret_key))));
        let url = format!("http://{}", self.address);
        let alias = json!({"url": url, "accessKey": access_key, "secretKey": secret_key, "api": "S3v4", "path": "on"});
        fs::create_dir_all(&directory).unwrap();
        fs::write(directory.join("config.json"), json!({"version": "10", "aliases": {"m": alias}}).to_string())
            .unwrap();
        Mc { directory }
    }

    /// The method and path of each request that MinIO's own trace shows while `work` runs.
    pub async fn trace(&self, work: impl Future<Output = ()>) -> Vec<(String, String)> {
        let mut command = self.root().command("admin trace m --verbose --all");
        let mut tracer = Process(command.stdout(Stdio::piped()).spawn().unwrap());
        let (output, (sender, requests)) = (BufReader::new(tracer.0.stdout.take().unwrap()), mpsc::channel());
        std::thread::spawn(move || {
            let calls = serde_json::Deserializer::from_reader(output).into_iter::<Value>().map_while(Result::ok);
            let text = |call: &Value, field| Some(call["request"][field].as_str()?.to_owned());
            calls.filter_map(|call| text(&call, "method").zip(text(&call, "path"))).try_for_each(|it| sender.send(it))
        });
        // A request for a bucket of a known name marks each end.
        let (client, began) = (Self::client(self.address), Instant::now());
        let until_mark = async |mark: &str| {
            let mut seen = Vec::new();
            loop {
                assert!(began.elapsed() < PATIENCE, "the trace shows nothing");
                client.bucket_lifecycle(mark).await.unwrap_err();
                while let Ok(request) = requests.recv_timeout(Duration::from_millis(200)) {
                    if request.1.contains(mark) {
                        return seen;
                    }
                    seen.extend(Some(request).filter(|(_, path)| !path.contains("-mark")));
                }
            }
        };
        until_mark("first-mark").await;
        work.await;
        until_mark("last-mark").await
    }
}

impl Drop for Minio {
    fn drop(&mut self) {
        self.stop();
        if std::thread::panicking() {
            eprintln!("MinIO's log:\n{}", fs::read_to_string(self.directory.join("log")).unwrap_or_default());
        }
        fs::remove_dir_all(&self.directory).expect("MinIO's directory can be removed");
    }
}

/// `mc`, with the server as alias `m`. Arguments are split at spaces.
pub struct Mc {
    directory: PathBuf,
}

impl Mc {
    fn command(&self, arguments: &str) -> Command {
        let mut command = program("mc");
        command.current_dir(&self.directory).args(["--config-dir=.", "--json"]).args(arguments.split(' '));
        command
    }

    fn attempt(&self, arguments: &str, input: &[u8]) -> Result<String, String> {
        let mut child = self.command(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        // A refused upload stops reading.
        let fed = child.stdin.take().unwrap().write_all(input).is_ok();
        let output = child.wait_with_output().unwrap();
        let text = String::from_utf8_lossy(&output.stdout).into_owned();
        if fed && output.status.success() && !text.contains(r#""status":"error""#) { Ok(text) } else { Err(text) }
    }

    /// Runs a command that must work, and gives its JSON.
    #[track_caller]
    pub fn run(&self, arguments: &str) -> String {
        self.attempt(arguments, b"").unwrap_or_else(|output| panic!("mc {arguments}: {output}"))
    }

    pub fn can(&self, arguments: &str) -> bool {
        self.attempt(arguments, b"").is_ok()
    }

    /// Uploads a small object.
    pub fn can_write(&self, object: &str) -> bool {
        self.can(&format!("cp {} m/{object}", self.file("content")))
    }

    pub fn can_write_in_parts(&self, object: &str) -> bool {
        self.attempt(&format!("pipe --part-size 5MiB m/{object}"), &vec![0; 6 << 20]).is_ok()
    }

    pub fn can_read(&self, object: &str) -> bool {
        self.can(&format!("cat m/{object}"))
    }

    /// The names of the objects under a bucket or prefix.
    pub fn list(&self, path: &str) -> Vec<String> {
        let listing = self.run(&format!("ls --recursive m/{path}"));
        let entries = serde_json::Deserializer::from_str(&listing).into_iter::<Value>();
        entries.map(|entry| entry.unwrap()["key"].as_str().unwrap().into()).collect()
    }

    /// Saves some text, and gives the name by which a command finds it.
    pub fn file(&self, text: &str) -> &'static str {
        fs::write(self.directory.join("file"), text).unwrap();
        "file"
    }
}
