//! Keys, and the reads and writes that every kind of item shares. None of this leaves the crate.

use std::collections::{HashMap, HashSet};

use aws_sdk_dynamodb::operation::put_item::PutItemError;
use aws_sdk_dynamodb::operation::update_item::UpdateItemError;
pub(crate) use aws_sdk_dynamodb::types::AttributeValue;
use aws_sdk_dynamodb::types::ReturnValuesOnConditionCheckFailure::AllOld;
use aws_sdk_dynamodb::types::{KeysAndAttributes, PutRequest, ReturnValue, WriteRequest};
use futures_util::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use platform::Error;
use platform::retry::pause;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Inbox, VERSION};

pub(crate) type Item = HashMap<String, AttributeValue>;

/// The condition of a put that must not replace anything.
pub(crate) const IS_NEW: &str = "attribute_not_exists(pk)";

/// DynamoDB may leave part of a batch undone; the rest is tried this many times.
const BATCH_TRIES: u32 = 8;
/// DynamoDB's limit on the keys of one read.
pub(crate) const KEYS_A_READ: usize = 100;
/// DynamoDB's limit on the items of one write.
pub(crate) const ITEMS_A_WRITE: usize = 25;
const READS_AT_ONCE: usize = 16;

/// Whether a read must see the latest writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Read {
    /// It must.
    Consistent,
    /// It may miss a write of the last moment, and costs half.
    Eventual,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Key {
    pub(crate) pk: String,
    pub(crate) sk: String,
}

impl Key {
    pub(crate) fn new(endpoint: &str, id: &str, sk: impl Into<String>) -> Self {
        Self { pk: format!("{endpoint}#{id}"), sk: sk.into() }
    }

    /// An item about the endpoint itself. No event has an empty id.
    pub(crate) fn of_endpoint(endpoint: &str, sk: impl Into<String>) -> Self {
        Self::new(endpoint, "", sk)
    }

    pub(crate) fn in_replay(self, replay_id: Option<&str>) -> Self {
        match replay_id {
            Some(replay_id) => Self { sk: format!("{}#{replay_id}", self.sk), ..self },
            None => self,
        }
    }

    pub(crate) fn replay_id(&self) -> Option<&str> {
        Some(self.sk.split_once('#')?.1)
    }

    pub(crate) fn of(item: &Item) -> Self {
        let part = |name| text_in(item, name).unwrap_or_default().to_owned();
        Self { pk: part("pk"), sk: part("sk") }
    }

    pub(crate) fn endpoint(&self) -> &str {
        self.pk.split_once('#').unwrap_or_default().0
    }

    pub(crate) fn id(&self) -> &str {
        self.pk.split_once('#').unwrap_or_default().1
    }

    fn attributes(&self) -> Item {
        HashMap::from([("pk".into(), text(&self.pk)), ("sk".into(), text(&self.sk))])
    }
}

pub(crate) fn text(value: impl Into<String>) -> AttributeValue {
    AttributeValue::S(value.into())
}

pub(crate) fn number(value: impl ToString) -> AttributeValue {
    AttributeValue::N(value.to_string())
}

pub(crate) fn text_in<'a>(item: &'a Item, name: &str) -> Option<&'a str> {
    Some(item.get(name)?.as_s().ok()?)
}

pub(crate) fn number_in(item: &Item, name: &str) -> Option<i128> {
    item.get(name)?.as_n().ok()?.parse().ok()
}

pub(crate) fn from_item<T: DeserializeOwned>(item: impl Into<serde_dynamo::Item>) -> Result<T, Error> {
    serde_dynamo::from_item(item).map_err(|cause| Error::unreadable("table item", cause))
}

/// How a conditional write ended.
pub(crate) enum Write {
    Done,
    /// The condition failed on this item.
    Refused(Item),
}

/// How a conditional update ended, with the item as it found it.
pub(crate) enum Swap {
    Replaced(Item),
    Refused(Item),
}

/// A change to one item. DynamoDB reserves hundreds of plain words, `status` and `at` among them: write those `#status`.
pub(crate) struct Update<'a> {
    /// Such as `a = :a, b = :b`, perhaps followed by `REMOVE c`. The version and the expiry are set too.
    pub(crate) set: &'a str,
    pub(crate) only_if: Option<&'a str>,
    pub(crate) values: Vec<(&'a str, AttributeValue)>,
}

impl Inbox {
    /// `value` as an item, with its format version and expiry.
    pub(crate) fn item(&self, value: &impl Serialize) -> Item {
        let mut item: Item = serde_dynamo::to_item(value).expect("items are structs with string keys");
        item.insert("version".into(), number(VERSION));
        item.entry("expires_at".into()).or_insert_with(|| self.expiry());
        item
    }

    /// The `expires_at` of an item written now.
    fn expiry(&self) -> AttributeValue {
        number((Timestamp::now() + self.retention).as_second())
    }

    pub(crate) async fn put(&self, item: Item) -> Result<(), Error> {
        let put = self.aws.dynamodb().put_item().table_name(&self.table).set_item(Some(item));
        put.send().await.map(drop).map_err(|error| Error::aws("DynamoDB PutItem", error))
    }

    pub(crate) async fn put_if_new(&self, item: Item) -> Result<Write, Error> {
        let put = self.aws.dynamodb().put_item().table_name(&self.table).set_item(Some(item));
        let put = put.condition_expression(IS_NEW).return_values_on_condition_check_failure(AllOld);
        let Err(error) = put.send().await else { return Ok(Write::Done) };
        match error.as_service_error() {
            Some(PutItemError::ConditionalCheckFailedException(refusal)) => {
                Ok(Write::Refused(refusal.item.clone().unwrap_or_default()))
            }
            _ => Err(Error::aws("DynamoDB PutItem", error)),
        }
    }

    pub(crate) async fn update(&self, key: &Key, change: Update<'_>) -> Result<Write, Error> {
        Ok(match self.swap(key, change, ReturnValue::None).await? {
            Swap::Replaced(_) => Write::Done,
            Swap::Refused(item) => Write::Refused(item),
        })
    }

    /// Like [`Inbox::update`], but also gives the item as it was before the change.
    pub(crate) async fn update_and_read(&self, key: &Key, change: Update<'_>) -> Result<Swap, Error> {
        self.swap(key, change, ReturnValue::AllOld).await
    }

    async fn swap(&self, key: &Key, change: Update<'_>, wanted: ReturnValue) -> Result<Swap, Error> {
        let mut update = self
            .aws
            .dynamodb()
            .update_item()
            .table_name(&self.table)
            .set_key(Some(key.attributes()))
            .update_expression(format!("SET version = :version, expires_at = :expires_at, {}", change.set))
            .set_condition_expression(change.only_if.map(String::from))
            .return_values(wanted)
            .return_values_on_condition_check_failure(AllOld)
            .expression_attribute_values(":version", number(VERSION))
            .expression_attribute_values(":expires_at", self.expiry());
        for (name, value) in change.values {
            update = update.expression_attribute_values(name, value);
        }
        let expressions = [change.set, change.only_if.unwrap_or_default()];
        for word in expressions.iter().flat_map(|expression| expression.split([' ', '(', ')', ','])) {
            if let Some(name) = word.strip_prefix('#') {
                update = update.expression_attribute_names(word, name);
            }
        }
        let error = match update.send().await {
            Ok(reply) => return Ok(Swap::Replaced(reply.attributes.unwrap_or_default())),
            Err(error) => error,
        };
        match error.as_service_error() {
            Some(UpdateItemError::ConditionalCheckFailedException(refusal)) => {
                Ok(Swap::Refused(refusal.item.clone().unwrap_or_default()))
            }
            _ => Err(Error::aws("DynamoDB UpdateItem", error)),
        }
    }

    /// At most [`ITEMS_A_WRITE`] items, with different keys.
    pub(crate) async fn put_many(&self, items: Vec<Item>) -> Result<(), Error> {
        const OPERATION: &str = "DynamoDB BatchWriteItem";
        let puts = items.into_iter().flat_map(|item| PutRequest::builder().set_item(Some(item)).build());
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

    pub(crate) async fn get<T: DeserializeOwned>(&self, key: Key) -> Result<Option<T>, Error> {
        self.get_many([key], Read::Consistent).await?.into_values().next().map(from_item).transpose()
    }

    /// Those of `keys` that exist.
    pub(crate) async fn get_many(
        &self,
        keys: impl IntoIterator<Item = Key>,
        read: Read,
    ) -> Result<HashMap<Key, Item>, Error> {
        // DynamoDB refuses a batch that names a key twice.
        let keys: HashSet<_> = keys.into_iter().collect();
        let keys: Vec<_> = keys.iter().map(Key::attributes).collect();
        let reads: Vec<_> = keys.chunks(KEYS_A_READ).map(|some| self.get_batch(some.to_vec(), read)).collect();
        let items = stream::iter(reads).buffer_unordered(READS_AT_ONCE).try_concat().await?;
        Ok(items.into_iter().map(|item| (Key::of(&item), item)).collect())
    }

    async fn get_batch(&self, mut left: Vec<Item>, read: Read) -> Result<Vec<Item>, Error> {
        const OPERATION: &str = "DynamoDB BatchGetItem";
        let (mut items, mut stalls) = (Vec::new(), 0);
        loop {
            let asked = left.len();
            let wanted = KeysAndAttributes::builder().set_keys(Some(left)).consistent_read(read == Read::Consistent);
            let wanted = wanted.build().expect("keys are set");
            let get = self.aws.dynamodb().batch_get_item().request_items(&self.table, wanted);
            let reply = get.send().await.map_err(|error| Error::aws(OPERATION, error))?;
            items.extend(reply.responses.into_iter().flatten().flat_map(|(_, items)| items));
            left = reply.unprocessed_keys.into_iter().flatten().flat_map(|(_, rest)| rest.keys).collect();
            if left.is_empty() {
                return Ok(items);
            }
            // DynamoDB also cuts a reply short at 1 MB a partition, so large items take any number of rounds. Only a
            // round that gets nothing counts against the limit.
            stalls = if left.len() < asked { 0 } else { stalls + 1 };
            if stalls == BATCH_TRIES {
                return Err(Error::Throttled { operation: OPERATION });
            }
            pause(stalls).await;
        }
    }

    /// Up to `limit` items under `prefix.pk` whose sort key is `prefix.sk` and then `from` or later, last first.
    pub(crate) async fn get_prefixed(&self, prefix: &Key, from: &str, limit: usize) -> Result<Vec<Item>, Error> {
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
            .expression_attribute_values(":last", text(format!("{}{}", prefix.sk, char::MAX)));
        let (mut items, mut found) = (query.into_paginator().items().send(), Vec::new());
        while found.len() < limit
            && let Some(item) = items.try_next().await.map_err(|error| Error::aws("DynamoDB Query", error))?
        {
            found.push(item);
        }
        Ok(found)
    }

    pub(crate) async fn delete(&self, key: &Key) -> Result<(), Error> {
        let delete = self.aws.dynamodb().delete_item().table_name(&self.table).set_key(Some(key.attributes()));
        delete.send().await.map(drop).map_err(|error| Error::aws("DynamoDB DeleteItem", error))
    }
}

/// A time that an item holds as Unix milliseconds.
pub(crate) use jiff::fmt::serde::timestamp::millisecond::required as milliseconds;
