//! Works out on which objects of a bucket some stored documents allow an action. In doubt, they allow it.
//!
//! It reads whatever MinIO has stored, which is more than a [`super::Document`] may be.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::Value;

use super::{
    json::one_or_many,
    pattern::{ANY, covers, overlaps, remainders},
    statement::S3,
};

/// Some of a bucket's objects.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Objects {
    /// A pattern for their names.
    pub pattern: String,
    /// Patterns for the names that are left out.
    pub except: BTreeSet<String>,
    /// It also depends on the request, or on who makes it.
    pub conditional: bool,
}

#[derive(Clone, Copy)]
pub enum Caller<'a> {
    /// The user of this name, or one of its access keys.
    User(&'a str),
    /// Someone who has logged in under a name that is not known.
    Unnamed,
    /// The documents are then the bucket's policy.
    Anonymous,
}

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub action: &'a str,
    pub bucket: &'a str,
    pub caller: Caller<'a>,
}

impl Objects {
    fn new(pattern: &str, conditional: bool) -> Self {
        Self { pattern: pattern.into(), except: BTreeSet::new(), conditional }
    }

    pub fn is_all(&self) -> bool {
        self.contain(ANY)
    }

    /// Whether every name that fits `pattern` is among these, whatever the request.
    pub fn contain(&self, pattern: &str) -> bool {
        !self.conditional && covers(&self.pattern, pattern) && !self.except.iter().any(|it| overlaps(it, pattern))
    }

    /// Whether an object of this name is among these for some request.
    pub fn may_contain(&self, name: &str) -> bool {
        covers(&self.pattern, name) && !self.except.iter().any(|it| covers(it, name))
    }

    fn without(mut self, other: &Self) -> Option<Self> {
        if overlaps(&other.pattern, &self.pattern) {
            match other.conditional {
                true => self.conditional = true,
                false if covers(&other.pattern, &self.pattern) => return None,
                false if self.except.iter().any(|it| covers(it, &other.pattern)) => {}
                false => {
                    self.except.retain(|it| !covers(&other.pattern, it));
                    self.except.insert(other.pattern.clone());
                }
            }
        }
        Some(self)
    }

    fn within(&self, other: &Self) -> Option<Self> {
        let conditional = self.conditional || other.conditional;
        let both = match (&self.pattern, &other.pattern) {
            (outer, inner) | (inner, outer) if covers(outer, inner) => Self::new(inner, conditional),
            (one, other) => overlaps(one, other).then(|| Self::new(one, true))?,
        };
        self.except.iter().chain(&other.except).try_fold(both, |both, it| both.without(&Self::new(it, false)))
    }
}

/// What the documents allow together: a Deny in one overrides an Allow in any.
pub fn allowed(documents: &[&Value], request: Request<'_>) -> Vec<Objects> {
    let statements = documents.iter().flat_map(|document| list(document, "Statement"));
    let (denying, allowing): (Vec<_>, Vec<_>) = statements
        .filter(|statement| applies(statement, request))
        .partition(|statement| statement.get("Effect").is_some_and(|it| it == "Deny"));
    let granted = allowing.into_iter().flat_map(|statement| granted(statement, request)).collect();
    union(denying.into_iter().fold(granted, |left, statement| deny(left, statement, request)))
}

/// What both allow, as an access key's own policy and its user's must.
pub fn intersection(one: &[Objects], other: &[Objects]) -> Vec<Objects> {
    union(one.iter().flat_map(|one| other.iter().filter_map(|other| one.within(other))).collect())
}

/// The same objects, with nothing said twice.
pub fn union(mut all: Vec<Objects>) -> Vec<Objects> {
    let includes = |outer: &Objects, inner: &Objects| {
        let is_left_out = |it: &String| !overlaps(it, &inner.pattern) || inner.except.contains(it);
        covers(&outer.pattern, &inner.pattern)
            && (!outer.conditional || inner.conditional)
            && outer.except.iter().all(is_left_out)
    };
    all.sort();
    let mut kept = Vec::<Objects>::new();
    for mut objects in all.iter().cloned() {
        objects.except.retain(|pattern| !all.iter().any(|other| other.contain(pattern)));
        if !kept.iter().any(|it| includes(it, &objects)) {
            kept.retain(|it| !includes(&objects, it));
            kept.push(objects);
        }
    }
    kept
}

/// Whether a statement denies an action that needs no resource, whatever the request.
pub fn denies(document: &Value, action: &str) -> bool {
    let everything = serde_json::json!({"Statement": {"Effect": "Allow", "Action": action}});
    allowed(&[document, &everything], Request { action, bucket: "", caller: Caller::Unnamed }).is_empty()
}

pub fn has_statements(document: &Value) -> bool {
    !list(document, "Statement").is_empty()
}

fn granted(statement: &Value, request: Request<'_>) -> Vec<Objects> {
    let mut objects = match resources(statement, "NotResource", request) {
        Some(excluded) => Vec::from_iter(excluded.iter().try_fold(Objects::new(ANY, false), Objects::without)),
        None => resources(statement, "Resource", request).unwrap_or_else(|| vec![Objects::new(ANY, false)]),
    };
    let mut conditions = conditions(statement);
    let is_prefix = |(operator, key, _): &(&str, &str, &Value)| {
        request.action.starts_with("s3:ListBucket")
            && matches!(*operator, "StringLike" | "StringEquals")
            && *key == "s3:prefix"
    };
    for (_, _, prefixes) in conditions.extract_if(.., |it| is_prefix(it)) {
        // A listing shows every name that starts with the prefix that it asks for.
        let listed = |prefix: &Value| {
            let (prefix, is_open) = substitute(prefix.as_str().unwrap_or_default(), request.caller);
            Objects::new(&format!("{}*", prefix.trim_end_matches('*')), is_open)
        };
        objects = intersection(&objects, &Vec::from_iter(one_or_many(prefixes).iter().map(listed)));
    }
    objects.iter_mut().for_each(|it| it.conditional |= !conditions.is_empty());
    objects
}

fn deny(left: Vec<Objects>, statement: &Value, request: Request<'_>) -> Vec<Objects> {
    let is_conditional = !conditions(statement).is_empty();
    match resources(statement, "NotResource", request) {
        Some(mut spared) => {
            spared.extend(is_conditional.then(|| Objects::new(ANY, true)));
            intersection(&left, &spared)
        }
        None => {
            let mut denied =
                resources(statement, "Resource", request).unwrap_or_else(|| vec![Objects::new(ANY, false)]);
            denied.iter_mut().for_each(|it| it.conditional |= is_conditional);
            left.into_iter().filter_map(|objects| denied.iter().try_fold(objects, Objects::without)).collect()
        }
    }
}

fn applies(statement: &Value, Request { action, caller, .. }: Request<'_>) -> bool {
    // MinIO takes the right to read a version for the right to read.
    let names = |pattern: &str| covers(pattern, action) || (pattern, action) == ("s3:GetObjectVersion", "s3:GetObject");
    let principal = statement.get("Principal").unwrap_or_default();
    let mut principals = texts(principal, "AWS").chain(principal.as_str());
    (list(statement, "Action").is_empty() || texts(statement, "Action").any(names))
        && !texts(statement, "NotAction").any(names)
        && (!matches!(caller, Caller::Anonymous) || principals.any(|it| it.chars().all(|c| matches!(c, '*' | '?'))))
}

/// The bucket's objects that a field names, or `None` if the field has no say.
fn resources(statement: &Value, field: &str, Request { action, bucket, caller }: Request<'_>) -> Option<Vec<Objects>> {
    if list(statement, field).is_empty() || texts(statement, "Action").any(|it| it.starts_with("admin:")) {
        return None;
    }
    let (folder, mut named) = (format!("{bucket}/"), Vec::new());
    for resource in texts(statement, field).filter_map(|it| it.strip_prefix(S3).or((it == ANY).then_some(it))) {
        let (pattern, is_open) = substitute(resource, caller);
        if action.ends_with("Object") {
            let rests = remainders(&pattern, &folder).into_iter().filter(|rest| !rest.is_empty());
            named.extend(rests.map(|rest| Objects::new(rest, is_open)));
            continue;
        }
        // For an action on a bucket, MinIO adds a slash to the name, except in the bucket's own policy.
        let is_named = match caller {
            _ if action.starts_with("admin:") => covers(&pattern, "/"),
            Caller::Anonymous => covers(&pattern, bucket),
            _ => pattern == bucket || covers(&pattern, &folder) || (is_open && covers(&pattern, bucket)),
        };
        named.extend(is_named.then(|| Objects::new(ANY, is_open)));
    }
    Some(union(named))
}

/// Fills in the policy variables. One whose value is not known becomes `*`, and the second result says so.
fn substitute(mut text: &str, caller: Caller<'_>) -> (String, bool) {
    let (mut filled, mut is_open) = (String::new(), false);
    while let Some((before, (variable, after))) =
        text.split_once("${").and_then(|(before, rest)| Some((before, rest.split_once('}')?)))
    {
        let value = match (variable, caller) {
            ("aws:username" | "aws:userid", Caller::User(name)) => Some(name),
            _ => None,
        };
        is_open |= value.is_none();
        filled.extend([before, value.unwrap_or(ANY)]);
        text = after;
    }
    (filled + text, is_open)
}

/// Each operator, key and values.
fn conditions(statement: &Value) -> Vec<(&str, &str, &Value)> {
    fn entries(object: &Value) -> impl Iterator<Item = (&str, &Value)> {
        object.as_object().into_iter().flatten().map(|(key, value)| (key.as_str(), value))
    }
    let operators = entries(statement.get("Condition").unwrap_or_default());
    operators.flat_map(|(operator, keys)| entries(keys).map(move |(key, values)| (operator, key, values))).collect()
}

fn list<'a>(object: &'a Value, field: &str) -> &'a [Value] {
    object.get(field).filter(|it| !it.is_null()).map(one_or_many).unwrap_or_default()
}

fn texts<'a>(object: &'a Value, field: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    list(object, field).iter().filter_map(Value::as_str)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Statements as `Effect action resource`, with `!` for NotAction or NotResource, and `if` after a conditional one.
    fn document(text: &str) -> Value {
        let statement = |text: &str| {
            let words = Vec::from_iter(text.split(' '));
            let (actions, action) = words[1].strip_prefix('!').map_or(("Action", words[1]), |it| ("NotAction", it));
            let (resources, name) = words[2].strip_prefix('!').map_or(("Resource", words[2]), |it| ("NotResource", it));
            let condition = words.get(3).map(|_| json!({"Bool": {"aws:SecureTransport": true}}));
            json!({"Effect": words[0], actions: action, resources: format!("{S3}{name}"), "Condition": condition})
        };
        json!({"Statement": Vec::from_iter(text.split(", ").map(statement))})
    }

    fn show(all: Vec<Objects>) -> String {
        let one = |it: Objects| {
            let except = String::from_iter(it.except.iter().map(|it| format!(" -{it}")));
            format!("{}{except}{}", it.pattern, if it.conditional { " if" } else { "" })
        };
        Vec::from_iter(all.into_iter().map(one)).join(", ")
    }

    fn of(document: &Value, action: &str, caller: Caller<'_>) -> Vec<Objects> {
        allowed(&[document], Request { action, bucket: "logs", caller })
    }

    #[test]
    fn statements_add_up_to_the_objects_that_may_be_read() {
        for (statements, expected) in [
            ("Allow s3:Get* l?g*", "*"),
            ("Allow s3:GetObjectVersion logs/a/*, Allow s3:* logs/a/b*", "a/*"),
            ("Allow s3:* logs, Allow s3:* logs2/*, Allow s3:PutObject *", ""),
            ("Allow s3:* */a/*", "*/a/*, a/*"),
            ("Allow s3:* *, Deny s3:* logs/a/*, Deny s3:* logs/a/b/*", "* -a/*"),
            ("Allow s3:* logs/a/*, Deny s3:* logs/*", ""),
            ("Allow s3:* logs/a/*, Allow s3:* logs/b/*, Deny s3:* logs/a* if", "a/* if, b/*"),
            ("Allow s3:* logs/* if, Allow s3:* logs/a/*", "* if, a/*"),
            ("Allow s3:* !logs/a/*", "* -a/*"),
            ("Allow s3:* !logs/a/*, Allow s3:* logs/a/*", "*"),
            ("Allow s3:* !logs/*", ""),
            ("Allow s3:* *, Deny s3:* !logs/a/*", "a/*"),
            ("Allow s3:* *, Deny s3:* !other/*", ""),
            ("Allow s3:* *, Deny s3:* !logs/a/* if", "* if, a/*"),
            ("Allow s3:* logs/*.gz, Deny s3:* !logs/a/*", "*.gz if"),
            ("Allow !s3:PutObject *", "*"),
            ("Allow !s3:Get* *", ""),
            ("Allow s3:* *, Deny !s3:ListBucket *", ""),
            ("Allow s3:* logs/${aws:username}/*", "ada/*"),
            ("Allow s3:* ${aws:username}/*", ""),
            ("Allow s3:* logs/a/${jwt:sub}", "a/* if"),
            ("Allow s3:* *, Deny s3:* ${jwt:sub}/*", "* if"),
            ("Allow s3:* !${jwt:sub}/*", "* if"),
            ("Allow s3:* logs/${open", "${open"),
        ] {
            assert_eq!(show(of(&document(statements), "s3:GetObject", Caller::User("ada"))), expected, "{statements}");
        }
    }

    #[test]
    fn a_listing_is_limited_by_the_prefix_that_it_must_ask_for() {
        let listing = |condition: Value| {
            let mut document = document("Allow s3:ListBucket logs");
            document["Statement"][0]["Condition"] = condition;
            show(of(&document, "s3:ListBucket", Caller::User("ada")))
        };
        assert_eq!(listing(json!({"StringLike": {"s3:prefix": ["a/*", "${aws:username}/"]}})), "a/*, ada/*");
        assert_eq!(listing(json!({"StringEquals": {"s3:prefix": "", "s3:delimiter": "/"}})), "* if");
        assert_eq!(listing(json!({"StringNotLike": {"s3:prefix": "a/*"}})), "* if");
    }

    #[test]
    fn only_a_statement_for_everyone_counts_for_an_anonymous_caller() {
        let public = |principal: Value| {
            let mut document = document("Allow s3:* logs/*");
            document["Statement"][0]["Principal"] = principal;
            show(of(&document, "s3:GetObject", Caller::Anonymous))
        };
        assert_eq!([json!("*"), json!({"AWS": ["*"]}), json!({"AWS": ["ada"]})].map(public), ["*", "*", ""]);
    }

    #[test]
    fn a_key_gets_what_both_its_policy_and_its_users_allow() {
        let read = |text| of(&document(text), "s3:GetObject", Caller::Unnamed);
        let both = |one, other| show(intersection(&read(one), &read(other)));
        assert_eq!(both("Allow s3:* !logs/a/b/*", "Allow s3:* logs/a/*"), "a/* -a/b/*");
        assert_eq!(both("Allow s3:* !logs/a/*", "Allow s3:* logs/a/b/*"), "");
        assert_eq!(both("Allow s3:* logs/a/*", "Allow s3:* logs/b/*"), "");
    }

    #[test]
    fn an_admin_action_ignores_the_resources_beside_it() {
        let may = |text| !of(&document(text), "admin:CreateUser", Caller::Unnamed).is_empty();
        assert_eq!(["Allow admin:* other", "Allow * *", "Allow * logs/*"].map(may), [true, true, false]);
        let is_denied = |text| denies(&document(text), "admin:CreateUser");
        assert_eq!(["Deny admin:* other", "Deny admin:* * if", "Allow s3:* *"].map(is_denied), [true, false, false]);
    }
}
