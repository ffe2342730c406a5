//! Where the audit log and buckets' events go.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{NAME_PATTERN, SecretKey};
use crate::NameRef;

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Audit {
    /// Posts each entry to a URL.
    pub webhook: Option<Webhook>,
    /// Writes each entry to a Kafka topic.
    pub kafka: Option<Kafka>,
}

/// A target has a name and exactly one type.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NotificationTarget {
    /// The name by which a bucket's notifications refer to it.
    #[schemars(length(max = 63), pattern(NAME_PATTERN))]
    pub name: String,
    /// Posts each event to a URL.
    pub webhook: Option<Webhook>,
    /// Writes each event to a Kafka topic.
    pub kafka: Option<Kafka>,
    /// Publishes each event on a NATS subject.
    pub nats: Option<Nats>,
    /// Publishes each event to an AMQP 0-9-1 exchange, such as RabbitMQ's.
    pub amqp: Option<Amqp>,
    /// Stores each event under a Redis key.
    pub redis: Option<Redis>,
    /// Stores each event in a PostgreSQL table.
    pub postgresql: Option<PostgreSql>,
    /// A directory in which each server keeps events while the target is offline. Without one, those are lost.
    pub queue_dir: Option<String>,
    /// The most events that the directory holds. Defaults to 100000.
    pub queue_limit: Option<u32>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Webhook {
    /// The URL.
    pub endpoint: String,
    /// The value of the Authorization header, such as `Bearer <token>`.
    pub auth_token_secret: Option<SecretKey>,
    /// A Secret with the authority that signed its certificate, in key ca.crt.
    pub ca_secret: Option<NameRef>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Kafka {
    /// Each broker's host and port.
    #[schemars(length(min = 1))]
    pub brokers: Vec<String>,
    /// The topic.
    pub topic: String,
    /// Whether the brokers speak TLS. Defaults to true with a caSecret, and otherwise to false.
    pub tls: Option<bool>,
    /// A Secret with the authority that signed its certificate, in key ca.crt.
    pub ca_secret: Option<NameRef>,
    /// How MinIO logs in.
    pub sasl: Option<Sasl>,
    /// The brokers' version, such as 3.6.0.
    pub version: Option<String>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Sasl {
    /// Defaults to PLAIN.
    pub mechanism: Option<SaslMechanism>,
    /// The user's name.
    pub username: String,
    /// The user's password.
    pub password_secret: SecretKey,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum SaslMechanism {
    /// The password as it is.
    #[default]
    #[serde(rename = "PLAIN")]
    Plain,
    /// SCRAM with SHA-256.
    #[serde(rename = "SCRAM-SHA-256")]
    ScramSha256,
    /// SCRAM with SHA-512.
    #[serde(rename = "SCRAM-SHA-512")]
    ScramSha512,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Nats {
    /// The server's host and port.
    pub address: String,
    /// The subject.
    pub subject: String,
    /// Whether events are published through JetStream.
    pub jet_stream: Option<bool>,
    /// Whether the server speaks TLS. Defaults to true with a caSecret, and otherwise to false.
    pub tls: Option<bool>,
    /// A Secret with the authority that signed its certificate, in key ca.crt.
    pub ca_secret: Option<NameRef>,
    /// The user's name.
    pub username: Option<String>,
    /// The user's password.
    pub password_secret: Option<SecretKey>,
    /// A token, in place of a user.
    pub token_secret: Option<SecretKey>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Amqp {
    /// The URL, with the user and password in it: `amqps://user:password@host:5671/vhost`.
    pub url_secret: SecretKey,
    /// A Secret with the authority that signed its certificate, in key ca.crt.
    pub ca_secret: Option<NameRef>,
    /// The exchange, which MinIO declares.
    pub exchange: String,
    /// The exchange's type. Defaults to direct.
    pub exchange_type: Option<String>,
    /// The messages' routing key.
    pub routing_key: Option<String>,
    /// Whether the exchange and the messages survive a restart of the broker. Defaults to true.
    pub durable: Option<bool>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Redis {
    /// The server's host and port. MinIO speaks no TLS to Redis.
    pub address: String,
    /// The key.
    pub key: String,
    /// Defaults to Namespace.
    pub format: Option<EventFormat>,
    /// The user's name.
    pub username: Option<String>,
    /// The password.
    pub password_secret: Option<SecretKey>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PostgreSql {
    /// The connection string, as a URL or as `host=... user=... password=... dbname=...`.
    pub connection_string_secret: SecretKey,
    /// A Secret with the authority that signed its certificate, in key ca.crt.
    pub ca_secret: Option<NameRef>,
    /// The table, which MinIO creates.
    pub table: String,
    /// Defaults to Namespace.
    pub format: Option<EventFormat>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum EventFormat {
    /// One entry for each object that exists.
    #[default]
    Namespace,
    /// One entry for each event.
    Access,
}
