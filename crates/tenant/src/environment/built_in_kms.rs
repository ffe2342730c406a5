//! The key of MinIO's built-in KMS.

use base64::{Engine, engine::general_purpose::STANDARD};
use tenantry_api::{
    StringMap, Tenant,
    names::Names,
    settings::{BuiltInKms, SecretKey},
};

use super::typed::{clash, secret_value};
use crate::{
    problem::{Problem, Reason},
    sources::Sources,
};

const PATH: &str = "spec.kms.builtIn";
const KEY: &str = "MINIO_KMS_SECRET_KEY";
const AUTO_ENCRYPTION: &str = "MINIO_KMS_AUTO_ENCRYPTION";
/// The variables that lead to a KMS, of which MinIO takes only one.
const OTHERS: [&str; 5] =
    [KEY, AUTO_ENCRYPTION, "MINIO_KMS_SECRET_KEY_FILE", "MINIO_KMS_KES_ENDPOINT", "MINIO_KMS_SERVER"];
/// Each encrypted object names its key, so this never changes.
const KEY_NAME: &str = "my-minio-key";
/// In the generated Secret.
const ENTRY: &str = "key";

/// Its variables, or `None` if its key is yet to be generated. `raw` are the other variables.
pub fn variables(
    tenant: &Tenant,
    kms: &BuiltInKms,
    sources: &Sources,
    raw: &StringMap,
) -> Result<Option<StringMap>, Problem> {
    if tenant.spec.kes.is_some() {
        return Err(Reason::InvalidSpec.because(format!("{PATH} and spec.kes exclude each other; remove one")));
    }
    if let Some(name) = OTHERS.iter().find(|name| raw.get(**name).is_some_and(|value| !value.is_empty())) {
        return Err(clash(name, PATH));
    }
    let generated = SecretKey { name: Names::of(tenant).encryption_key_secret(), key: ENTRY.into() };
    if kms.key_secret.is_none() && sources.secret(&generated.name).is_none() {
        return Ok(None);
    }
    let reference = kms.key_secret.as_ref().unwrap_or(&generated);
    let value = secret_value(sources, reference, PATH)?;
    let (name, key) = value.split_once(':').unwrap_or((KEY_NAME, &value));
    // MinIO ignores a value that starts with "env", and would store the objects as they are.
    if name.is_empty() || name.starts_with("env") || !STANDARD.decode(key).is_ok_and(|bytes| bytes.len() == 32) {
        return Err(Reason::InvalidEnvironment.because(format!(
            "{PATH}: key {} of Secret {} is not 32 bytes in base64, or has a name before them that is empty or starts \
             with \"env\"; make one with: openssl rand -base64 32",
            reference.key, reference.name
        )));
    }
    let automatic = (kms.auto_encryption != Some(false)).then(|| (AUTO_ENCRYPTION.into(), "on".into()));
    Ok(Some(automatic.into_iter().chain([(KEY.into(), format!("{name}:{key}"))]).collect()))
}

/// The content of the generated Secret. Servers that run with a key keep it.
pub fn generate(in_force: Option<&StringMap>) -> Result<StringMap, Problem> {
    let key = match in_force.and_then(|variables| variables.get(KEY)).filter(|key| !key.is_empty()) {
        Some(key) => key.clone(),
        None => format!("{KEY_NAME}:{}", STANDARD.encode(tenantry_runtime::random_bytes::<32>()?)),
    };
    Ok([(ENTRY.into(), key), ("version".into(), "1".into())].into())
}
