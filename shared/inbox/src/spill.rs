//! The spill queue holds events that were acknowledged before the table had them.

use serde::{Deserialize, Serialize};

use crate::message::{MAX_MESSAGE_BYTES, decode, decode_versioned, encode};
use crate::pending::Marker;
use crate::{Error, Inbox, Message, Pending, S3Object, VERSION};

#[derive(Serialize, Deserialize)]
struct Spill<E> {
    version: u32,
    #[serde(flatten)]
    content: Content<E>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Content<E> {
    Events(E),
    /// The object holds the array of events, when that is too large for a message.
    EventsS3(S3Object),
}

/// A [`Pending`] as it is read back. That type has no `Deserialize`, which would be a way round verification.
#[derive(Deserialize)]
struct Spilled {
    message: Message,
    secret: String,
    marker: Option<Marker>,
}

impl Inbox {
    /// Sends all of one request's unstored events as one message.
    pub async fn spill(&self, endpoint: &str, queue_url: &str, events: Vec<Pending>) -> Result<(), Error> {
        let message = |content: Content<&[Pending]>| encode(&Spill { version: VERSION, content });
        let mut text = message(Content::Events(&events));
        if text.len() > MAX_MESSAGE_BYTES {
            text = message(Content::EventsS3(self.upload(endpoint, "", encode(&events).into()).await?));
        }
        self.send(queue_url, text).await
    }

    /// Opens a message from `endpoint`'s spill queue. The queue says whose events they are: a receiver's role can
    /// write anything into its own queue, and must not reach another endpoint's keys that way.
    pub async fn unspill(&self, endpoint: &str, text: &str) -> Result<Vec<Pending>, Error> {
        let events: Vec<Spilled> = match decode_versioned::<Spill<_>>("spill message", text)?.content {
            Content::Events(events) => events,
            Content::EventsS3(object) => decode("spilled batch", &self.download(&object.owned_by(endpoint)?).await?)?,
        };
        let pending = |Spilled { message, secret, marker }| Pending {
            message: Message { endpoint: endpoint.to_owned(), ..message },
            secret,
            marker,
        };
        Ok(events.into_iter().map(pending).collect())
    }
}
