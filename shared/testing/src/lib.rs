//! Events for the unit tests of a handler. They need no stack, no emulator and no network.
//!
//! ```
//! use std::time::Duration;
//!
//! use consumer::{Event, Failure};
//! use testing::{Outcome, TestEvent, json};
//!
//! async fn handle(event: Event) -> Result<(), Failure> {
//!     if event.is_newest().await? {
//!         return Err(Failure::retry_after(Duration::from_mins(1), "the ledger is closed"));
//!     }
//!     Ok(())
//! }
//!
//! let paid = TestEvent::new("shop", "order.paid").json(json!({ "total": 1200 }));
//! assert_eq!(paid.clone().outcome(handle), Outcome::RetryAfter(Duration::from_mins(1)));
//! assert_eq!(paid.newest(false).outcome(handle), Outcome::Done);
//! ```

#![warn(missing_docs, unreachable_pub)]

mod sample;

use std::time::Duration;

use consumer::{Event, Failure, Metadata, Pretend};
use jiff::Timestamp;
use serde::Serialize;
pub use serde_json::json;

/// An event under construction. It is the newest about its subject unless [`TestEvent::newest`] says otherwise.
#[derive(Clone)]
#[must_use]
pub struct TestEvent {
    /// Any field that has no method here can be set directly.
    pub metadata: Metadata,
    body: Vec<u8>,
    pretend: Pretend,
}

/// What a consumer would do with an event, given what its handler returned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// It is finished.
    Done,
    /// It is tried again after the usual delay.
    Retry,
    /// It is tried again, but no sooner than this.
    RetryAfter(Duration),
    /// It goes to the dead-letter queue.
    DeadLetter,
}

impl Outcome {
    /// The outcome that a handler's result leads to.
    pub fn of<T>(result: &Result<T, Failure>) -> Self {
        let Err(failure) = result else { return Self::Done };
        match failure.delay() {
            None => Self::DeadLetter,
            Some(Duration::ZERO) => Self::Retry,
            Some(delay) => Self::RetryAfter(delay),
        }
    }
}

impl TestEvent {
    /// An event of this type with the body `{}`, from a provider that has the endpoint's name.
    pub fn new(endpoint: &str, kind: &str) -> Self {
        let metadata = Metadata {
            version: inbox::VERSION,
            endpoint: endpoint.to_owned(),
            route: inbox::DEFAULT_ROUTE.to_owned(),
            provider: endpoint.to_owned(),
            id: "evt_test".to_owned(),
            kind: Some(kind.to_owned()),
            received_at: Timestamp::now(),
            ..Metadata::default()
        };
        Self { metadata, body: b"{}".to_vec(), pretend: Pretend::default() }
    }

    /// Moves it to another endpoint of the same provider.
    pub fn endpoint(mut self, name: &str) -> Self {
        name.clone_into(&mut self.metadata.endpoint);
        self
    }

    /// Puts it on a route other than the default.
    pub fn route(mut self, name: &str) -> Self {
        name.clone_into(&mut self.metadata.route);
        self
    }

    /// Sets its id.
    pub fn id(mut self, id: &str) -> Self {
        id.clone_into(&mut self.metadata.id);
        self
    }

    /// Sets what it is about.
    pub fn subject(mut self, subject: &str) -> Self {
        self.metadata.subject = Some(subject.to_owned());
        self
    }

    /// Adds a header.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.metadata.headers.insert(name.to_ascii_lowercase(), value.to_owned());
        self
    }

    /// Sets its bytes.
    pub fn body(self, body: impl Into<Vec<u8>>) -> Self {
        Self { body: body.into(), ..self }
    }

    /// Sets its bytes to `value` as JSON.
    pub fn json(self, value: impl Serialize) -> Self {
        self.body(serde_json::to_vec(&value).expect("the value can be written as JSON"))
    }

    /// Sets what [`Event::is_newest`] answers.
    pub fn newest(mut self, is_newest: bool) -> Self {
        self.pretend.is_superseded = !is_newest;
        self
    }

    /// Sets what [`Event::own_secret`] answers for this name.
    pub fn secret(mut self, name: &str, value: &str) -> Self {
        self.pretend.secrets.insert(name.to_owned(), value.to_owned());
        self
    }

    /// The event, for a test that is async itself.
    pub fn build(self) -> Event {
        Event::for_test(self.metadata, self.body, self.pretend)
    }

    /// Gives the event to an async function, and waits for what it returns.
    pub fn run<T>(self, handler: impl AsyncFnOnce(Event) -> T) -> T {
        let runtime = tokio::runtime::Runtime::new().expect("a runtime can be started");
        runtime.block_on(handler(self.build()))
    }

    /// Gives the event to a handler, and says what would become of it.
    pub fn outcome(self, handler: impl AsyncFnOnce(Event) -> Result<(), Failure>) -> Outcome {
        Outcome::of(&self.run(handler))
    }
}
