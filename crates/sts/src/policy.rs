//! The one policy that limits a session and its parent.

use serde_json::{Value, json};

/// MinIO's limit for a session's policy.
const MAX_BYTES: usize = 2048;
/// MinIO lets any identity do these for itself unless a policy denies them, and the keys would outlast the session.
pub const OWN_KEYS: [&str; 2] = ["admin:CreateServiceAccount", "admin:ListServiceAccounts"];

/// Why the bound policies cannot be used for a session.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unusable {
    #[error("none of the bound policies exists in MinIO and allows anything; declare them in the Tenant")]
    Empty,
    #[error("the bound policies come to {0} bytes, and MinIO takes {MAX_BYTES}; bind fewer or shorter ones")]
    TooLarge(usize),
}

/// Whether a policy has a statement that could take away what other policies allow.
pub fn denies(document: &Value) -> bool {
    !each(document, "Statement").iter().all(allows)
}

/// Every statement of `documents`, once. Merging the result again changes nothing.
pub fn merge<'a>(documents: impl IntoIterator<Item = &'a Value>) -> Result<String, Unusable> {
    let mut statements = Vec::new();
    for statement in documents.into_iter().flat_map(|document| each(document, "Statement")) {
        let mut statement = statement.clone();
        statement.as_object_mut().map(|fields| fields.remove("Sid"));
        sort(&mut statement);
        if !statements.contains(&statement) {
            statements.push(statement);
        }
    }
    let allowing: Vec<_> = statements.iter().filter(|it| allows(it)).collect();
    if allowing.is_empty() {
        return Err(Unusable::Empty);
    }
    let is_granted = |action: &str| {
        let always = allowing.iter().filter(|statement| statement.get("Condition").is_none());
        always.flat_map(|statement| each(statement, "Action")).any(|it| it == action || it == "admin:*")
    };
    let denied: Vec<_> = OWN_KEYS.into_iter().filter(|action| !is_granted(action)).collect();
    let mut denial = json!({"Effect": "Deny", "Action": denied});
    sort(&mut denial);
    if !denied.is_empty() && !statements.contains(&denial) {
        statements.push(denial);
    }
    let text = json!({"Version": "2012-10-17", "Statement": statements}).to_string();
    if text.len() > MAX_BYTES { Err(Unusable::TooLarge(text.len())) } else { Ok(text) }
}

fn allows(statement: &Value) -> bool {
    statement.get("Effect").is_some_and(|effect| effect == "Allow")
}

/// A statement's lists are sets, which MinIO gives in another order each time.
fn sort(value: &mut Value) {
    match value {
        Value::Array(values) => values.sort_by_cached_key(Value::to_string),
        Value::Object(fields) => {
            fields.sort_keys();
            fields.values_mut().for_each(sort);
        }
        _ => {}
    }
}

/// A field that is a list, or one value in place of a list.
fn each<'a>(object: &'a Value, field: &str) -> &'a [Value] {
    match object.get(field) {
        None | Some(Value::Null) => &[],
        Some(Value::Array(values)) => values,
        Some(value) => std::slice::from_ref(value),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn statement(effect: &str, action: &str) -> Value {
        json!({"Effect": effect, "Action": [action]})
    }

    fn merged(statements: &[Value]) -> Result<Value, Unusable> {
        let documents: Vec<_> = statements.iter().map(|it| json!({"Statement": it})).collect();
        merge(&documents).map(|text| serde_json::from_str::<Value>(&text).unwrap()["Statement"].take())
    }

    #[test]
    fn statements_are_kept_once_and_denials_with_them() {
        let (get, no_put) = (statement("Allow", "s3:GetObject"), statement("Deny", "s3:PutObject"));
        let named = json!({"Sid": "a", "Effect": "Allow", "Action": ["s3:GetObject"]});
        assert_eq!(
            merged(&[json!([named, no_put]), get.clone()]),
            Ok(json!([get, no_put, json!({"Effect": "Deny", "Action": OWN_KEYS})]))
        );
    }

    #[test]
    fn what_allows_nothing_makes_no_session() {
        for statements in [vec![], vec![Value::Null], vec![json!([])], vec![json!(7)], vec![statement("Deny", "s3:*")]]
        {
            assert_eq!(merged(&statements), Err(Unusable::Empty));
        }
    }

    #[test]
    fn only_an_administrator_may_make_lasting_keys() {
        let mut admin = statement("Allow", "admin:*");
        assert_eq!(merged(&[admin.clone()]), Ok(json!([admin])));
        admin["Condition"] = json!({"IpAddress": {"aws:SourceIp": ["10.0.0.0/8"]}});
        assert_eq!(merged(&[admin]).unwrap()[1], json!({"Effect": "Deny", "Action": OWN_KEYS}));
    }

    #[test]
    fn too_much_is_refused_and_never_cut() {
        let many: Vec<_> = (0..60).map(|number| statement("Allow", &format!("s3:{number}"))).collect();
        assert!(matches!(merged(&many), Err(Unusable::TooLarge(_))));
    }

    #[test]
    fn a_merged_policy_is_known_again_in_whatever_order_minio_gives_it() {
        let text = merge([&json!({"Statement": {"Effect": "Allow", "Action": ["s3:Get*", "s3:List*"]}})]).unwrap();
        let mut stored: Value = serde_json::from_str(&text).unwrap();
        for statement in stored["Statement"].as_array_mut().unwrap() {
            statement["Action"].as_array_mut().unwrap().reverse();
        }
        assert_eq!(merge([&stored]), Ok(text));
    }
}
