//! `config.env`: `[export ]NAME=value`, with no escapes and no expansion.

use tenantry_api::{
    NameRef, StringMap, Tenant,
    names::{ROOT_PASSWORD, ROOT_USER},
};
use tenantry_runtime::text;

use crate::{
    problem::{Problem, Reason},
    sources::Sources,
};

pub const FILE: &str = "config.env";

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("it is not text; save it as UTF-8")]
pub struct NotText;

#[derive(Debug, Default, PartialEq)]
pub struct File {
    pub variables: StringMap,
    /// The numbers of the lines that set no variable, such as `set -a`. MinIO's operator skips them too. No message
    /// quotes one, since any part of the file may be a password.
    pub skipped: Vec<usize>,
}

/// The lines of `config.env` that set nothing.
pub fn skipped_lines(tenant: &Tenant, sources: &Sources) -> Vec<usize> {
    read(tenant, sources).unwrap_or_default().skipped
}

/// Whether a value in force is the new one with the white space or byte order mark that release 0.1.0 left in front.
pub fn was_misread(in_force: &str, new: &str) -> bool {
    let rest = text::without_bom(in_force);
    in_force != new && (rest == new || (rest.starts_with(char::is_whitespace) && value(rest) == new))
}

/// The file that `spec.configuration` names. It is empty if the spec names none.
pub fn read(tenant: &Tenant, sources: &Sources) -> Result<File, Problem> {
    let Some(name) = tenant.spec.configuration.as_ref().and_then(NameRef::get) else { return Ok(File::default()) };
    let secret = sources.need_secret(name, "spec.configuration")?;
    let invalid = |problem: String| Reason::InvalidEnvironment.because(format!("Secret {name}: {problem}"));
    let bytes = secret.data.get(FILE).ok_or_else(|| invalid(format!("it has keys {secret:?}; add key {FILE}")))?;
    let mut file = parse(bytes).map_err(|error| invalid(format!("{FILE}: {error}")))?;
    rename_legacy(&mut file.variables);
    Ok(file)
}

/// Gives the root credentials their current names, where they have those of early MinIO releases.
pub fn rename_legacy(variables: &mut StringMap) {
    for (old, new) in [("MINIO_ACCESS_KEY", ROOT_USER), ("MINIO_SECRET_KEY", ROOT_PASSWORD)] {
        if let Some(value) = variables.remove(old) {
            variables.entry(new.into()).or_insert(value);
        }
    }
}

fn parse(bytes: &[u8]) -> Result<File, NotText> {
    let text = text::decode(bytes).ok_or(NotText)?;
    let mut file = File::default();
    for (index, line) in text.replace("\r\n", "\n").split(['\n', '\r']).enumerate() {
        // Files that were joined have a byte order mark where each one began.
        let line = text::trim(line);
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let line = line.strip_prefix("export").filter(|rest| rest.starts_with([' ', '\t'])).unwrap_or(line);
        match line.split_once('=').filter(|(name, _)| is_name(name.trim())) {
            Some((name, text)) => drop(file.variables.insert(name.trim().into(), value(text).into())),
            None => file.skipped.push(index + 1),
        }
    }
    Ok(file)
}

/// The value that the text after `=` stands for.
fn value(text: &str) -> &str {
    unquote(text.trim_start())
}

/// Whether a variable can be a key of the environment copy.
pub fn is_name(name: &str) -> bool {
    name.len() <= 253
        && name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c))
}

/// A comment may follow a closing quote. In an unquoted value, `#` is part of the value.
fn unquote(value: &str) -> &str {
    let Some((quote, rest)) = ['"', '\''].into_iter().find_map(|quote| Some((quote, value.strip_prefix(quote)?)))
    else {
        return value;
    };
    let is_comment = |after: &str| after.starts_with([' ', '\t']) && after.trim_start().starts_with('#');
    match rest.split_once(quote) {
        Some((inside, after)) if is_comment(after) => inside,
        _ => rest.strip_suffix(quote).unwrap_or(value),
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, sample::Index};

    use super::*;

    fn variables(bytes: &[u8]) -> Result<StringMap, NotText> {
        parse(bytes).map(|file| file.variables)
    }

    #[test]
    fn values_are_taken_as_written() {
        for (line, expected) in [
            (r#"export A="x y""#, "x y"),
            ("A='x y'", "x y"),
            ("  export\tA=x y  ", "x y"),
            (r#"A="a=b==""#, "a=b=="),
            (r#"A="$HOME `id` \n""#, r"$HOME `id` \n"),
            (r#"A="say "hi"""#, r#"say "hi""#),
            (r#"A="x" # set by "ops""#, "x"),
            (r##"A="x # y""##, "x # y"),
            ("A=x # y", "x # y"),
            (r#"A="x'"#, r#""x'"#),
            (r#"A=""#, "\""),
            (r#"export A = " x""#, " x"),
            ("A= x", "x"),
            ("A=", ""),
            ("A=1\nA=2", "2"),
        ] {
            assert_eq!(variables(line.as_bytes()).unwrap()["A"], expected, "{line}");
        }
    }

    #[test]
    fn files_from_any_editor_read_alike() {
        let plain = "# root\nexport A=\"é\"\n\nexportB=2\n";
        let expected = StringMap::from([("A".into(), "é".into()), ("exportB".into(), "2".into())]);
        let marked = format!("\u{feff}{}", plain.replace('\n', "\r\n"));
        let little: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big: Vec<u8> = marked.encode_utf16().flat_map(u16::to_be_bytes).collect();
        for bytes in [plain.as_bytes(), marked.as_bytes(), plain.replace('\n', "\r").as_bytes(), &little, &big] {
            assert_eq!(variables(bytes).as_ref(), Ok(&expected));
        }
    }

    #[test]
    fn a_line_that_sets_nothing_is_skipped_and_known_by_its_number() {
        let file = parse(b"set -a\r\nA=1\r\nif [ a = b ]\r\nexport B\r\n").unwrap();
        assert_eq!(file, File { variables: [("A".into(), "1".into())].into(), skipped: vec![1, 3, 4] });
        assert_eq!(parse(b"A=\xe9"), Err(NotText));
        assert_eq!(parse(b"A\0=\x001\0"), Err(NotText));
    }

    /// UTF-8 without and with a byte order mark, and UTF-16 in both orders.
    fn saved(text: &str) -> [Vec<u8>; 4] {
        let marked = format!("\u{feff}{text}");
        let wide = |unit: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(unit).collect();
        [text.into(), marked.as_str().into(), wide(u16::to_le_bytes), wide(u16::to_be_bytes)]
    }

    /// A name, a value, and lines that set the one to the other.
    fn assignment() -> impl Strategy<Value = (String, String, String)> {
        let quoted = |quote: char| {
            (prop::collection::vec(any::<char>(), 0..8), "[ \t#=$\\\\'\"]{0,3}", "[ \t]{0,2}|[ \t]#[ a'\"]{0,4}")
                .prop_map(move |(any, special, after)| {
                    let value = (special + &String::from_iter(any)).replace([quote, '\r', '\n', '\0'], "");
                    (format!("{quote}{value}{quote}{after}"), value)
                })
        };
        let bare = "([a#=$é][ a#='\"]{0,4}[a#='\"😀])?".prop_map(|value| (value.clone(), value));
        let before = "(\n|# A=\"\n)?[ \t]?(export[ \t]{1,2})?";
        (before, "A|export|[a-zA-Z_][a-zA-Z0-9_.-]{0,6}", prop_oneof![quoted('"'), quoted('\''), bare])
            .prop_map(|(before, name, (written, value))| (name.clone(), value, format!("{before}{name}={written}")))
    }

    proptest! {
        #[test]
        fn a_file_reads_back_however_it_was_saved(
            assignments in prop::collection::vec(assignment(), 0..5),
            newline in "\n|\r\n|\r",
        ) {
            let lines: Vec<_> = assignments.iter().map(|(.., lines)| lines.replace('\n', &newline)).collect();
            let expected: StringMap = assignments.into_iter().map(|(name, value, _)| (name, value)).collect();
            for bytes in saved(&lines.join(&newline)) {
                prop_assert_eq!(variables(&bytes), Ok(expected.clone()));
            }
        }

        #[test]
        fn whatever_is_accepted_can_be_stored(
            text in "((export )?[A1é ]?A=[ \"'#=é😀\u{feff}]{0,5}[\r\n]){1,3}",
            damage in prop::collection::vec(any::<(Index, Option<u8>)>(), 0..3),
        ) {
            for mut bytes in saved(&text) {
                for (place, byte) in &damage {
                    let place = place.index(bytes.len());
                    bytes.splice(place..=place, *byte);
                }
                for (name, value) in variables(&bytes).unwrap_or_default() {
                    prop_assert!(is_name(&name) && !value.contains(['\0', '\r', '\n']));
                }
            }
        }
    }
}
