//! The part of a backup that holds credentials, encrypted with age.

use std::collections::BTreeMap;

use age::{DecryptError, scrypt};
use serde::{Deserialize, Serialize};
use tenantry_minio::{Files, Secret};

use crate::failure::{Failure, reason};

/// scrypt takes 2^17 KiB. age would otherwise choose by the processor's speed, with no regard to the memory limit.
const WORK_FACTOR: u8 = 17;

#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct Secrets {
    pub id: String,
    /// The SHA-256 of each bucket's index. Nobody who lacks the passphrase can alter these.
    pub indexes: BTreeMap<String, String>,
    pub iam: Files,
    pub buckets: BTreeMap<String, Files>,
    pub kubernetes: String,
}

pub fn check_passphrase(passphrase: &Secret) -> Result<(), Failure> {
    match passphrase.expose() {
        "" => Err(Failure::lasting(reason::WRONG_PASSPHRASE, "The passphrase is empty. Put one in the Secret.")),
        _ => Ok(()),
    }
}

impl Secrets {
    pub fn seal(&self, passphrase: &Secret) -> Result<Vec<u8>, Failure> {
        let mut recipient = scrypt::Recipient::new(passphrase.expose().into());
        recipient.set_work_factor(WORK_FACTOR);
        let sealed = serde_json::to_vec(self).ok().and_then(|json| age::encrypt(&recipient, &json).ok());
        sealed.ok_or_else(|| Failure::transient(reason::MOVER_FAILED, "Cannot encrypt the credentials. Try again."))
    }

    pub fn open(id: &str, sealed: &[u8], passphrase: &Secret) -> Result<Self, Failure> {
        let mut identity = scrypt::Identity::new(passphrase.expose().into());
        identity.set_max_work_factor(WORK_FACTOR);
        let damaged = || Failure::damaged(id, "its encrypted part was altered");
        let json = age::decrypt(&identity, sealed).map_err(|error| match error {
            DecryptError::DecryptionFailed | DecryptError::KeyDecryptionFailed | DecryptError::NoMatchingKeys => {
                let message = format!("The passphrase does not open backup {id}. Give the one that it was made with.");
                Failure::lasting(reason::WRONG_PASSPHRASE, message)
            }
            _ => damaged(),
        })?;
        serde_json::from_slice(&json).ok().filter(|secrets: &Self| secrets.id == id).ok_or_else(damaged)
    }
}
