//! The conditional put that is dedupe, archive and outbox at once.

use aws_sdk_dynamodb::operation::transact_write_items::TransactWriteItemsError;
use aws_sdk_dynamodb::types::ReturnValuesOnConditionCheckFailure::AllOld;
use aws_sdk_dynamodb::types::{Put, TransactWriteItem};
use futures_util::{StreamExt, stream};
use platform::Error;
use platform::log::Line;
use platform::retry::pause;
use serde::Serialize;

use crate::item::ItemBody;
use crate::pending::Marker;
use crate::place::{Next, Place};
use crate::table::{IS_NEW, Item, Key, Write, number, number_in, text_in};
use crate::{Inbox, Kept, Outcome, Pending, Stored};

pub(crate) const PUTS_AT_ONCE: usize = 20;

/// How far the storing of several events got.
#[derive(Default)]
pub struct Progress {
    /// One for each event that the table now has.
    pub kept: Vec<Kept>,
    /// Why it does not have them all.
    pub failure: Option<Error>,
}

impl Progress {
    /// How many events had this outcome.
    pub fn count(&self, outcome: Outcome) -> usize {
        self.kept.iter().filter(|kept| kept.outcome == outcome).count()
    }

    /// Adds the metrics for variants to a log line.
    pub fn with_metrics(&self, line: Line) -> Line {
        let dropped = self.count(Outcome::VariantDropped);
        line.count("Variants", self.count(Outcome::Variant) + dropped).count("VariantsDropped", dropped)
    }
}

#[derive(Serialize)]
struct MarkerItem<'a> {
    #[serde(flatten)]
    key: Key,
    arrived_at: i64,
    event_id: &'a str,
}

impl Marker {
    pub(crate) fn key(&self, endpoint: &str) -> Key {
        Key::new(endpoint, &self.digest, "marker")
    }

    /// The first and last arrival, in Unix milliseconds, of a copy that makes `pending` a duplicate. It reaches both
    /// ways, since a spilled event can be stored after one that arrived later.
    fn window(&self, pending: &Pending) -> (i64, i64) {
        let (arrived_at, length) = (pending.message.received_at.as_millisecond(), i64::from(self.window_secs) * 1000);
        (arrived_at - length, arrived_at + length)
    }

    /// The event that `pending` is a duplicate of, if `found` is the marker of a copy within the window.
    pub(crate) fn duplicate(&self, pending: &Pending, found: &Item) -> Option<Kept> {
        let (from, until) = self.window(pending);
        if !(i128::from(from)..=i128::from(until)).contains(&number_in(found, "arrived_at")?) {
            return None;
        }
        Some(Kept { outcome: Outcome::Duplicate, id: text_in(found, "event_id")?.to_owned() })
    }
}

impl Inbox {
    /// Stores the events of one request. Each gets its turn, even after another has failed.
    pub async fn store(&self, events: &[Pending]) -> Progress {
        let mut progress = Progress::default();
        let puts: Vec<_> = events.iter().map(|event| (event, Place::first(event))).collect();
        let mut results = stream::iter(puts).map(|(event, place)| self.store_at(event, place)).buffered(PUTS_AT_ONCE);
        while let Some(result) = results.next().await {
            match result {
                Ok(kept) => progress.kept.push(kept),
                Err(error) => progress.failure = Some(error),
            }
        }
        progress
    }

    /// Puts the event in the first free place from `place` on, unless it meets its own content on the way. A new event
    /// and an ordinary retry each take one call.
    pub(crate) async fn store_at(&self, pending: &Pending, mut place: Place) -> Result<Kept, Error> {
        let body = self.item_body(pending).await?;
        if let Some(marker) = &pending.dedupe.marker {
            return Box::pin(self.store_with_marker(pending, marker, body)).await;
        }
        loop {
            let holder = match self.put_if_new(self.event_item(pending, &place, body.clone())).await? {
                Write::Done => return Ok(place.filled()),
                Write::Refused(holder) => Stored::from_item(holder).ok(),
            };
            match place.taken_by(holder.as_ref(), pending) {
                Next::Try(next) => place = next,
                Next::Stop(kept) => {
                    if kept.outcome == Outcome::VariantDropped {
                        Box::pin(self.count_dropped_variant(&pending.message.endpoint, &kept.id)).await?;
                    }
                    if holder.is_some_and(|holder| holder.erased_at.is_some()) {
                        Box::pin(self.take_back(&body)).await?;
                    }
                    return Ok(kept);
                }
            }
        }
    }

    /// A large body goes to S3 before the put. If the put shows that nothing will point at it, it must not stay there,
    /// where no erasure would find it.
    async fn take_back(&self, body: &ItemBody) -> Result<(), Error> {
        if let ItemBody::S3(object) = body { self.empty_object(&object.key).await } else { Ok(()) }
    }

    /// An event with no id is written together with a marker, whose key is the digest of its content.
    async fn store_with_marker(&self, pending: &Pending, marker: &Marker, body: ItemBody) -> Result<Kept, Error> {
        let (message, place) = (&pending.message, Place::first(pending));
        let (from, until) = marker.window(pending);
        let marker_item = MarkerItem {
            key: marker.key(&message.endpoint),
            arrived_at: message.received_at.as_millisecond(),
            event_id: &message.id,
        };
        let put = |item| Put::builder().table_name(&self.table).set_item(Some(item));
        let puts = [
            put(self.item(&marker_item))
                .condition_expression(format!("{IS_NEW} OR arrived_at < :from OR arrived_at > :until"))
                .expression_attribute_values(":from", number(from))
                .expression_attribute_values(":until", number(until))
                .return_values_on_condition_check_failure(AllOld),
            put(self.event_item(pending, &place, body.clone())).condition_expression(IS_NEW),
        ];
        let writes = puts.map(|put| TransactWriteItem::builder().put(put.build().expect("has an item")).build());

        let mut attempt = 0;
        loop {
            let transaction = self.aws.dynamodb().transact_write_items().set_transact_items(Some(writes.to_vec()));
            let Err(error) = transaction.send().await else { return Ok(place.filled()) };
            let reasons = match error.as_service_error() {
                Some(TransactWriteItemsError::TransactionCanceledException(cancel)) => cancel.cancellation_reasons(),
                _ => &[],
            };
            let because = |code| reasons.iter().find(|reason| reason.code() == Some(code));
            if let Some(refusal) = because("ConditionalCheckFailed") {
                // The second reason is the event's. If its put would have passed, this copy is not in the table.
                if reasons.get(1).is_some_and(|reason| reason.code() == Some("None")) {
                    self.take_back(&body).await?;
                }
                // A duplicate takes the id that the first copy was given.
                let first = refusal.item().and_then(|found| text_in(found, "event_id"));
                return Ok(Kept { outcome: Outcome::Duplicate, id: first.unwrap_or(&message.id).to_owned() });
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
