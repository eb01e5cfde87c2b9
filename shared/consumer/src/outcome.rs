//! What came of one message, and when it comes back.

use std::fmt::Display;
use std::time::Duration;

use inbox::State;
use platform::trigger::{MAX_DELAY, SqsRecord};

use crate::Line;

/// A queue drops a message after 14 days, without a dead letter. We give up on one a day before that.
const MAX_AGE: Duration = Duration::from_hours(13 * 24);

pub(crate) enum Outcome {
    Handled,
    /// The handler asked, and found that a later event had taken effect.
    Superseded,
    /// The message is a spare copy of a delivery that is in this state.
    Spare(State),
    /// Its dead letter has been sent.
    Dead {
        cause: String,
    },
    /// A try failed.
    Retrying {
        cause: String,
        delay: Duration,
    },
    /// It could not run, which uses no try.
    Waiting {
        cause: String,
        at_least: Duration,
    },
    /// The process crashed while it ran, so it must run alone.
    Suspect {
        crashes: usize,
    },
}

impl Outcome {
    pub(crate) fn waiting(cause: impl Display) -> Self {
        Self::Waiting { cause: cause.to_string(), at_least: Duration::ZERO }
    }

    /// When the message is to come back. `None` if it is to be deleted.
    pub(crate) fn delay(&self, record: &SqsRecord) -> Option<Duration> {
        match self {
            Self::Retrying { delay, .. } => Some(*delay),
            Self::Waiting { at_least, .. } => Some(wait_after(record.receives()).max(*at_least)),
            _ => None,
        }
    }

    /// Whether the queue might drop the message before it had come back.
    pub(crate) fn would_expire(&self, record: &SqsRecord) -> bool {
        let age = Duration::from_secs(record.age_secs().try_into().unwrap_or_default());
        self.delay(record).is_some_and(|delay| age + delay.min(MAX_DELAY) > MAX_AGE)
    }

    pub(crate) fn line(&self) -> Line {
        match self {
            Self::Handled => Line::new("handled"),
            Self::Superseded => Line::new("superseded"),
            Self::Spare(State::Dead) => Line::new("already_dead"),
            Self::Spare(State::Erased) => Line::new("erased"),
            Self::Spare(_) => Line::new("already_done"),
            Self::Dead { cause } => Line::new("dead").cause(cause),
            Self::Retrying { cause, .. } => Line::new("retrying").cause(cause),
            Self::Waiting { cause, .. } => Line::new("waiting").cause(cause),
            Self::Suspect { .. } => Line::new("waiting"),
        }
    }
}

/// Short at first. It grows so that a message reaches `MAX_AGE` before its queue's limit of 1,000 receives.
fn wait_after(receives: u32) -> Duration {
    Duration::from_secs(2 + u64::from(receives).pow(2) / 20)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waiting_never_reaches_the_queues_limit_on_receives() {
        assert!((1..500).map(|receives| wait_after(receives).min(MAX_DELAY)).sum::<Duration>() > MAX_AGE);
    }
}
