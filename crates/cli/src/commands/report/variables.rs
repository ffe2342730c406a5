//! The names of variables and of Secrets' keys whose values are known to be no credentials. No I/O.

pub const REDACTED: &str = "[redacted]";

const HARMLESS: &[&str] = &[
    "AWS_DEFAULT_REGION",
    "AWS_ENDPOINT_URL",
    "AWS_ENDPOINT_URL_S3",
    "AWS_REGION",
    "BUCKET_NAME",
    "CLUSTER_DOMAIN",
    "GOGC",
    "GOMAXPROCS",
    "GOMEMLIMIT",
    "MINIO_API_ROOT_ACCESS",
    "MINIO_ARGS",
    "MINIO_BROWSER",
    "MINIO_BROWSER_REDIRECT_URL",
    "MINIO_CI_CD",
    "MINIO_DOMAIN",
    "MINIO_ERASURE_SET_DRIVE_COUNT",
    "MINIO_KMS_AUTO_ENCRYPTION",
    "MINIO_KMS_KES_CAPATH",
    "MINIO_KMS_KES_CA_PATH",
    "MINIO_KMS_KES_ENDPOINT",
    "MINIO_KMS_KES_KEY_NAME",
    "MINIO_OPERATOR_VERSION",
    "MINIO_REGION",
    "MINIO_REGION_NAME",
    "MINIO_SERVER_URL",
    "MINIO_SITE_NAME",
    "MINIO_SITE_REGION",
    "MINIO_UPDATE",
    "MINIO_VOLUMES",
    "TZ",
    tenantry_api::names::SERVER_NAME_KEY,
];
/// No variable of these families takes a credential.
const HARMLESS_FAMILIES: [&str; 7] = [
    "MINIO_API_",
    "MINIO_COMPRESSION_",
    "MINIO_HEAL_",
    "MINIO_PROMETHEUS_",
    "MINIO_SCANNER_",
    "MINIO_STORAGE_CLASS_",
    "TENANTRY_",
];
const SENSITIVE_WORDS: [&str; 6] = ["pass", "pwd", "secret", "token", "credential", "apikey"];

pub fn is_harmless(name: &str) -> bool {
    let is_switch = name.starts_with("MINIO_") && (name.ends_with("_ENABLE") || name.contains("_ENABLE_"));
    let is_path = name.starts_with("MINIO_") && name.ends_with("_FILE");
    let is_of_family = HARMLESS_FAMILIES.iter().any(|it| name.starts_with(it)) || is_switch;
    HARMLESS.contains(&name) || is_path || (is_of_family && !is_sensitive(name) && !name.ends_with("KEY"))
}

/// Whether a name says that its value is a credential, however short that is.
pub fn is_sensitive(name: &str) -> bool {
    let name = name.to_ascii_lowercase().replace(['_', '-'], "");
    SENSITIVE_WORDS.iter().any(|word| name.contains(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_name_that_is_known_is_harmless() {
        let harmless =
            ["MINIO_ARGS", "MINIO_ROOT_PASSWORD_FILE", "MINIO_NOTIFY_WEBHOOK_ENABLE_a", "MINIO_SCANNER_SPEED"];
        assert!(harmless.into_iter().all(is_harmless));
        let others =
            ["MINIO_ROOT_USER", "MINIO_PROMETHEUS_AUTH_TOKEN", "MINIO_API_KEY", "MINIO_NOTIFY_AMQP_URL", "DSN"];
        assert!(!others.into_iter().any(is_harmless));
    }
}
