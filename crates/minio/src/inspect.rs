//! Which drives one server can use. The health endpoints and the server's info ask each peer about its own drives, and so
//! do not tell.

use std::{io::Cursor, time::Duration};

use http::Method;
use zip::ZipArchive;

use crate::{Client, Error, envelope};

const DEADLINE: Duration = Duration::from_secs(5);
/// Every drive has it, and it holds only the IDs of the deployment and its drives.
const FILE: &str = "format.json";

impl Client {
    /// From how many drives this very server can read, its peers' drives included. It reads one small file from each.
    pub async fn drives_in_reach(&self) -> Result<usize, Error> {
        let request = self.admin(Method::GET, "inspect-data").query("volume", ".minio.sys").query("file", FILE);
        let answer = request.deadline(DEADLINE).send().await?.body;
        let malformed = || Error::Malformed("its archive of inspected files cannot be opened".into());
        // The answer starts with its format's number, and with the key that the rest is encrypted with.
        let (key, stream) = answer.strip_prefix(&[1]).and_then(<[u8]>::split_first_chunk).ok_or_else(malformed)?;
        let archive = envelope::open_stream(key, stream).map_err(|_| malformed())?;
        let archive = ZipArchive::new(Cursor::new(archive)).map_err(|_| malformed())?;
        Ok(archive.file_names().flatten().filter(|name| name.ends_with(FILE)).count())
    }
}
