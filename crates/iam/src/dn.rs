//! Distinguished names. MinIO stores one as the directory spells it, which need not be how the Tenant does.

use tenantry_api::{iam::LdapBinding, non_empty};
use tenantry_minio::iam::Holder;

/// The users and groups that a binding names. A valid binding names exactly one.
pub fn subjects(binding: &LdapBinding) -> impl Iterator<Item = (Holder, &str)> {
    [(Holder::User, &binding.user), (Holder::Group, &binding.group)]
        .into_iter()
        .filter_map(|(holder, dn)| Some((holder, non_empty(dn)?)))
}

/// A binding's name in status and in the record, which is the same for every spelling of `dn`.
pub fn label(holder: Holder, dn: &str) -> String {
    let kind = if holder == Holder::Group { "group" } else { "user" };
    format!("{kind}:{}", canonical(dn).as_deref().unwrap_or(dn))
}

/// Returns `dn` in lower case, with no optional spaces and one form of each escape (RFC 4514), or `None` if malformed.
pub fn canonical(dn: &str) -> Option<String> {
    let parts = split(dn, ',').map(|part| {
        let mut attributes = split(part, '+').map(attribute).collect::<Option<Vec<_>>>()?;
        attributes.sort();
        Some(attributes.join("+"))
    });
    Some(parts.collect::<Option<Vec<_>>>()?.join(","))
}

fn split(text: &str, separator: char) -> impl Iterator<Item = &str> {
    let mut escaped = false;
    text.split(move |c| {
        let splits = c == separator && !escaped;
        escaped = c == '\\' && !escaped;
        splits
    })
}

fn attribute(text: &str) -> Option<String> {
    let (name, value) = text.split_once('=')?;
    let (name, value) = (name.trim().to_ascii_lowercase(), unescape(value)?.to_lowercase());
    let value = value.split_whitespace().collect::<Vec<_>>().join(" ");
    let is_name = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-.".contains(c));
    (is_name && !value.is_empty())
        .then(|| format!("{name}={}", value.replace('\\', r"\\").replace(',', r"\,").replace('+', r"\+")))
}

fn unescape(text: &str) -> Option<String> {
    let digit = |byte: u8| char::from(byte).to_digit(16);
    let mut bytes = text.bytes();
    let mut plain = Vec::new();
    while let Some(byte) = bytes.next() {
        let literal = if byte == b'\\' { bytes.next()? } else { byte };
        plain.push(match digit(literal).filter(|_| byte == b'\\') {
            Some(high) => u8::try_from(high * 16 + digit(bytes.next()?)?).ok()?,
            None => literal,
        });
    }
    String::from_utf8(plain).ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn spellings_of_one_name_agree() {
        assert_eq!(canonical("CN=Ops Team , OU = Groups,dc=example").unwrap(), "cn=ops team,ou=groups,dc=example");
        assert_eq!(canonical(r"cn=Doe\2C Ren\c3\a9,dc=x"), canonical(r"cn=doe\, RENÉ,dc=x"));
        assert_ne!(canonical(r"cn=a\,dc=x"), canonical("cn=a,dc=x"));
    }

    #[test]
    fn what_is_no_name_is_refused() {
        for text in ["", "alice", "cn=", "cn=a,,dc=x", r"cn=a\", r"cn=\2", "a b=c"] {
            assert_eq!(canonical(text), None, "{text}");
        }
    }

    proptest! {
        #[test]
        fn the_canonical_form_is_its_own(text in r"([a-cA]{1,2}=[aF2é ,+=\\]{1,6},?){1,3}") {
            if let Some(once) = canonical(&text) {
                prop_assert_eq!(canonical(&once), Some(once));
            }
        }
    }
}
