//! The lease on one trip of an event, and its outcome.

use std::time::Duration;

use inbox::table::{AttributeValue, CLAIM, Item, Key, Updated, number, text};
use inbox::{Error, Inbox, Message, random_id};
use jiff::Timestamp;

use crate::Failure;

/// An item's update is billed by the KB.
const MAX_ERROR_BYTES: usize = 500;

/// The right to act until a time after the invocation must have ended.
#[derive(Clone)]
pub struct Lease {
    token: String,
    until: Timestamp,
}

impl Lease {
    /// Holds for an item that nobody else has a live lease on. Our own token is there if the SDK retried a write whose
    /// answer was lost.
    pub const IS_FREE: &str = "(attribute_not_exists(lease_until) OR lease_until < :at OR #token = :token)";
    pub const TAKE: &str = "#token = :token, lease_until = :lease_until, #at = :at";
    pub const IS_OURS: &str = "#token = :token";

    pub fn new(until: Timestamp) -> Self {
        Self { token: random_id(), until }
    }

    /// The values for [`Self::TAKE`]. Taking a lease that has already run out releases it.
    pub fn values(&self, release: bool) -> [(&'static str, AttributeValue); 3] {
        let until = if release { 0 } else { self.until.as_millisecond() };
        [
            (":token", text(&self.token)),
            (":lease_until", number(until)),
            (":at", number(Timestamp::now().as_millisecond())),
        ]
    }

    pub fn remaining(&self) -> Duration {
        Timestamp::now().duration_until(self.until).try_into().unwrap_or_default()
    }
}

pub fn number_in(item: &Item, name: &str) -> Option<i128> {
    item.get(name)?.as_n().ok()?.parse().ok()
}

pub enum Claim {
    Ours,
    Done,
    /// Another worker's lease runs for this long.
    Taken(Duration),
}

pub async fn take(inbox: &Inbox, message: &Message, lease: &Lease) -> Result<Claim, Error> {
    let set = format!("{}, #status = :running, attempts = if_not_exists(attempts, :zero) + :one", Lease::TAKE);
    let condition = format!("{} AND (attribute_not_exists(#status) OR #status <> :done)", Lease::IS_FREE);
    let values = [(":running", text("running")), (":done", text("done")), (":zero", number(0)), (":one", number(1))];
    let values = values.into_iter().chain(lease.values(false));
    Ok(match inbox.update(&Key::of_trip(message, CLAIM), &set, &condition, values).await? {
        Updated::Done => Claim::Ours,
        Updated::Refused(claim) if claim.get("status") == Some(&text("done")) => Claim::Done,
        Updated::Refused(claim) => {
            let left = number_in(&claim, "lease_until").unwrap_or(0) - i128::from(Timestamp::now().as_millisecond());
            Claim::Taken(Duration::from_millis(left.try_into().unwrap_or(0)))
        }
    })
}

/// Records how the handler ended. The lease is kept only for a handler that could not be stopped.
pub async fn finish(
    inbox: &Inbox,
    message: &Message,
    lease: &Lease,
    result: &Result<(), Failure>,
    stopped: bool,
) -> Result<(), Failure> {
    let mut set = format!("{}, #status = :status", Lease::TAKE);
    let mut values = lease.values(stopped).to_vec();
    match result {
        Ok(()) => values.push((":status", text("done"))),
        Err(Failure { cause, retry_after }) => {
            set.push_str(", last_error = :error");
            values.push((":status", text(if retry_after.is_some() { "failed" } else { "dead" })));
            values.push((":error", text(&cause[..cause.floor_char_boundary(MAX_ERROR_BYTES)])));
        }
    }
    match inbox.update(&Key::of_trip(message, CLAIM), &set, Lease::IS_OURS, values).await? {
        Updated::Done => Ok(()),
        Updated::Refused(_) => Err(Failure::retry("the lease ran out, and another worker has the event")),
    }
}
