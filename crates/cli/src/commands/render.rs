//! `render`: the objects that the operator would make.

use crate::{
    exit::{Exit, Failure},
    flags::{Access, Format},
    manifest::{Files, Manifests},
    output,
};

pub fn run(files: &Files, access: &Access, format: Option<Format>) -> Result<Exit, Failure> {
    let mut manifests = Manifests::read(files, access.namespace.as_deref().unwrap_or("default"))?;
    let objects = manifests.dry_run(&files.operator.options());
    manifests.remarks.iter().for_each(output::tell);
    if manifests.has_errors() {
        return Ok(Exit::Problem);
    }
    output::objects(&objects, format).map(|()| Exit::Fine)
}
