//! What Lambda's SQS and stream triggers send and expect back.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::log::Line;
use crate::{Aws, Error};

/// The longest that a message can be put off. SQS allows 12 hours from the receive, some of which have passed.
pub const MAX_DELAY: Duration = Duration::from_secs(42_000);

/// One invocation's records.
#[derive(Deserialize)]
pub struct Batch<R> {
    /// In the order in which Lambda read them.
    #[serde(rename = "Records")]
    pub records: Vec<R>,
}

/// One message from a queue.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SqsRecord {
    /// Names the message in [`Failures`].
    pub message_id: String,
    receipt_handle: String,
    /// The message's text.
    pub body: String,
    /// The queue that it came from.
    #[serde(rename = "eventSourceARN")]
    pub queue_arn: String,
    attributes: Attributes,
}

#[derive(Deserialize)]
struct Attributes {
    #[serde(rename = "ApproximateReceiveCount")]
    receive_count: String,
    #[serde(rename = "SentTimestamp", default)]
    sent_at: String,
}

impl SqsRecord {
    /// How many times the message has been received, this time included.
    pub fn receives(&self) -> u32 {
        self.attributes.receive_count.parse().unwrap_or(1)
    }

    /// Seconds since it was sent. SQS's own age metric leaves out a message that has been received three times.
    pub fn age_secs(&self) -> i64 {
        self.attributes.sent_at.parse().map_or(0, |sent_ms: i64| jiff::Timestamp::now().as_second() - sent_ms / 1000)
    }
}

/// The records to try again, collected from their ids. Lambda deletes the rest.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Failures {
    batch_item_failures: Vec<Failure>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Failure {
    item_identifier: String,
}

impl FromIterator<String> for Failures {
    fn from_iter<I: IntoIterator<Item = String>>(ids: I) -> Self {
        Self { batch_item_failures: ids.into_iter().map(|item_identifier| Failure { item_identifier }).collect() }
    }
}

impl Aws {
    /// Brings the message back after `delay`. If this fails, it comes back after the queue's own timeout.
    pub async fn retry_in(&self, queue_url: &str, record: &SqsRecord, delay: Duration) {
        let seconds = delay.min(MAX_DELAY).as_secs_f64().ceil() as i32;
        let change = self.sqs().change_message_visibility().queue_url(queue_url);
        if let Err(error) = change.receipt_handle(&record.receipt_handle).visibility_timeout(seconds).send().await {
            Line::new("backoff_not_set").cause(Error::aws("SQS ChangeMessageVisibility", error)).print();
        }
    }
}
