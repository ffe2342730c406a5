//! The two servers that a run calls: the Tenant's, and the target.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use futures::{StreamExt, TryStreamExt, stream};
use tenantry_minio::{
    Client, Endpoint, Error,
    object::{Headers, Listing, Object, Page},
};

use crate::{
    failure::{Failure, Side, is_passing, reason},
    index::{self, Entry},
    layout,
    run::{Server, Target},
};

/// How many small calls are made at once.
pub const CALLS_AT_ONCE: usize = 16;
const FIRST_DEADLINE: Duration = Duration::from_secs(20);
const DEADLINE: Duration = Duration::from_secs(120);
/// For a call that moves an index, or rewrites an object.
pub const LONG_DEADLINE: Duration = Duration::from_secs(30 * 60);
const PAUSES: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(3)];
const MAX_FILE_BYTES: usize = 1 << 30;

fn connect(server: &Server) -> Result<Client, Error> {
    let unusable = || Error::Request("the endpoint is not of the form https://host[:port]".into());
    let url: http::Uri = server.url.parse().map_err(|_| unusable())?;
    let (has_tls, default_port) = match url.scheme_str() {
        Some("https") => (true, 443),
        Some("http") => (false, 80),
        _ => return Err(unusable()),
    };
    let authority =
        url.authority().filter(|it| !it.as_str().contains('@') && url.path() == "/").ok_or_else(unusable)?;
    let endpoint = Endpoint {
        host: authority.host().trim_matches(['[', ']']).into(),
        port: authority.port_u16().unwrap_or(default_port),
        address: None,
        trust: server.ca.clone().filter(|_| has_tls),
    };
    let new = if has_tls && server.ca.is_none() { Client::with_system_roots } else { Client::new };
    Ok(new(&endpoint, server.credentials.clone())?.in_region(&server.region).with_deadline(DEADLINE))
}

/// Repeats a call through a short outage, since a long run makes many.
pub async fn persist<T, F: Future<Output = Result<T, Error>>>(call: impl Fn() -> F) -> Result<T, Error> {
    for pause in PAUSES {
        match call().await {
            Err(error) if is_passing(&error) => tokio::time::sleep(pause).await,
            outcome => return outcome,
        }
    }
    call().await
}

async fn walk(client: &Client, mut listing: Listing, mut visit: impl FnMut(Page)) -> Result<(), Error> {
    loop {
        let next = || {
            let mut listing = listing.clone();
            async move { Ok(listing.next(client).await?.map(|page| (page, listing))) }
        };
        let Some((page, rest)) = persist(next).await? else { return Ok(()) };
        listing = rest;
        visit(page);
    }
}

/// The Tenant's servers.
pub struct Deployment {
    pub client: Client,
    pub id: String,
}

pub fn of_tenant(error: Error) -> Failure {
    Side::Tenant.failure(&error)
}

impl Deployment {
    pub async fn connect(server: &Server) -> Result<Self, Failure> {
        let client = connect(server).map_err(of_tenant)?;
        // Until this answers, the server reports whatever it has not loaded as missing.
        client.await_iam().await.map_err(of_tenant)?;
        let info = client.info().await.map_err(of_tenant)?;
        if info.deployment_id.is_empty() {
            return Err(of_tenant(Error::Unreachable("they are still starting".into())));
        }
        let client = if info.region.is_empty() { client } else { client.in_region(&info.region) };
        Ok(Self { client, id: info.deployment_id })
    }

    /// Visits each object, with its details. A bucket that is gone has none.
    pub async fn list(&self, bucket: &str, prefix: &str, mut visit: impl FnMut(Object)) -> Result<(), Failure> {
        let listing = Listing::new(bucket, prefix).with_details();
        match walk(&self.client, listing, |page| page.objects.into_iter().for_each(&mut visit)).await {
            Err(error) if error.code() != Some("NoSuchBucket") => Err(of_tenant(error)),
            _ => Ok(()),
        }
    }
}

/// What lies under the target's prefix. Paths are relative to it.
pub struct Vault {
    client: Client,
    bucket: String,
    prefix: String,
}

fn of_target(error: Error) -> Failure {
    Side::Target.failure(&error)
}

impl Vault {
    /// Fails soon if the target is wrong or unreachable.
    pub async fn connect(Target { server, bucket, prefix }: &Target) -> Result<Self, Failure> {
        layout::check_prefix(prefix)?;
        if !layout::is_bucket(bucket) {
            let message = format!("{bucket:?} is not the name of a bucket. Correct the target's bucket.");
            return Err(Failure::lasting(reason::TARGET_REFUSED, message));
        }
        let vault =
            Self { client: connect(server).map_err(of_target)?, bucket: bucket.clone(), prefix: prefix.clone() };
        let mut listing = Listing::new(bucket, &vault.key(layout::OWNER));
        listing.next(&vault.client.with_deadline(FIRST_DEADLINE)).await.map_err(of_target)?;
        layout::refuse_later_format(&vault.get(layout::OWNER).await?.unwrap_or_default())?;
        Ok(vault)
    }

    pub fn key(&self, path: &str) -> String {
        format!("{}{path}", self.prefix)
    }

    pub async fn get(&self, path: &str) -> Result<Option<Vec<u8>>, Failure> {
        let (client, key) = (self.client.with_deadline(LONG_DEADLINE), self.key(path));
        persist(|| client.get_object(&self.bucket, &key, MAX_FILE_BYTES)).await.map_err(of_target)
    }

    /// Gives the ETag.
    pub async fn put(&self, path: &str, content: &[u8]) -> Result<String, Failure> {
        self.put_with(path, &Headers::new(), content).await.map_err(of_target)
    }

    /// Leaves a file that exists as it is, if the target has conditional writes.
    pub async fn create(&self, path: &str, content: &[u8]) -> Result<(), Failure> {
        match self.put_with(path, &Headers::from([("if-none-match".into(), "*".into())]), content).await {
            Ok(_) | Err(Error::Refused { status: 409 | 412, .. }) => Ok(()),
            Err(Error::Refused { status: 400 | 501, .. }) => self.put(path, content).await.map(drop),
            Err(error) => Err(of_target(error)),
        }
    }

    async fn put_with(&self, path: &str, headers: &Headers, content: &[u8]) -> Result<String, Error> {
        let (client, key) = (self.client.with_deadline(LONG_DEADLINE), self.key(path));
        persist(|| client.put_object(&self.bucket, &key, headers, content.into())).await
    }

    pub async fn remove(&self, paths: Vec<String>) -> Result<(), Failure> {
        let remove = |path: String| async move {
            let key = self.key(&path);
            persist(|| self.client.remove_object(&self.bucket, &key)).await.map_err(of_target)
        };
        stream::iter(paths).map(remove).buffer_unordered(CALLS_AT_ONCE).try_collect().await
    }

    /// Visits each object below a directory. Its key is relative to that.
    pub async fn list(&self, directory: &str, mut visit: impl FnMut(Object)) -> Result<(), Failure> {
        let prefix = self.key(directory);
        let visit = |page: Page| {
            let relative = |object: Object| Some(Object { key: object.key.strip_prefix(&prefix)?.into(), ..object });
            page.objects.into_iter().filter_map(relative).for_each(&mut visit);
        };
        walk(&self.client, Listing::new(&self.bucket, &prefix), visit).await.map_err(of_target)
    }

    /// The ID of every run that has left something, complete or not.
    pub async fn runs(&self) -> Result<BTreeSet<String>, Failure> {
        let (prefix, mut ids) = (self.key(layout::BACKUPS), BTreeSet::new());
        let visit = |page: Page| {
            let names = page.directories.iter().filter_map(|it| it.strip_prefix(&prefix)?.strip_suffix('/'));
            ids.extend(names.filter(|name| layout::is_id(name)).map(String::from));
        };
        walk(&self.client, Listing::new(&self.bucket, &prefix).shallow(), visit).await.map_err(of_target)?;
        Ok(ids)
    }

    /// Visits each entry whose bytes are found in one run, with its position. Gives the paths of whatever else that
    /// run holds for the bucket.
    pub async fn find_copies(
        &self,
        run: &str,
        bucket: &str,
        entries: &mut [Entry],
        mut visit: impl FnMut(usize, &mut Entry, &Object),
    ) -> Result<Vec<String>, Failure> {
        let names = entries.iter().enumerate().filter(|(_, entry)| entry.run == run && !entry.stored_as.is_empty());
        let names: BTreeMap<_, _> = names.map(|(position, entry)| (entry.stored_as.clone(), position)).collect();
        let mut others = Vec::new();
        for (directory, is_renamed) in [(layout::objects(run, bucket), false), (layout::renamed(run, bucket), true)] {
            let visit = |copy: Object| {
                let position =
                    if is_renamed { names.get(&copy.key).copied() } else { index::position(entries, &copy.key) };
                let found = position.and_then(|position| Some((position, entries.get_mut(position)?)));
                match found.filter(|(_, entry)| entry.run == run && entry.stored_as.is_empty() != is_renamed) {
                    Some((position, entry)) => visit(position, entry, &copy),
                    None => others.push(format!("{directory}{}", copy.key)),
                }
            };
            self.list(&directory, visit).await?;
        }
        Ok(others)
    }
}
