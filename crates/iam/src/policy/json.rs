//! Reads JSON text, and refuses a key that appears twice: keeping only the last could drop a Deny or a condition.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use serde::{
    Deserialize, Deserializer,
    de::{Error, MapAccess, SeqAccess, Visitor},
};
use serde_json::Value;
use tenantry_runtime::text::without_bom;

pub fn parse(text: &str) -> Result<Value, String> {
    let text = without_bom(text);
    let value =
        serde_json::from_str(text).map_err(|error| format!("it is not valid JSON: {error}; correct it there"))?;
    serde_json::from_str::<UniqueKeys>(text).map_err(|error| format!("{error}; merge the two"))?;
    Ok(value)
}

struct UniqueKeys;

impl<'de> Deserialize<'de> for UniqueKeys {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self)
    }
}

macro_rules! accept {
    ($($method:ident($($value:ty)?)),*) => {
        $(fn $method<E>(self $(, _: $value)?) -> Result<Self, E> {
            Ok(self)
        })*
    };
}

impl<'de> Visitor<'de> for UniqueKeys {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    accept!(visit_unit(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        while items.next_element::<Self>()?.is_some() {}
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Self, A::Error> {
        let mut seen = BTreeSet::new();
        while let Some(key) = fields.next_key::<String>()? {
            if let Some(key) = seen.replace(key) {
                return Err(A::Error::custom(format!("key {key:?} appears twice")));
            }
            fields.next_value::<Self>()?;
        }
        Ok(self)
    }
}

/// Returns an object's fields that are not null. It refuses an unknown key, which MinIO would silently drop.
pub fn fields<'a>(value: &'a Value, known: &[&str]) -> Result<BTreeMap<&'a str, &'a Value>, String> {
    let object = value.as_object().ok_or_else(|| format!("it must be an object with keys of {}", known.join(", ")))?;
    if let Some(key) = object.keys().find(|key| !known.contains(&key.as_str())) {
        return Err(format!("MinIO knows no key {key:?} here; use {}", known.join(", ")));
    }
    Ok(object.iter().filter(|(_, value)| !value.is_null()).map(|(key, value)| (key.as_str(), value)).collect())
}

pub fn one_or_many(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}
