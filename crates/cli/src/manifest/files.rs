//! From `--filename` to documents.

use std::{
    fs,
    io::{self, Read},
    path::{Path, PathBuf},
};

use serde_json::Value;

use crate::exit::Failure;

/// Each file's name and content.
pub fn read(paths: &[PathBuf], recursive: bool) -> Result<Vec<(String, Vec<u8>)>, Failure> {
    let mut files = Vec::new();
    for path in paths {
        if path == Path::new("-") {
            let mut bytes = Vec::new();
            io::stdin().read_to_end(&mut bytes).map_err(|error| unreadable(path, &error))?;
            files.push(("(standard input)".into(), bytes));
        } else if path.is_dir() {
            files.extend(read(&manifests_in(path, recursive).map_err(|error| unreadable(path, &error))?, recursive)?);
        } else {
            files.push((path.display().to_string(), fs::read(path).map_err(|error| unreadable(path, &error))?));
        }
    }
    Ok(files)
}

/// A link to a directory is not followed, as it could lead in a circle.
fn manifests_in(directory: &Path, recursive: bool) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(directory)? {
        let (kind, path) = entry.and_then(|entry| Ok((entry.file_type()?, entry.path())))?;
        let is_manifest = path.extension().is_some_and(|it| ["yaml", "yml", "json"].iter().any(|known| it == *known));
        if if path.is_dir() { recursive && kind.is_dir() } else { is_manifest } {
            paths.push(path);
        }
    }
    paths.sort();
    Ok(paths)
}

fn unreadable(path: &Path, error: &io::Error) -> Failure {
    Failure::NoAnswer(format!("cannot read {}: {error}", path.display()))
}

/// The objects in a file, with each List opened.
pub fn documents(bytes: &[u8]) -> Result<Vec<Value>, String> {
    let text = tenantry_runtime::text::decode(bytes).ok_or("it is not UTF-8; save it as UTF-8")?;
    // A snippet could show a credential. kubectl reads 0440 as octal.
    let options = serde_saphyr::options! { with_snippet: false, legacy_octal_numbers: true, budget: None };
    let documents: Vec<Value> = match serde_json::Deserializer::from_str(&text).into_iter().collect() {
        Ok(json) => json,
        Err(_) => serde_saphyr::from_multiple_with_options(&text, options)
            .map_err(|error| format!("it is neither YAML nor JSON: {error}{}", invisible(&text).unwrap_or_default()))?,
    };
    Ok(documents.into_iter().flat_map(open).collect())
}

/// Points out a no-break space, which text copied from a web page may have and which cannot be seen.
fn invisible(text: &str) -> Option<String> {
    let line = text.lines().position(|line| line.contains('\u{a0}'))? + 1;
    Some(format!("; line {line} has a no-break space, so type a plain one there"))
}

fn open(mut document: Value) -> Vec<Value> {
    let is_list = document.get("kind").and_then(Value::as_str).is_some_and(|kind| kind.ends_with("List"));
    match document.get_mut("items").filter(|_| is_list).map(Value::take) {
        Some(Value::Array(items)) => items,
        _ => vec![document],
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_way_to_save_a_file_reads_the_same() {
        let yaml = "# two\n---\na: 1\n---\n---\nb: |\n  x\n";
        let utf16: Vec<u8> = format!("\u{feff}{yaml}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [
            yaml.into(),
            format!("\u{feff}{}", yaml.replace('\n', "\r\n")).into_bytes(),
            utf16,
            br#"{"a": 1} {"b": "x\n"}"#.into(),
            b"kind: List\nitems: [{a: 1}, {b: \"x\\n\"}]".into(),
        ] {
            assert_eq!(documents(&bytes).unwrap(), [json!({"a": 1}), json!({"b": "x\n"})]);
        }
    }

    #[test]
    fn scalars_mean_what_they_do_to_kubectl() {
        assert_eq!(documents(b"{a: 0440, b: off, c: 'off'}").unwrap(), [json!({"a": 288, "b": false, "c": "off"})]);
    }

    #[test]
    fn an_error_gives_the_line_and_quotes_no_value() {
        assert!(documents("a:\u{a0}1\nb: 2".as_bytes()).unwrap_err().contains("line 1 has a no-break space"));
        for text in ["password: hunter2\npassword: hunter2\n", "password: hunter2\nb: ]\n"] {
            let error = documents(text.as_bytes()).unwrap_err();
            assert!(error.contains("line 2") && !error.contains("hunter2"), "{error}");
        }
    }
}
