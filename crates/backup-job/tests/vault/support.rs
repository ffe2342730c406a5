//! A MinIO server of a test's own.

use std::{
    collections::BTreeMap,
    fs,
    net::{Ipv4Addr, TcpListener},
    path::PathBuf,
    process::{Child, Command, Stdio},
    sync::atomic::{AtomicU8, Ordering},
    time::{Duration, Instant},
};

use tempfile::TempDir;
use tenantry_backup_job::{Failure, NewBackup, Run, Selection, Server, Target};
use tenantry_minio::{
    Client, Credentials, Endpoint, Probe, Secret,
    bucket::Tags,
    object::{Headers, Listing, Object, plain_etag},
};

pub const PASSPHRASE: &str = "correct horse";
pub const VAULT: &str = "vault";
pub const KMS: (&str, &str) = ("MINIO_KMS_SECRET_KEY", "key:AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=");
const PATIENCE: Duration = Duration::from_secs(120);

pub fn programs() -> PathBuf {
    std::env::var_os("TENANTRY_TEST_BIN").expect("TENANTRY_TEST_BIN is not set; run `make unit`").into()
}

pub struct Minio {
    pub client: Client,
    pub server: Server,
    process: Child,
    pub directory: TempDir,
}

impl Drop for Minio {
    fn drop(&mut self) {
        self.stop();
    }
}

/// What a client can see of an object: the digest of its content, its headers and its tags.
pub type Seen = (String, Headers, Tags);

impl Minio {
    pub async fn start() -> Self {
        Self::with(false, &[]).await
    }

    pub async fn vault() -> Self {
        let vault = Self::start().await;
        vault.client.create_bucket(VAULT, false).await.unwrap();
        vault
    }

    /// With TLS, each server has a root of its own.
    pub async fn with(has_tls: bool, environment: &[(&str, &str)]) -> Self {
        // MinIO would share a port with another that was given the same one, so each has an address of its own.
        static STARTED: AtomicU8 = AtomicU8::new(1);
        let ip = Ipv4Addr::new(127, 2, std::process::id() as u8, STARTED.fetch_add(1, Ordering::Relaxed));
        let address = TcpListener::bind((ip, 0)).unwrap().local_addr().unwrap();
        let directory = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let ca = has_tls.then(|| {
            let pair = rcgen::generate_simple_self_signed([ip.to_string()]).unwrap();
            fs::write(directory.path().join("public.crt"), pair.cert.pem()).unwrap();
            fs::write(directory.path().join("private.key"), pair.signing_key.serialize_pem()).unwrap();
            pair.cert.pem().into_bytes()
        });
        let credentials = Credentials::new("root", format!("password-{}", address.port()));
        let process = Command::new(programs().join("minio"))
            .current_dir(&directory)
            .args(["server", "--quiet", "--certs-dir=.", &format!("--address={address}"), "data"])
            .env_clear()
            .env("HOME", directory.path())
            .envs([("MINIO_ROOT_USER", "root"), ("MINIO_ROOT_PASSWORD", credentials.secret_key.expose())])
            .envs([("MINIO_BROWSER", "off"), ("MINIO_UPDATE", "off")])
            .envs(environment.iter().copied())
            .stdout(Stdio::null())
            .stderr(fs::File::create(directory.path().join("log")).unwrap())
            .spawn()
            .unwrap();
        let region = environment.iter().find(|(name, _)| *name == "MINIO_SITE_REGION").map_or("", |it| it.1);
        let endpoint = Endpoint { host: ip.to_string(), port: address.port(), address: None, trust: ca.clone() };
        let client = Client::new(&endpoint, credentials.clone()).unwrap().in_region(region).with_deadline(PATIENCE);
        let url = format!("{}://{address}", if has_tls { "https" } else { "http" });
        let server = Server { url, region: region.into(), ca, credentials };
        let (mut minio, began) = (Self { client, server, process, directory }, Instant::now());
        while !(minio.client.health(Probe::Write).await.is_ok_and(|it| it.ok) && minio.client.await_iam().await.is_ok())
        {
            let is_starting = minio.process.try_wait().unwrap().is_none() && began.elapsed() < PATIENCE;
            assert!(is_starting, "MinIO did not start: {:?}", fs::read_to_string(minio.directory.path().join("log")));
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        minio
    }

    pub fn stop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).expect("MinIO can be ended");
    }

    /// A run between this Tenant and a prefix of `vault`.
    pub fn run(&self, vault: &Self, prefix: &str) -> Run {
        Run {
            minio: Server { region: String::new(), ..self.server.clone() },
            target: Target { server: vault.server.clone(), bucket: VAULT.into(), prefix: prefix.into() },
            passphrase: Secret::new(PASSPHRASE),
            rclone: programs().join("rclone"),
            scratch: TempDir::new_in(&self.directory).unwrap().keep(),
            progress: tokio::sync::watch::Sender::default(),
        }
    }

    pub async fn put(&self, bucket: &str, key: &str, content: &str) {
        self.put_with(bucket, key, &[], content.as_bytes()).await;
    }

    pub async fn put_with(&self, bucket: &str, key: &str, headers: &[(&str, &str)], content: &[u8]) {
        let outcome = self.client.put_object(bucket, key, &pairs(headers), content.into()).await;
        outcome.unwrap_or_else(|error| panic!("{key:?}: {error}"));
    }

    pub async fn get(&self, bucket: &str, key: &str) -> Vec<u8> {
        self.client.get_object(bucket, key, 1 << 30).await.unwrap().unwrap_or_else(|| panic!("{key:?} is missing"))
    }

    pub async fn list(&self, bucket: &str, prefix: &str) -> Vec<Object> {
        let (mut listing, mut objects) = (Listing::new(bucket, prefix).with_details(), Vec::new());
        while let Some(page) = listing.next(&self.client).await.unwrap() {
            objects.extend(page.objects);
        }
        objects
    }

    pub async fn keys(&self, bucket: &str, prefix: &str) -> Vec<String> {
        self.list(bucket, prefix).await.into_iter().map(|object| object.key).collect()
    }

    /// Reads every object. The times that rclone adds to each are left out, unless the object had its own.
    pub async fn contents(&self, bucket: &str) -> BTreeMap<String, Seen> {
        let mut contents = BTreeMap::new();
        for Object { key, mut headers, tags, .. } in self.list(bucket, "").await {
            if headers.remove("x-amz-meta-btime").is_some() {
                headers.remove("x-amz-meta-mtime");
            }
            headers.retain(|name, _| name.starts_with("x-amz-meta-") || !name.starts_with("x-"));
            let digest = plain_etag(&self.get(bucket, &key).await);
            contents.insert(key, (digest, headers, tags));
        }
        contents
    }

    /// A program that finds `mc` and the others on its path, and this server as `mc`'s alias `m`.
    pub fn shell(&self, script: &str) -> Command {
        let Server { url, credentials, .. } = &self.server;
        let mut command = Command::new("/bin/bash");
        command
            .args(["-euo", "pipefail", "-c", script])
            .current_dir(&self.directory)
            .env_clear()
            .env("PATH", format!("{}:/usr/bin:/bin", programs().display()))
            .env("HOME", self.directory.path())
            .env("SSL_CERT_FILE", self.directory.path().join("public.crt"))
            .env("MC_HOST_m", url.replace("://", &format!("://root:{}@", credentials.secret_key.expose())));
        command
    }

    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        let output = self.shell(script).output().unwrap();
        assert!(output.status.success(), "{script}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }
}

pub fn pairs(pairs: &[(&str, &str)]) -> BTreeMap<String, String> {
    pairs.iter().map(|&(name, value)| (name.into(), value.into())).collect()
}

pub fn id(number: u8) -> String {
    format!("20260101T0000{number:02}Z-run{number}")
}

pub fn backup(number: u8) -> NewBackup {
    NewBackup {
        id: id(number),
        name: format!("run{number}"),
        tenant: "acme/store".into(),
        include: Vec::new(),
        exclude: Vec::new(),
        keep_count: None,
        keep_age: None,
        kubernetes: br#"{"kind": "List"}"#.into(),
    }
}

pub fn selection(bucket: &str, into: &str) -> Selection {
    Selection { bucket: bucket.into(), into: Some(into.into()), ..Selection::default() }
}

#[track_caller]
pub fn assert_fails<T: std::fmt::Debug>(outcome: Result<T, Failure>, reason: &str, text: &str) {
    let failure = outcome.unwrap_err();
    assert!(failure.reason == reason && failure.message.contains(text), "{failure:?}");
}
