//! The index of an endpoint's events by the time of storing.

use std::ops::RangeInclusive;

use aws_sdk_dynamodb::operation::query::QueryOutput;
use aws_sdk_dynamodb::types::Select;
use jiff::Timestamp;
use platform::Error;
use serde::Deserialize;

use crate::Inbox;
use crate::table::{Item, Key, from_item, milliseconds, number, text};

/// One index partition takes 1,000 writes a second, so this many take 16,000 events a second an endpoint.
pub const SHARDS: usize = 16;

/// One entry of the index.
#[derive(Deserialize)]
pub struct Listed {
    #[serde(flatten)]
    key: Key,
    /// When it was put in the table, to the millisecond.
    #[serde(with = "milliseconds")]
    pub stored_at: Timestamp,
    /// The event's type.
    #[serde(rename = "type")]
    pub kind: Option<String>,
}

impl Listed {
    /// The endpoint that received the event.
    pub fn endpoint(&self) -> &str {
        self.key.endpoint()
    }

    /// The event's id.
    pub fn id(&self) -> &str {
        self.key.id()
    }
}

/// The direction of a listing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// Forwards in time.
    OldestFirst,
    /// Backwards in time.
    NewestFirst,
}

/// A place in one shard's listing.
pub struct Page {
    shard: String,
    /// Unix milliseconds.
    times: RangeInclusive<i64>,
    order: Order,
    after: Option<Item>,
    finished: bool,
}

impl Page {
    /// The start of the events that were stored at `times`, in one of an endpoint's [`SHARDS`].
    pub fn of_events(endpoint: &str, shard: usize, times: RangeInclusive<Timestamp>, order: Order) -> Self {
        Self::first(format!("{endpoint}#{shard}"), times, order)
    }

    /// The start of an endpoint's variants, newest first.
    pub fn of_variants(endpoint: &str, times: RangeInclusive<Timestamp>) -> Self {
        Self::first(variants_shard(endpoint), times, Order::NewestFirst)
    }

    fn first(shard: String, times: RangeInclusive<Timestamp>, order: Order) -> Self {
        let times = times.start().as_millisecond()..=times.end().as_millisecond();
        Self { shard, finished: times.is_empty(), times, order, after: None }
    }

    /// Whether there is nothing more to list.
    pub fn is_finished(&self) -> bool {
        self.finished
    }
}

/// A shard for a new event.
pub(crate) fn any_shard(endpoint: &str) -> String {
    format!("{endpoint}#{}", fastrand::usize(..SHARDS))
}

/// Variants have a shard of their own, which the sweeper does not read.
pub(crate) fn variants_shard(endpoint: &str) -> String {
    format!("{endpoint}#variants")
}

impl Inbox {
    /// Reads up to `limit` entries and moves `page` past them. The index trails the table by a moment.
    pub async fn list(&self, page: &mut Page, limit: usize) -> Result<Vec<Listed>, Error> {
        let reply = self.read_page(page, Select::AllProjectedAttributes, limit).await?;
        reply.items.into_iter().flatten().map(from_item).collect()
    }

    /// How many entries are left from `page` on.
    pub async fn count(&self, mut page: Page) -> Result<usize, Error> {
        let mut count = 0;
        while !page.is_finished() {
            count += self.read_page(&mut page, Select::Count, usize::MAX).await?.count as usize;
        }
        Ok(count)
    }

    async fn read_page(&self, page: &mut Page, select: Select, limit: usize) -> Result<QueryOutput, Error> {
        let query = self
            .aws
            .dynamodb()
            .query()
            .table_name(&self.table)
            .index_name("by_time")
            .select(select)
            .key_condition_expression("#shard = :shard AND stored_at BETWEEN :from AND :until")
            .expression_attribute_names("#shard", "shard")
            .expression_attribute_values(":shard", text(&page.shard))
            .expression_attribute_values(":from", number(page.times.start()))
            .expression_attribute_values(":until", number(page.times.end()))
            .scan_index_forward(page.order == Order::OldestFirst)
            .set_exclusive_start_key(page.after.clone())
            .limit(limit.try_into().unwrap_or(i32::MAX));
        let mut reply = query.send().await.map_err(|error| Error::aws("DynamoDB Query", error))?;
        page.after = reply.last_evaluated_key.take().filter(|key| !key.is_empty());
        page.finished = page.after.is_none();
        Ok(reply)
    }
}
