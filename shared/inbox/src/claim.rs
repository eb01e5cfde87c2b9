//! A delivery's claim: its state, its tries, and which handler has it. This decides; `delivery` makes the calls.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::pending::cut;
use crate::table::milliseconds;
use crate::{Change, State};

/// An item's update is billed by the KB.
const MAX_TEXT_BYTES: usize = 500;
/// The most that `max_tries` can be. After a redrive, the oldest make room.
const MAX_KEPT_TRIES: usize = 50;

const CRASHED: &str = "the process crashed or ran out of time while it ran this event alone; see the consumer's log";

/// What the table knows about one delivery. The default is that of one which no consumer has seen.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Claim {
    /// How far it got.
    #[serde(rename = "status")]
    pub state: State,
    /// When this last changed.
    #[serde(with = "milliseconds")]
    pub at: Timestamp,
    /// How many tries it has used since it was queued or redriven.
    #[serde(rename = "attempts")]
    pub tries_used: u32,
    /// The tries that have ended, oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tries: Vec<Try>,
    /// Why it last failed or, before its first try, why it had to wait.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_error: Option<String>,
    /// About when a failed delivery runs again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_try_at: Option<Timestamp>,
    /// Whether it is a replay of a variant, whose success says nothing about the event itself.
    #[serde(skip_serializing_if = "is_false")]
    pub of_variant: bool,
    /// No other handler may take it before this. A handler that dies therefore does not keep it.
    #[serde(with = "milliseconds")]
    pub(crate) lease_until: Timestamp,
    /// Whether its handler had the process to itself, so that a crash can only have been its own.
    #[serde(skip_serializing_if = "is_false")]
    pub(crate) alone: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) letter: Option<Letter>,
    /// New with each write, which lets the next write check that nothing came between. Empty if it is not stored.
    pub(crate) token: String,
}

/// The dead letter of a delivery that a consumer gave up on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Letter {
    id: String,
    is_sent: bool,
}

/// One run of a handler.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Try {
    /// When it began.
    pub at: Timestamp,
    /// Unknown if it ended in a crash.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration_ms: Option<u64>,
    /// Why it failed, if it did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The HTTP status of the application's reply.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    /// The start of that reply.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reply: Option<String>,
}

/// A consumer with a message in its hand.
#[derive(Clone, Copy)]
pub struct Applicant<'a> {
    /// The time.
    pub now: Timestamp,
    /// When its invocation will have ended.
    pub lease_until: Timestamp,
    /// Whether it is running nothing else.
    pub is_alone: bool,
    /// The tries that a delivery gets.
    pub max_tries: u32,
    /// If the message has been a dead letter, that letter's id.
    pub letter_id: Option<&'a str>,
}

/// What that consumer is to do.
#[derive(Debug, PartialEq, Eq)]
pub enum Admission {
    /// Save this claim, and then run the handler.
    Run(Claim),
    /// A crash ended the last run. Ask again when nothing else is running.
    RunAlone,
    /// Another handler has the delivery, for at most this long.
    Wait(Duration),
    /// Save this claim, and then send the dead letter.
    GiveUp(Claim),
    /// The message is a spare copy.
    Drop,
}

/// How a run of the handler ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    /// It succeeded.
    Handled(Try),
    /// It succeeded, having found that a later event had taken effect.
    Skipped(Try),
    /// It failed, and the next try is at this time.
    Failed(Try, Timestamp),
    /// It failed, and there will be no further try.
    GivenUp(Try),
    /// It had to wait for this reason, which uses no try.
    HeldUp(String),
}

impl Claim {
    /// Decides what a consumer does with a message of this delivery.
    pub fn admit(&self, applicant: Applicant) -> Admission {
        if self.state.is_finished() {
            return Admission::Drop;
        }
        if self.lease_until >= applicant.now {
            return Admission::Wait(self.lease_until.duration_since(applicant.now).unsigned_abs());
        }
        let mut next = self.clone();
        match (self.state, &self.letter) {
            (State::Dead, Some(letter)) if applicant.letter_id != Some(&letter.id) => {
                return if letter.is_sent { Admission::Drop } else { Admission::GiveUp(next) };
            }
            // The letter itself has been moved back, as the SQS console does. Where no letter is on record, as after
            // release 0.1.0, any message may be that letter.
            (State::Dead, _) => next.redrive(),
            // The lease ran out with no outcome, so the process died. Unless it ran alone, that may have been a
            // neighbour's doing.
            (State::Running, _) => {
                if self.alone {
                    next.add_try(Try { at: self.at, error: Some(CRASHED.to_owned()), ..Try::default() });
                    if next.tries_used >= applicant.max_tries {
                        next.give_up();
                        return Admission::GiveUp(Self { at: applicant.now, ..next });
                    }
                }
                if !applicant.is_alone {
                    return Admission::RunAlone;
                }
            }
            _ => {}
        }
        next.apply(Change::Claimed);
        let Applicant { now, lease_until, is_alone, .. } = applicant;
        Admission::Run(Self { at: now, lease_until, alone: is_alone, next_try_at: None, ..next })
    }

    /// The claim once its run has ended. It is then free for the next handler.
    pub fn ended(&self, ending: Ending, now: Timestamp) -> Self {
        let mut next = Self { at: now, lease_until: Timestamp::UNIX_EPOCH, alone: false, ..self.clone() };
        match ending {
            Ending::Handled(this_try) => {
                next.add_try(this_try);
                next.apply(Change::Handled);
            }
            Ending::Skipped(this_try) => {
                next.add_try(this_try);
                next.apply(Change::Skipped);
            }
            Ending::Failed(this_try, next_try_at) => {
                next.add_try(this_try);
                next.apply(Change::TryFailed);
                next.next_try_at = Some(next_try_at);
            }
            Ending::GivenUp(this_try) => {
                next.add_try(this_try);
                next.give_up();
            }
            Ending::HeldUp(reason) => {
                next.apply(Change::HeldUp);
                if next.tries.is_empty() {
                    next.last_error = Some(short(&reason));
                }
            }
        }
        next
    }

    /// The same claim, but nobody else may take it until `until`.
    pub fn leased_until(self, until: Timestamp) -> Self {
        Self { lease_until: until, ..self }
    }

    /// The id that a dead delivery's letter must carry.
    pub fn letter_id(&self) -> Option<&str> {
        Some(&self.letter.as_ref()?.id)
    }

    /// The claim once that letter is in the dead-letter queue.
    pub fn with_letter_sent(&self) -> Self {
        Self { letter: self.letter.clone().map(|letter| Letter { is_sent: true, ..letter }), ..self.clone() }
    }

    /// How many tries have ended in a crash, counting one that is not recorded yet.
    pub fn crashes(&self) -> usize {
        self.tries.iter().filter(|one| one.duration_ms.is_none()).count() + usize::from(self.alone)
    }

    fn apply(&mut self, change: Change) {
        self.state = self.state.after(change).unwrap_or(self.state);
    }

    fn add_try(&mut self, mut new: Try) {
        new.error = new.error.as_deref().map(short);
        new.reply = new.reply.as_deref().map(short);
        if new.error.is_some() || self.tries.is_empty() {
            self.last_error.clone_from(&new.error);
        }
        if self.tries.len() >= MAX_KEPT_TRIES {
            self.tries.remove(0);
        }
        self.tries.push(new);
        self.tries_used += 1;
    }

    fn give_up(&mut self) {
        self.apply(Change::GivenUp);
        self.alone = false;
        // The token of the run that died is unique, so it tells this death from an earlier one.
        self.letter = Some(Letter { id: self.token.clone(), is_sent: false });
    }

    fn redrive(&mut self) {
        self.apply(Change::Redriven);
        self.tries_used = 0;
        self.letter = None;
    }
}

/// As much of an error or a reply as is kept.
pub(crate) fn short(text: &str) -> String {
    cut(text, MAX_TEXT_BYTES)
}

fn is_false(value: &bool) -> bool {
    !value
}

#[cfg(test)]
mod tests;
