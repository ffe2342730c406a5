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
        Self::Kms { key: key.trim_start_matches("arn:aws:kms:").into() }
    }

    pub(super) fn read(mut document: Element) -> Self {
        let mut default = document.take(&["Rule", DEFAULT]).unwrap_or_default();
        match default.take_text(&["SSEAlgorithm"]).as_str() {
            "" => Self::None,
            "AES256" => Self::Aes256,
            _ => Self::kms(&default.take_text(&["KMSMasterKeyID"])),
        }
    }

    pub(super) fn write(&self) -> Option<Element> {
        let algorithm = |name| Element::new(DEFAULT).field("SSEAlgorithm", name);
        let default = match self {
            Self::None => return None,
            Self::Aes256 => algorithm("AES256"),
            Self::Kms { key } => algorithm("aws:kms").field("KMSMasterKeyID", key),
        };
        Some(Element::new("ServerSideEncryptionConfiguration").with([Element::new("Rule").with([default])]))
    }
}

const DEFAULT: &str = "ApplyServerSideEncryptionByDefault";

impl Client {
    pub async fn bucket_encryption(&self, bucket: &str) -> Result<Encryption, Error> {
        self.setting(bucket, "encryption", "ServerSideEncryptionConfigurationNotFoundError").await.map(Encryption::read)
    }

    pub async fn set_bucket_encryption(&self, bucket: &str, encryption: &Encryption) -> Result<(), Error> {
        self.set(bucket, "encryption", encryption.write()).await
    }
}
