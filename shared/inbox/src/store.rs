//! The conditional put that is dedupe, archive and outbox at once.

use aws_sdk_dynamodb::operation::transact_write_items::TransactWriteItemsError;
use aws_sdk_dynamodb::types::{Put, ReturnValuesOnConditionCheckFailure, TransactWriteItem};
use serde::Serialize;
use tokio::time::Instant;

use crate::item::ItemBody;
use crate::pending::Marker;
use crate::table::{Item, Key, MARKER, number};
use crate::{Body, Error, Inbox, Message, Pending, pause};

const IS_NEW: &str = "attribute_not_exists(pk)";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Stored,
    Duplicate,
}

#[derive(Serialize)]
struct MarkerItem<'a> {
    #[serde(flatten)]
    key: Key,
    arrived_at: i64,
    event_id: &'a str,
}

impl Inbox {
    /// Stores the event unless it is there already. The table gets half of the time that is left when its turn comes,
    /// so that the caller can still spill. A body that has reached S3 is replaced by its address.
    pub async fn store(&self, pending: &mut Pending, deadline: Instant) -> Result<Outcome, Error> {
        let message = &mut pending.message;
        let body = match ItemBody::pack(&message.body) {
            Some(body) => body,
            None => {
                let bytes = message.body.inline().unwrap_or_default().to_vec();
                // Boxed, like every rare path: its state would otherwise be copied about on each request.
                let upload = Box::pin(self.upload(&message.endpoint, &message.id, bytes));
                let object = Error::by(part_way(deadline, 3), "S3 PutObject", upload).await?;
                message.body = Body::S3(object.clone());
                ItemBody::S3(object)
            }
        };
        let item = self.event_item(pending, body);
        let write = async {
            match &pending.marker {
                None => self.put_if_new(item).await,
                Some(marker) => Box::pin(self.put_with_marker(item, marker, &mut pending.message)).await,
            }
        };
        Error::by(part_way(deadline, 2), "the write to DynamoDB", write).await
    }

    async fn put_if_new(&self, item: Item) -> Result<Outcome, Error> {
        let put = self.aws.dynamodb().put_item().table_name(&self.table).set_item(Some(item));
        match put.condition_expression(IS_NEW).send().await.map_err(|error| Error::aws("DynamoDB PutItem", error)) {
            Ok(_) => Ok(Outcome::Stored),
            Err(error) if error.is("ConditionalCheckFailedException") => Ok(Outcome::Duplicate),
            Err(error) => Err(error),
        }
    }

    /// A duplicate takes the id that the first copy was given.
    async fn put_with_marker(&self, item: Item, marker: &Marker, message: &mut Message) -> Result<Outcome, Error> {
        let Marker { digest, window_secs } = marker;
        let (arrived_at, window) = (message.received_at.as_millisecond(), i64::from(*window_secs) * 1000);
        let marker = MarkerItem { key: Key::new(&message.endpoint, digest, MARKER), arrived_at, event_id: &message.id };
        let put = |item| Put::builder().table_name(&self.table).set_item(Some(item));
        let puts = [
            // Both ways, since a spilled event can be stored after one that arrived later.
            put(self.item(&marker))
                .condition_expression(format!("{IS_NEW} OR arrived_at < :from OR arrived_at > :until"))
                .expression_attribute_values(":from", number(arrived_at - window))
                .expression_attribute_values(":until", number(arrived_at + window))
                .return_values_on_condition_check_failure(ReturnValuesOnConditionCheckFailure::AllOld),
            put(item).condition_expression(IS_NEW),
        ];
        let writes = puts.map(|put| TransactWriteItem::builder().put(put.build().expect("has an item")).build());

        let mut attempt = 0;
        loop {
            let transaction = self.aws.dynamodb().transact_write_items().set_transact_items(Some(writes.to_vec()));
            let Err(error) = transaction.send().await else { return Ok(Outcome::Stored) };
            let reasons = match error.as_service_error() {
                Some(TransactWriteItemsError::TransactionCanceledException(cancel)) => cancel.cancellation_reasons(),
                _ => &[],
            };
            let because = |code| reasons.iter().find(|reason| reason.code() == Some(code));
            if let Some(refusal) = because("ConditionalCheckFailed") {
                if let Some(first) = refusal.item().and_then(|marker| marker.get("event_id")?.as_s().ok()) {
                    message.id.clone_from(first);
                }
                return Ok(Outcome::Duplicate);
            }
            // Another copy is being written. That one may yet fail, so a conflict is not a duplicate.
            if because("TransactionConflict").is_none() {
                return Err(Error::aws("DynamoDB TransactWriteItems", error));
            }
            pause(attempt).await;
            attempt += 1;
        }
    }
}

/// The moment when so many quarters of the time until `deadline` have passed.
fn part_way(deadline: Instant, quarters: u32) -> Instant {
    let now = Instant::now();
    now + deadline.saturating_duration_since(now) * quarters / 4
}
