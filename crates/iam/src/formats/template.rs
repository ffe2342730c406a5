//! Placeholders in a team's text. The text is read once, so a value that looks like a placeholder stays as it is.

use super::Fields;

/// How much of a team's text a message repeats.
const MAX_QUOTED: usize = 40;

#[derive(Debug, thiserror::Error)]
pub enum Mistake {
    #[error("has a ${{ with no }} after it; close the placeholder, or write $${{ for the text ${{")]
    Unclosed,
    #[error("has the unknown placeholder {name}; use one of {known}, or write $${{ for the text ${{")]
    Unknown { name: String, known: String },
}

fn placeholders<'a>(fields: &Fields<'a>) -> [(&'static str, &'a str); 7] {
    [
        ("endpoint", fields.endpoint.url),
        ("host", fields.endpoint.host),
        ("port", fields.endpoint.port),
        ("region", fields.region),
        ("bucket", fields.bucket),
        ("accessKey", fields.access_key),
        ("secretKey", fields.secret_key),
    ]
}

/// Replaces each `${name}` with its value and each `$$` with `$`. Any other `$` is text.
pub fn substitute(text: &str, fields: &Fields<'_>) -> Result<String, Mistake> {
    let placeholders = placeholders(fields);
    let (mut out, mut rest) = (String::with_capacity(text.len()), text);
    while let Some((before, after)) = rest.split_once('$') {
        out.push_str(before);
        let Some(opened) = after.strip_prefix('{') else {
            out.push('$');
            rest = after.strip_prefix('$').unwrap_or(after);
            continue;
        };
        let (name, after) = opened.split_once('}').ok_or(Mistake::Unclosed)?;
        let unknown = || Mistake::Unknown { name: quoted(name), known: placeholders.map(|it| it.0).join(", ") };
        out.push_str(placeholders.iter().find(|it| it.0 == name).ok_or_else(unknown)?.1);
        rest = after;
    }
    out.push_str(rest);
    Ok(out)
}

/// The start of a team's text, on one line, for a message.
pub fn quoted(text: &str) -> String {
    let start: String = text.lines().next().unwrap_or_default().chars().take(MAX_QUOTED).collect();
    format!("{start:?}{}", if start.len() < text.len() { "..." } else { "" })
}
