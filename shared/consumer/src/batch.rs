//! One SQS batch. A message is acknowledged only when it is finished, or safe in the dead-letter queue.

use futures_util::{StreamExt, stream};
use inbox::{Message, route_in};
use platform::Error;
use platform::trigger::{Batch, Failures, SqsRecord};
use tokio::time::{Instant, timeout_at};

use crate::outcome::Outcome;
use crate::process::{Company, Job};
use crate::schedule::Schedule;
use crate::{Consumer, Line};

/// What is to become of a message.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Verdict {
    Delete,
    Keep,
    /// The process crashed while it ran. This is how many of its tries have ended so.
    Suspect {
        crashes: usize,
    },
}

impl Consumer {
    pub(crate) async fn handle(&self, batch: Batch<SqsRecord>, deadline: Instant) -> Failures {
        let schedule = Schedule::until(deadline, self.settings.handler_timeout);
        let together = stream::iter(batch.records)
            .map(async |record| (self.settle(&record, Company::WithOthers, &schedule).await, record));
        let verdicts: Vec<_> = together.buffer_unordered(self.settings.concurrency).collect().await;
        let (mut kept, mut suspects) = (Vec::new(), Vec::new());
        for (verdict, record) in verdicts {
            match verdict {
                Verdict::Delete => {}
                Verdict::Keep => kept.push(record.message_id),
                Verdict::Suspect { crashes } => suspects.push((crashes, record)),
            }
        }

        // One at a time, so that the next crash shows whose it is. The likeliest to crash comes last.
        suspects.sort_by_key(|(crashes, _)| *crashes);
        for (_, record) in suspects {
            if self.settle(&record, Company::Alone, &schedule).await != Verdict::Delete {
                kept.push(record.message_id);
            }
        }
        kept.into_iter().collect()
    }

    async fn settle(&self, record: &SqsRecord, company: Company, schedule: &Schedule) -> Verdict {
        timeout_at(schedule.batch_ends, self.settle_and_log(record, company, schedule)).await.unwrap_or(Verdict::Keep)
    }

    /// Deals with one message, and logs one line about it.
    async fn settle_and_log(&self, record: &SqsRecord, company: Company, schedule: &Schedule) -> Verdict {
        let started = Instant::now();
        let route_id = match self.queues.name_in(&record.queue_arn) {
            Ok(route_id) => route_id,
            Err(error) => {
                Line::new("waiting").with("message_id", &record.message_id).cause(error).print();
                return Verdict::Keep;
            }
        };
        let (outcome, line) = match Message::decode(&record.body) {
            Ok(Message { mut metadata, body }) => {
                // The queue decides, so that a message which is moved to another route's queue runs there.
                metadata.route = route_in(route_id).to_owned();
                let mut job = Job::new(self, record, route_id, metadata, schedule);
                let outcome = job.process(body, company).await;
                let outcome = job.save_from_expiry(outcome).await;
                let line = job.describe_in(outcome.line());
                (outcome, line)
            }
            Err(error) => {
                let outcome = self.unreadable(record, route_id, error).await;
                let line = outcome.line().with("message_id", &record.message_id);
                (outcome, line)
            }
        };
        if let Outcome::Suspect { crashes } = outcome {
            return Verdict::Suspect { crashes };
        }
        let delay = outcome.delay(record);
        if let Some(delay) = delay {
            self.stack.aws().retry_in(&self.queues.main(route_id), record, delay).await;
        }
        let line = line.with("retry_in_secs", delay.map(|delay| delay.as_secs_f64().ceil() as u64));
        line.with("receives", record.receives()).took(started.elapsed()).print();
        if delay.is_some() { Verdict::Keep } else { Verdict::Delete }
    }

    /// A message from a later release waits for that release to be deployed here. A damaged one will never be readable.
    async fn unreadable(&self, record: &SqsRecord, route_id: &str, error: Error) -> Outcome {
        let waiting = Outcome::waiting(&error);
        if !error.is_permanent() && !waiting.would_expire(record) {
            return waiting;
        }
        match self.stack.inbox.send(&self.queues.dead(route_id), record.body.clone()).await {
            Ok(()) => Outcome::Dead { cause: error.to_string() },
            Err(next_error) => Outcome::waiting(format!("{error}; then {next_error}")),
        }
    }
}
