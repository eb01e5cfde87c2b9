use std::fmt::Display;
use std::time::Duration;

use platform::Error;

/// Why a handler did not finish. `?` makes one from any error, and the event is then retried with backoff.
///
/// Its text is logged and kept with the event, so keep secrets and personal data out of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    cause: String,
    detail: Option<String>,
    pub(crate) next: Next,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Next {
    /// Another try, no sooner than this.
    Retry(Duration),
    /// The same try, a little later.
    Wait,
    GiveUp,
}

impl Failure {
    /// Retries after the usual delay.
    pub fn retry(cause: impl Display) -> Self {
        Self::retry_after(Duration::ZERO, cause)
    }

    /// Retries no sooner than `delay`, up to SQS's limit of about 12 hours.
    pub fn retry_after(delay: Duration, cause: impl Display) -> Self {
        Self { cause: cause.to_string(), detail: None, next: Next::Retry(delay) }
    }

    /// Sends the event straight to the dead-letter queue.
    pub fn never_retry(cause: impl Display) -> Self {
        Self { cause: cause.to_string(), detail: None, next: Next::GiveUp }
    }

    /// Puts the event back without using a try, for a handler that could not begin its work.
    pub fn wait(cause: impl Display) -> Self {
        Self { cause: cause.to_string(), detail: None, next: Next::Wait }
    }

    /// Adds text that is kept with the try and is never logged, so it may quote the body.
    pub fn with_detail(self, detail: impl Display) -> Self {
        Self { detail: Some(detail.to_string()), ..self }
    }

    /// What went wrong.
    pub fn cause(&self) -> &str {
        &self.cause
    }

    /// The least time until the next try. `None` if there is to be none.
    pub fn delay(&self) -> Option<Duration> {
        match self.next {
            Next::Retry(delay) => Some(delay),
            Next::Wait => Some(Duration::ZERO),
            Next::GiveUp => None,
        }
    }

    /// For an error of the stack's own. An outage at AWS is not the event's fault, so it uses no try.
    pub fn of_stack(error: Error) -> Self {
        let will_not_pass = error.is_permanent() || matches!(error, Error::Setting { .. });
        if will_not_pass { Self::retry(error) } else { Self::wait(error) }
    }

    /// The text that is kept with the try.
    pub(crate) fn in_full(&self) -> String {
        self.detail.as_ref().map_or_else(|| self.cause.clone(), |detail| format!("{}: {detail}", self.cause))
    }
}

impl<E: Into<Box<dyn std::error::Error + Send + Sync>>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::retry(Error::chain(&*error.into()))
    }
}
