use http::Method;
use serde::Deserialize;
use serde_json::json;

use crate::{Client, Error};

impl Client {
    /// The limit that is enforced, in bytes, or 0 if there is none.
    pub async fn bucket_quota(&self, bucket: &str) -> Result<u64, Error> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Answer {
            size: u64,
            /// The older field, which `mc` still writes. It counts where `size` is 0.
            quota: u64,
            quotatype: String,
        }
        let Answer { size, quota, quotatype } =
            self.admin(Method::GET, "get-bucket-quota").query("bucket", bucket).send().await?.json()?;
        Ok([size, quota].into_iter().find(|limit| *limit > 0 && quotatype == "hard").unwrap_or(0))
    }

    /// 0 removes the limit.
    pub async fn set_bucket_quota(&self, bucket: &str, bytes: u64) -> Result<(), Error> {
        let body = if bytes == 0 { json!({}) } else { json!({"size": bytes, "quota": bytes, "quotatype": "hard"}) };
        self.admin(Method::PUT, "set-bucket-quota").query("bucket", bucket).body(body.to_string()).execute().await
    }
}
