//! A route's timetable, which all the instances of its consumer share. It is one item: the first time that is free.

use std::time::Duration;

use jiff::Timestamp;
use platform::Error;

use crate::Inbox;
use crate::table::{Item, Key, Swap, Update, number, number_in};

impl Inbox {
    /// Books `length` of the route's time, and says when that starts: at `earliest` if the route is idle, and otherwise
    /// after the last booking. If that would be later than `latest`, nothing is booked.
    pub async fn book(
        &self,
        route_id: &str,
        length: Duration,
        earliest: Timestamp,
        latest: Timestamp,
    ) -> Result<Option<Timestamp>, Error> {
        let key = Key::of_endpoint(route_id, "pace");
        let start = (":earliest", number(earliest.as_microsecond()));
        let when_idle = Update {
            set: "free_at = :end",
            only_if: Some("attribute_not_exists(free_at) OR free_at <= :earliest"),
            values: vec![start, (":end", number((earliest + length).as_microsecond()))],
        };
        match self.update_and_read(&key, when_idle).await? {
            Swap::Replaced(_) => return Ok(Some(earliest)),
            Swap::Refused(timetable) if free_at(&timetable) > latest => return Ok(None),
            Swap::Refused(_) => {}
        }
        // If the SDK retries this after it succeeded, the first booking goes unused. That is slower, and never faster.
        let when_busy = Update {
            set: "free_at = free_at + :length",
            only_if: Some("free_at <= :latest"),
            values: vec![(":length", number(length.as_micros())), (":latest", number(latest.as_microsecond()))],
        };
        match self.update_and_read(&key, when_busy).await? {
            Swap::Replaced(timetable) => Ok(Some(free_at(&timetable))),
            Swap::Refused(_) => Ok(None),
        }
    }
}

fn free_at(timetable: &Item) -> Timestamp {
    let microseconds = number_in(timetable, "free_at").unwrap_or_default();
    Timestamp::from_nanosecond(microseconds * 1000).unwrap_or_default()
}
