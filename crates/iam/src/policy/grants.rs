//! The documents that shorthands stand for.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;
use tenantry_api::iam::{Access, BucketGrant};
use tenantry_minio::iam::confining;

use super::{
    Document, Scope,
    statement::{S3, Statement},
};

const READ: &[&str] = &["s3:GetObject", "s3:GetObjectTagging"];
const WRITE: &[&str] = &[
    "s3:AbortMultipartUpload",
    "s3:DeleteObject",
    "s3:ListMultipartUploadParts",
    "s3:PutObject",
    "s3:PutObjectTagging",
];
/// `Append` does not allow tagging, because a tag could bring an older object under a lifecycle rule.
const APPEND: &[&str] = &["s3:AbortMultipartUpload", "s3:ListMultipartUploadParts"];

/// An operator, a key and a value.
type Condition = Option<(&'static str, &'static str, String)>;

impl Document {
    /// Grants access to some buckets or prefixes, whose names must be valid. An upload to one of the `unversioned`
    /// buckets would replace an object, so `Append` allows none there.
    pub(crate) fn granting(grants: &[BucketGrant], unversioned: &BTreeSet<String>) -> Result<Self, String> {
        let mut rights = BTreeMap::<(&[&str], Condition), BTreeSet<String>>::new();
        for BucketGrant { name, prefix, access } in grants {
            let prefix = prefix.as_deref().unwrap_or_default();
            check_prefix(prefix)?;
            let (bucket, objects) = (format!("{S3}{name}"), format!("{S3}{name}/{prefix}*"));
            let mut allow = |actions, condition, resource: &String| {
                rights.entry((actions, condition)).or_default().insert(resource.clone());
            };
            allow(&["s3:GetBucketLocation"], None, &bucket);
            if matches!(access, Access::Read | Access::ReadWrite) {
                let asked = (!prefix.is_empty()).then(|| ("StringLike", "s3:prefix", format!("{prefix}*")));
                allow(&["s3:ListBucket"], asked, &bucket);
                allow(READ, None, &objects);
            }
            if matches!(access, Access::Write | Access::ReadWrite) {
                allow(WRITE, None, &objects);
                // MinIO cannot limit this to a prefix, and it shows the names of everyone's uploads.
                if prefix.is_empty() {
                    allow(&["s3:ListBucketMultipartUploads"], None, &bucket);
                }
            }
            if *access == Access::Append && !unversioned.contains(name) {
                allow(APPEND, None, &objects);
                // MinIO lets an upload name its version, and then replaces that one.
                allow(&["s3:PutObject"], Some(("StringEquals", "s3:versionid", String::new())), &objects);
            }
        }
        let statements = rights.into_iter().map(|((actions, condition), resources)| {
            let mut statement = allowing(actions, resources);
            if let Some((operator, key, value)) = condition {
                statement.conditions.insert(operator.into(), [(key.into(), [value].into())].into());
            }
            (String::new(), statement)
        });
        Self::new(statements.collect())
    }

    /// What `allowed` allows, with a denial of the ways in which a credential could make another or change its own.
    pub(crate) fn confined(allowed: Option<&Self>) -> Result<Self, String> {
        let allowing = allowed.iter().flat_map(|it| it.statements.iter()).filter(|(_, statement)| !statement.deny);
        let statements = Vec::from_iter(allowing.map(|(sid, statement)| statement.to_json(sid)));
        Self::parse(&confining(json!({"Statement": statements})), Scope::Identity)
    }

    /// This document, and the statements of `other` that deny.
    pub(crate) fn with_denials_of(&self, other: &Self) -> Result<Self, String> {
        let denials = other.statements.iter().filter(|(_, statement)| statement.deny);
        Self::new(self.statements.iter().chain(denials).cloned().collect())
    }

    /// Lets anyone list and read a bucket, in the form that `mc` calls `download`.
    pub(crate) fn download(bucket: &str) -> Self {
        let public = |actions, resource| {
            (String::new(), Statement { principals: ["*".into()].into(), ..allowing(actions, [resource].into()) })
        };
        let listing = public(&["s3:GetBucketLocation", "s3:ListBucket"], format!("{S3}{bucket}"));
        Self { statements: [listing, public(&["s3:GetObject"], format!("{S3}{bucket}/*"))].into() }
    }
}

fn allowing(actions: &[&str], resources: BTreeSet<String>) -> Statement {
    Statement { actions: actions.iter().map(ToString::to_string).collect(), resources, ..Statement::default() }
}

/// Refuses a prefix that MinIO would read as a pattern. A prefix is plain text, and MinIO lacks AWS's escapes (`${*}`).
pub fn check_prefix(prefix: &str) -> Result<(), String> {
    match ["*", "?", "${"].into_iter().find(|special| prefix.contains(special)) {
        Some(special) => Err(format!(
            "prefix {prefix:?} is plain text, but MinIO would read its {special} as a pattern and has no way to escape \
             it; end the prefix before that, or write a document if you mean a pattern"
        )),
        None if prefix.starts_with('/') => {
            Err(format!("no object's name starts as prefix {prefix:?} does; drop the /"))
        }
        None => Ok(()),
    }
}
