//! The index's entries for some endpoints, in order of time.

use std::collections::VecDeque;
use std::ops::RangeInclusive;

use anyhow::Result;
use futures_util::{StreamExt, TryStreamExt, stream};
use inbox::{Inbox, Listed, Order, Page, SHARDS};
use jiff::Timestamp;

use super::Found;
use crate::stack::Endpoint;

const SHARDS_AT_ONCE: usize = 64;
/// The most entries that are held at once, over all shards.
const MOST_ENTRIES: usize = 32_000;

/// Merges the shards of the index, each of which is in order.
pub(super) struct Listing<'a> {
    inbox: &'a Inbox,
    /// Those that may have more.
    shards: Vec<Shard>,
    page_size: usize,
    order: Order,
}

struct Shard {
    page: Page,
    /// Read, and not yet taken.
    entries: VecDeque<Listed>,
}

impl<'a> Listing<'a> {
    /// `expected` is about how many entries will be taken.
    pub(super) fn new(
        inbox: &'a Inbox,
        endpoints: &[Endpoint],
        times: &RangeInclusive<Timestamp>,
        order: Order,
        expected: usize,
    ) -> Self {
        let mut shards = Vec::new();
        for endpoint in endpoints {
            for shard in 0..SHARDS {
                let page = Page::of_events(&endpoint.name, shard, times.clone(), order);
                shards.push(Shard { page, entries: VecDeque::new() });
            }
        }
        // Events are spread evenly, so a shard rarely holds more than twice its share of the first.
        let page_size = (expected / (SHARDS / 2) + 2).min(MOST_ENTRIES / shards.len().max(1));
        Self { inbox, shards, page_size, order }
    }

    /// The next `count` entries, and any more of the same millisecond as the last: a cursor needs all of those.
    pub(super) async fn take(&mut self, count: usize) -> Result<Vec<Found>> {
        let mut taken: Vec<Found> = Vec::new();
        loop {
            self.refill().await?;
            let next_of = |shard: &Shard| shard.entries.front().map(|entry| entry.stored_at);
            let shard = match self.order {
                Order::NewestFirst => self.shards.iter_mut().max_by_key(|shard| next_of(shard)),
                Order::OldestFirst => self.shards.iter_mut().min_by_key(|shard| next_of(shard)),
            };
            let Some(shard) = shard else { break };
            if taken.len() >= count && next_of(shard) != taken.last().map(|last| last.stored_at) {
                break;
            }
            taken.extend(shard.entries.pop_front().map(Found::from));
        }
        Ok(taken)
    }

    /// Leaves only shards that have an entry at hand.
    async fn refill(&mut self) -> Result<()> {
        let (inbox, page_size) = (self.inbox, self.page_size);
        loop {
            self.shards.retain(|shard| !(shard.entries.is_empty() && shard.page.is_finished()));
            let empty = self.shards.iter_mut().filter(|shard| shard.entries.is_empty());
            let reads: Vec<_> = empty.map(|shard| shard.read(inbox, page_size)).collect();
            if reads.is_empty() {
                return Ok(());
            }
            stream::iter(reads).buffer_unordered(SHARDS_AT_ONCE).try_collect::<()>().await?;
        }
    }
}

impl Shard {
    async fn read(&mut self, inbox: &Inbox, count: usize) -> Result<()> {
        self.entries.extend(inbox.list(&mut self.page, count).await?);
        Ok(())
    }
}
