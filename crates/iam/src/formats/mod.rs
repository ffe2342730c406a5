//! What the Secret of a BucketAccess holds, for each program that reads one. Nothing here does I/O.

mod consumers;
mod endpoint;
mod template;
#[cfg(test)]
mod tests;

use tenantry_api::{StringMap, names::CA_KEY, self_service::Format};
use tenantry_minio::Credentials;

use self::endpoint::Endpoint;

const MAX_KEY_LENGTH: usize = 253;

/// What an application needs to reach its buckets.
pub struct Values<'a> {
    /// The S3 URL, with its scheme.
    pub url: &'a str,
    pub region: &'a str,
    /// Never empty. A format that names one bucket names the first.
    pub buckets: &'a [String],
    pub credentials: &'a Credentials,
    /// The CA in PEM. None without TLS, or with a public CA.
    pub ca: Option<&'a str>,
}

/// The data of the objects to write. It holds a secret key, so it has no `Debug`.
pub struct Rendered {
    pub secret: StringMap,
    /// The ConfigMap has the Secret's name.
    pub config_map: Option<StringMap>,
}

/// [`Values`], taken apart.
#[derive(Default)]
struct Fields<'a> {
    endpoint: Endpoint<'a>,
    region: &'a str,
    bucket: &'a str,
    buckets: &'a [String],
    access_key: &'a str,
    secret_key: &'a str,
    ca: Option<&'a str>,
}

impl<'a> Fields<'a> {
    fn of(values: &Values<'a>) -> Result<Self, String> {
        Ok(Self {
            endpoint: Endpoint::parse(values.url)?,
            region: values.region,
            bucket: values.buckets.first().ok_or("the credentials reach no bucket; name a claim under buckets")?,
            buckets: values.buckets,
            access_key: &values.credentials.access_key,
            secret_key: values.credentials.secret_key.expose(),
            ca: values.ca,
        })
    }
}

/// Finds every mistake in a template that would make [`render`] fail, before there are any credentials.
pub fn check_template(format: Format, template: &StringMap) -> Result<(), String> {
    fill(format, template, &Fields::default()).map(drop)
}

/// The format's keys, and the template's beside them.
pub fn render(format: Format, template: &StringMap, values: &Values<'_>) -> Result<Rendered, String> {
    fill(format, template, &Fields::of(values)?)
}

fn fill(format: Format, template: &StringMap, fields: &Fields<'_>) -> Result<Rendered, String> {
    let mut rendered = consumers::render(format, fields)?;
    for (key, text) in template {
        check_key(key)?;
        // The CA's key is kept free without TLS too, so that turning TLS on breaks no template.
        if key == CA_KEY || rendered.secret.contains_key(key) {
            return Err(format!("template key {key} is one that the format writes; rename it, or remove it"));
        }
        let text = template::substitute(text, fields).map_err(|mistake| format!("template key {key} {mistake}"))?;
        rendered.secret.insert(key.clone(), text);
    }
    rendered.secret.extend(fields.ca.map(|ca| (CA_KEY.into(), ca.into())));
    Ok(rendered)
}

/// The API server's rule for the keys of a Secret.
fn check_key(key: &str) -> Result<(), String> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.');
    if (1..=MAX_KEY_LENGTH).contains(&key.len()) && key.chars().all(is_allowed) && key != "." && !key.starts_with("..")
    {
        return Ok(());
    }
    Err(format!(
        "template key {} cannot be a key of a Secret; use up to {MAX_KEY_LENGTH} letters, digits, '-', '_' and '.', \
         but neither one dot alone nor two at the start",
        template::quoted(key)
    ))
}
