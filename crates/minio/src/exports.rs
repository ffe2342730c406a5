//! All of a deployment's IAM data and bucket settings, as the files in which MinIO exports them.

use std::{
    collections::BTreeMap,
    io::{Cursor, Read, Write},
    time::Duration,
};

use http::Method;
use serde::Deserialize;
use zip::{ZipArchive, ZipWriter, result::ZipError, write::SimpleFileOptions};

use crate::{Client, Error, request::Request};

/// MinIO reads or writes every item on its drives.
const DEADLINE: Duration = Duration::from_secs(15 * 60);
const MAX_BYTES: usize = 256 << 20;
/// MinIO ends an export that fails half-way like any other, so only the last file shows that it is whole.
const LAST_IAM_FILE: &str = "stsuser_mappings.json";

/// The text of each file, by its name without a directory.
pub type Files = BTreeMap<String, String>;

/// The names that an import left out. MinIO gives no reasons.
#[derive(Clone, Default, PartialEq)]
pub struct IamRefusals {
    pub users: Vec<String>,
    pub groups: Vec<String>,
    pub access_keys: Vec<String>,
    /// Users, groups and LDAP users whose policies were not attached.
    pub user_mappings: Vec<String>,
    pub group_mappings: Vec<String>,
    pub ldap_mappings: Vec<String>,
}

impl IamRefusals {
    fn read(answer: &serde_json::Value) -> Self {
        let names = |outcome: &str, kind: &str| -> Vec<String> {
            let entries = answer.get(outcome).and_then(|it| it.get(kind)?.as_array()).into_iter().flatten();
            entries.map(|it| String::deserialize(it.get("name").unwrap_or(it)).unwrap_or_default()).collect()
        };
        // What is skipped belongs to a name that the LDAP directory no longer has.
        Self {
            users: names("failed", "users"),
            groups: names("failed", "groups"),
            access_keys: [names("failed", "serviceAccounts"), names("skipped", "serviceAccounts")].concat(),
            user_mappings: names("failed", "userPolicies"),
            group_mappings: [names("failed", "groupPolicies"), names("skipped", "groups")].concat(),
            ldap_mappings: [names("failed", "stsPolicies"), names("skipped", "users")].concat(),
        }
    }
}

impl Client {
    /// The files hold every secret key in clear.
    pub async fn export_iam_files(&self) -> Result<Files, Error> {
        let files = download(self.admin(Method::GET, "export-iam")).await?;
        let incomplete = || Error::Malformed("its export of IAM data is incomplete".into());
        files.contains_key(LAST_IAM_FILE).then_some(files).ok_or_else(incomplete)
    }

    /// Merges any of the exported files into what the server has. Groups and access keys arrive enabled, whatever
    /// the files say.
    pub async fn import_iam_files(&self, files: &Files) -> Result<IamRefusals, Error> {
        let archive = pack("iam-assets", files).map_err(|error| Error::Request(error.to_string()))?;
        let request = self.admin(Method::PUT, "import-iam-v2").deadline(DEADLINE).limit(MAX_BYTES).body(archive);
        Ok(IamRefusals::read(&request.send().await?.json()?))
    }

    /// The files hold the credentials of the bucket's replication targets.
    pub async fn export_bucket_files(&self, bucket: &str) -> Result<Files, Error> {
        download(self.admin(Method::GET, "export-bucket-metadata").query("bucket", bucket)).await
    }

    /// Applies one exported file with the setting's own call. Unlike MinIO's import, that starts notifications at
    /// once, and says why a setting is refused.
    pub async fn import_bucket_file(&self, bucket: &str, file: &str, text: &str) -> Result<(), Error> {
        let setting = match file {
            "bucket-encryption.xml" => "encryption",
            "lifecycle.xml" => "lifecycle",
            "notification.xml" => "notification",
            "object-lock.xml" => "object-lock",
            "policy.json" => "policy",
            "tagging.xml" => "tagging",
            "versioning.xml" => "versioning",
            "quota.json" => {
                return self.admin(Method::PUT, "set-bucket-quota").query("bucket", bucket).body(text).execute().await;
            }
            _ => return Err(Error::Request(format!("{file:?} is not a setting that can be imported"))),
        };
        self.set(bucket, setting, Some(text)).await
    }
}

async fn download(request: Request<'_>) -> Result<Files, Error> {
    let archive = request.deadline(DEADLINE).limit(MAX_BYTES).send().await?.body;
    unpack(archive).map_err(|error| Error::Malformed(format!("its export is incomplete ({error})")))
}

fn unpack(archive: Vec<u8>) -> Result<Files, ZipError> {
    let mut archive = ZipArchive::new(Cursor::new(archive))?;
    let (mut files, mut room) = (Files::new(), MAX_BYTES);
    for position in 0..archive.len() {
        let (mut file, mut text) = (archive.by_index(position)?, String::new());
        let name = String::from_utf8_lossy(file.name_raw()).rsplit('/').next().unwrap_or_default().to_owned();
        let read = file.by_ref().take(room as u64 + 1).read_to_string(&mut text)?;
        room = room.checked_sub(read).ok_or_else(|| std::io::Error::other("it is too large"))?;
        files.insert(name, text);
    }
    Ok(files)
}

fn pack(directory: &str, files: &Files) -> Result<Vec<u8>, ZipError> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, text) in files {
        archive.start_file(format!("{directory}/{name}"), SimpleFileOptions::default())?;
        archive.write_all(text.as_bytes())?;
    }
    Ok(archive.finish()?.into_inner())
}
