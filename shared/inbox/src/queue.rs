//! A stack's queues, and sending to them in batches.

use std::ops::Range;
use std::time::Duration;

use aws_sdk_sqs::types::SendMessageBatchRequestEntry;
use futures_util::future::join_all;
use platform::{Error, env};

use crate::Inbox;
use crate::message::MAX_MESSAGE_BYTES;

/// How long any of a stack's queues keeps a message.
pub const QUEUE_RETENTION: Duration = Duration::from_hours(14 * 24);

const MAX_BATCH_ENTRIES: usize = 10;

/// Names a stack's queues: this prefix, then a [route's id](crate::route_id), then `-dead` for its dead letters.
#[derive(Clone)]
pub struct Queues(pub String);

impl Queues {
    /// The queues that a function's environment names.
    pub fn from_env() -> Result<Self, Error> {
        env::required("WEBHOOK_QUEUE_URL_PREFIX").map(Self)
    }

    /// The URL of the queue that a route's consumer reads.
    pub fn main(&self, route_id: &str) -> String {
        format!("{}{route_id}", self.0)
    }

    /// The URL of its dead-letter queue.
    pub fn dead(&self, route_id: &str) -> String {
        self.main(route_id) + "-dead"
    }

    /// The URL of an endpoint's spill queue.
    pub fn spill(&self, endpoint: &str) -> String {
        format!("{}{endpoint}-spill", self.0)
    }

    /// What follows the prefix in the name of the queue with this ARN.
    pub fn name_in<'a>(&self, arn: &'a str) -> Result<&'a str, Error> {
        let name = arn.rsplit(':').next().zip(self.0.rsplit('/').next());
        name.and_then(|(name, stack)| name.strip_prefix(stack))
            .ok_or_else(|| Error::setting("WEBHOOK_QUEUE_URL_PREFIX", format!("{arn} is not one of its queues")))
    }
}

impl Inbox {
    /// Sends one message as it is.
    pub async fn send(&self, queue_url: &str, text: String) -> Result<(), Error> {
        let send = self.aws.sqs().send_message().queue_url(queue_url).message_body(text);
        send.send().await.map(drop).map_err(|error| Error::aws("SQS SendMessage", error))
    }

    /// Sends messages as they are, and marks nothing. The results are in the order of `texts`.
    pub async fn resend(&self, queue_url: &str, texts: &[String]) -> Vec<Result<(), Error>> {
        let ranges = batches(texts.iter().map(String::len));
        join_all(ranges.into_iter().map(|range| self.send_batch(queue_url, texts[range].to_vec()))).await.concat()
    }

    pub(crate) async fn send_batch(&self, queue_url: &str, texts: Vec<String>) -> Vec<Result<(), Error>> {
        let count = texts.len();
        let entries = texts.into_iter().enumerate().flat_map(|(index, text)| {
            SendMessageBatchRequestEntry::builder().id(index.to_string()).message_body(text).build()
        });
        let send = self.aws.sqs().send_message_batch().queue_url(queue_url).set_entries(Some(entries.collect()));
        let reply = match send.send().await {
            Ok(reply) => reply,
            Err(error) => return vec![Err(Error::aws("SQS SendMessageBatch", error)); count],
        };
        let result = |id: String| {
            if reply.successful().iter().any(|entry| entry.id() == id) {
                return Ok(());
            }
            let failure = reply.failed().iter().find(|entry| entry.id() == id);
            let (code, permanent) = failure.map_or(("no answer", false), |entry| (entry.code(), entry.sender_fault()));
            Err(Error::NotQueued { code: code.to_owned(), permanent })
        };
        (0..count).map(|index| result(index.to_string())).collect()
    }
}

/// Splits messages of these sizes into runs that SQS takes as one batch.
pub(crate) fn batches(sizes: impl Iterator<Item = usize>) -> Vec<Range<usize>> {
    let (mut batches, mut bytes) = (Vec::<Range<usize>>::new(), 0);
    for (index, size) in sizes.enumerate() {
        bytes += size;
        match batches.last_mut() {
            Some(last) if last.len() < MAX_BATCH_ENTRIES && bytes <= MAX_MESSAGE_BYTES => last.end += 1,
            _ => {
                batches.push(index..index + 1);
                bytes = size;
            }
        }
    }
    batches
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_holds_ten_entries_or_one_mebibyte() {
        let of = |sizes: &[usize]| batches(sizes.iter().copied());
        assert_eq!(of(&[]), []);
        assert_eq!(of(&[1; 21]), [0..10, 10..20, 20..21]);
        assert_eq!(of(&[1 << 19, 1 << 19, 1, 1 << 20, 1]), [0..2, 2..3, 3..4, 4..5]);
    }
}
