//! How one invocation's time is shared out.

use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

/// A lease outlasts its invocation by this much, for the sake of clocks that differ.
const LEASE_MARGIN: Duration = Duration::from_secs(2);
/// The end of an invocation is kept for recording outcomes.
const WIND_DOWN: Duration = Duration::from_secs(5);
/// By default a handler gets all of the invocation but this, which leaves time to wait for its turn.
const NOT_FOR_HANDLERS: Duration = Duration::from_secs(40);
const MIN_DEFAULT_HANDLER_TIMEOUT: Duration = Duration::from_secs(20);

pub(crate) struct Schedule {
    /// How long one run of the handler may take.
    handler_timeout: Duration,
    handlers_end: Instant,
    /// No outcome is written after this.
    pub(crate) records_end: Instant,
    pub(crate) batch_ends: Instant,
    pub(crate) lease_ends: Timestamp,
    /// No handler starts after this, since it would not get all of its time.
    pub(crate) last_start: Timestamp,
}

impl Schedule {
    pub(crate) fn until(deadline: Instant, handler_timeout: Option<Duration>) -> Self {
        let (left, now) = (deadline - Instant::now(), Timestamp::now());
        let wind_down = WIND_DOWN.min(left / 3);
        let handler_timeout =
            handler_timeout.unwrap_or(left.saturating_sub(NOT_FOR_HANDLERS).max(MIN_DEFAULT_HANDLER_TIMEOUT));
        let spare = left.saturating_sub(wind_down + handler_timeout);
        // Where no handler can have all of its time, one that starts early gets what there is.
        let time_to_start = if spare < Duration::from_secs(1) { left / 4 } else { spare };
        Self {
            handler_timeout,
            handlers_end: deadline - wind_down,
            records_end: deadline - wind_down * 2 / 5,
            batch_ends: deadline - wind_down / 5,
            lease_ends: now + left + LEASE_MARGIN,
            last_start: now + time_to_start,
        }
    }

    /// When a handler that starts now must end.
    pub(crate) fn handler_deadline(&self) -> Instant {
        self.handlers_end.min(Instant::now() + self.handler_timeout)
    }
}
