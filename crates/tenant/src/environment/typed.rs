//! The variables that `identity`, `notificationTargets` and `audit` stand for.

use std::collections::BTreeSet;

use tenantry_api::{
    StringMap, TenantSpec, non_empty,
    settings::{
        Amqp, EventFormat, Kafka, Ldap, LdapTls, Nats, NotificationTarget, OpenId, PostgreSql, Purpose, Redis,
        SaslMechanism, SecretKey, Webhook, minio_name,
    },
};
use tenantry_runtime::text;

use super::targets::{TargetId, UNNAMED};
use crate::{
    problem::{Problem, Reason},
    sources::Sources,
};

pub const CONSOLE_URL: &str = "MINIO_BROWSER_REDIRECT_URL";
/// MinIO's name for the targets of `spec.audit`.
pub const AUDIT_TARGET: &str = "tenantry";

/// One provider or target, in MinIO's terms.
pub struct Typed {
    /// Its place in the spec.
    pub path: String,
    pub id: TargetId,
    /// By MinIO's key. An empty value is MinIO's default.
    pub values: Vec<(&'static str, String)>,
}

impl Typed {
    pub fn variables(&self) -> StringMap {
        let set = self.values.iter().filter(|(_, value)| !value.is_empty());
        set.map(|(key, value)| (self.id.variable(key), value.clone())).collect()
    }

    /// Fails if one of `raw` sets the same, since only one of the two could count.
    pub fn refuse_clash(&self, raw: &StringMap) -> Result<(), Problem> {
        self.variables()
            .into_keys()
            .find(|name| raw.contains_key(name))
            .map_or(Ok(()), |name| Err(clash(&name, &self.path)))
    }
}

pub fn clash(variable: &str, path: &str) -> Problem {
    Reason::InvalidEnvironment.because(format!("variable {variable} clashes with {path}; remove one of the two"))
}

/// The providers and notification targets, which MinIO reads only when it starts. `raw` are the other variables.
pub fn at_start(spec: &TenantSpec, sources: &Sources, raw: &StringMap) -> Result<Vec<Typed>, Problem> {
    let identity = spec.identity.clone().unwrap_or_default();
    let mut all = Vec::new();
    for (index, provider) in identity.open_id.iter().enumerate() {
        let field = Field { path: format!("spec.identity.openID[{index}]"), sources };
        let mut earlier = identity.open_id.iter().take(index);
        if earlier.clone().any(|it| it.client_id == provider.client_id) {
            return Err(
                field.invalid("another provider has this clientID, and MinIO tells them apart by it; choose another")
            );
        }
        if provider.role_policies.is_empty() && earlier.any(|it| it.role_policies.is_empty()) {
            return Err(field.invalid("only one provider may name policies in a claim; give this one rolePolicies"));
        }
        all.push(field.open_id(provider, raw.contains_key(CONSOLE_URL))?);
    }
    if let Some(ldap) = &identity.ldap {
        all.push(Field { path: "spec.identity.ldap".into(), sources }.ldap(ldap)?);
    }
    for (index, target) in spec.notification_targets.iter().enumerate() {
        all.push(Field { path: format!("spec.notificationTargets[{index}]"), sources }.notification(target)?);
    }
    let mut names = BTreeSet::new();
    match all.iter().find(|it| !names.insert((it.id.purpose, &it.id.name))) {
        Some(it) => {
            Err(Reason::InvalidSpec.because(format!("{}.name: another entry has this name; rename one", it.path)))
        }
        None => Ok(all),
    }
}

/// The audit targets, which MinIO takes while it runs. One that is wrong holds up nothing else.
pub fn audit(spec: &TenantSpec, sources: &Sources) -> Vec<(TargetId, Result<Typed, Problem>)> {
    let audit = spec.audit.clone().unwrap_or_default();
    let field = |kind| Field { path: format!("spec.audit.{kind}"), sources };
    let webhook = audit.webhook.map(|it| ("webhook", field("webhook").webhook(&it)));
    let kafka = audit.kafka.map(|it| ("kafka", field("kafka").kafka(&it)));
    let typed = |(kind, values): (_, Result<_, _>)| {
        let id = TargetId::new(Purpose::Audit, kind, AUDIT_TARGET);
        (id.clone(), values.and_then(|values| field(kind).typed(id, [vec![on("enable", true)], values].concat())))
    };
    webhook.into_iter().chain(kafka).map(typed).collect()
}

/// A value from a Secret, without the line break or byte order mark that an editor adds.
pub fn secret_value(sources: &Sources, SecretKey { name, key }: &SecretKey, path: &str) -> Result<String, Problem> {
    let invalid = |problem: String| Reason::InvalidEnvironment.because(format!("{path}: Secret {name} {problem}"));
    let secret = sources.need_secret(name, path)?;
    let bytes = secret.data.get(key).ok_or_else(|| invalid(format!("has keys {secret:?}; add key {key}")))?;
    let value = text::decode(bytes).map(|it| text::trim(&it).to_owned()).filter(|it| !it.is_empty());
    value.ok_or_else(|| invalid(format!("holds no text in key {key}; put the value there, in UTF-8")))
}

type Values = Vec<(&'static str, String)>;

struct Field<'a> {
    path: String,
    sources: &'a Sources,
}

fn on(key: &'static str, holds: bool) -> (&'static str, String) {
    (key, if holds { "on" } else { "" }.into())
}

fn optional(key: &'static str, value: &Option<String>) -> (&'static str, String) {
    (key, value.clone().unwrap_or_default())
}

fn format(format: Option<EventFormat>) -> (&'static str, String) {
    ("format", if format == Some(EventFormat::Access) { "access" } else { "namespace" }.into())
}

impl Field<'_> {
    fn invalid(&self, problem: &str) -> Problem {
        Reason::InvalidSpec.because(format!("{}: {problem}", self.path))
    }

    fn secret(&self, reference: Option<&SecretKey>) -> Result<String, Problem> {
        reference.map_or(Ok(String::new()), |it| secret_value(self.sources, it, &self.path))
    }

    fn required(&self, field: &str, value: &str) -> Result<String, Problem> {
        if value.trim().is_empty() { Err(self.invalid(&format!("{field} is empty; set it"))) } else { Ok(value.into()) }
    }

    fn url(&self, field: &str, value: &str) -> Result<String, Problem> {
        let is_url = ["http://", "https://"].iter().any(|scheme| value.starts_with(scheme));
        if is_url { Ok(value.into()) } else { Err(self.invalid(&format!("start {field} with https:// or http://"))) }
    }

    fn address(&self, field: &str, value: &str) -> Result<String, Problem> {
        let has_port = value.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
        if has_port && !value.contains(['/', ' ']) {
            Ok(value.into())
        } else {
            Err(self.invalid(&format!("write {field} as host:port")))
        }
    }

    /// MinIO splits the list at every `separator`, and has no way to quote one.
    fn list(&self, field: &str, items: &[String], separator: &str) -> Result<String, Problem> {
        match items.iter().any(|it| it.contains(separator) || it.trim().is_empty()) {
            true => {
                Err(self.invalid(&format!("an entry of {field} is empty or has a '{separator}'; list each by itself")))
            }
            false => Ok(items.join(separator)),
        }
    }

    fn name(&self, name: &str) -> Result<String, Problem> {
        let id = minio_name(name);
        let is_name = id.starts_with(|c: char| c != '_') && id.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if is_name { Ok(id) } else { Err(self.invalid("use only letters, digits, '-' and '_' in the name")) }
    }

    fn typed(&self, id: TargetId, values: Values) -> Result<Typed, Problem> {
        for (key, value) in &values {
            if value.contains(char::is_control) {
                return Err(self.invalid(&format!("its {key} has a line break or a control character; remove that")));
            }
            if value.starts_with("env") {
                return Err(self.invalid(&format!(
                    "its {key} starts with \"env\", which MinIO takes for the address of a value; choose another, or \
                     write a host's name with a capital E"
                )));
            }
        }
        Ok(Typed { path: self.path.clone(), id, values })
    }

    fn open_id(&self, it: &OpenId, has_console_url: bool) -> Result<Typed, Problem> {
        if !it.role_policies.is_empty() && non_empty(&it.claim_name).is_some() {
            return Err(self.invalid("rolePolicies and claimName exclude each other; remove one"));
        }
        let redirect = non_empty(&it.redirect_url).map(|url| self.url("redirectURL", url)).transpose()?;
        let mut values = vec![
            ("config_url", self.url("configURL", &it.config_url)?),
            ("client_id", self.required("clientID", &it.client_id)?),
            ("client_secret", self.secret(it.client_secret.as_ref())?),
            optional("display_name", &it.display_name),
            ("role_policy", self.list("rolePolicies", &it.role_policies, ",")?),
            optional("claim_name", &it.claim_name),
            on("claim_userinfo", it.claim_userinfo == Some(true)),
            ("scopes", self.list("scopes", &it.scopes, ",")?),
            optional("redirect_uri", &redirect),
            // With none of the three, MinIO sends the browser back to its pod's address.
            on("redirect_uri_dynamic", redirect.is_none() && !has_console_url),
        ];
        if let Some(keycloak) = &it.keycloak {
            values.extend([
                ("vendor", "keycloak".into()),
                ("keycloak_realm", self.required("keycloak.realm", &keycloak.realm)?),
                ("keycloak_admin_url", self.url("keycloak.adminURL", &keycloak.admin_url)?),
            ]);
        }
        self.typed(TargetId::new(Purpose::Identity, "openid", &self.name(&it.name)?), values)
    }

    fn ldap(&self, it: &Ldap) -> Result<Typed, Problem> {
        let groups = it.group_search.clone().unwrap_or_default();
        let values = vec![
            ("server_addr", self.address("address", &it.address)?),
            on("server_insecure", it.tls == Some(LdapTls::None)),
            on("server_starttls", it.tls == Some(LdapTls::StartTls)),
            ("lookup_bind_dn", self.required("bindDN", &it.bind_dn)?),
            ("lookup_bind_password", self.secret(it.bind_password_secret.as_ref())?),
            ("user_dn_search_base_dn", self.list("userSearch.baseDNs", &it.user_search.base_dns, ";")?),
            ("user_dn_search_filter", self.required("userSearch.filter", &it.user_search.filter)?),
            ("user_dn_attributes", self.list("userAttributes", &it.user_attributes, ",")?),
            ("group_search_base_dn", self.list("groupSearch.baseDNs", &groups.base_dns, ";")?),
            ("group_search_filter", groups.filter),
        ];
        self.typed(TargetId::new(Purpose::Identity, "ldap", UNNAMED), values)
    }

    fn notification(&self, target: &NotificationTarget) -> Result<Typed, Problem> {
        let nats = |it: &Nats| {
            Ok(vec![
                ("address", self.address("nats.address", &it.address)?),
                ("subject", self.required("nats.subject", &it.subject)?),
                on("jetstream", it.jet_stream == Some(true)),
                on("tls", it.tls.unwrap_or(it.ca_secret.is_some())),
                optional("username", &it.username),
                ("password", self.secret(it.password_secret.as_ref())?),
                ("token", self.secret(it.token_secret.as_ref())?),
            ])
        };
        let amqp = |it: &Amqp| {
            let is_durable = it.durable != Some(false);
            Ok(vec![
                ("url", self.secret(Some(&it.url_secret))?),
                ("exchange", self.required("amqp.exchange", &it.exchange)?),
                ("exchange_type", non_empty(&it.exchange_type).unwrap_or("direct").into()),
                optional("routing_key", &it.routing_key),
                on("durable", is_durable),
                ("delivery_mode", if is_durable { "2" } else { "1" }.into()),
            ])
        };
        let redis = |it: &Redis| {
            Ok(vec![
                ("address", self.address("redis.address", &it.address)?),
                ("key", self.required("redis.key", &it.key)?),
                format(it.format),
                optional("user", &it.username),
                ("password", self.secret(it.password_secret.as_ref())?),
            ])
        };
        let postgresql = |it: &PostgreSql| {
            Ok(vec![
                ("connection_string", self.secret(Some(&it.connection_string_secret))?),
                ("table", self.required("postgresql.table", &it.table)?),
                format(it.format),
            ])
        };
        let kinds = [
            target.webhook.as_ref().map(|it| ("webhook", self.webhook(it))),
            target.kafka.as_ref().map(|it| ("kafka", self.kafka(it))),
            target.nats.as_ref().map(|it| ("nats", nats(it))),
            target.amqp.as_ref().map(|it| ("amqp", amqp(it))),
            target.redis.as_ref().map(|it| ("redis", redis(it))),
            target.postgresql.as_ref().map(|it| ("postgresql", postgresql(it))),
        ];
        let Ok([(kind, values)]) = <[_; 1]>::try_from(Vec::from_iter(kinds.into_iter().flatten())) else {
            return Err(self.invalid("set exactly one of webhook, kafka, nats, amqp, redis and postgresql"));
        };
        if non_empty(&target.queue_dir).is_some_and(|path| !path.starts_with('/')) {
            return Err(self.invalid("give queueDir as an absolute path"));
        }
        let limit = target.queue_limit.map(|limit| limit.to_string());
        let common =
            vec![on("enable", true), optional("queue_dir", &target.queue_dir), optional("queue_limit", &limit)];
        self.typed(TargetId::new(Purpose::Notification, kind, &self.name(&target.name)?), [common, values?].concat())
    }

    fn webhook(&self, it: &Webhook) -> Result<Values, Problem> {
        Ok(vec![
            ("endpoint", self.url("endpoint", &it.endpoint)?),
            ("auth_token", self.secret(it.auth_token_secret.as_ref())?),
        ])
    }

    fn kafka(&self, it: &Kafka) -> Result<Values, Problem> {
        it.brokers.iter().try_for_each(|broker| self.address("each broker", broker).map(drop))?;
        let sasl = it.sasl.as_ref();
        let mechanism = sasl.map_or("", |it| match it.mechanism.unwrap_or_default() {
            SaslMechanism::Plain => "plain",
            SaslMechanism::ScramSha256 => "sha256",
            SaslMechanism::ScramSha512 => "sha512",
        });
        Ok(vec![
            ("brokers", self.required("brokers", &self.list("brokers", &it.brokers, ",")?)?),
            ("topic", self.required("topic", &it.topic)?),
            on("tls", it.tls.unwrap_or(it.ca_secret.is_some())),
            on("sasl", sasl.is_some()),
            ("sasl_mechanism", mechanism.into()),
            ("sasl_username", sasl.map(|it| it.username.clone()).unwrap_or_default()),
            ("sasl_password", self.secret(sasl.map(|it| &it.password_secret))?),
            optional("version", &it.version),
        ])
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::environment::{known, targets};

    fn variables(spec: Value) -> Result<StringMap, Problem> {
        let sources = Sources::of(&[("s", &[("k", "\u{feff}hunter2\r\n"), ("two", "a\nb"), ("env", "envoy")])]);
        let spec = serde_json::from_value(spec).unwrap();
        let audit = audit(&spec, &sources).into_iter().map(|it| it.1).collect::<Result<Vec<_>, _>>()?;
        Ok(at_start(&spec, &sources, &StringMap::new())?.iter().chain(&audit).flat_map(Typed::variables).collect())
    }

    #[test]
    fn every_type_sets_only_variables_that_minio_has_and_is_found_again_by_them() {
        let secret = json!({"name": "s", "key": "k"});
        let kafka = json!({"brokers": ["a:1", "b:1"], "topic": "t", "version": "3.6.0", "caSecret": {"name": "ca"},
            "sasl": {"username": "u", "passwordSecret": secret}});
        let webhook = json!({"endpoint": "https://h", "authTokenSecret": secret});
        let search = json!({"baseDNs": ["dc=a", "dc=b"], "filter": "(cn=%s)"});
        let all = variables(json!({
            "identity": {
                "openID": [{"name": "my-sso", "configURL": "https://p", "clientID": "c", "clientSecret": secret,
                    "displayName": "SSO", "claimName": "groups", "claimUserinfo": true, "scopes": ["openid"],
                    "keycloak": {"realm": "r", "adminURL": "https://k"}}],
                "ldap": {"address": "l:389", "tls": "StartTLS", "bindDN": "cn=a", "bindPasswordSecret": secret,
                    "userSearch": search, "groupSearch": search, "userAttributes": ["mail"]},
            },
            "audit": {"webhook": webhook, "kafka": kafka},
            "notificationTargets": [
                {"name": "a", "webhook": webhook, "queueDir": "/q", "queueLimit": 5}, {"name": "b", "kafka": kafka},
                {"name": "c", "nats": {"address": "n:1", "subject": "s", "jetStream": true, "tokenSecret": secret}},
                {"name": "d", "amqp": {"urlSecret": secret, "exchange": "e", "routingKey": "r"}},
                {"name": "e", "redis": {"address": "r:1", "key": "k", "username": "u", "passwordSecret": secret}},
                {"name": "f", "postgresql": {"connectionStringSecret": secret, "table": "t"}},
            ],
        }))
        .unwrap();
        assert_eq!(known::unknown(&all), [""; 0]);
        assert_eq!(targets::of(&all).len(), 10);
        assert_eq!(all["MINIO_IDENTITY_OPENID_CLIENT_SECRET_my_sso"], "hunter2");
        assert_eq!(all["MINIO_IDENTITY_OPENID_REDIRECT_URI_DYNAMIC_my_sso"], "on");
        assert_eq!(all["MINIO_IDENTITY_LDAP_USER_DN_SEARCH_BASE_DN"], "dc=a;dc=b");
        assert_eq!([&all["MINIO_NOTIFY_KAFKA_TLS_b"], &all["MINIO_NOTIFY_POSTGRES_FORMAT_f"]], ["on", "namespace"]);
    }

    #[test]
    fn what_minio_would_misread_is_refused_with_its_place_and_no_value() {
        let redis = |name, key| json!({"name": name, "redis": {"address": "r:1", "key": "k", "passwordSecret": {"name": "s", "key": key}}});
        for (targets, expected) in [
            (json!([{"name": "a"}]), "[0]: set exactly one of"),
            (json!([redis("a-b", "k"), redis("a_b", "k")]), "[1].name: another entry"),
            (json!([redis("a b", "k")]), "use only letters"),
            (json!([redis("a", "two")]), "its password has a line break"),
            (json!([redis("a", "env")]), "its password starts with"),
            (json!([redis("a", "none")]), "add key none"),
            (json!([{"name": "a", "redis": {"address": "redis://r:1", "key": "k"}}]), "as host:port"),
            (json!([{"name": "a", "kafka": {"brokers": ["a:1,b:1"], "topic": "t"}}]), "list each by itself"),
        ] {
            let message = variables(json!({"notificationTargets": targets})).unwrap_err().message;
            assert!(message.contains(expected) && !message.contains("envoy"), "{message}");
        }
        let provider = |name| json!({"name": name, "configURL": "https://p", "clientID": name});
        let message = variables(json!({"identity": {"openID": [provider("a"), provider("b")]}})).unwrap_err().message;
        assert!(message.contains("give this one rolePolicies"), "{message}");
    }
}
