//! Newest wins: a lease on a subject, and the time of its last event to take effect.

use std::sync::OnceLock;
use std::time::Duration;

use inbox::table::{Key, SUBJECT, Updated, number};
use inbox::{Inbox, Message, pause};
use tokio::time::Instant;

use crate::Failure;
use crate::claim::{Lease, number_in};

/// How long to wait for another handler to let go, before leaving the event for a retry.
const MAX_WAIT: Duration = Duration::from_secs(3);

pub struct Hold {
    inbox: Inbox,
    lease: Lease,
    /// The subject's item and the event's time in nanoseconds, if it has both.
    target: Option<(Key, i128)>,
    is_newest: OnceLock<bool>,
}

impl Hold {
    pub fn new(inbox: &Inbox, message: &Message, lease: &Lease) -> Self {
        let key = message.subject.as_ref().map(|subject| Key::new(&message.endpoint, subject, SUBJECT));
        let target = key.zip(message.occurred_at.map(|time| time.as_nanosecond()));
        Self { inbox: inbox.clone(), lease: lease.clone(), target, is_newest: OnceLock::new() }
    }

    pub async fn take(&self) -> Result<bool, Failure> {
        let Some((key, time)) = &self.target else { return Ok(true) };
        // Not strictly later: two different events with one time both run, and so does a retry.
        let condition = format!("{} AND (attribute_not_exists(newest) OR newest <= :time)", Lease::IS_FREE);
        let give_up = Instant::now() + MAX_WAIT;
        for attempt in (0..).take_while(|_| Instant::now() < give_up) {
            let values = self.lease.values(false).into_iter().chain([(":time", number(time))]);
            match self.inbox.update(key, Lease::TAKE, &condition, values).await? {
                Updated::Done => return Ok(*self.is_newest.get_or_init(|| true)),
                Updated::Refused(subject) if number_in(&subject, "newest") > Some(*time) => {
                    return Ok(*self.is_newest.get_or_init(|| false));
                }
                Updated::Refused(_) => pause(attempt).await,
            }
        }
        Err(Failure::retry("another handler holds this event's subject"))
    }

    pub fn is_superseded(&self) -> bool {
        self.is_newest.get() == Some(&false)
    }

    /// Lets go of the subject, if it was taken, and advances its time if the handler `succeeded`.
    pub async fn release(&self, succeeded: bool) -> Result<(), Failure> {
        let (Some((key, time)), Some(true)) = (&self.target, self.is_newest.get()) else { return Ok(()) };
        let set = format!("{}{}", Lease::TAKE, if succeeded { ", newest = :time" } else { "" });
        let values = self.lease.values(true).into_iter().chain(succeeded.then(|| (":time", number(time))));
        // A refusal means that the answer to this write was lost and the next holder has come. The lease itself
        // outlasts the invocation.
        self.inbox.update(key, &set, Lease::IS_OURS, values).await?;
        Ok(())
    }
}
