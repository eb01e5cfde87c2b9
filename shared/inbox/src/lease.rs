//! The right of one handler to act alone on a subject.

use jiff::Timestamp;
use platform::random_id;

use crate::table::{AttributeValue, Item, number, number_in, text};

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

/// Whether the lease in this item is still running.
pub(crate) fn is_live(item: &Item) -> bool {
    number_in(item, "lease_until").is_some_and(|until| until >= Timestamp::now().as_millisecond().into())
}
