//! One delivery: claim it, run the handler, and pass on how that ended. `inbox::Claim` makes the decisions.

mod record;

use std::sync::Arc;

use inbox::{Admission, Applicant, Body, Claim, Delivery, Inbox, Metadata, Saved, State, Try};
use jiff::Timestamp;
use platform::Error;
use platform::trigger::SqsRecord;
use tokio::time::Instant;

use crate::isolate::{self, Run};
use crate::outcome::Outcome;
use crate::schedule::Schedule;
use crate::visit::Visit;
use crate::{Consumer, Event, Failure, Line};

/// Whether other handlers may be running in this process.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Company {
    WithOthers,
    Alone,
}

/// One message in a consumer's hand.
pub(crate) struct Job<'a> {
    consumer: &'a Consumer,
    inbox: &'a Inbox,
    record: &'a SqsRecord,
    route_id: &'a str,
    schedule: &'a Schedule,
    event: Metadata,
    delivery: Delivery,
    /// The start of the SHA-256 of the bytes that the handler was given, if it ran.
    body_digest: Option<String>,
}

impl<'a> Job<'a> {
    pub(crate) fn new(
        consumer: &'a Consumer,
        record: &'a SqsRecord,
        route_id: &'a str,
        event: Metadata,
        schedule: &'a Schedule,
    ) -> Self {
        let (inbox, delivery) = (&consumer.stack.inbox, Delivery::of(&event));
        Self { consumer, inbox, record, route_id, schedule, event, delivery, body_digest: None }
    }

    pub(crate) fn describe_in(&self, line: Line) -> Line {
        line.event(&self.event).with("body_sha256", &self.body_digest)
    }

    pub(crate) async fn process(&mut self, body: Body, company: Company) -> Outcome {
        if Timestamp::now() > self.schedule.last_start {
            return Outcome::waiting("too little of the invocation was left to start it");
        }
        let claim = match self.claim(company).await {
            Ok(claim) => claim,
            Err(outcome) => return outcome,
        };
        if claim.state == State::Dead {
            // The claim's own error can quote the body, so it stays out of the log.
            return self.send_letter(&claim, "it has no tries left; `hookctl events show` has its last error").await;
        }
        let body = match self.prepare(body).await {
            Ok(body) => body,
            Err(failure) => {
                let this_try = Try { at: Timestamp::now(), duration_ms: Some(0), ..Try::default() };
                return self.record_failure(&claim, this_try, failure).await;
            }
        };

        let (at, started, until) = (Timestamp::now(), Instant::now(), self.schedule.handler_deadline());
        let visit = Arc::new(Visit::new(self.consumer.stack.clone(), &self.event, self.schedule.lease_ends, until));
        let event = Event::new(self.event.clone(), body, visit.clone());
        let run = isolate::run(self.consumer.handler.clone(), event, until).await;

        let (status, reply) = visit.reply().unzip();
        let this_try = Try { at, duration_ms: Some(started.elapsed().as_millis() as u64), error: None, status, reply };
        match run {
            Run::Ended(Ok(())) => self.record_success(&claim, this_try, &visit).await,
            Run::Ended(Err(failure)) => {
                let restore = self.persist("its subject", async || visit.restore_subject().await);
                tokio::join!(restore, self.record_failure(&claim, this_try, failure)).1
            }
            Run::StillRunning => self.record_unstoppable(&claim, this_try).await,
        }
    }

    /// Makes the delivery ours, either to run or to send its dead letter. The error says why it is not.
    async fn claim(&self, company: Company) -> Result<Claim, Outcome> {
        let lease_until = self.schedule.lease_ends;
        // Most deliveries are new, so assume that. If it is not so, the refusal says what the table has.
        let mut known = Claim::default();
        loop {
            let applicant = Applicant {
                now: Timestamp::now(),
                lease_until,
                is_alone: company == Company::Alone,
                max_tries: self.consumer.settings.max_tries,
                letter_id: self.event.dead_letter.as_ref().and_then(|letter| letter.id.as_deref()),
            };
            let mut next = match known.admit(applicant) {
                Admission::Run(next) => next,
                Admission::GiveUp(next) => next.leased_until(lease_until),
                Admission::RunAlone => return Err(Outcome::Suspect { crashes: known.crashes() }),
                Admission::Drop => return Err(Outcome::Spare(known.state)),
                Admission::Wait(at_least) => {
                    return Err(Outcome::Waiting { cause: "another worker has the event".to_owned(), at_least });
                }
            };
            next.of_variant = self.event.variant.is_some();
            match self.inbox.save_claim(&self.delivery, &known.replaced_by(next)).await.map_err(Outcome::waiting)? {
                Saved::Ours(claim) => return Ok(claim),
                Saved::Theirs(claim) => known = claim,
            }
        }
    }

    /// Fetches the body, and then waits for the route's pace. Nothing slow may come between that and the handler.
    async fn prepare(&mut self, body: Body) -> Result<Vec<u8>, Failure> {
        let fetch = Error::by(self.schedule.handler_deadline(), "fetching the body", self.inbox.body(body));
        let body = fetch.await.map_err(Failure::of_stack)?;
        let digest = hex::encode(&verify::algorithm::sha256(&[body.as_slice().into()])[..8]);
        if let Some(pacer) = self.consumer.settings.pacers.get(self.route_id) {
            pacer.wait_for_slot(self.inbox, self.schedule.last_start).await?;
        }
        self.body_digest = Some(digest);
        Ok(body)
    }
}
