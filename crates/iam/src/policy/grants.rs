//! The documents that the Tenant's shorthands stand for.

use std::collections::{BTreeMap, BTreeSet};

use tenantry_api::iam::{Access, BucketGrant};

use super::{Document, S3, Statement};

const READ: &[&str] = &["s3:GetObject", "s3:GetObjectTagging"];
const WRITE: &[&str] = &[
    "s3:AbortMultipartUpload",
    "s3:DeleteObject",
    "s3:ListMultipartUploadParts",
    "s3:PutObject",
    "s3:PutObjectTagging",
];

impl Document {
    /// Grants access to some buckets or prefixes. The buckets' names must be valid.
    pub(crate) fn granting(grants: &[BucketGrant]) -> Result<Self, String> {
        // Resources, by actions and by the prefix that a listing must ask for.
        let mut rights = BTreeMap::<(&[&str], &str), BTreeSet<String>>::new();
        for BucketGrant { name, prefix, access } in grants {
            let prefix = prefix.as_deref().unwrap_or_default();
            check_prefix(prefix)?;
            let (bucket, objects) = (format!("{S3}{name}"), format!("{S3}{name}/{prefix}*"));
            let mut allow = |actions, listing, resource: &String| {
                rights.entry((actions, listing)).or_default().insert(resource.clone());
            };
            allow(&["s3:GetBucketLocation"], "", &bucket);
            if *access != Access::Write {
                allow(&["s3:ListBucket"], prefix, &bucket);
                allow(READ, "", &objects);
            }
            if *access != Access::Read {
                allow(WRITE, "", &objects);
                // MinIO cannot limit this to a prefix, and it shows the names of everyone's uploads.
                if prefix.is_empty() {
                    allow(&["s3:ListBucketMultipartUploads"], "", &bucket);
                }
            }
        }
        let statements = rights.into_iter().map(|((actions, listing), resources)| {
            let mut statement = allowing(actions, resources);
            if !listing.is_empty() {
                let asked = [("s3:prefix".into(), [format!("{listing}*")].into())];
                statement.conditions.insert("StringLike".into(), asked.into());
            }
            (String::new(), statement)
        });
        Self::new(statements.collect())
    }

    /// Lets anyone list and read a bucket, in the form that `mc` calls `download`.
    pub(crate) fn download(bucket: &str) -> Self {
        let public = |actions, resource| {
            (String::new(), Statement { principals: ["*".into()].into(), ..allowing(actions, [resource].into()) })
        };
        let listing = public(&["s3:GetBucketLocation", "s3:ListBucket"], format!("{S3}{bucket}"));
        Self { statements: vec![listing, public(&["s3:GetObject"], format!("{S3}{bucket}/*"))] }
    }
}

fn allowing(actions: &[&str], resources: BTreeSet<String>) -> Statement {
    Statement { actions: actions.iter().map(ToString::to_string).collect(), resources, ..Statement::default() }
}

/// A prefix is text. MinIO lacks AWS's escapes (`${*}`), so one that it would read as a pattern cannot be granted.
fn check_prefix(prefix: &str) -> Result<(), String> {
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
