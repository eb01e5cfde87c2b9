//! The queue message. docs/message.schema.json is its schema.

use std::collections::BTreeMap;
use std::ops::Deref;

use jiff::Timestamp;
use platform::log::{Line, Logged};
use platform::{Error, json};
use serde::{Deserialize, Serialize};
use verify::Stage;

use crate::claim::short;
use crate::{DEFAULT_ROUTE, check_version, route_id};

/// SQS's limit on one message, and on all the messages of one batch.
pub(crate) const MAX_MESSAGE_BYTES: usize = 1 << 20;

/// A message is encoded once for all its routes. This much is left for a route's name and a dead letter's error.
const ROOM_FOR_ROUTE_BYTES: usize = 4000;

/// The largest body that is not sent to S3. In base64 it leaves 115 KB of a message for the other fields.
pub(crate) const MAX_INLINE_BYTES: usize = 700_000;

/// An event as it travels through a queue. It has no `Debug`, which would print the body.
#[derive(Clone, Serialize, Deserialize)]
pub struct Message {
    /// All but the body. Its fields can also be read as the message's own.
    #[serde(flatten)]
    pub metadata: Metadata,
    /// The bytes, or where they are.
    #[serde(flatten)]
    pub body: Body,
}

/// What is known about an event, apart from its bytes.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Metadata {
    /// The format version.
    pub version: u32,
    /// The endpoint that received it.
    pub endpoint: String,
    /// The route that it is being delivered on. An event that is read from the table has none yet.
    #[serde(default = "default_route", skip_serializing_if = "String::is_empty")]
    pub route: String,
    /// The function that verified it. Several endpoints can share one.
    pub provider: String,
    /// Unique within the endpoint.
    pub id: String,
    /// The event's type.
    #[serde(rename = "type")]
    pub kind: Option<String>,
    /// When its request arrived.
    pub received_at: Timestamp,
    /// The provider's useful headers, by lower-case name. Most are not signed.
    pub headers: BTreeMap<String, String>,
    /// The fingerprint of the secret that matched.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret: Option<String>,
    /// What the event is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    /// When it happened, by the provider's clock.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub occurred_at: Option<Timestamp>,
    /// Whether it creates or deletes its subject.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stage: Option<Stage>,
    /// The URL's query, where the provider signs it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub query: Option<String>,
    /// Set by `hookctl replay`, which runs the event once more for each such id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replay_id: Option<String>,
    /// In a replay of one of the event's variants, its number.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variant: Option<u32>,
    /// In a message that is or was a dead letter, why.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dead_letter: Option<DeadLetter>,
}

/// Why a message was sent to the dead-letter queue.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct DeadLetter {
    /// The last error.
    pub error: String,
    /// Lets a consumer tell this message, once it is moved back, from a spare copy of the one that died.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// Whether the error is that of the route's filter. It is then not known whether the route wants the event.
    pub by_filter: bool,
}

impl DeadLetter {
    /// For a delivery that a consumer gave up on.
    pub fn new(error: &str, id: Option<&str>) -> Self {
        Self { error: short(error), id: id.map(String::from), by_filter: false }
    }
}

/// Release 0.1.0 had no routes, and its messages name none.
fn default_route() -> String {
    DEFAULT_ROUTE.to_owned()
}

impl Metadata {
    /// The [`route_id`] of its route.
    pub fn route_id(&self) -> String {
        route_id(&self.endpoint, &self.route)
    }

    /// The route's name where a log needs it, which is unless it is the default.
    pub fn named_route(&self) -> Option<&str> {
        Some(self.route.as_str()).filter(|&route| !route.is_empty() && route != DEFAULT_ROUTE)
    }
}

/// A message's bytes, in one of three forms.
#[derive(Clone, Serialize, Deserialize)]
pub enum Body {
    /// They are UTF-8.
    #[serde(rename = "body")]
    Text(String),
    /// They are not, or would be too long once escaped.
    #[serde(rename = "body_base64", with = "base64")]
    Binary(Vec<u8>),
    /// They are too many for a message.
    #[serde(rename = "body_s3")]
    S3(S3Object),
}

/// Where some bytes are in S3, and how to check them.
#[derive(Clone, Serialize, Deserialize)]
pub struct S3Object {
    pub(crate) bucket: String,
    pub(crate) key: String,
    pub(crate) size: usize,
    pub(crate) sha256: String,
}

impl S3Object {
    /// A receiver's role can write any address into its own items and messages, and must not get another endpoint's
    /// body read out that way.
    pub(crate) fn owned_by(self, endpoint: &str) -> Result<Self, Error> {
        if !self.key.starts_with(&format!("{endpoint}/")) {
            return Err(Error::unreadable("address in S3", "it is another endpoint's"));
        }
        Ok(self)
    }
}

impl From<Vec<u8>> for Body {
    fn from(bytes: Vec<u8>) -> Self {
        String::from_utf8(bytes).map_or_else(|not_text| Self::Binary(not_text.into_bytes()), Self::Text)
    }
}

impl Body {
    /// The bytes, unless they are in S3.
    pub fn inline(&self) -> Option<&[u8]> {
        match self {
            Self::Text(text) => Some(text.as_bytes()),
            Self::Binary(bytes) => Some(bytes),
            Self::S3(_) => None,
        }
    }

    /// How many bytes there are, wherever they are.
    pub fn size(&self) -> usize {
        match self {
            Self::Text(text) => text.len(),
            Self::Binary(bytes) => bytes.len(),
            Self::S3(object) => object.size,
        }
    }
}

impl Message {
    /// Reads the text of a message from a route's queue.
    pub fn decode(text: &str) -> Result<Self, Error> {
        decode_versioned("queue message", text)
    }

    /// The text of a message for a queue.
    pub fn encode(&self) -> String {
        let text = json::encode(self);
        match &self.body {
            // Escaping can make a body six times as long; base64 cannot.
            Body::Text(body) if text.len() > MAX_MESSAGE_BYTES - ROOM_FOR_ROUTE_BYTES => {
                json::encode(&Self { metadata: self.metadata.clone(), body: Body::Binary(body.clone().into()) })
            }
            _ => text,
        }
    }
}

impl Deref for Message {
    type Target = Metadata;

    fn deref(&self) -> &Metadata {
        &self.metadata
    }
}

impl Logged for Metadata {
    fn name_in(&self, line: Line) -> Line {
        line.endpoint(&self.endpoint)
            .with("route", self.named_route())
            .with("event_id", &self.id)
            .with("type", &self.kind)
            .with("replay_id", &self.replay_id)
    }
}

pub(crate) fn decode_versioned<'a, T: Deserialize<'a>>(what: &'static str, text: &'a str) -> Result<T, Error> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    check_version(json::decode::<Versioned>(what, text.as_bytes())?.version)?;
    json::decode(what, text.as_bytes())
}

pub(crate) mod base64 {
    use serde::{Deserialize, Deserializer, Serializer, de};
    use verify::Encoding::Base64;

    pub(crate) fn serialize<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&Base64.encode(bytes))
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
        Base64.decode(&String::deserialize(deserializer)?).ok_or_else(|| de::Error::custom("not base64"))
    }
}
