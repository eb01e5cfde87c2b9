//! Keys, and the reads and writes that every kind of item shares.

use std::collections::{HashMap, HashSet};

use aws_sdk_dynamodb::operation::update_item::UpdateItemError;
use aws_sdk_dynamodb::operation::update_item::builders::UpdateItemFluentBuilder;
pub use aws_sdk_dynamodb::types::AttributeValue;
use aws_sdk_dynamodb::types::{KeysAndAttributes, PutRequest, ReturnValuesOnConditionCheckFailure, WriteRequest};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Error, Inbox, Message, VERSION, pause};

pub type Item = HashMap<String, AttributeValue>;

// The sort keys. A replay's `QUEUED` and `CLAIM` end in `#<replay id>`.
pub const EVENT: &str = "event";
pub const QUEUED: &str = "queued";
pub const STUCK: &str = "stuck";
pub const CLAIM: &str = "claim";
pub const SUBJECT: &str = "subject";
pub(crate) const MARKER: &str = "marker";
pub const REPLAY: &str = "replay";
pub const SECRET_USED: &str = "secret#";

/// DynamoDB may leave part of a batch undone; the rest is tried this many times.
const BATCH_TRIES: u32 = 8;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Key {
    pub pk: String,
    pub sk: String,
}

impl Key {
    pub fn new(endpoint: &str, id: &str, sk: impl Into<String>) -> Self {
        Self { pk: format!("{endpoint}#{id}"), sk: sk.into() }
    }

    /// An item about the endpoint itself. No event has an empty id.
    pub fn of_endpoint(endpoint: &str, sk: impl Into<String>) -> Self {
        Self::new(endpoint, "", sk)
    }

    /// An item about one trip of an event through its queue: the first, or a replay.
    pub fn of_trip(message: &Message, sk: &str) -> Self {
        Self::new(&message.endpoint, &message.id, sk).of_replay(message.replay_id.as_deref())
    }

    pub fn of_replay(mut self, replay_id: Option<&str>) -> Self {
        self.sk.extend(replay_id.into_iter().flat_map(|id| ["#", id]));
        self
    }

    pub fn id(&self) -> &str {
        parts(&self.pk).1
    }

    fn attributes(&self) -> Item {
        HashMap::from([("pk".into(), text(&self.pk)), ("sk".into(), text(&self.sk))])
    }
}

/// A small item that says when something happened.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Note {
    #[serde(flatten)]
    pub key: Key,
    /// Unix milliseconds.
    pub at: i64,
    /// A claim's `running`, `failed`, `dead` or `done`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attempts: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_error: Option<String>,
}

impl Note {
    pub fn now(key: Key) -> Self {
        Self { key, at: jiff::Timestamp::now().as_millisecond(), status: None, attempts: None, last_error: None }
    }
}

pub fn text(value: impl Into<String>) -> AttributeValue {
    AttributeValue::S(value.into())
}

pub fn number(value: impl ToString) -> AttributeValue {
    AttributeValue::N(value.to_string())
}

/// The endpoint and the id in a partition key.
pub fn parts(pk: &str) -> (&str, &str) {
    pk.split_once('#').unwrap_or_default()
}

/// The event id in an item's key.
pub fn id_of(item: &Item) -> &str {
    item.get("pk").and_then(|pk| pk.as_s().ok()).map_or("", |pk| parts(pk).1)
}

pub fn from_item<T: DeserializeOwned>(item: impl Into<serde_dynamo::Item>) -> Result<T, Error> {
    serde_dynamo::from_item(item).map_err(|cause| Error::unreadable("table item", cause))
}

/// What a conditional update found.
pub enum Updated {
    Done,
    /// The condition failed on this item.
    Refused(Item),
}

impl Inbox {
    /// `value` as an item, with its format version and expiry.
    pub(crate) fn item(&self, value: &impl Serialize) -> Item {
        let mut item: Item = serde_dynamo::to_item(value).expect("items are structs with string keys");
        item.insert("version".into(), number(VERSION));
        item.entry("expires_at".into()).or_insert_with(|| number(self.expiry()));
        item
    }

    pub async fn put(&self, value: &(impl Serialize + Sync)) -> Result<(), Error> {
        let put = self.aws.dynamodb().put_item().table_name(&self.table).set_item(Some(self.item(value)));
        put.send().await.map(drop).map_err(|error| Error::aws("DynamoDB PutItem", error))
    }

    /// Sets `assignments` (`a = :a, b = :b`), the version and the expiry if `condition` holds.
    pub async fn update(
        &self,
        key: &Key,
        assignments: &str,
        condition: &str,
        values: impl IntoIterator<Item = (&'static str, AttributeValue)>,
    ) -> Result<Updated, Error> {
        let update = self
            .aws
            .dynamodb()
            .update_item()
            .table_name(&self.table)
            .set_key(Some(key.attributes()))
            .update_expression(format!("SET version = :version, expires_at = :expires_at, {assignments}"))
            .condition_expression(condition)
            .return_values_on_condition_check_failure(ReturnValuesOnConditionCheckFailure::AllOld)
            .expression_attribute_values(":version", number(VERSION))
            .expression_attribute_values(":expires_at", number(self.expiry()));
        let update =
            values.into_iter().fold(update, |update, (name, value)| update.expression_attribute_values(name, value));
        match aliased(update, [assignments, condition]).send().await {
            Ok(_) => Ok(Updated::Done),
            Err(error) => match error.as_service_error() {
                Some(UpdateItemError::ConditionalCheckFailedException(refusal)) => {
                    Ok(Updated::Refused(refusal.item.clone().unwrap_or_default()))
                }
                _ => Err(Error::aws("DynamoDB UpdateItem", error)),
            },
        }
    }

    /// At most 25 notes, with different keys.
    pub(crate) async fn put_notes(&self, notes: impl Iterator<Item = Note>) -> Result<(), Error> {
        const OPERATION: &str = "DynamoDB BatchWriteItem";
        let puts = notes.flat_map(|note| PutRequest::builder().set_item(Some(self.item(&note))).build());
        let mut left: Vec<_> = puts.map(|put| WriteRequest::builder().put_request(put).build()).collect();
        for attempt in 0..BATCH_TRIES {
            if left.is_empty() {
                return Ok(());
            }
            if attempt > 0 {
                pause(attempt).await;
            }
            let write = self.aws.dynamodb().batch_write_item().request_items(&self.table, left);
            let reply = write.send().await.map_err(|error| Error::aws(OPERATION, error))?;
            left = reply.unprocessed_items.into_iter().flatten().flat_map(|(_, writes)| writes).collect();
        }
        if left.is_empty() { Ok(()) } else { Err(Error::Throttled { operation: OPERATION }) }
    }

    /// Those of `keys` that exist, in any order. A read that is not `consistent` costs half, and may miss a new item.
    pub async fn get_many(&self, keys: &[Key], consistent: bool) -> Result<Vec<Item>, Error> {
        const OPERATION: &str = "DynamoDB BatchGetItem";
        // DynamoDB refuses a batch that names a key twice.
        let keys: HashSet<_> = keys.iter().collect();
        let (mut left, mut items) = (keys.into_iter().map(Key::attributes).collect::<Vec<_>>(), Vec::new());
        let mut stalls = 0;
        while !left.is_empty() {
            let batch = left.split_off(left.len().saturating_sub(100));
            let asked = batch.len();
            let wanted = KeysAndAttributes::builder().set_keys(Some(batch)).consistent_read(consistent).build();
            let get = self.aws.dynamodb().batch_get_item().request_items(&self.table, wanted.expect("keys are set"));
            let reply = get.send().await.map_err(|error| Error::aws(OPERATION, error))?;
            items.extend(reply.responses.into_iter().flatten().flat_map(|(_, items)| items));
            let undone: Vec<_> = reply.unprocessed_keys.into_iter().flatten().flat_map(|(_, rest)| rest.keys).collect();
            // DynamoDB also cuts a reply short at 1 MB a partition, so large items take any number of rounds.
            stalls = if undone.len() < asked { 0 } else { stalls + 1 };
            match stalls {
                _ if undone.is_empty() => {}
                BATCH_TRIES => return Err(Error::Throttled { operation: OPERATION }),
                _ => pause(stalls).await,
            }
            left.extend(undone);
        }
        Ok(items)
    }

    /// Up to `limit` items under `prefix.pk` whose sort key is `prefix.sk` and then `from` or later, last first.
    pub async fn get_prefixed<T: DeserializeOwned>(
        &self,
        prefix: &Key,
        from: &str,
        limit: usize,
    ) -> Result<Vec<T>, Error> {
        let query = self
            .aws
            .dynamodb()
            .query()
            .table_name(&self.table)
            .consistent_read(true)
            .scan_index_forward(false)
            .limit(limit.clamp(1, 100) as i32)
            .key_condition_expression("pk = :pk AND sk BETWEEN :first AND :last")
            .expression_attribute_values(":pk", text(&prefix.pk))
            .expression_attribute_values(":first", text(format!("{}{from}", prefix.sk)))
            .expression_attribute_values(":last", text(format!("{}~", prefix.sk)));
        let (mut items, mut found) = (query.into_paginator().items().send(), Vec::new());
        while found.len() < limit
            && let Some(item) = items.try_next().await.map_err(|error| Error::aws("DynamoDB Query", error))?
        {
            found.push(from_item(item)?);
        }
        Ok(found)
    }

    pub(crate) async fn delete(&self, key: &Key) -> Result<(), Error> {
        let delete = self.aws.dynamodb().delete_item().table_name(&self.table).set_key(Some(key.attributes()));
        delete.send().await.map(drop).map_err(|error| Error::aws("DynamoDB DeleteItem", error))
    }
}

/// Declares each `#name` in the expressions. DynamoDB reserves hundreds of plain words, `status` and `at` among them.
fn aliased(update: UpdateItemFluentBuilder, expressions: [&str; 2]) -> UpdateItemFluentBuilder {
    let words = expressions.into_iter().flat_map(|expression| expression.split([' ', '(', ')', ',']));
    words
        .filter_map(|word| Some((word, word.strip_prefix('#')?)))
        .fold(update, |update, (alias, name)| update.expression_attribute_names(alias, name))
}
