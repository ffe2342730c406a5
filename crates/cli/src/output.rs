//! Results go to standard output, and everything else to standard error.

use std::{
    fmt::{self, Display},
    io::{self, ErrorKind, Write},
};

use serde::Serialize;
use tenantry_tenant::preview::Finding;

use crate::{exit::Failure, flags::Format};

/// Prints a result. It is no failure if the reader closes the pipe early, as `head` does.
pub fn print(text: impl Display) -> Result<(), Failure> {
    match write!(io::stdout().lock(), "{text}") {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(unwritable(error)),
        _ => Ok(()),
    }
}

pub fn tell(line: impl Display) {
    drop(writeln!(io::stderr().lock(), "{line}"));
}

pub fn data(value: &impl Serialize, format: Format) -> Result<(), Failure> {
    match format {
        Format::Json => print(serde_json::to_string_pretty(value).map_err(unwritable)? + "\n"),
        Format::Yaml => print(serde_saphyr::to_string(value).map_err(unwritable)?),
    }
}

/// As data if a format was asked for, and otherwise as text.
pub fn report(value: &(impl Serialize + Display), format: Option<Format>) -> Result<(), Failure> {
    format.map_or_else(|| print(value), |format| data(value, format))
}

/// Kubernetes objects, in a form that `kubectl apply` reads.
pub fn objects(objects: &[serde_json::Value], format: Option<Format>) -> Result<(), Failure> {
    if format == Some(Format::Json) {
        return data(&serde_json::json!({"apiVersion": "v1", "kind": "List", "items": objects}), Format::Json);
    }
    objects.iter().try_for_each(|object| print("---\n").and_then(|()| data(object, Format::Yaml)))
}

fn unwritable(error: impl Display) -> Failure {
    Failure::NoAnswer(format!("cannot write the result: {error}"))
}

/// Rows in aligned columns.
pub fn table<const N: usize>(indent: &str, rows: &[[String; N]]) -> String {
    let mut widths = [0; N];
    for row in rows {
        widths.iter_mut().zip(row).for_each(|(width, cell)| *width = cell.chars().count().max(*width));
    }
    let line = |row: &[String; N]| {
        let cells: String = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
        format!("{indent}{}\n", cells.trim_end())
    };
    rows.iter().map(line).collect()
}

pub fn bytes(count: i64) -> String {
    let units = [(50, "PiB"), (40, "TiB"), (30, "GiB"), (20, "MiB"), (10, "KiB")];
    let unit = units.into_iter().find(|(bits, _)| count >> bits > 0);
    unit.map_or(format!("{count} B"), |(bits, unit)| format!("{:.1} {unit}", count as f64 / (1_i64 << bits) as f64))
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Writes a section with one line for each finding, or nothing if there are none.
pub fn findings(f: &mut fmt::Formatter<'_>, title: &str, all: &[Finding]) -> fmt::Result {
    if !all.is_empty() {
        writeln!(f, "\n{title}")?;
    }
    all.iter().try_for_each(|it| writeln!(f, "  {}: {}", it.reason, it.message))
}
