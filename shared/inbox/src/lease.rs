//! The right to act alone: a handler's on a subject, or hookctl's on a parameter.

use jiff::Timestamp;
use platform::{Error, random_id};

use crate::Inbox;
use crate::table::{AttributeValue, Item, Key, Update, Write, number, number_in, text};

/// Holds for an item that nobody else has a live lease on. Our own token is there if the SDK retried a write whose
/// answer was lost.
pub(crate) const IS_FREE: &str = "(attribute_not_exists(lease_until) OR lease_until < :at OR #token = :token)";
pub(crate) const IS_OURS: &str = "#token = :token";
/// Writes the lease, with the values of [`Lease::held`] or [`Lease::released`].
pub(crate) const SET: &str = "#token = :token, lease_until = :lease_until, #at = :at";

/// A right to act that ends by itself, so that a handler which dies does not keep it.
#[derive(Clone)]
pub struct Lease {
    token: String,
    until: Timestamp,
}

impl Lease {
    /// `until` must be after the invocation has ended.
    pub fn new(until: Timestamp) -> Self {
        Self { token: random_id(), until }
    }

    pub(crate) fn held(&self) -> Vec<(&'static str, AttributeValue)> {
        self.values(self.until)
    }

    /// A lease is released by writing one that has already run out.
    pub(crate) fn released(&self) -> Vec<(&'static str, AttributeValue)> {
        self.values(Timestamp::UNIX_EPOCH)
    }

    fn values(&self, until: Timestamp) -> Vec<(&'static str, AttributeValue)> {
        vec![
            (":token", text(&self.token)),
            (":lease_until", number(until.as_millisecond())),
            (":at", number(Timestamp::now().as_millisecond())),
        ]
    }
}

impl Inbox {
    /// Takes the lock with this name, and says whether it was free.
    pub async fn lock(&self, name: &str, lease: &Lease) -> Result<bool, Error> {
        let take = Update { set: SET, only_if: Some(IS_FREE), values: lease.held() };
        Ok(matches!(self.update(&lock_key(name), take).await?, Write::Done))
    }

    /// Lets go of it, unless it has run out and someone else has it.
    pub async fn unlock(&self, name: &str, lease: &Lease) -> Result<(), Error> {
        self.update(&lock_key(name), Update { set: SET, only_if: Some(IS_OURS), values: lease.released() })
            .await
            .map(drop)
    }
}

/// No endpoint's name starts with an underscore.
fn lock_key(name: &str) -> Key {
    Key::new("_locks", name, "lock")
}

/// Whether the lease in this item is still running.
pub(crate) fn is_live(item: &Item) -> bool {
    number_in(item, "lease_until").is_some_and(|until| until >= Timestamp::now().as_millisecond().into())
}
