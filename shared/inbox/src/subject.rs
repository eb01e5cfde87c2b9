//! Newest wins: a lease on a subject, and the time of its last event to take effect. Each route has its own.

use jiff::Timestamp;
use platform::Error;
use verify::Stage;

use crate::pending::MAX_CLOCK_LEAD;
use crate::table::{Key, Swap, Update, number, number_in};
use crate::{Inbox, Lease, Metadata, lease};

/// The answer to a handler that asks whether its event is the newest about its subject.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Turn {
    /// It is, and the handler now holds the subject.
    Held {
        /// The subject's time until now, in Unix nanoseconds.
        time_before: Option<i128>,
    },
    /// The event has no subject or no time, so there is nothing to compare or to hold.
    Unordered,
    /// A later event has taken effect.
    Superseded,
    /// Another handler holds the subject. Ask again in a moment.
    Busy,
}

/// An event's place among those of its subject, in Unix nanoseconds.
struct Position {
    key: Key,
    /// What is compared with the subject's newest time.
    own: i128,
    /// What becomes the subject's newest time if the event takes effect.
    to_record: i128,
}

pub(crate) fn key(route_id: &str, subject: &str) -> Key {
    Key::new(route_id, subject, "subject")
}

impl Position {
    fn of(event: &Metadata) -> Option<Self> {
        let key = key(&event.route_id(), event.subject.as_ref()?);
        // Many providers give whole seconds, so ties are common. A nanosecond breaks those that the types can.
        let own = event.occurred_at?.as_nanosecond()
            + match event.stage {
                Some(Stage::Created) => -1,
                Some(Stage::Deleted) => 1,
                None => 0,
            };
        // Nothing happens after it has arrived. A time that says so must not hide the events that follow it.
        Some(Self { key, own, to_record: own.min(event.received_at.as_nanosecond()) })
    }
}

impl Inbox {
    /// Takes the lease on the event's subject, if no later event about it has taken effect.
    ///
    /// The subject's time moves to the event's at once, and moves back if the handler fails. So no write has to follow
    /// a success, and a handler that dies, perhaps after its effect, is never overwritten by an older event.
    pub async fn hold_subject(&self, event: &Metadata, lease: &Lease) -> Result<Turn, Error> {
        let Some(Position { key, own, to_record }) = Position::of(event) else { return Ok(Turn::Unordered) };
        // Release 0.1.0 recorded any time, however far ahead. Such a one does not count.
        let impossible = (Timestamp::now() + MAX_CLOCK_LEAD).as_nanosecond();
        let mut values = lease.held();
        values.extend([(":own", number(own)), (":impossible", number(impossible)), (":newest", number(to_record))]);
        // Not strictly later: two different events with one time both run, and so does a retry.
        let is_newest = "(attribute_not_exists(newest) OR newest <= :own OR newest > :impossible)";
        let change = Update {
            set: &format!("{}, newest = :newest", lease::SET),
            only_if: Some(&format!("{} AND {is_newest}", lease::IS_FREE)),
            values,
        };
        match self.update_and_read(&key, change).await? {
            Swap::Replaced(before) => Ok(Turn::Held { time_before: number_in(&before, "newest") }),
            Swap::Refused(subject) => {
                let is_older = number_in(&subject, "newest").is_some_and(|newest| own < newest && newest <= impossible);
                // While a handler holds the subject, it may yet fail and move the time back.
                Ok(if is_older && !lease::is_live(&subject) { Turn::Superseded } else { Turn::Busy })
            }
        }
    }

    /// Lets go of a subject whose handler succeeded. Older events about it are superseded from now on.
    pub async fn release_subject(&self, event: &Metadata, lease: &Lease) -> Result<(), Error> {
        self.let_go(event, Update { set: lease::SET, only_if: Some(lease::IS_OURS), values: lease.released() }).await
    }

    /// Lets go of a subject whose handler failed, and puts its time back.
    pub async fn restore_subject(&self, event: &Metadata, lease: &Lease, time: Option<i128>) -> Result<(), Error> {
        let mut values = lease.released();
        let set = match time {
            Some(time) => {
                values.push((":newest", number(time)));
                format!("{}, newest = :newest", lease::SET)
            }
            None => format!("{} REMOVE newest", lease::SET),
        };
        self.let_go(event, Update { set: &set, only_if: Some(lease::IS_OURS), values }).await
    }

    async fn let_go(&self, event: &Metadata, change: Update<'_>) -> Result<(), Error> {
        let Some(Position { key, .. }) = Position::of(event) else { return Ok(()) };
        // The SDK may retry this write after it succeeded. By then another handler may hold the subject, so a refusal
        // is fine.
        self.update(&key, change).await.map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ARRIVAL: Timestamp = Timestamp::constant(1_800_000_000, 0);

    fn position(occurred_at: Timestamp, stage: Option<Stage>) -> Position {
        let (subject, occurred_at) = (Some("sub_1".into()), Some(occurred_at));
        Position::of(&Metadata { subject, occurred_at, stage, received_at: ARRIVAL, ..Metadata::default() }).unwrap()
    }

    #[test]
    fn stages_order_the_events_of_one_moment() {
        let moment = Timestamp::constant(1_700_000_000, 0);
        let [created, changed, deleted] =
            [Some(Stage::Created), None, Some(Stage::Deleted)].map(|stage| position(moment, stage));
        assert!(created.own < changed.to_record && changed.own < deleted.to_record);
    }

    #[test]
    fn no_time_after_arrival_is_recorded() {
        assert_eq!(position(Timestamp::MAX, None).to_record, ARRIVAL.as_nanosecond());
    }
}
