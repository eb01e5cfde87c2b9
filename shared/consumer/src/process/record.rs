//! Writes down how a run of the handler ended, and sends dead letters.

use inbox::{Change, Claim, DeadLetter, Delivery, Ending, Message, Saved, Try};
use jiff::Timestamp;
use platform::Error;
use platform::retry::pause;
use platform::trigger::MAX_DELAY;
use tokio::time::timeout_at;

use super::Job;
use crate::failure::Next;
use crate::outcome::Outcome;
use crate::visit::Visit;
use crate::{Failure, Line};

/// Each is on top of the SDK's own retries.
const WRITE_ATTEMPTS: u32 = 5;

impl Job<'_> {
    /// The handler has had its effect. So whichever of these writes fails, the message is finished.
    pub(super) async fn record_success(&self, claim: &Claim, this_try: Try, visit: &Visit) -> Outcome {
        let (ending, outcome) = if visit.is_superseded() {
            (Ending::Skipped(this_try), Outcome::Superseded)
        } else {
            (Ending::Handled(this_try), Outcome::Handled)
        };
        tokio::join!(
            self.save(claim, claim.ended(ending, Timestamp::now())),
            self.persist("its subject", async || visit.release_subject().await),
            self.persist("its first delivery", async || self.settle_first_delivery().await),
        );
        outcome
    }

    /// A variant has other content, so its replay settles nothing.
    async fn settle_first_delivery(&self) -> Result<(), Error> {
        let event = &self.event;
        if event.replay_id.is_none() || event.variant.is_some() {
            return Ok(());
        }
        self.inbox.note(&Delivery::first(&event.endpoint, &event.route, &event.id), Change::Replayed, None).await
    }

    pub(super) async fn record_failure(&self, claim: &Claim, this_try: Try, failure: Failure) -> Outcome {
        self.record_failure_and_hold(claim, this_try, failure, Timestamp::UNIX_EPOCH).await
    }

    /// The handler may still be working, so it keeps the claim and the subject until its lease runs out.
    pub(super) async fn record_unstoppable(&self, claim: &Claim, this_try: Try) -> Outcome {
        let until = self.schedule.lease_ends;
        let left = Timestamp::now().duration_until(until).unsigned_abs();
        let failure = Failure::retry_after(left, "the handler blocks its thread and cannot be stopped");
        self.record_failure_and_hold(claim, this_try, failure, until).await
    }

    /// Nobody else may take the delivery before `held_until`.
    async fn record_failure_and_hold(
        &self,
        claim: &Claim,
        this_try: Try,
        failure: Failure,
        held_until: Timestamp,
    ) -> Outcome {
        let (now, settings) = (Timestamp::now(), &self.consumer.settings);
        let (this_try, tries_used) = (Try { error: Some(failure.in_full()), ..this_try }, claim.tries_used + 1);
        let mut cause = failure.cause().to_owned();
        match failure.next {
            Next::Wait => {
                self.save(claim, claim.ended(Ending::HeldUp(cause.clone()), now)).await;
                return Outcome::waiting(cause);
            }
            Next::Retry(at_least) if tries_used < settings.max_tries => {
                let delay = settings.retry_delay(tries_used).max(at_least).min(MAX_DELAY);
                let retrying = Outcome::Retrying { cause: cause.clone(), delay };
                if !retrying.would_expire(self.record) {
                    let failed = claim.ended(Ending::Failed(this_try, now + delay), now);
                    self.save(claim, failed.leased_until(held_until)).await;
                    return retrying;
                }
                cause.push_str("; its message would have expired before the next try");
            }
            Next::Retry(_) | Next::GiveUp => {}
        }
        // The claim stays ours until the letter is sent, so that a spare copy of the message cannot send a second.
        let dead = claim.ended(Ending::GivenUp(this_try), now).leased_until(self.schedule.lease_ends);
        match self.save(claim, dead).await {
            Some(dead) => self.send_letter_and_hold(&dead, &cause, held_until).await,
            None => Outcome::waiting(cause),
        }
    }

    pub(super) async fn send_letter(&self, dead: &Claim, cause: &str) -> Outcome {
        self.send_letter_and_hold(dead, cause, Timestamp::UNIX_EPOCH).await
    }

    /// If the letter cannot be sent, the message stays, and sends it when it comes back.
    async fn send_letter_and_hold(&self, dead: &Claim, cause: &str, held_until: Timestamp) -> Outcome {
        let letter = DeadLetter::new(dead.last_error.as_deref().unwrap_or(cause), dead.letter_id());
        let (next, outcome) = match self.post_letter(letter).await {
            Ok(()) => (dead.with_letter_sent(), Outcome::Dead { cause: cause.to_owned() }),
            Err(error) => (dead.clone(), Outcome::waiting(format!("{cause}; then {error}"))),
        };
        self.save(dead, next.leased_until(held_until)).await;
        outcome
    }

    /// Waiting uses no tries, but a queue keeps a message only so long. One that has waited that long becomes a dead
    /// letter, which is kept for two weeks more.
    pub(crate) async fn save_from_expiry(&self, outcome: Outcome) -> Outcome {
        let Outcome::Waiting { cause, .. } = &outcome else { return outcome };
        if !outcome.would_expire(self.record) {
            return outcome;
        }
        let cause = format!("{cause}; its message would have expired before it ran");
        if self.post_letter(DeadLetter::new(&cause, None)).await.is_err() {
            return outcome;
        }
        self.persist("its claim", async || self.inbox.note(&self.delivery, Change::GivenUp, Some(&cause)).await).await;
        Outcome::Dead { cause }
    }

    async fn post_letter(&self, letter: DeadLetter) -> Result<(), Error> {
        let mut message = Message::decode(&self.record.body)?;
        message.metadata.route.clone_from(&self.event.route);
        message.metadata.dead_letter = Some(letter);
        self.inbox.send(&self.consumer.queues.dead(self.route_id), message.encode()).await
    }

    /// `None` if it could not be written, or if someone else has changed the claim.
    async fn save(&self, claim: &Claim, next: Claim) -> Option<Claim> {
        let change = claim.replaced_by(next);
        match self.persist("its claim", async || self.inbox.save_claim(&self.delivery, &change).await).await? {
            Saved::Ours(claim) => Some(claim),
            Saved::Theirs(_) => None,
        }
    }

    /// Tries a write several times, and logs it if that was not enough. A lease that it would have ended then runs out
    /// by itself.
    pub(super) async fn persist<T>(&self, what: &str, write: impl AsyncFn() -> Result<T, Error>) -> Option<T> {
        let mut error = Error::TimedOut { what: "the write" };
        for attempt in 0..WRITE_ATTEMPTS {
            match timeout_at(self.schedule.records_end, write()).await {
                Ok(Ok(written)) => return Some(written),
                Ok(Err(failure)) => error = failure,
                Err(_out_of_time) => break,
            }
            pause(attempt).await;
        }
        Line::new("unrecorded").event(&self.event).cause(format!("{what} was not updated: {error}")).print();
        None
    }
}
