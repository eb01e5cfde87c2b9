//! The index of an endpoint's events by the time of storing.

use std::ops::RangeInclusive;

use serde::Deserialize;

use crate::table::{Item, Key, from_item, number, text};
use crate::{Error, Inbox};

/// One index partition takes 1,000 writes a second, so this many take 16,000 events a second an endpoint.
pub const SHARDS: usize = 16;

#[derive(Deserialize)]
pub struct Listed {
    #[serde(flatten)]
    pub key: Key,
    /// Unix milliseconds.
    pub stored_at: i64,
    #[serde(rename = "type")]
    pub kind: Option<String>,
}

/// A place in one shard's listing.
pub struct Page {
    shard: String,
    times: RangeInclusive<i64>,
    newest_first: bool,
    after: Option<Item>,
    finished: bool,
}

impl Page {
    /// `times` are Unix milliseconds.
    pub fn first(endpoint: &str, shard: usize, times: RangeInclusive<i64>, newest_first: bool) -> Self {
        Self { shard: format!("{endpoint}#{shard}"), finished: times.is_empty(), times, newest_first, after: None }
    }

    pub fn is_finished(&self) -> bool {
        self.finished
    }
}

impl Inbox {
    /// Reads up to `limit` entries and moves `page` past them. The index trails the table by a moment.
    pub async fn list(&self, page: &mut Page, limit: i32) -> Result<Vec<Listed>, Error> {
        let query = self
            .aws
            .dynamodb()
            .query()
            .table_name(&self.table)
            .index_name("by_time")
            .key_condition_expression("#shard = :shard AND stored_at BETWEEN :from AND :until")
            .expression_attribute_names("#shard", "shard")
            .expression_attribute_values(":shard", text(&page.shard))
            .expression_attribute_values(":from", number(page.times.start()))
            .expression_attribute_values(":until", number(page.times.end()))
            .scan_index_forward(!page.newest_first)
            .set_exclusive_start_key(page.after.clone())
            .limit(limit);
        let reply = query.send().await.map_err(|error| Error::aws("DynamoDB Query", error))?;
        page.after = reply.last_evaluated_key.filter(|key| !key.is_empty());
        page.finished = page.after.is_none();
        reply.items.into_iter().flatten().map(from_item).collect()
    }
}
