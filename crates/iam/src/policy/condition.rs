//! A statement's conditions, with each value in one spelling.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
};

use ipnet::IpNet;
use jiff::Timestamp;
use serde_json::Value;

use super::json::one_or_many;

/// Values, by operator and then by key.
pub type Conditions = BTreeMap<String, BTreeMap<String, BTreeSet<String>>>;

pub fn parse(block: &Value) -> Result<Conditions, String> {
    let operators = block.as_object().ok_or("Condition must be an object of operators, such as StringEquals")?;
    let mut conditions = Conditions::new();
    for (operator, keys) in operators {
        let keys = keys.as_object().filter(|keys| !keys.is_empty());
        for (key, values) in keys.ok_or_else(|| format!("condition {operator} must be an object of keys and values"))? {
            let values = one_or_many(values).iter().map(|value| normalize(operator, value));
            let values = values
                .collect::<Result<BTreeSet<_>, _>>()
                .and_then(|values| if values.is_empty() { Err("at least one value") } else { Ok(values) });
            let values = values.map_err(|wanted| format!("condition {operator} on {key} needs {wanted}"))?;
            conditions.entry(operator.clone()).or_default().insert(key.clone(), values);
        }
    }
    Ok(conditions)
}

/// Returns a value in its one canonical spelling. The error says what the operator takes.
fn normalize(operator: &str, value: &Value) -> Result<String, &'static str> {
    let text = match value {
        Value::String(text) => text.clone(),
        Value::Number(_) | Value::Bool(_) => value.to_string(),
        _ => return Err("a string, or a list of strings"),
    };
    match operator.rsplit(':').next().unwrap_or(operator) {
        "Bool" | "Null" => text.to_lowercase().parse::<bool>().map(|it| it.to_string()).or(Err("true or false")),
        "IpAddress" | "NotIpAddress" => network(&text).ok_or("an IP address, or a range such as 10.0.0.0/8"),
        name if name.starts_with("Numeric") => text.parse::<i64>().map(|it| it.to_string()).or(Err("a whole number")),
        name if name.starts_with("Date") => whole_seconds(&text).ok_or("a time such as 2030-01-31T00:00:00Z"),
        _ => Ok(text),
    }
}

/// MinIO appends /32 to any bare address, which would turn one IPv6 host into a whole provider.
fn network(text: &str) -> Option<String> {
    let network = text.parse::<IpNet>().or_else(|_| text.parse::<IpAddr>().map(IpNet::from)).ok()?;
    Some(network.trunc().to_string())
}

/// MinIO keeps whole seconds.
fn whole_seconds(text: &str) -> Option<String> {
    Some(Timestamp::from_second(text.parse::<Timestamp>().ok()?.as_second()).ok()?.to_string())
}
