//! An event as a table item.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::bodies::{compress, decompress};
use crate::error::check_version;
use crate::message::MAX_INLINE_BYTES;
use crate::table::{self, EVENT, Item, Key};
use crate::{Body, Error, Inbox, Message, Pending, S3Object, SHARDS, VERSION};

/// An item holds 400 KB, its names and other fields included.
const MAX_ITEM_BODY_BYTES: usize = 350_000;

/// Writes are billed by the KB, and a body this small fits in the first one.
const COMPRESS_ABOVE_BYTES: usize = 700;

#[derive(Serialize, Deserialize)]
struct EventItem {
    pk: String,
    sk: String,
    version: u32,
    shard: String,
    stored_at: i64,
    secret: String,
    provider: String,
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    kind: Option<String>,
    received_at: Timestamp,
    headers: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    subject: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    occurred_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    query: Option<String>,
    #[serde(flatten)]
    body: ItemBody,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum ItemBody {
    #[serde(rename = "body")]
    Plain(ByteBuf),
    #[serde(rename = "body_zlib")]
    Compressed(ByteBuf),
    #[serde(rename = "body_s3")]
    S3(S3Object),
}

impl ItemBody {
    /// `None` if the body must go to S3 first.
    pub(crate) fn pack(body: &Body) -> Option<Self> {
        if let Body::S3(object) = body {
            return Some(Self::S3(object.clone()));
        }
        let bytes = body.inline().filter(|bytes| bytes.len() <= MAX_INLINE_BYTES)?;
        if bytes.len() <= COMPRESS_ABOVE_BYTES {
            return Some(Self::Plain(bytes.to_vec().into()));
        }
        let packed = compress(bytes);
        (packed.len() <= MAX_ITEM_BODY_BYTES).then(|| Self::Compressed(packed.into()))
    }
}

/// An event read back from the table or its stream.
pub struct Stored {
    pub message: Message,
    /// The fingerprint of the secret that matched.
    pub secret: String,
}

impl Stored {
    pub fn from_item(item: impl Into<serde_dynamo::Item>) -> Result<Self, Error> {
        let item = item.into();
        // First, since a later format may fail to parse, and that must not look like a broken item.
        if let Some(serde_dynamo::AttributeValue::N(version)) = item.get("version") {
            check_version(version.parse().unwrap_or_default())?;
        }
        let item: EventItem = table::from_item(item)?;
        let (endpoint, id) = table::parts(&item.pk);
        let message = Message {
            version: VERSION,
            endpoint: endpoint.to_owned(),
            provider: item.provider,
            id: id.to_owned(),
            kind: item.kind,
            received_at: item.received_at,
            headers: item.headers,
            subject: item.subject,
            occurred_at: item.occurred_at,
            query: item.query,
            replay_id: None,
            body: match item.body {
                ItemBody::Plain(bytes) => bytes.into_vec().into(),
                ItemBody::Compressed(packed) => decompress(&packed)?.into(),
                ItemBody::S3(object) => Body::S3(object.owned_by(endpoint)?),
            },
        };
        Ok(Self { message, secret: item.secret })
    }
}

impl Inbox {
    pub(crate) fn event_item(&self, pending: &Pending, body: ItemBody) -> Item {
        let message = &pending.message;
        let Key { pk, sk } = Key::new(&message.endpoint, &message.id, EVENT);
        self.item(&EventItem {
            pk,
            sk,
            version: VERSION,
            shard: format!("{}#{}", message.endpoint, fastrand::usize(..SHARDS)),
            // Not the time of arrival: the sweeper has long passed that when a spilled event is stored.
            stored_at: Timestamp::now().as_millisecond(),
            secret: pending.secret.clone(),
            provider: message.provider.clone(),
            kind: message.kind.clone(),
            received_at: message.received_at,
            headers: message.headers.clone(),
            subject: message.subject.clone(),
            occurred_at: message.occurred_at,
            query: message.query.clone(),
            body,
        })
    }

    /// Those of the events that are still kept, each with its id, in any order.
    pub async fn events(&self, endpoint: &str, ids: &[&str]) -> Result<Vec<(String, Result<Stored, Error>)>, Error> {
        let keys: Vec<_> = ids.iter().map(|id| Key::new(endpoint, id, EVENT)).collect();
        let items = self.get_many(&keys, true).await?;
        Ok(items.into_iter().map(|item| (table::id_of(&item).to_owned(), Stored::from_item(item))).collect())
    }
}
