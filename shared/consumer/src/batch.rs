//! One SQS batch. Only a finished outcome acknowledges a message.

use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use inbox::batch::{self, Batch, Failures, SqsRecord, backoff};
use inbox::{Body, Error, Message};
use jiff::Timestamp;
use lambda_runtime::LambdaEvent;
use tokio::time::{Instant, timeout_at};

use crate::claim::{self, Claim, Lease};
use crate::subject::Hold;
use crate::{Consumer, Event, Failure, Line, isolate};

pub const MAX_TRIES: u32 = 20;
pub const RETRY_BASE: Duration = Duration::from_secs(10);
const RETRY_CAP: Duration = Duration::from_hours(4);
/// A lease outlasts its invocation by this much, for the sake of clocks that differ.
const LEASE_MARGIN: Duration = Duration::from_secs(2);
/// The end of an invocation is kept for recording outcomes.
const WIND_DOWN: Duration = Duration::from_secs(5);

struct Schedule {
    handlers_end: Instant,
    batch_ends: Instant,
    lease_ends: Timestamp,
}

impl Consumer {
    pub async fn handle(&self, event: LambdaEvent<Batch<SqsRecord>>) -> Failures {
        let deadline = batch::deadline(event.context.deadline());
        let left = deadline - Instant::now();
        let wind_down = WIND_DOWN.min(left / 3);
        let schedule = Schedule {
            handlers_end: deadline - wind_down,
            batch_ends: deadline - wind_down / 5,
            lease_ends: Timestamp::now() + left + LEASE_MARGIN,
        };
        let settled = stream::iter(event.payload.records).enumerate().map(async |(index, record)| {
            // The first wave always starts, or a function with a short timeout would never run anything.
            let has_time = index < self.concurrency || Instant::now() + self.handler_timeout <= schedule.handlers_end;
            let acknowledged = timeout_at(schedule.batch_ends, self.settle(&record, has_time, &schedule)).await;
            (acknowledged != Ok(true)).then_some(record.message_id)
        });
        settled
            .buffer_unordered(self.concurrency)
            .filter_map(std::future::ready)
            .collect::<Vec<_>>()
            .await
            .into_iter()
            .collect()
    }

    /// Logs one line, and says whether to acknowledge the message.
    async fn settle(&self, record: &SqsRecord, has_time: bool, schedule: &Schedule) -> bool {
        let started = Instant::now();
        let mut digest = None;
        let mut message = Message::decode(&record.body);
        let result = match &mut message {
            Ok(message) if has_time => self.process(message, record.receives(), schedule, &mut digest).await,
            Ok(_) => Err(Failure::retry("too little of the invocation was left to start it")),
            Err(error) => Err(error.clone().into()),
        };
        let (acknowledged, mut line) = match result {
            Ok(outcome) => (true, Line::new(outcome)),
            Err(failure) => self.put_off(record, failure).await,
        };
        line = match &message {
            Ok(message) => line.event(message),
            Err(_) => line.with("message_id", &record.message_id),
        };
        line.with("body_sha256", digest).with("receives", record.receives()).took(started.elapsed()).print();
        acknowledged
    }

    async fn process(
        &self,
        message: &mut Message,
        receives: u32,
        schedule: &Schedule,
        digest: &mut Option<String>,
    ) -> Result<&'static str, Failure> {
        let lease = Lease::new(schedule.lease_ends);
        match claim::take(&self.inbox, message, &lease).await? {
            Claim::Ours => {}
            Claim::Done => return Ok("already_done"),
            Claim::Taken(left) => return Err(Failure::retry_after(left, "another worker has the event")),
        }
        let hold = Arc::new(Hold::new(&self.inbox, message, &lease));
        let until = schedule.handlers_end.min(Instant::now() + self.handler_timeout);

        let body = std::mem::replace(&mut message.body, Body::Binary(Vec::new()));
        let ended = match Error::by(until, "fetching the body", self.inbox.body(body)).await {
            Ok(body) => {
                *digest = Some(hex::encode(&verify::algorithm::sha256(&[body.as_slice().into()])[..8]));
                isolate::run(self.handler.clone(), Event { message: message.clone(), body, hold: hold.clone() }, until)
                    .await
            }
            Err(error) => Some(Err(error.into())),
        };

        let stopped = ended.is_some();
        let result = match ended {
            // The subject first: once the event is done, nothing would advance it again.
            Some(result) => {
                let released = hold.release(result.is_ok()).await;
                // The queue would dead-letter it too, but hours later, and the claim would still promise a retry.
                result.and(released).map_err(|failure| match receives < self.max_tries {
                    true => failure,
                    false => Failure::never_retry(failure.cause),
                })
            }
            None => Err(Failure::retry_after(lease.remaining(), "the handler blocks its thread and cannot be stopped")),
        };
        let recorded = claim::finish(&self.inbox, message, &lease, &result, stopped).await;
        result.and(recorded).map(|()| if hold.is_superseded() { "superseded" } else { "handled" })
    }

    /// Schedules a retry, or moves the message to the dead-letter queue and then lets it be acknowledged.
    async fn put_off(&self, record: &SqsRecord, failure: Failure) -> (bool, Line) {
        let Failure { mut cause, retry_after } = failure;
        let endpoint = match self.queues.name_in(&record.queue_arn) {
            Ok(endpoint) => endpoint,
            Err(error) => return (false, Line::new("retrying").cause(format!("{cause}; then {error}"))),
        };
        if retry_after.is_none() {
            match self.inbox.send(&self.queues.dead(endpoint), record.body.clone()).await {
                Ok(()) => return (true, Line::new("dead").cause(cause)),
                Err(error) => cause = format!("{cause}; then {error}"),
            }
        }
        let delay = backoff(record.receives(), self.retry_base, RETRY_CAP).max(retry_after.unwrap_or_default());
        self.inbox.retry_in(&self.queues.main(endpoint), record, delay).await;
        (false, Line::new("retrying").cause(cause).with("retry_in_secs", delay.as_secs_f64().ceil() as u64))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retries_last_more_than_a_day() {
        for _ in 0..1000 {
            let delays: Vec<_> = (1..MAX_TRIES).map(|receives| backoff(receives, RETRY_BASE, RETRY_CAP)).collect();
            assert!((7.5..=10.0).contains(&delays[0].as_secs_f64()));
            assert!(delays.iter().all(|delay| *delay <= RETRY_CAP));
            assert!(delays.iter().sum::<Duration>() > Duration::from_hours(28));
        }
    }
}
