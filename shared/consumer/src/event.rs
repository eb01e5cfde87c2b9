use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use inbox::Metadata;
use platform::log::{Line, Logged};
use serde::de::DeserializeOwned;
use tokio::time::Instant;

use crate::Failure;
use crate::visit::Visit;

/// A verified event. It has the fields of [`Metadata`] (`endpoint`, `route`, `id`, `kind`, `headers` and so on), and its bytes
/// are in [`Event::body`], wherever they were stored.
///
/// The bytes are not a field, so this mistake does not compile:
///
/// ```compile_fail
/// fn text(event: &consumer::Event) -> &inbox::Body {
///     &std::ops::Deref::deref(event).body
/// }
/// ```
pub struct Event {
    metadata: Metadata,
    body: Vec<u8>,
    source: Source,
}

/// Where the event's answers come from.
enum Source {
    Stack(Arc<Visit>),
    Test(Pretend),
}

/// What an event that a test has made answers, in place of a stack.
#[derive(Clone, Default)]
pub struct Pretend {
    /// Whether a later event about its subject has taken effect.
    pub is_superseded: bool,
    /// The consumer's own secrets, by name.
    pub secrets: HashMap<String, String>,
}

impl Event {
    pub(crate) fn new(metadata: Metadata, body: Vec<u8>, visit: Arc<Visit>) -> Self {
        Self { metadata, body, source: Source::Stack(visit) }
    }

    /// An event that needs no stack. The `testing` crate has easier ways to make one.
    pub fn for_test(metadata: Metadata, body: Vec<u8>, pretend: Pretend) -> Self {
        Self { metadata, body, source: Source::Test(pretend) }
    }

    /// The bytes that the provider sent.
    pub fn body(&self) -> &[u8] {
        &self.body
    }

    /// Those bytes, decompressed if the sender's `Content-Encoding` is `gzip` or `deflate`.
    pub fn decoded_body(&self) -> Result<Cow<'_, [u8]>, Failure> {
        self.metadata.decode(&self.body).map_err(Failure::never_retry)
    }

    /// The decoded body as JSON. One that does not parse never will, so that failure is not retried.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, Failure> {
        // Serde's own message would put part of the body in the log.
        serde_json::from_slice(&self.decoded_body()?).map_err(|cause| {
            let (wanted, line, column) = (std::any::type_name::<T>(), cause.line(), cause.column());
            Failure::never_retry(format!("the body is not a JSON {wanted}: see line {line}, column {column}"))
        })
    }

    /// Whether no later event about this subject has taken effect. If so, the subject is held until the handler ends,
    /// and its time advances if the handler succeeds. An event with no subject or time is always the newest.
    pub async fn is_newest(&self) -> Result<bool, Failure> {
        match &self.source {
            Source::Stack(visit) => visit.take_subject().await,
            Source::Test(pretend) => Ok(!pretend.is_superseded),
        }
    }

    /// The secret that was stored with `hookctl secrets add <consumer>/<name>`, such as an API key.
    pub async fn own_secret(&self, name: &str) -> Result<String, Failure> {
        match &self.source {
            Source::Stack(visit) => visit.stack.own_secret(name).await.map_err(Failure::of_stack),
            Source::Test(pretend) => match pretend.secrets.get(name) {
                Some(secret) => Ok(secret.clone()),
                None => Err(Failure::retry(format!("the test gave the event no secret {name}"))),
            },
        }
    }

    /// Keeps an HTTP status and the start of a reply with this try, for `hookctl events show`. Neither is logged.
    pub fn keep_reply(&self, status: u16, text: &str) {
        if let Source::Stack(visit) = &self.source {
            visit.keep_reply(status, text);
        }
    }

    /// How long the handler has until it is stopped.
    pub fn time_left(&self) -> Duration {
        match &self.source {
            Source::Stack(visit) => visit.until.saturating_duration_since(Instant::now()),
            Source::Test(_) => Duration::MAX,
        }
    }
}

impl Deref for Event {
    type Target = Metadata;

    fn deref(&self) -> &Metadata {
        &self.metadata
    }
}

impl Logged for Event {
    fn name_in(&self, line: Line) -> Line {
        self.metadata.name_in(line)
    }
}
