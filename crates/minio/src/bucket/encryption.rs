use crate::{Client, Error, xml::Element};

/// How new objects are encrypted by default.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Encryption {
    None,
    /// With the KMS's default key.
    Aes256,
    Kms {
        key: String,
    },
}

impl Encryption {
    /// `key` is a key's name, with or without the prefix that makes it an ARN.
    pub fn kms(key: &str) -> Self {
        Self::Kms { key: key.strip_prefix("arn:aws:kms:").unwrap_or(key).into() }
    }
}

const DEFAULT: &str = "ApplyServerSideEncryptionByDefault";

impl Client {
    pub async fn bucket_encryption(&self, bucket: &str) -> Result<Encryption, Error> {
        let mut document = self.setting(bucket, "encryption", "ServerSideEncryptionConfigurationNotFoundError").await?;
        let mut default = document.take(&["Rule", DEFAULT]).unwrap_or_default();
        Ok(match default.take_text(&["SSEAlgorithm"]).as_str() {
            "" => Encryption::None,
            "AES256" => Encryption::Aes256,
            _ => Encryption::kms(&default.take_text(&["KMSMasterKeyID"])),
        })
    }

    pub async fn set_bucket_encryption(&self, bucket: &str, encryption: &Encryption) -> Result<(), Error> {
        let algorithm = |name| Element::new(DEFAULT).field("SSEAlgorithm", name);
        let default = match encryption {
            Encryption::None => None,
            Encryption::Aes256 => Some(algorithm("AES256")),
            Encryption::Kms { key } => Some(algorithm("aws:kms").field("KMSMasterKeyID", key)),
        };
        let rule = default.map(|default| Element::new("Rule").with([default]));
        let document = rule.map(|rule| Element::new("ServerSideEncryptionConfiguration").with([rule]));
        self.set(bucket, "encryption", document).await
    }
}
