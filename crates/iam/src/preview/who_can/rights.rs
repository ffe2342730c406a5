//! What reading and writing are in MinIO's actions, and how much of them some documents give. No I/O.

use serde::Serialize;
use serde_json::Value;

use crate::policy::evaluation::{Caller, Objects, Request, allowed, denies, intersection, union};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Use {
    Read,
    Write,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Operation {
    Download,
    List,
    Upload,
    Delete,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Right {
    pub operation: Operation,
    #[serde(flatten)]
    pub objects: Objects,
}

const CREATE_KEY: &str = "admin:CreateServiceAccount";
/// With each of these, a caller can give itself more rights, or get at another's credentials.
const GRANTING: [&str; 11] = [
    "s3:PutBucketPolicy",
    "admin:AddUserToGroup",
    "admin:AttachUserOrGroupPolicy",
    "admin:CreatePolicy",
    CREATE_KEY,
    "admin:CreateUser",
    "admin:ExportIAM",
    "admin:ImportBucketMetadata",
    "admin:ImportIAM",
    "admin:UpdatePolicyAssociation",
    "admin:UpdateServiceAccount",
];

impl Use {
    pub fn operations(self) -> [Operation; 2] {
        match self {
            Self::Read => [Operation::Download, Operation::List],
            Self::Write => [Operation::Upload, Operation::Delete],
        }
    }

    /// The actions with which a caller has the server itself copy or delete objects.
    fn delegating(self) -> &'static [&'static str] {
        match self {
            Self::Read => &["s3:PutReplicationConfiguration", "admin:InspectData", "admin:StartBatchJob"],
            Self::Write => &["s3:PutLifecycleConfiguration", "s3:ForceDeleteBucket", "admin:StartBatchJob"],
        }
    }
}

impl Operation {
    /// Any one of these is enough.
    fn actions(self) -> &'static [&'static str] {
        match self {
            Self::Download => &["s3:GetObject"],
            Self::List => &["s3:ListBucket", "s3:ListBucketVersions"],
            Self::Upload => &["s3:PutObject"],
            Self::Delete => &["s3:DeleteObject"],
        }
    }
}

/// The documents that decide one caller's requests.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub caller: Caller<'a>,
    pub documents: &'a [&'a Value],
    /// An access key's own policy.
    pub limit: Option<&'a Value>,
}

impl Subject<'_> {
    pub fn rights(self, wanted: Use, bucket: &str) -> Vec<Right> {
        let rights = |operation: Operation| {
            let all = operation.actions().iter().flat_map(|action| self.allowed(action, bucket));
            union(all.collect()).into_iter().map(move |objects| Right { operation, objects })
        };
        wanted.operations().into_iter().flat_map(rights).collect()
    }

    /// The actions by which the caller could get more than its rights.
    pub fn indirect(self, wanted: Use, bucket: &str) -> Vec<&'static str> {
        let rights = self.rights(wanted, bucket);
        let is_whole = |operation| rights.iter().any(|it| it.operation == operation && it.objects.is_all());
        if wanted.operations().into_iter().all(is_whole) {
            return Vec::new();
        }
        // MinIO lets a key make another for its user unless that is denied, and the new key has all the user's rights.
        let escapes = self.limit.is_some()
            && self.limit.iter().chain(self.documents).all(|document| !denies(document, CREATE_KEY))
            && Self { limit: None, ..self }.rights(wanted, bucket) != rights;
        let is_possible = |action: &&str| match self.caller {
            Caller::Anonymous if action.starts_with("admin:") => false,
            _ => (escapes && *action == CREATE_KEY) || !self.allowed(action, bucket).is_empty(),
        };
        GRANTING.iter().chain(wanted.delegating()).copied().filter(is_possible).collect()
    }

    fn allowed(self, action: &str, bucket: &str) -> Vec<Objects> {
        let request = Request { action, bucket, caller: self.caller };
        let objects = allowed(self.documents, request);
        match self.limit {
            Some(limit) => intersection(&objects, &allowed(&[limit], request)),
            None => objects,
        }
    }
}
