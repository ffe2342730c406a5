mod minio;
mod proxy;
mod s3;
mod tenant;

pub use minio::{Minio, eventually};
pub use proxy::Proxy;
pub use s3::S3;
pub use tenant::{PASSWORD, Tenant, messages, pending, synced, target};

/// An entry of every kind that needs no LDAP, with every bucket setting. It needs [`Minio::equipped`].
pub const EVERYTHING: &str = r#"
policies:
- {name: logs-rw, buckets: [{name: logs, access: ReadWrite}, {name: site, prefix: docs/, access: Read}]}
- name: audit
  document: {Statement: {Effect: Allow, Action: ["s3:List*", "s3:Get*"], Resource: "*"}}
groups: [{name: writers, policies: [logs-rw]}]
users:
- {name: alice, policies: [audit], groups: [writers], accessKeys: [{name: reader, policy: audit}]}
- {name: bob}
- {name: carol, policies: [readonly], disabled: true}
buckets:
- name: logs
  versioning: Enabled
  quota: 1Gi
  lifecycle: [{id: old, prefix: tmp/, expireDays: 7, noncurrentExpireDays: 1}, {expireDeleteMarkers: true}]
  tags: {team: observability, tier: "1"}
  anonymous: None
  encryption: {algorithm: AES256}
  notifications: [{arn: "arn:minio:sqs::hook:webhook", events: ["s3:ObjectCreated:*"], suffix: .log}]
  deletionPolicy: Delete
- {name: vault, objectLock: true, retention: {mode: Governance, days: 30}, deletionPolicy: DeleteIfEmpty}
- {name: site, anonymous: Download, encryption: {algorithm: "aws:kms", keyId: test-key}, deletionPolicy: Delete}
"#;
