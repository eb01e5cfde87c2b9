//! The spill queue holds events that were acknowledged before the table had them.

use serde::{Deserialize, Serialize};

use crate::error::check_version;
use crate::message::{MAX_MESSAGE_BYTES, decode, encode};
use crate::{Body, Error, Inbox, Pending, S3Object, VERSION};

#[derive(Serialize, Deserialize)]
struct Spill {
    version: u32,
    #[serde(flatten)]
    content: Content,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Content {
    Events(Vec<Pending>),
    /// The object holds the array of events, when that is too large for a message.
    EventsS3(S3Object),
}

impl Inbox {
    /// Sends all of one request's unstored events as one message.
    pub async fn spill(&self, endpoint: &str, queue_url: &str, events: Vec<Pending>) -> Result<(), Error> {
        let spill = Spill { version: VERSION, content: Content::Events(events) };
        let mut text = encode(&spill);
        if let Content::Events(events) = &spill.content
            && text.len() > MAX_MESSAGE_BYTES
        {
            let object = self.upload(endpoint, "", encode(events).into()).await?;
            text = encode(&Spill { version: VERSION, content: Content::EventsS3(object) });
        }
        self.send(queue_url, text).await
    }

    /// Opens a message from `endpoint`'s spill queue. The queue says whose events they are: a receiver's role can
    /// write anything into its own queue, and must not reach another endpoint's keys or bodies that way.
    pub async fn unspill(&self, endpoint: &str, text: &str) -> Result<Vec<Pending>, Error> {
        let own = |object: &S3Object| {
            let is_own = object.bucket == self.bucket && object.key.starts_with(&format!("{endpoint}/"));
            is_own.then_some(()).ok_or_else(|| Error::unreadable("spill message", "it names another endpoint's object"))
        };
        let spill: Spill = decode("spill message", text.as_bytes())?;
        check_version(spill.version)?;
        let mut events = match spill.content {
            Content::Events(events) => events,
            Content::EventsS3(object) => {
                own(&object)?;
                decode("spilled batch", &self.download(&object).await?)?
            }
        };
        for Pending { message, .. } in &mut events {
            endpoint.clone_into(&mut message.endpoint);
            if let Body::S3(object) = &message.body {
                own(object)?;
            }
        }
        Ok(events)
    }
}
