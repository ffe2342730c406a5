//! Writes the archive. Every file goes through the scrubber here.

use std::{
    collections::BTreeMap,
    error::Error,
    fs::{self, File, OpenOptions},
    io::{ErrorKind, Write},
    path::Path,
};

use zip::{ZipWriter, write::SimpleFileOptions};

use super::{gathered::Content, scrub::Scrubber};
use crate::exit::Failure;

/// Spares the user the wait. [`write`] does not rely on it.
pub fn check_free(path: &Path) -> Result<(), Failure> {
    if path.symlink_metadata().is_ok() { Err(taken(path)) } else { Ok(()) }
}

pub fn write(path: &Path, files: &BTreeMap<String, Content>, scrubber: &Scrubber) -> Result<(), Failure> {
    let unwritable = |error: &dyn Error| {
        Failure::NoAnswer(format!("cannot write {}: {error}; choose another place with --file", path.display()))
    };
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let file = options.write(true).create_new(true).open(path).map_err(|error| match error.kind() {
        ErrorKind::AlreadyExists => taken(path),
        _ => unwritable(&error),
    })?;
    pack(file, files, scrubber).map_err(|error| {
        drop(fs::remove_file(path));
        unwritable(&*error)
    })
}

fn taken(path: &Path) -> Failure {
    Failure::Usage(format!("{} exists; remove it, or choose another name with --file", path.display()))
}

fn pack(file: File, files: &BTreeMap<String, Content>, scrubber: &Scrubber) -> Result<(), Box<dyn Error>> {
    let mut archive = ZipWriter::new(file);
    for (name, content) in files {
        let text = match content {
            Content::Json(value) => serde_json::to_string_pretty(&scrubber.value(value))? + "\n",
            Content::Yaml(value) => serde_saphyr::to_string(&scrubber.value(value))?,
            Content::Text(text) => scrubber.text(text),
        };
        archive.start_file(name, SimpleFileOptions::default())?;
        archive.write_all(text.as_bytes())?;
    }
    Ok(archive.finish()?.sync_all()?)
}
