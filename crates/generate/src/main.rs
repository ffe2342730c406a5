//! Writes every file that derives from the Rust types and `deploy/operator.yaml`. With `--check`, fails if one is
//! stale.

mod helm;
mod manifests;
mod olm;
mod output;
mod reference;
mod source;

use std::{path::Path, process::ExitCode};

use output::Files;
use source::{Result, Source};

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let outcome = match arguments.as_slice() {
        [] => run(false),
        [flag] if flag == "--check" => run(true),
        _ => Err("usage: tenantry-generate [--check]".into()),
    };
    outcome.inspect_err(|error| eprintln!("{error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn run(check: bool) -> Result<()> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let source = Source::read(&root)?;
    let mut files = Files::default();
    manifests::add(&source, &mut files)?;
    helm::add(&source, &mut files)?;
    olm::add(&source, &mut files)?;
    files.text("docs/api.md", reference::page(&source.crds));
    if !check {
        return files.write(&root);
    }
    match files.stale(&root)?.as_slice() {
        [] => Ok(()),
        stale => Err(format!("run `make generate`, since these are stale:\n{}", stale.join("\n")).into()),
    }
}
