use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use super::{
    condition::{self, Conditions},
    json::{fields, one_or_many},
};

pub const S3: &str = "arn:aws:s3:::";
const KEYS: [&str; 8] = ["Sid", "Effect", "Principal", "Action", "NotAction", "Resource", "NotResource", "Condition"];
const SERVICES: [&str; 4] = ["s3", "admin", "kms", "sts"];

/// What a document is attached to.
#[derive(Clone, Copy, Debug)]
pub enum Scope<'a> {
    /// Users, groups or access keys.
    Identity,
    /// The bucket of this name.
    Bucket(&'a str),
}

/// What a statement means.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Statement {
    pub deny: bool,
    pub principals: BTreeSet<String>,
    pub actions: BTreeSet<String>,
    pub resources: BTreeSet<String>,
    /// The statement is about everything but `resources`.
    pub excludes: bool,
    pub conditions: Conditions,
}

impl Statement {
    pub fn parse(value: &Value, scope: Scope<'_>) -> Result<Self, String> {
        let fields = fields(value, &KEYS)?;
        let list = |key| fields.get(key).map_or(Ok(BTreeSet::new()), |value| strings(key, value));
        let deny = match fields.get("Effect").and_then(|effect| effect.as_str()) {
            Some("Allow") => false,
            Some("Deny") => true,
            _ => return Err("Effect must be Allow or Deny".into()),
        };
        // MinIO refuses NotAction beside Action. It stores NotAction alone, and then cannot list any policy.
        if !list("NotAction")?.is_empty() {
            return Err("NotAction breaks MinIO's IAM; list the actions under Action instead, with a second \
                        statement that denies the exceptions"
                .into());
        }
        let actions = list("Action")?;
        let service = service(&actions)?;
        let (included, excluded) = (list("Resource")?, list("NotResource")?);
        let excludes = !excluded.is_empty();
        if excludes && !included.is_empty() {
            return Err("it has both Resource and NotResource; keep one".into());
        }
        let resources = if excludes { excluded } else { included };
        Ok(Self {
            deny,
            principals: principals(fields.get("Principal").copied(), scope)?,
            resources: expand(resources, excludes, service, scope)?,
            actions,
            excludes,
            conditions: fields.get("Condition").map_or(Ok(Conditions::new()), |block| condition::parse(block))?,
        })
    }

    pub fn to_json(&self, sid: &str) -> Value {
        let fields = [
            ("Sid", json!(sid), !sid.is_empty()),
            ("Effect", json!(if self.deny { "Deny" } else { "Allow" }), true),
            ("Principal", json!({"AWS": self.principals}), !self.principals.is_empty()),
            ("Action", json!(self.actions), true),
            (if self.excludes { "NotResource" } else { "Resource" }, json!(self.resources), !self.resources.is_empty()),
            ("Condition", json!(self.conditions), !self.conditions.is_empty()),
        ];
        let present = fields.into_iter().filter(|(.., present)| *present);
        Value::Object(present.map(|(key, value, _)| (key.into(), value)).collect::<Map<_, _>>())
    }
}

fn strings(key: &str, value: &Value) -> Result<BTreeSet<String>, String> {
    let strings = one_or_many(value).iter().map(|item| item.as_str().filter(|it| !it.is_empty()).map(String::from));
    strings.collect::<Option<_>>().ok_or_else(|| format!("{key} must be a string or a list of strings, none empty"))
}

/// The one service that the actions belong to.
fn service(actions: &BTreeSet<String>) -> Result<&str, String> {
    let foreign = |action: &&String| *action != "*" && !SERVICES.iter().any(|it| action.starts_with(&format!("{it}:")));
    if let Some(action) = actions.iter().find(foreign) {
        return Err(format!("MinIO has no action {action}; keep only those of {}", SERVICES.join(", ")));
    }
    let mut services = actions.iter().map(|action| action.split_once(':').map_or("s3", |(service, _)| service));
    let first = services.next().ok_or("it has no Action; add one, such as s3:GetObject")?;
    match services.find(|service| *service != first) {
        Some(other) => Err(format!("MinIO takes no {first} and {other} actions in one statement; split it in two")),
        None => Ok(first),
    }
}

/// Spells AWS's `*` as MinIO wants it.
fn expand(
    mut resources: BTreeSet<String>,
    excludes: bool,
    service: &str,
    scope: Scope<'_>,
) -> Result<BTreeSet<String>, String> {
    if service == "s3" && resources.is_empty() {
        return Err(format!("it has no Resource; add one, such as {S3}my-bucket/*"));
    }
    if resources.remove("*") {
        match scope {
            _ if excludes => return Err("NotResource \"*\" matches nothing; remove the statement".into()),
            Scope::Bucket(name) => resources.extend([format!("{S3}{name}"), format!("{S3}{name}/*")]),
            Scope::Identity if service == "s3" => resources.extend([format!("{S3}*")]),
            // Outside S3, no resource means every resource.
            Scope::Identity => resources.clear(),
        }
    }
    Ok(resources)
}

fn principals(value: Option<&Value>, scope: Scope<'_>) -> Result<BTreeSet<String>, String> {
    match (scope, value) {
        (Scope::Identity, None) => Ok(BTreeSet::new()),
        (Scope::Identity, Some(_)) => {
            Err("MinIO would ignore its Principal; remove that, or make this a bucket's policy".into())
        }
        (Scope::Bucket(_), Some(all)) if all == "*" => Ok(["*".into()].into()),
        (Scope::Bucket(_), value) => {
            let named = value.and_then(|value| strings("AWS", fields(value, &["AWS"]).ok()?.get("AWS")?).ok());
            named.filter(|named| !named.is_empty()).ok_or("it needs a Principal: \"*\", or {\"AWS\": [...]}".into())
        }
    }
}
