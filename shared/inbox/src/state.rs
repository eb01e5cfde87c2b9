//! A delivery's state, and the one function that says which state follows which.

use serde::{Deserialize, Serialize};

/// How far a delivery got. A delivery is one event on one route, the first time or in a replay.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    /// In the table, and not yet in its queue.
    #[default]
    Stored,
    /// The sweeper cannot queue it.
    Stuck,
    /// The route does not want it.
    Unrouted,
    /// Sent to its queue. This is the last state if you read the queue yourself.
    Queued,
    /// A handler has claimed it.
    Running,
    /// The last try failed, and it is waiting for a retry.
    Failed,
    /// It ran out of tries, the handler said never to retry, or the route's filter failed on it.
    Dead,
    /// A handler finished it, or finished a replay after it had failed.
    Done,
    /// The handler asked, and found that a later event about its subject had taken effect.
    Superseded,
    /// Its event was erased.
    Erased,
}

/// Something that happens to a delivery.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// Its message was sent to the route's queue.
    Sent,
    /// Its message can never be sent.
    Unsendable,
    /// The route's types or filter leave it out.
    NotWanted,
    /// The route's filter ended in an error.
    FilterFailed,
    /// A consumer is about to run the handler.
    Claimed,
    /// The consumer had to wait for something, and put it back. That is not a try.
    HeldUp,
    /// The handler failed, and there will be another try.
    TryFailed,
    /// There will be no further try.
    GivenUp,
    /// The handler succeeded.
    Handled,
    /// The handler succeeded, having found that a later event had taken effect.
    Skipped,
    /// Someone put it back in its queue.
    Redriven,
    /// A replay of it succeeded.
    Replayed,
    /// Its event was erased.
    Erased,
}

impl State {
    /// Every state, in the order in which a delivery can reach them.
    pub const ALL: [Self; 10] = [
        Self::Stored,
        Self::Stuck,
        Self::Unrouted,
        Self::Queued,
        Self::Running,
        Self::Failed,
        Self::Dead,
        Self::Done,
        Self::Superseded,
        Self::Erased,
    ];

    /// The state that `change` leads to. `None` if it cannot happen in this state, which then stays as it is.
    pub fn after(self, change: Change) -> Option<Self> {
        use State::{Dead, Done, Erased, Failed, Queued, Running, Stored, Stuck, Superseded, Unrouted};
        match (self, change) {
            (Stored | Stuck | Unrouted, Change::Sent) => Some(Queued),
            (Stored, Change::Unsendable) => Some(Stuck),
            // A redrive asks the route again, and its filter may have changed.
            (Stored | Stuck | Queued | Running | Failed | Dead, Change::NotWanted) => Some(Unrouted),
            (Stored | Stuck | Unrouted, Change::FilterFailed) => Some(Dead),
            // A message can reach its consumer before its sending is recorded. `Running` is what a crash leaves.
            (Stored | Stuck | Unrouted | Queued | Running | Failed, Change::Claimed) => Some(Running),
            (Running, Change::HeldUp) => Some(Queued),
            (Running, Change::TryFailed) => Some(Failed),
            (Stored | Queued | Running | Failed, Change::GivenUp) => Some(Dead),
            (Running, Change::Handled) => Some(Done),
            (Running, Change::Skipped) => Some(Superseded),
            (Running | Failed | Dead, Change::Redriven) => Some(Queued),
            (Failed | Dead, Change::Replayed) => Some(Done),
            (_, Change::Erased) => Some(Erased),
            _ => None,
        }
    }

    /// Whether no handler will run the delivery again, whatever is redriven.
    pub fn is_finished(self) -> bool {
        matches!(self, Self::Done | Self::Superseded | Self::Erased)
    }

    /// Its name in the table and in hookctl.
    pub fn name(self) -> &'static str {
        match self {
            Self::Stored => "stored",
            Self::Stuck => "stuck",
            Self::Unrouted => "unrouted",
            Self::Queued => "queued",
            Self::Running => "running",
            Self::Failed => "failed",
            Self::Dead => "dead",
            Self::Done => "done",
            Self::Superseded => "superseded",
            Self::Erased => "erased",
        }
    }

    /// The state with this name.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|state| state.name() == name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each column is a state, in the order of `State::ALL`. A dot is a change that cannot happen.
    #[rustfmt::skip]
    const TABLE: [(Change, &str); 13] = [
        //                      stored   stuck    unrouted queued   running    failed   dead     done   superseded erased
        (Change::Sent,         "queued   queued   queued   .        .          .        .        .      .          ."),
        (Change::Unsendable,   "stuck    .        .        .        .          .        .        .      .          ."),
        (Change::NotWanted,    "unrouted unrouted .        unrouted unrouted   unrouted unrouted .      .          ."),
        (Change::FilterFailed, "dead     dead     dead     .        .          .        .        .      .          ."),
        (Change::Claimed,      "running  running  running  running  running    running  .        .      .          ."),
        (Change::HeldUp,       ".        .        .        .        queued     .        .        .      .          ."),
        (Change::TryFailed,    ".        .        .        .        failed     .        .        .      .          ."),
        (Change::GivenUp,      "dead     .        .        dead     dead       dead     .        .      .          ."),
        (Change::Handled,      ".        .        .        .        done       .        .        .      .          ."),
        (Change::Skipped,      ".        .        .        .        superseded .        .        .      .          ."),
        (Change::Redriven,     ".        .        .        .        queued     queued   queued   .      .          ."),
        (Change::Replayed,     ".        .        .        .        .          done     done     .      .          ."),
        (Change::Erased,       "erased   erased   erased   erased   erased     erased   erased   erased erased     erased"),
    ];

    fn changes_from(state: State) -> Vec<Change> {
        TABLE.iter().map(|(change, _)| *change).filter(|&change| state.after(change).is_some()).collect()
    }

    #[test]
    fn every_change_in_every_state() {
        for (change, row) in TABLE {
            let expected: Vec<_> = row.split_whitespace().map(State::named).collect();
            assert_eq!(State::ALL.map(|state| state.after(change)).to_vec(), expected, "{change:?}");
        }
    }

    #[test]
    fn a_finished_delivery_can_only_be_erased() {
        for state in State::ALL {
            assert_eq!(changes_from(state) == [Change::Erased], state.is_finished(), "{state:?}");
        }
    }

    #[test]
    fn only_an_operator_ends_a_death() {
        assert_eq!(changes_from(State::Dead), [Change::NotWanted, Change::Redriven, Change::Replayed, Change::Erased]);
    }
}
