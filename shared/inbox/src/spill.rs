//! The spill queue holds events that were acknowledged before the table had them. If that is down too, S3 holds the
//! spill message until the sweeper can send it.

use std::borrow::Cow;
use std::sync::OnceLock;

use platform::{Error, json};
use serde::{Deserialize, Serialize};

use crate::bodies::{compress, decompress, sha256};
use crate::message::{MAX_MESSAGE_BYTES, base64, decode_versioned};
use crate::pending::{Dedupe, MAX_BATCH_BYTES};
use crate::{Body, Inbox, Message, Pending, Queues, S3Object, VERSION};

/// Starts the keys of spill messages in S3. No endpoint's name starts like this.
const PARKED: &str = "_spill/";

/// A batch in S3 is named like the body of an event with this id, which no event has.
pub(crate) const BATCH_NAME: &str = "";

/// What to do with events that are too large for one message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Packing {
    /// Put them in S3, and send their address.
    InS3,
    /// Compress them, which needs no S3 but may not be enough.
    Compressed,
}

#[derive(Serialize, Deserialize)]
struct Spill<'a> {
    version: u32,
    #[serde(flatten)]
    content: Content<'a>,
}

/// The array of events, in one of three forms.
#[derive(Serialize, Deserialize)]
enum Content<'a> {
    #[serde(rename = "events")]
    Plain(Cow<'a, [Spilled<'a>]>),
    #[serde(rename = "events_s3")]
    S3(S3Object),
    #[serde(rename = "events_zlib", with = "base64")]
    Compressed(Vec<u8>),
}

/// A [`Pending`] as it is written. That type has no `Deserialize`, which would be a way round verification.
#[derive(Clone, Serialize, Deserialize)]
struct Spilled<'a> {
    message: Cow<'a, Message>,
    secret: Cow<'a, str>,
    #[serde(flatten)]
    dedupe: Cow<'a, Dedupe>,
}

impl<'a> Spilled<'a> {
    /// A body that has reached S3 is replaced by its address.
    fn of(pending: &'a Pending) -> Self {
        let secret = Cow::from(&pending.secret);
        let Some(object) = pending.uploaded.get() else {
            return Self { message: Cow::Borrowed(&pending.message), secret, dedupe: Cow::Borrowed(&pending.dedupe) };
        };
        let message = Message { metadata: pending.message.metadata.clone(), body: Body::S3(object.clone()) };
        let dedupe = Dedupe { content: pending.content(), ..pending.dedupe.clone() };
        Self { message: Cow::Owned(message), secret, dedupe: Cow::Owned(dedupe) }
    }

    fn into_pending(self, endpoint: &str) -> Pending {
        let mut message = self.message.into_owned();
        endpoint.clone_into(&mut message.metadata.endpoint);
        Pending { message, secret: self.secret.into(), dedupe: self.dedupe.into_owned(), uploaded: OnceLock::new() }
    }
}

impl Inbox {
    /// Sends the events of one request to a spill queue, as one message.
    pub async fn spill(&self, queue_url: &str, events: &[Pending], packing: Packing) -> Result<(), Error> {
        self.send(queue_url, self.spill_message(events, packing).await?).await
    }

    /// Leaves the events of one request in S3, as a spill message for [`Inbox::send_parked`] to find.
    pub async fn park(&self, events: &[Pending]) -> Result<(), Error> {
        let text = self.spill_message(events, Packing::InS3).await?;
        let key = format!("{PARKED}{}/{}", endpoint_of(events), sha256(text.as_bytes()));
        self.put_object(&key, text.into()).await
    }

    /// The spill messages that wait in S3, by endpoint and name: up to 1,000 of them.
    pub async fn parked(&self) -> Result<Vec<(String, String)>, Error> {
        let list = self.aws.s3().list_objects_v2().bucket(&self.bucket).prefix(PARKED);
        let reply = list.send().await.map_err(|error| Error::aws("S3 ListObjectsV2", error))?;
        let names = reply.contents().iter().filter_map(|object| object.key()?.strip_prefix(PARKED)?.split_once('/'));
        Ok(names.map(|(endpoint, name)| (endpoint.to_owned(), name.to_owned())).collect())
    }

    /// Moves a spill message from S3 to its queue.
    pub async fn send_parked(&self, queues: &Queues, endpoint: &str, name: &str) -> Result<(), Error> {
        let key = format!("{PARKED}{endpoint}/{name}");
        let text = String::from_utf8(self.get_object(&self.bucket, &key).await?);
        let text = text.map_err(|cause| Error::unreadable("spill message in S3", cause.utf8_error()))?;
        self.send(&queues.spill(endpoint), text).await?;
        // Delete after the send: a crash between the two then repeats the message instead of losing it.
        self.delete_object(&key).await
    }

    /// Opens a message from `endpoint`'s spill queue. The queue says whose events they are: a receiver's role can
    /// write anything into its own queue, and must not reach another endpoint's keys that way.
    ///
    /// If the events were in S3, this also gives their key.
    pub(crate) async fn open_spill_message(
        &self,
        endpoint: &str,
        text: &str,
    ) -> Result<(Vec<Pending>, Option<String>), Error> {
        Ok(match decode_versioned::<Spill>("spill message", text)?.content {
            Content::Plain(events) => (into_pending(endpoint, events.into_owned()), None),
            Content::S3(object) => {
                let object = object.owned_by(endpoint)?;
                let array = self.get_object(&object.bucket, &object.key).await?;
                // It is emptied once its events are stored, so this message is a spare copy.
                if array.is_empty() {
                    return Ok((Vec::new(), None));
                }
                (open_batch(endpoint, &object.checked(array)?)?, Some(object.key))
            }
            // Escaping makes text at most six times as long.
            Content::Compressed(packed) => (open_batch(endpoint, &decompress(&packed, 6 * MAX_BATCH_BYTES)?)?, None),
        })
    }

    async fn spill_message(&self, events: &[Pending], packing: Packing) -> Result<String, Error> {
        let message = |content| json::encode(&Spill { version: VERSION, content });
        let spilled: Vec<_> = events.iter().map(Spilled::of).collect();
        // The first test saves encoding what cannot fit.
        if spilled.iter().map(|event| event.message.body.inline().map_or(0, <[u8]>::len)).sum::<usize>()
            <= MAX_MESSAGE_BYTES
        {
            let text = message(Content::Plain(spilled.as_slice().into()));
            if text.len() <= MAX_MESSAGE_BYTES {
                return Ok(text);
            }
        }
        let array = json::encode(&spilled).into_bytes();
        let text = message(match packing {
            Packing::InS3 => Content::S3(self.upload(endpoint_of(events), BATCH_NAME, array).await?),
            Packing::Compressed => Content::Compressed(compress(&array)),
        });
        if text.len() > MAX_MESSAGE_BYTES {
            return Err(Error::TooLarge { what: "the compressed spill message", limit: MAX_MESSAGE_BYTES });
        }
        Ok(text)
    }
}

pub(crate) fn open_batch(endpoint: &str, array: &[u8]) -> Result<Vec<Pending>, Error> {
    Ok(into_pending(endpoint, json::decode("spilled batch", array)?))
}

fn into_pending(endpoint: &str, events: Vec<Spilled>) -> Vec<Pending> {
    events.into_iter().map(|event| event.into_pending(endpoint)).collect()
}

fn endpoint_of(events: &[Pending]) -> &str {
    events.first().map_or("", |event| &event.message.endpoint)
}
