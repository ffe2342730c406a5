use http::Method;
use serde_json::Value;

use crate::{Client, Error};

impl Client {
    /// The bucket's policy, as MinIO rewrote it.
    pub async fn bucket_policy(&self, bucket: &str) -> Result<Option<Value>, Error> {
        let request = self.bucket(Method::GET, bucket).query("policy", "");
        request.send_unless("NoSuchBucketPolicy").await?.map(|answer| answer.json()).transpose()
    }

    /// `None` makes the bucket private.
    pub async fn set_bucket_policy(&self, bucket: &str, document: Option<&Value>) -> Result<(), Error> {
        self.set(bucket, "policy", document).await
    }
}
