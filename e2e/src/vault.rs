//! A target for backups: a MinIO in a namespace of its own.

use serde_json::{Value, json};

use crate::{Mc, Story, images, manifests::spec};

pub struct Vault {
    pub story: Story,
    pub root: Mc,
    endpoint: String,
}

impl Vault {
    /// It has bucket `vault`, and a user that may use only that.
    pub fn begin() -> Self {
        let story = Story::running(spec(
            1,
            1,
            json!({
                "buckets": [{"name": "vault"}],
                "policies": [{"name": "vault", "buckets": [{"name": "vault", "access": "ReadWrite"}]}],
                "users": [{"name": "writer", "generate": true, "policies": ["vault"]}],
            }),
        ));
        story.synced();
        Self { root: story.root(), endpoint: story.status()["endpoint"].as_str().unwrap().into(), story }
    }

    /// Puts the Secrets `vault` and `seal` into a namespace, as someone who keeps them outside the cluster would.
    pub fn hand_secrets_to(&self, story: &Story) {
        let writer = self.story.secret("writer");
        story.put_secret(
            "vault",
            &["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"].map(|key| (key, writer[key].as_str())),
        );
        story.put_secret("seal", &[("passphrase", "a long passphrase from the safe\n")]);
    }

    /// A `backup` or a `restoreFrom`. `more` has the other fields.
    pub fn at(&self, prefix: &str, mut more: Value) -> Value {
        more["target"] = json!({"endpoint": self.endpoint, "bucket": "vault", "prefix": prefix, "credentialsSecret": {"name": "vault"}});
        (more["encryptionSecret"], more["job"]) = (json!({"name": "seal"}), json!({"image": images::rclone()}));
        more
    }
}
