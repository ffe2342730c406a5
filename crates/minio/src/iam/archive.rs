//! The ZIP archive in which MinIO exports and imports its IAM data.

use std::{
    collections::BTreeMap,
    io::{Cursor, Read, Write},
    time::Duration,
};

use http::Method;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::json;
use zip::{CompressionMethod, ZipArchive, ZipWriter, result::ZipError, write::SimpleFileOptions};

use super::{
    AccessKey, Group, Holder, Names, User,
    fields::{comma_separated, join},
};
use crate::{
    Client, Error, Secret,
    request::{MAX_RESPONSE_BYTES, from_json},
};

/// An export can take long, because MinIO reads every item from its drives.
const EXPORT_DEADLINE: Duration = Duration::from_secs(60);

/// What MinIO otherwise tells only in encrypted answers.
#[derive(Clone, Default, PartialEq)]
pub struct Export {
    pub access_keys: BTreeMap<String, AccessKey>,
    /// The policies of groups and of LDAP users. Distinguished names are spelled as the directory spells them.
    pub mappings: BTreeMap<(Holder, String), Names>,
}

#[derive(Deserialize)]
pub(super) struct Mapping {
    #[serde(deserialize_with = "comma_separated")]
    pub policy: Names,
}

pub(super) type Archive = ZipArchive<Cursor<Vec<u8>>>;

impl Export {
    fn read(archive: &mut Archive) -> Result<Self, Error> {
        let mut export = Self { access_keys: read(archive, "svcaccts")?, ..Self::default() };
        for (holder, file) in [(Holder::User, "stsuser_mappings"), (Holder::Group, "group_mappings")] {
            let mappings = read::<Mapping>(archive, file)?;
            export.mappings.extend(mappings.into_iter().map(|(name, mapping)| ((holder, name), mapping.policy)));
        }
        Ok(export)
    }
}

/// The users as [`Client::user`] gives them.
pub(super) fn local_users(archive: &mut Archive) -> Result<BTreeMap<String, User>, Error> {
    let mut users = read::<User>(archive, "users")?;
    for (name, Mapping { policy }) in read(archive, "user_mappings")? {
        users.entry(name).and_modify(|user| user.policies = policy);
    }
    for (name, group) in read::<Group>(archive, "groups")? {
        for member in group.members {
            users.entry(member).and_modify(|user| user.groups.extend([name.clone()]));
        }
    }
    Ok(users)
}

pub(super) fn secret_keys(archive: &mut Archive) -> Result<BTreeMap<String, Secret>, Error> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Account {
        secret_key: Secret,
    }
    Ok(read::<Account>(archive, "users")?.into_iter().map(|(name, account)| (name, account.secret_key)).collect())
}

impl Client {
    pub(super) async fn export_archive(&self) -> Result<Archive, Error> {
        let answer = self.admin(Method::GET, "export-iam").deadline(self.deadline.max(EXPORT_DEADLINE)).send().await?;
        ZipArchive::new(Cursor::new(answer.body)).map_err(unreadable)
    }

    pub async fn export_iam(&self) -> Result<Export, Error> {
        Export::read(&mut self.export_archive().await?)
    }

    /// [`Self::export_iam`], with each local user and its secret key.
    pub async fn export_iam_with_users(&self) -> Result<(Export, BTreeMap<String, (User, Secret)>), Error> {
        let archive = &mut self.export_archive().await?;
        let (mut secret_keys, users) = (secret_keys(archive)?, local_users(archive)?);
        let users =
            users.into_iter().filter_map(|(name, user)| secret_keys.remove(&name).map(|key| (name, (user, key))));
        Ok((Export::read(archive)?, users.collect()))
    }

    /// Every other call that attaches policies takes a disabled user for a missing one. MinIO may answer this one with
    /// success though it changed nothing, so read the user back.
    pub async fn set_disabled_users_policies(&self, user: &str, policies: &Names) -> Result<(), Error> {
        let mappings = json!({user: {"version": 1, "policy": join(policies)}}).to_string();
        let archive = pack("user_mappings", &mappings).map_err(|error| Error::Request(error.to_string()))?;
        self.admin(Method::PUT, "import-iam").body(archive).execute().await
    }
}

fn path(file: &str) -> String {
    format!("iam-assets/{file}.json")
}

fn pack(file: &str, content: &str) -> Result<Vec<u8>, ZipError> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    archive.start_file(path(file), SimpleFileOptions::default().compression_method(CompressionMethod::Stored))?;
    archive.write_all(content.as_bytes())?;
    Ok(archive.finish()?.into_inner())
}

pub(super) fn read<T: DeserializeOwned>(archive: &mut Archive, file: &str) -> Result<BTreeMap<String, T>, Error> {
    let mut content = Vec::new();
    // A file that is cut off at the limit is no longer JSON, so parsing it fails.
    let mut entry = archive.by_name(&path(file)).map_err(unreadable)?.take(MAX_RESPONSE_BYTES as u64);
    entry.read_to_end(&mut content).map_err(unreadable)?;
    Ok(from_json::<Option<_>>(&content)?.unwrap_or_default())
}

fn unreadable(error: impl std::error::Error) -> Error {
    Error::Malformed(format!("its export of IAM data is incomplete ({error})"))
}
