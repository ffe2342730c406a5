//! The keys that each program reads. Applications depend on them, so a key is never renamed or removed.

use serde_json::json;
use tenantry_api::{StringMap, self_service::Format};

use super::{Fields, Rendered};

/// Where Thanos finds the CA once the Secret is mounted at `/etc/s3`. Its configuration cannot hold a certificate.
const THANOS_CA_FILE: &str = "/etc/s3/ca.crt";

/// Which keys the Secret gets depends only on the format.
pub fn render(format: Format, fields: &Fields<'_>) -> Result<Rendered, String> {
    let alone = |secret| Rendered { secret, config_map: None };
    Ok(match format {
        Format::Aws => alone(aws(fields)),
        Format::ObjectBucketClaim => object_bucket_claim(fields),
        Format::Loki => loki(fields),
        Format::Thanos => alone(thanos(fields)),
        Format::Velero => alone(velero(fields)?),
    })
}

fn data<const N: usize>(entries: [(&str, &str); N]) -> StringMap {
    entries.into_iter().map(|(key, value)| (key.into(), value.into())).collect()
}

/// AWS_CA_BUNDLE is left out: it names a file, and the SDKs fail in a pod that has not mounted one there.
fn aws(fields: &Fields<'_>) -> StringMap {
    data([
        ("AWS_ACCESS_KEY_ID", fields.access_key),
        ("AWS_SECRET_ACCESS_KEY", fields.secret_key),
        ("AWS_ENDPOINT_URL", fields.endpoint.url),
        ("AWS_REGION", fields.region),
        // Boto3 and version 1 of the AWS CLI do not read AWS_REGION.
        ("AWS_DEFAULT_REGION", fields.region),
        ("BUCKET_NAME", fields.bucket),
        ("BUCKET_NAMES", &fields.buckets.join(",")),
    ])
}

fn object_bucket_claim(fields: &Fields<'_>) -> Rendered {
    Rendered {
        secret: data([("AWS_ACCESS_KEY_ID", fields.access_key), ("AWS_SECRET_ACCESS_KEY", fields.secret_key)]),
        config_map: Some(data([
            ("BUCKET_HOST", fields.endpoint.host),
            ("BUCKET_PORT", fields.endpoint.port),
            ("BUCKET_NAME", fields.bucket),
            ("BUCKET_REGION", fields.region),
            // Empty, but a pod that refers to a missing key does not start.
            ("BUCKET_SUBREGION", ""),
        ])),
    }
}

/// The Secret of a LokiStack. Loki itself takes the same keys as variables, which it expands in its configuration.
fn loki(fields: &Fields<'_>) -> Rendered {
    Rendered {
        secret: data([
            ("access_key_id", fields.access_key),
            ("access_key_secret", fields.secret_key),
            // Loki spreads chunks over the listed buckets by a hash, and loses sight of them if the list changes.
            ("bucketnames", fields.bucket),
            ("endpoint", fields.endpoint.url),
            ("region", fields.region),
            ("forcepathstyle", "true"),
            // For Loki's object_store block, which takes no URL. A LokiStack ignores both.
            ("endpoint_host", fields.endpoint.authority),
            ("insecure", if fields.endpoint.is_tls { "false" } else { "true" }),
        ]),
        // A LokiStack takes its CA only from a ConfigMap, and by default from this key.
        config_map: fields.ca.map(|ca| data([("service-ca.crt", ca)])),
    }
}

/// The file is JSON, which is also YAML, so that no value can be read as a number or as structure.
fn thanos(fields: &Fields<'_>) -> StringMap {
    let tls = fields.ca.map_or_else(|| json!({}), |_| json!({"ca_file": THANOS_CA_FILE}));
    let file = json!({
        "type": "S3",
        "config": {
            "bucket": fields.bucket,
            "endpoint": fields.endpoint.authority,
            "region": fields.region,
            "access_key": fields.access_key,
            "secret_key": fields.secret_key,
            "insecure": !fields.endpoint.is_tls,
            "bucket_lookup_type": "path",
            "http_config": {"tls_config": tls},
        },
    });
    data([("objstore.yml", &format!("{file:#}\n"))])
}

/// `cloud` is an AWS credentials file. The other keys are named for the fields of a BackupStorageLocation.
fn velero(fields: &Fields<'_>) -> Result<StringMap, String> {
    let (access_key, secret_key) = (fields.access_key, fields.secret_key);
    // Such a file has no way to escape a character.
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "+/=-_.".contains(c);
    if !access_key.chars().chain(secret_key.chars()).all(is_plain) {
        return Err("the key has a character that Velero's credentials file cannot hold; rotate the key".into());
    }
    Ok(data([
        ("cloud", &format!("[default]\naws_access_key_id={access_key}\naws_secret_access_key={secret_key}\n")),
        ("bucket", fields.bucket),
        ("region", fields.region),
        ("s3Url", fields.endpoint.url),
        ("s3ForcePathStyle", "true"),
    ]))
}
