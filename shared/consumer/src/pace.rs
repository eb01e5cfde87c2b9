//! Holds a route to its `max_per_second`. Each run of the handler waits for a slot in a timetable that all the
//! consumer's instances share.

use std::collections::VecDeque;
use std::time::Duration;

use inbox::Inbox;
use jiff::Timestamp;
use tokio::sync::Mutex;

use crate::Failure;

/// Each second's worth of slots is spread over this much longer, since requests take unequal times to arrive.
const MARGIN: Duration = Duration::from_millis(80);
/// A slot that is missed by more than this is given up, or its request would crowd the next ones.
const MAX_LATENESS: Duration = Duration::from_millis(30);
/// An idle route's slot is booked this far ahead, so that the table's answer comes before it.
const FIRST_LEAD: Duration = Duration::from_millis(40);

pub(crate) struct Pacer {
    route_id: String,
    gap: Duration,
    /// A fast route books several at once, since one item takes only 1,000 writes a second.
    slots_a_booking: u32,
    /// The slots that this instance has booked and not used.
    booked: Mutex<VecDeque<Timestamp>>,
}

impl Pacer {
    pub(crate) fn new(route_id: String, max_per_second: f64) -> Self {
        Self {
            route_id,
            gap: Duration::from_secs(1).div_f64(max_per_second) + MARGIN.div_f64(max_per_second.max(1.0)),
            slots_a_booking: (max_per_second as u32 / 10).clamp(1, 10),
            booked: Mutex::default(),
        }
    }

    /// Returns at the moment when the handler may start, which is no later than `latest`.
    pub(crate) async fn wait_for_slot(&self, inbox: &Inbox, latest: Timestamp) -> Result<(), Failure> {
        let mut lead = FIRST_LEAD;
        loop {
            let slot = self.next_slot(inbox, lead, latest).await?;
            tokio::time::sleep(Timestamp::now().duration_until(slot).try_into().unwrap_or_default()).await;
            if Timestamp::now() <= slot + MAX_LATENESS {
                return Ok(());
            }
            // The table or this machine is slow, so book further ahead.
            lead *= 2;
        }
    }

    async fn next_slot(&self, inbox: &Inbox, lead: Duration, latest: Timestamp) -> Result<Timestamp, Failure> {
        let no_slot = || Failure::wait("the route is at its max_per_second");
        let mut booked = self.booked.lock().await;
        booked.retain(|&slot| slot >= Timestamp::now());
        let earliest = Timestamp::now() + lead;
        if booked.is_empty() && earliest <= latest {
            let booking = inbox.book(&self.route_id, self.gap * self.slots_a_booking, earliest, latest).await;
            let first = booking.map_err(Failure::wait)?.ok_or_else(no_slot)?;
            booked.extend((0..self.slots_a_booking).map(|index| first + self.gap * index));
        }
        booked.pop_front().ok_or_else(no_slot)
    }
}
