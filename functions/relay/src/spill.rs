//! Spilled events to the table. The message is their only copy, so it is retried until all are stored.

use std::time::Duration;

use futures_util::{StreamExt, stream};
use inbox::batch::{SqsRecord, backoff};
use inbox::log::Line;
use inbox::{Error, Outcome};
use tokio::time::Instant;

use crate::Relay;

const MESSAGES_AT_ONCE: usize = 5;
const PUTS_AT_ONCE: usize = 20;

impl Relay {
    /// Gives the ids of the messages to try again.
    pub async fn store_spilled(&self, records: Vec<SqsRecord>, deadline: Instant) -> Vec<String> {
        let results = stream::iter(records).map(async |record| {
            let error = self.store(&record, deadline).await.err()?;
            let line = Line::new("still_spilled").with("queue", &record.queue_arn).cause(error);
            line.metric("SpillAgeSeconds", record.age_secs()).print();
            if let Ok(name) = self.queues.name_in(&record.queue_arn) {
                let delay = backoff(record.receives(), Duration::from_secs(2), Duration::from_mins(5));
                self.inbox.retry_in(&self.queues.main(name), &record, delay).await;
            }
            Some(record.message_id)
        });
        results.buffer_unordered(MESSAGES_AT_ONCE).filter_map(std::future::ready).collect().await
    }

    async fn store(&self, record: &SqsRecord, deadline: Instant) -> Result<(), Error> {
        let endpoint = self.queues.name_in(&record.queue_arn)?.strip_suffix("-spill");
        let endpoint = endpoint.ok_or_else(|| Error::unreadable("message", "it is not from a spill queue"))?;
        let events = self.inbox.unspill(endpoint, &record.body).await?;
        let puts = stream::iter(events).map(async |mut event| self.inbox.store(&mut event, deadline).await);
        // Every event gets its turn before an error counts, or one that is refused would hold up those behind it.
        let results: Vec<_> = puts.buffer_unordered(PUTS_AT_ONCE).collect().await;
        let outcomes = results.into_iter().collect::<Result<Vec<_>, _>>()?;
        let stored = outcomes.iter().filter(|&&outcome| outcome == Outcome::Stored).count();
        Line::new("unspilled")
            .endpoint(endpoint)
            .with("events", stored)
            .with("duplicates", outcomes.len() - stored)
            .print();
        Ok(())
    }
}
