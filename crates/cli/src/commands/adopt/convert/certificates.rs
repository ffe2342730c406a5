//! The certificates that a server serves and trusts, and the Secrets through which a Tenant gets the same.

use std::path::{Path, PathBuf};

use tenantry_api::{StringMap, names::CA_KEY};
use tenantry_pki::{Certificate, Pair, bundle};
use tenantry_runtime::Trust;
use tenantry_tenant::preview::Finding;

use super::{
    command::Command,
    draft::Draft,
    files::{File, Files},
};
use crate::commands::adopt::{found::Found, object::Kind, remarks::Refusal};

const CHAIN: &str = "public.crt";
const KEY: &str = "private.key";
/// The keys that the operator looks for, in its order.
const LAYOUTS: [[&str; 2]; 2] = [["tls.crt", "tls.key"], [CHAIN, KEY]];
const AUTHORITY_KEYS: [&str; 3] = [CA_KEY, CHAIN, "tls.crt"];

#[derive(Default)]
pub struct Certificates {
    pub directory: Option<PathBuf>,
    /// The default pair comes first. Empty with TLS off.
    serving: Vec<(Pair, [File; 2])>,
    trusted: Vec<(Vec<Certificate>, File)>,
}

impl Certificates {
    pub fn of(command: &Command, files: &Files) -> Result<Self, Finding> {
        let Some(directory) = command.certificates.clone().or_else(|| usual_directory(command, files)) else {
            return Ok(Self::default());
        };
        let authorities = directory.join("CAs");
        let in_authorities = files.iter().filter(|(path, _)| path.starts_with(&authorities)).map(|(_, file)| file);
        let trusted = in_authorities.filter_map(|it| Some((Certificate::parse_all(&it.content).ok()?, it.clone())));

        let pair = |place: &Path| Some([files.get(&place.join(CHAIN))?.clone(), files.get(&place.join(KEY))?.clone()]);
        let places = files.keys().filter(|path| path.ends_with(CHAIN)).filter_map(|path| path.parent());
        let by_name = places.filter(|place| place.parent() == Some(&directory) && *place != authorities);
        let pairs =
            pair(&directory).map(|default| Vec::from_iter([default].into_iter().chain(by_name.filter_map(pair))));
        let serving = pairs.into_iter().flatten().map(|[chain, key]| {
            let unusable = |problem: &dyn std::fmt::Display| {
                Refusal::CertificateUnusable.because(format!("{}: {problem}; replace it first", chain.source))
            };
            let pair = Pair::parse(&chain.content, &key.content).map_err(|error| unusable(&error))?;
            if pair.leaf.names.is_empty() {
                return Err(unusable(&"its certificate has no subject alternative name"));
            }
            Ok((pair, [chain, key]))
        });
        Ok(Self { serving: serving.collect::<Result<_, _>>()?, trusted: trusted.collect(), directory: Some(directory) })
    }

    pub fn is_on(&self) -> bool {
        !self.serving.is_empty()
    }

    pub fn cover(&self, host: &str) -> bool {
        self.serving.iter().any(|(pair, _)| pair.leaf.covers(host))
    }

    /// Accepts the server only if it presents a certificate that is mounted.
    pub fn trust(&self) -> Option<Trust> {
        let names = &self.serving.first()?.0.leaf.names;
        let name = names.iter().min_by_key(|name| name.contains('*'))?.replace('*', "minio");
        Some(Trust { name, roots: bundle(self.serving.iter().map(|(pair, _)| &pair.leaf)) })
    }

    /// A Secret is named as it is if the operator would read the same from it, so that renewals keep arriving.
    pub fn carry(&self, found: &Found, draft: &mut Draft<'_>) {
        let has = |file: &File, key: &str| found.sources.get(&file.source).is_some_and(|it| it.contains_key(key));
        let mut serving = Vec::new();
        for (number, (pair, [chain, key])) in (1..).zip(&self.serving) {
            let layout = LAYOUTS.iter().find(|keys| keys.iter().all(|key| has(chain, key)));
            let is_secret = chain.source == key.source && chain.source.kind == Kind::Secret;
            serving.push(if is_secret && layout == Some(&[&*chain.key, &*key.key]) {
                chain.source.name.clone()
            } else {
                let data = [("tls.crt".into(), pair.chain_pem()), ("tls.key".into(), pair.key_pem().into())];
                copy(draft, &format!("tls-{number}"), data.into(), chain)
            });
        }

        let mut authorities = Vec::new();
        // A chart lists the serving certificate so that peers accept it, which the operator sees to by itself.
        let is_served = |all: &[Certificate]| self.serving.iter().any(|(pair, _)| all == [pair.leaf.clone()]);
        for (number, (certificates, file)) in (1..).zip(self.trusted.iter().filter(|(all, _)| !is_served(all))) {
            let is_read = AUTHORITY_KEYS.iter().find(|key| has(file, key)).is_none_or(|key| *key == file.key);
            let is_whole = AUTHORITY_KEYS.contains(&&*file.key) || self.trusts_all_of(found, file);
            authorities.push(if file.source.kind == Kind::Secret && is_read && is_whole {
                file.source.name.clone()
            } else {
                copy(draft, &format!("ca-{number}"), [(CA_KEY.into(), bundle(certificates))].into(), file)
            });
        }
        authorities.sort();
        authorities.dedup();
        let listed = |names: Vec<String>| Vec::from_iter(names.iter().map(|name| serde_json::json!({"name": name})));
        draft.set("requestAutoCert", false);
        draft.set("externalCertSecret", listed(serving));
        draft.set("externalCaCertSecret", listed(authorities));
    }

    fn trusts_all_of(&self, found: &Found, file: &File) -> bool {
        let mut held = found.sources.get(&file.source).into_iter().flatten();
        held.all(|(key, _)| self.trusted.iter().any(|(_, it)| it.source == file.source && it.key == *key))
    }
}

fn copy(draft: &mut Draft<'_>, suffix: &str, data: StringMap, original: &File) -> String {
    let name = draft.names.child(&format!("adopted-{suffix}"));
    draft.remarks.note(format!(
        "a Tenant cannot read key {} of {} as it is, so Secret {name} gets a copy; put renewals there",
        original.key, original.source
    ));
    draft.secrets.insert(name.clone(), data);
    name
}

/// MinIO looks in its user's home, and Bitnami's entrypoint names a directory of its own.
fn usual_directory(command: &Command, files: &Files) -> Option<PathBuf> {
    let is_usual = |place: &&Path| match command.is_implied {
        true => [Path::new("/certs"), Path::new("/opt/bitnami/minio/certs")].contains(place),
        false => place.ends_with(".minio/certs"),
    };
    files.keys().find_map(|path| path.ancestors().find(is_usual)).map(Into::into)
}
