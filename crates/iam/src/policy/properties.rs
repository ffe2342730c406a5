//! What holds for every document, with no server.

use proptest::{
    collection::{btree_map, vec},
    prelude::*,
    sample::{Index, select},
};
use serde_json::{Value, json};

use super::{Document, Scope, json::one_or_many};

/// A condition's operator and values, of which some have several spellings.
fn condition() -> impl Strategy<Value = (&'static str, Value)> {
    let term =
        |operator, value: &'static str| vec(value, 1..3).prop_map(move |values| (operator, json!({"aws:Key": values})));
    prop_oneof![
        term("StringLike", "[a*\"\\\\é ]{0,3}"),
        term("Bool", "true|False"),
        term("ForAnyValue:NumericEquals", "[-+]?[0-9]{1,18}"),
        term(
            "IpAddress",
            "10\\.[0-9]\\.0\\.[0-9](/[12][0-9])?|2001:[dD]b8::[0-9a-f](/[1-9][0-9])?|::ffff:1\\.2\\.3\\.4"
        ),
        term("DateLessThan", "(0000|1969|2030)-12-31T23:59:(00|59|60)(\\.[0-9]{1,9})?(Z|[-+]0[0-9]:30)"),
    ]
}

/// Valid statements, with every list written as one. Each has a condition of its own, so none repeats another.
fn policy() -> impl Strategy<Value = (Scope<'static>, Vec<Value>)> {
    let actions = prop_oneof![vec("\\*|s3:(\\*|GetObject|PutObject)", 1..4), vec("admin:(\\*|Heal)", 1..3)];
    let named = || vec("arn:aws:s3:::b/[a*\"é ]{0,3}", 1..4);
    let resources = prop_oneof![
        (select(vec!["Resource", "NotResource"]), named()),
        (Just("Resource"), vec("\\*|arn:aws:s3:::b", 1..3)),
    ];
    let statement = ("|One", "Allow|Deny", actions, resources, vec(condition(), 0..3), vec("\\*|ann|bob", 1..3));
    (select(vec![Scope::Identity, Scope::Bucket("b")]), vec(statement, 1..4)).prop_map(|(scope, parts)| {
        let statements = parts.into_iter().zip(0..).map(|((sid, effect, actions, resources, terms, names), number)| {
            let own = ("StringEquals", json!({"aws:Referer": [format!("{number}")]}));
            let conditions = Value::from_iter(terms.into_iter().chain([own]));
            let principal = matches!(scope, Scope::Bucket(_)).then(|| json!({"AWS": names}));
            json!({
                "Sid": sid,
                "Effect": effect,
                "Principal": principal,
                "Action": actions,
                resources.0: resources.1,
                "Condition": conditions,
            })
        });
        (scope, statements.collect())
    })
}

/// Reorders every list, repeats some items and writes some lone ones bare, as `choices` decide.
fn respell(value: &mut Value, choices: &mut impl Iterator<Item = Index>) {
    match value {
        Value::Object(fields) => fields.values_mut().for_each(|field| respell(field, choices)),
        Value::Array(items) => {
            let mut choose = |among| choices.next().unwrap().index(among);
            if choose(2) == 0 {
                items.push(items[choose(items.len())].clone());
            }
            (0..items.len()).for_each(|place| items.swap(place, choose(place + 1)));
            let bare = items.len() == 1 && choose(2) == 0;
            items.iter_mut().for_each(|item| respell(item, choices));
            if bare {
                *value = items.remove(0);
            }
        }
        _ => {}
    }
}

/// Copies of a statement that each mean something else.
fn changes(statement: &Value) -> Vec<Value> {
    let with = |key: &str, value: Value| {
        let mut changed = statement.clone();
        changed[key] = value;
        changed
    };
    let adding = |pointer: &str, item: &str| {
        let mut changed = statement.clone();
        changed.pointer_mut(pointer)?.as_array_mut()?.push(item.into());
        Some(changed)
    };
    let is_admin = statement["Action"][0].as_str().unwrap().starts_with("admin:");
    let mut changes = vec![
        with("Effect", json!(if statement["Effect"] == "Allow" { "Deny" } else { "Allow" })),
        with("Condition", Value::Null),
    ];
    changes.extend(adding("/Action", if is_admin { "admin:Other" } else { "s3:Other" }));
    changes.extend(adding("/Principal/AWS", "other"));
    changes.extend(adding("/Condition/StringEquals/aws:Referer", "other"));
    changes.extend(adding("/Condition/IpAddress/aws:Key", "192.0.2.1"));
    changes.extend(adding("/NotResource", "arn:aws:s3:::other"));
    // Beside `*`, one more resource need not change anything.
    if !one_or_many(&statement["Resource"]).contains(&json!("*")) {
        changes.extend(adding("/Resource", "arn:aws:s3:::other"));
        let mut inverted = with("Resource", statement["NotResource"].clone());
        inverted["NotResource"] = statement["Resource"].clone();
        changes.push(inverted);
    }
    changes
}

fn any_json() -> impl Strategy<Value = Value> {
    let word = "Statement|Effect|Allow|Action|Resource|Condition|AWS|Bool|IpAddress|Date|s3:\\*|\\*|.{0,3}";
    let leaf = prop_oneof![
        select(vec![Value::Null, json!(true), json!(0.5), json!(u64::MAX), json!("9999-12-31T23:59:59Z")]),
        any::<i64>().prop_map(Value::from),
        word.prop_map(Value::from),
    ];
    leaf.prop_recursive(3, 12, 3, move |inner| {
        prop_oneof![
            vec(inner.clone(), 0..3).prop_map(Value::from),
            btree_map(word, inner, 0..3).prop_map(Value::from_iter)
        ]
    })
}

/// The JSON pointer of every value in `value`.
fn pointers(value: &Value, here: String) -> Vec<String> {
    let children: Vec<_> = match value {
        Value::Object(fields) => fields.iter().map(|(key, field)| (format!("{here}/{key}"), field)).collect(),
        Value::Array(items) => items.iter().zip(0..).map(|(item, place)| (format!("{here}/{place}"), item)).collect(),
        _ => Vec::new(),
    };
    children.into_iter().flat_map(|(there, child)| pointers(child, there)).chain([here]).collect()
}

proptest! {
    #[test]
    fn what_is_sent_reads_back_the_same((scope, statements) in policy()) {
        let document = Document::parse(&json!({"Statement": statements}), scope).unwrap();
        let sent = document.to_json();
        prop_assert_eq!(Document::parse(&sent, scope), Ok(document.clone()));
        prop_assert_eq!(Document::parse(&json!(format!("{sent:#}")), scope), Ok(document));
    }

    #[test]
    fn order_repeats_and_bare_strings_do_not_count((scope, statements) in policy(), choices: [Index; 31]) {
        let mut written = json!({"Statement": statements});
        let document = Document::parse(&written, scope).unwrap();
        respell(&mut written, &mut choices.into_iter().cycle());
        prop_assert!(document.matches(&written, scope), "{written}");
    }

    #[test]
    fn a_real_change_counts((scope, mut statements) in policy(), place: Index) {
        let document = Document::parse(&json!({"Statement": statements}), scope).unwrap();
        let removed = statements.remove(place.index(statements.len()));
        prop_assert!(!document.matches(&json!({"Statement": statements}), scope), "without {removed}");
        for changed in changes(&removed) {
            let listed: Vec<_> = statements.iter().chain([&changed]).collect();
            let stored = json!({"Statement": listed});
            prop_assert!(Document::parse(&stored, scope).is_ok() && !document.matches(&stored, scope), "{changed}");
        }
    }

    #[test]
    fn a_damaged_policy_is_refused_or_reads_back((scope, statements) in policy(), place: Index, junk in any_json()) {
        let mut written = json!({"Version": "2012-10-17", "Statement": statements});
        let pointers = pointers(&written, String::new());
        *written.pointer_mut(place.get::<String>(&pointers)).unwrap() = junk;
        for input in [json!(written.to_string()), written] {
            if let Ok(document) = Document::parse(&input, scope) {
                prop_assert_eq!(Document::parse(&document.to_json(), scope), Ok(document));
            }
        }
    }
}
