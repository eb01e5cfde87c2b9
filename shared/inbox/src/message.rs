//! The queue message. docs/message.schema.json is its schema.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::error::{Error, check_version};

/// SQS's limit on one message, and on all the messages of one batch.
pub(crate) const MAX_MESSAGE_BYTES: usize = 1 << 20;

/// The largest body that is not sent to S3. In base64 it leaves 115 KB of a message for the other fields.
pub(crate) const MAX_INLINE_BYTES: usize = 700_000;

/// Has no `Debug`, which would print the body.
#[derive(Clone, Serialize, Deserialize)]
pub struct Message {
    pub version: u32,
    pub endpoint: String,
    pub provider: String,
    pub id: String,
    #[serde(rename = "type")]
    pub kind: Option<String>,
    pub received_at: Timestamp,
    pub headers: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub occurred_at: Option<Timestamp>,
    /// The URL's query, where the provider signs it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub query: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replay_id: Option<String>,
    #[serde(flatten)]
    pub body: Body,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Body {
    #[serde(rename = "body")]
    Text(String),
    #[serde(rename = "body_base64", with = "base64")]
    Binary(Vec<u8>),
    #[serde(rename = "body_s3")]
    S3(S3Object),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct S3Object {
    pub bucket: String,
    pub key: String,
    pub size: usize,
    pub sha256: String,
}

impl S3Object {
    /// A receiver's role can write any address into its own items and messages, and must not get another endpoint's
    /// body read out that way.
    pub(crate) fn owned_by(self, endpoint: &str) -> Result<Self, Error> {
        let is_own = self.key.strip_prefix(endpoint).is_some_and(|rest| rest.starts_with('/'));
        is_own.then_some(self).ok_or_else(|| Error::unreadable("address in S3", "it is another endpoint's"))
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
}

impl Message {
    pub fn decode(text: &str) -> Result<Self, Error> {
        decode_versioned("queue message", text)
    }

    pub fn encode(&self) -> String {
        let text = encode(self);
        match &self.body {
            // Escaping can make a body six times as long; base64 cannot.
            Body::Text(body) if text.len() > MAX_MESSAGE_BYTES => {
                encode(&Self { body: Body::Binary(body.clone().into()), ..self.clone() })
            }
            _ => text,
        }
    }
}

/// JSON that SQS accepts: it refuses two characters that JSON leaves unescaped.
pub(crate) fn encode(value: &impl Serialize) -> String {
    let text = serde_json::to_string(value).expect("every map key is a string");
    if text.is_ascii() { text } else { text.replace('\u{fffe}', "\\ufffe").replace('\u{ffff}', "\\uffff") }
}

/// The version first, since a later format may fail to parse, and that must not look like a broken message.
pub(crate) fn decode_versioned<'a, T: Deserialize<'a>>(what: &'static str, json: &'a str) -> Result<T, Error> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    check_version(decode::<Versioned>(what, json.as_bytes())?.version)?;
    decode(what, json.as_bytes())
}

pub(crate) fn decode<'a, T: Deserialize<'a>>(what: &'static str, json: &'a [u8]) -> Result<T, Error> {
    // Serde's own message would quote the value, which may be a body.
    serde_json::from_slice(json)
        .map_err(|cause| Error::unreadable(what, format!("not the expected JSON at column {}", cause.column())))
}

mod base64 {
    use serde::{Deserialize, Deserializer, Serializer, de};
    use verify::Encoding::Base64;

    pub fn serialize<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&Base64.encode(bytes))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
        Base64.decode(&String::deserialize(deserializer)?).ok_or_else(|| de::Error::custom("not base64"))
    }
}
