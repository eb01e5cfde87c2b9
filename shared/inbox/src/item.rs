//! An event, or a variant of one, as a table item.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;
use platform::Error;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use verify::Stage;

use crate::bodies::{compress, decompress};
use crate::message::{MAX_INLINE_BYTES, MAX_MESSAGE_BYTES};
use crate::pending::repeated_bytes;
use crate::place::Place;
use crate::table::{Item, Key, from_item};
use crate::{Body, Inbox, Message, Metadata, Pending, Read, S3Object, VERSION, check_version, index};

/// The sort key of an event.
pub(crate) const EVENT: &str = "event";

/// An item holds 400 KB, its names and other fields included.
const MAX_ITEM_BODY_BYTES: usize = 350_000;

/// Writes are billed by the KB, and a body this small fits in the first one.
const COMPRESS_ABOVE_BYTES: usize = 700;

/// The limits on a body leave this much for headers and a query, even if escaping doubles them. Any more comes out of
/// the body's share.
const SPARE_BYTES: usize = 20_000;

#[derive(Serialize, Deserialize)]
struct EventItem {
    pk: String,
    sk: String,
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
    stage: Option<Stage>,
    #[serde(skip_serializing_if = "Option::is_none")]
    query: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    content: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    erased_at: Option<Timestamp>,
    #[serde(flatten)]
    body: ItemBody,
}

#[derive(Clone, Serialize, Deserialize)]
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
    fn pack(message: &Message) -> Option<Self> {
        if let Body::S3(object) = &message.body {
            return Some(Self::S3(object.clone()));
        }
        let bytes = message.body.inline()?;
        let excess = repeated_bytes(message).saturating_sub(SPARE_BYTES);
        if bytes.len() <= COMPRESS_ABOVE_BYTES {
            return Some(Self::Plain(bytes.to_vec().into()));
        }
        if bytes.len() + 2 * excess > MAX_INLINE_BYTES {
            return None;
        }
        let packed = compress(bytes);
        if packed.len() + excess > MAX_ITEM_BODY_BYTES {
            return None;
        }
        Some(Self::Compressed(packed.into()))
    }
}

/// An event read back from the table or its stream.
pub struct Stored {
    /// The event, as it is queued.
    pub message: Message,
    /// When it was erased. It then has an empty body, and only its id, type and time of arrival.
    pub erased_at: Option<Timestamp>,
    /// The digest of the content, if the body is in S3 and so cannot give it.
    pub(crate) content: Option<String>,
}

impl Stored {
    pub(crate) fn from_item(item: impl Into<serde_dynamo::Item>) -> Result<Self, Error> {
        let item = item.into();
        if let Some(serde_dynamo::AttributeValue::N(version)) = item.get("version") {
            check_version(version.parse().unwrap_or_default())?;
        }
        let item: EventItem = from_item(item)?;
        let key = Key { pk: item.pk, sk: item.sk };
        let metadata = Metadata {
            version: VERSION,
            endpoint: key.endpoint().to_owned(),
            provider: item.provider,
            secret: Some(item.secret),
            id: key.id().to_owned(),
            kind: item.kind,
            received_at: item.received_at,
            headers: item.headers,
            subject: item.subject,
            occurred_at: item.occurred_at,
            stage: item.stage,
            query: item.query,
            variant: crate::variants::number_in(&key),
            ..Metadata::default()
        };
        let body = match item.body {
            ItemBody::Plain(bytes) => bytes.into_vec().into(),
            ItemBody::Compressed(packed) => decompress(&packed, MAX_MESSAGE_BYTES)?.into(),
            ItemBody::S3(object) => Body::S3(object.owned_by(key.endpoint())?),
        };
        Ok(Self { message: Message { metadata, body }, erased_at: item.erased_at, content: item.content })
    }
}

impl Inbox {
    /// The event's body in the form that its item holds. One that is too large for that is put in S3 here, once.
    pub(crate) async fn item_body(&self, pending: &Pending) -> Result<ItemBody, Error> {
        if let Some(object) = pending.uploaded.get() {
            return Ok(ItemBody::S3(object.clone()));
        }
        let message = &pending.message;
        if let Some(body) = ItemBody::pack(message) {
            return Ok(body);
        }
        let bytes = message.body.inline().unwrap_or_default().to_vec();
        // Boxed, like every rare path: its state would otherwise be copied about on each request.
        let object = Box::pin(self.upload(&message.endpoint, &message.id, bytes)).await?;
        Ok(ItemBody::S3(pending.uploaded.get_or_init(|| object).clone()))
    }

    pub(crate) fn event_item(&self, pending: &Pending, place: &Place, body: ItemBody) -> Item {
        let message = &pending.message;
        let Key { pk, sk } = place.key(&message.endpoint);
        self.item(&EventItem {
            pk,
            sk,
            shard: match place.variant {
                None => index::any_shard(&message.endpoint),
                Some(_) => index::variants_shard(&message.endpoint),
            },
            // Not the time of arrival: the sweeper has long passed that when a spilled event is stored.
            stored_at: Timestamp::now().as_millisecond(),
            secret: pending.secret.clone(),
            provider: message.provider.clone(),
            kind: message.kind.clone(),
            received_at: message.received_at,
            headers: message.headers.clone(),
            subject: message.subject.clone(),
            occurred_at: message.occurred_at,
            stage: message.stage,
            query: message.query.clone(),
            content: if let ItemBody::S3(_) = body { pending.content() } else { None },
            erased_at: None,
            body,
        })
    }

    /// Those of the events that are still kept, by id.
    pub async fn events(
        &self,
        endpoint: &str,
        ids: &[&str],
        read: Read,
    ) -> Result<HashMap<String, Result<Stored, Error>>, Error> {
        let items = self.get_many(ids.iter().map(|id| Key::new(endpoint, id, EVENT)), read).await?;
        Ok(items.into_iter().map(|(key, item)| (key.id().to_owned(), Stored::from_item(item))).collect())
    }
}
