//! Variants: other content that came under an event's id. They are not `event` items, so nothing queues them by itself.

use platform::Error;

use crate::table::{self, Key, Update, number};
use crate::{Inbox, Stored};

pub(crate) const PREFIX: &str = "variant#";
/// The sort key of the count of variants that there was no room for.
const DROPPED: &str = "variant#dropped";

/// The variants of one event.
#[derive(Default)]
pub struct Variants {
    /// In the order in which they came. Each message has its number as `variant`.
    pub kept: Vec<Stored>,
    /// How many requests brought yet other content after those.
    pub dropped: usize,
}

pub(crate) fn key(endpoint: &str, id: &str, number: u32) -> Key {
    Key::new(endpoint, id, format!("{PREFIX}{number}"))
}

/// The number of the variant with this key. An event has none.
pub(crate) fn number_in(key: &Key) -> Option<u32> {
    key.sk.strip_prefix(PREFIX)?.parse().ok()
}

impl Inbox {
    /// The variants of the event with this id.
    pub async fn variants(&self, endpoint: &str, id: &str) -> Result<Variants, Error> {
        let mut variants = Variants::default();
        for item in self.get_prefixed(&Key::new(endpoint, id, PREFIX), "", usize::MAX).await? {
            match table::number_in(&item, "dropped") {
                Some(count) => variants.dropped = count as usize,
                None => variants.kept.push(Stored::from_item(item)?),
            }
        }
        variants.kept.sort_by_key(|variant| variant.message.variant);
        Ok(variants)
    }

    pub(crate) async fn count_dropped_variant(&self, endpoint: &str, id: &str) -> Result<(), Error> {
        let change = Update {
            set: "dropped = if_not_exists(dropped, :zero) + :one",
            only_if: None,
            values: vec![(":zero", number(0)), (":one", number(1))],
        };
        self.update(&Key::new(endpoint, id, DROPPED), change).await.map(drop)
    }
}
