use std::ops::Deref;
use std::sync::Arc;

use inbox::Message;
use serde::de::DeserializeOwned;

use crate::Failure;
use crate::subject::Hold;

/// A verified event. Its fields are those of the queue message (`provider`, `id`, `kind`, `headers` and so on), but its
/// bytes are in [`Event::body`], wherever they were stored.
pub struct Event {
    pub(crate) message: Message,
    pub(crate) body: Vec<u8>,
    pub(crate) hold: Arc<Hold>,
}

impl Event {
    /// The bytes that the provider sent.
    pub fn body(&self) -> &[u8] {
        &self.body
    }

    /// The body as JSON. One that does not parse never will, so that failure is not retried.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, Failure> {
        // Serde's own message would put part of the body in the log.
        serde_json::from_slice(&self.body).map_err(|cause| {
            let (wanted, line, column) = (std::any::type_name::<T>(), cause.line(), cause.column());
            Failure::never_retry(format!("the body is not a JSON {wanted}: see line {line}, column {column}"))
        })
    }

    /// Whether no later event about this subject has taken effect. If so, the subject is held until the handler ends,
    /// and its time advances if the handler succeeds. An event with no subject or time is always the newest.
    pub async fn is_newest(&self) -> Result<bool, Failure> {
        self.hold.take().await
    }
}

impl Deref for Event {
    type Target = Message;

    fn deref(&self) -> &Message {
        &self.message
    }
}
