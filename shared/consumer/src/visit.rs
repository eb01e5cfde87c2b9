//! What one run of the handler shares with the consumer: its hold on the subject, and the reply that it got.

use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Duration;

use inbox::{Lease, Metadata, Turn};
use jiff::Timestamp;
use platform::Error;
use platform::retry::pause;
use tokio::time::Instant;

use crate::{Failure, Stack};

/// How long to wait for another handler to let go of the subject, before putting the event back.
const MAX_WAIT: Duration = Duration::from_secs(3);

pub(crate) struct Visit {
    pub(crate) stack: Stack,
    /// When the handler must have ended.
    pub(crate) until: Instant,
    event: Metadata,
    lease: Lease,
    /// Empty until the handler has asked, and got an answer.
    turn: OnceLock<Turn>,
    reply: Mutex<Option<(u16, String)>>,
}

impl Visit {
    pub(crate) fn new(stack: Stack, event: &Metadata, lease_ends: Timestamp, until: Instant) -> Self {
        let (event, lease) = (event.clone(), Lease::new(lease_ends));
        Self { stack, until, event, lease, turn: OnceLock::new(), reply: Mutex::default() }
    }

    /// Whether the event is the newest.
    pub(crate) async fn take_subject(&self) -> Result<bool, Failure> {
        // Most of the handler's time is left for its work.
        let give_up = Instant::now() + MAX_WAIT.min(self.until.saturating_duration_since(Instant::now()) / 4);
        for attempt in 0.. {
            if let Some(turn) = self.turn.get() {
                return Ok(*turn != Turn::Superseded);
            }
            match self.stack.inbox.hold_subject(&self.event, &self.lease).await.map_err(Failure::wait)? {
                Turn::Busy if Instant::now() > give_up => break,
                Turn::Busy => pause(attempt).await,
                turn => _ = self.turn.set(turn),
            }
        }
        Err(Failure::wait("another handler holds this event's subject"))
    }

    pub(crate) fn is_superseded(&self) -> bool {
        self.turn.get() == Some(&Turn::Superseded)
    }

    /// After a success, lets go of the subject if it was taken.
    pub(crate) async fn release_subject(&self) -> Result<(), Error> {
        let Some(Turn::Held { .. }) = self.turn.get() else { return Ok(()) };
        self.stack.inbox.release_subject(&self.event, &self.lease).await
    }

    /// After a failure, lets go of it and puts its time back.
    pub(crate) async fn restore_subject(&self) -> Result<(), Error> {
        let Some(Turn::Held { time_before }) = self.turn.get() else { return Ok(()) };
        self.stack.inbox.restore_subject(&self.event, &self.lease, *time_before).await
    }

    pub(crate) fn keep_reply(&self, status: u16, text: &str) {
        *self.reply.lock().unwrap_or_else(PoisonError::into_inner) = Some((status, text.to_owned()));
    }

    /// The status and the text.
    pub(crate) fn reply(&self) -> Option<(u16, String)> {
        self.reply.lock().unwrap_or_else(PoisonError::into_inner).take()
    }
}
