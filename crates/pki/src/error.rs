/// Why a key or a certificate cannot be used. No message quotes key material.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// There is no certificate where one should be.
    #[error("it holds no PEM certificate")]
    NoCertificate,
    /// A certificate does not parse.
    #[error("a certificate in it is damaged")]
    Damaged,
    /// There is no key that a server could load.
    #[error("it holds no usable private key (unencrypted PEM: RSA of 2048 bits or more, ECDSA or Ed25519)")]
    NoKey,
    /// The key and the first certificate do not belong together.
    #[error("the private key does not match the first certificate")]
    KeyMismatch,
    /// A key, request or certificate could not be made.
    #[error("cannot make a certificate: {0}")]
    Generate(String),
}

impl From<rcgen::Error> for Error {
    fn from(error: rcgen::Error) -> Self {
        Self::Generate(error.to_string())
    }
}
