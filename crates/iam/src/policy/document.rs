use std::{collections::BTreeSet, sync::Arc};

use serde_json::{Value, json};

use super::{
    Scope,
    json::{fields, one_or_many, parse},
    statement::{S3, Statement},
};

const VERSION: &str = "2012-10-17";
const MAX_BYTES: usize = 20 << 10;

/// A valid document with at least one statement.
#[derive(Clone, Debug, PartialEq, Hash)]
pub struct Document {
    /// Each statement with its `Sid`. They are shared, because every key that the document limits has a clone.
    pub(super) statements: Arc<[(String, Statement)]>,
}

impl Document {
    /// Reads an object, or a string of JSON. The error gives the cause and the fix.
    pub fn parse(value: &Value, scope: Scope<'_>) -> Result<Self, String> {
        match value {
            Value::String(text) => Self::from_object(&parse(text)?, scope),
            object => Self::from_object(object, scope),
        }
    }

    pub(super) fn from_object(value: &Value, scope: Scope<'_>) -> Result<Self, String> {
        let fields = fields(value, &["Version", "Statement", "Id", "ID"])?;
        if fields.get("Version").is_some_and(|version| !matches!(version.as_str(), Some(VERSION | "2008-10-17" | ""))) {
            return Err(format!("Version names the policy language; set it to \"{VERSION}\""));
        }
        let listed = fields.get("Statement").map(|value| one_or_many(value)).unwrap_or_default();
        let statements = listed.iter().zip(1..).map(|(value, number)| {
            let statement = Statement::parse(value, scope).map_err(|error| format!("statement {number}: {error}"))?;
            Ok((value.get("Sid").and_then(Value::as_str).unwrap_or_default().into(), statement))
        });
        Self::new(statements.collect::<Result<_, String>>()?)
    }

    pub(super) fn new(statements: Vec<(String, Statement)>) -> Result<Self, String> {
        let document = Self { statements: statements.into() };
        match document.to_json().to_string().len() {
            _ if document.statements.is_empty() => Err("it has no Statement; add one".into()),
            size if size > MAX_BYTES => Err(format!("it takes {size} bytes, and MinIO allows {MAX_BYTES}; split it")),
            _ => Ok(document),
        }
    }

    pub fn to_json(&self) -> Value {
        let statements: Vec<_> = self.statements.iter().map(|(sid, statement)| statement.to_json(sid)).collect();
        json!({"Version": VERSION, "Statement": statements})
    }

    /// Whether a stored document says the same, in whatever order and spelling.
    pub fn matches(&self, stored: &Value, scope: Scope<'_>) -> bool {
        Self::from_object(stored, scope).is_ok_and(|stored| stored.meaning() == self.meaning())
    }

    /// The buckets that it names in full, with no wildcard or variable.
    pub fn buckets(&self) -> BTreeSet<&str> {
        let resources = self.statements.iter().flat_map(|(_, statement)| &statement.resources);
        let buckets = resources.filter_map(|resource| resource.strip_prefix(S3)?.split('/').next());
        buckets.filter(|name| !name.is_empty() && !name.contains(['*', '?', '$'])).collect()
    }

    fn meaning(&self) -> BTreeSet<&Statement> {
        self.statements.iter().map(|(_, statement)| statement).collect()
    }
}

/// Whether a document, which need not be one that [`Document`] reads, has a statement of this effect.
pub fn has_effect(document: &Value, effect: &str) -> bool {
    let mut statements = document.get("Statement").into_iter().flat_map(one_or_many);
    statements.any(|statement| statement.get("Effect").is_some_and(|it| it == effect))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(edit: Value) -> Value {
        let mut statement = json!({"Effect": "Allow", "Action": "s3:GetObject", "Resource": "arn:aws:s3:::b/*"});
        statement.as_object_mut().unwrap().extend(edit.as_object().unwrap().clone());
        json!({"Statement": statement})
    }

    fn sent(document: &Value) -> Value {
        Document::parse(document, Scope::Identity).unwrap().to_json()
    }

    #[test]
    fn a_policy_pasted_from_aws_is_sent_in_strict_form() {
        let pasted = "\u{feff}{\"Id\": \"x\",\r\n\"Statement\": {\"Sid\": \"All\", \"Effect\": \"Allow\", \
                      \"Action\": \"s3:*\", \"Resource\": \"*\", \"Condition\": {}}}\r\n";
        let statement = json!({"Sid": "All", "Effect": "Allow", "Action": ["s3:*"], "Resource": ["arn:aws:s3:::*"]});
        assert_eq!(sent(&json!(pasted)), json!({"Version": VERSION, "Statement": [statement]}));
    }

    #[test]
    fn a_star_in_a_bucket_policy_means_that_bucket() {
        let document = Document::parse(&with(json!({"Principal": "*", "Resource": "*"})), Scope::Bucket("b")).unwrap();
        assert_eq!(document.to_json()["Statement"][0]["Resource"], json!(["arn:aws:s3:::b", "arn:aws:s3:::b/*"]));
    }

    #[test]
    fn one_ipv6_address_stays_one_address() {
        let document = sent(&with(json!({"Condition": {"IpAddress": {"aws:SourceIp": "2001:DB8::1"}}})));
        assert_eq!(document["Statement"][0]["Condition"]["IpAddress"]["aws:SourceIp"], json!(["2001:db8::1/128"]));
    }

    #[test]
    fn what_minio_would_misread_is_refused_with_the_fix() {
        for (document, expected) in [
            (json!("{\"Statement\": [}"), "not valid JSON: expected value at line 1"),
            (json!(r#"{"Statement": [], "Statement": []}"#), "\"Statement\" appears twice"),
            (json!([]), "must be an object"),
            (json!({"Statement": []}), "no Statement"),
            (json!({"Version": "2024-01-01"}), "set it to \"2012-10-17\""),
            (with(json!({"Action": null, "NotAction": "s3:PutObject"})), "statement 1: NotAction breaks"),
            (with(json!({"Action": []})), "no Action"),
            (with(json!({"Action": ["s3:*", "admin:*"]})), "split it"),
            (with(json!({"Effect": "allow"})), "Allow or Deny"),
            (with(json!({"Resource": null})), "no Resource"),
            (with(json!({"NotResource": "arn:aws:s3:::b/x"})), "keep one"),
            (with(json!({"Conditions": {}})), "no key \"Conditions\""),
            (with(json!({"Principal": "*"})), "ignore its Principal"),
            (with(json!({"Condition": {"IpAddress": {"aws:SourceIp": "here"}}})), "needs an IP address"),
            (with(json!({"Condition": {"StringLike": {"s3:prefix": []}}})), "at least one value"),
            (with(json!({"Resource": format!("{S3}{}", "b".repeat(MAX_BYTES))})), "split it"),
        ] {
            let error = Document::parse(&document, Scope::Identity).unwrap_err();
            assert!(error.contains(expected), "{document}: {error}");
        }
    }
}
