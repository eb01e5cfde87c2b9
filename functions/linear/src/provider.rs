//! Linear signs the body, which holds the time of sending.

use std::time::Duration;

use verify::Part::Body;
use verify::{Encoding, Event, Field, Provider, Scheme, Unit, Verified};

pub const PROVIDER: &dyn Provider = &Linear;

const SCHEME: Scheme = Scheme::hmac(Field::header("linear-signature"), Encoding::Hex, &[Body])
    .timed(Field::Json("/webhookTimestamp"), Unit::Milliseconds);

struct Linear;

impl Provider for Linear {
    fn name(&self) -> &'static str {
        "linear"
    }

    fn schemes(&self) -> &'static [Scheme] {
        &[SCHEME]
    }

    fn identify<'a>(&self, request: &Verified<'a>) -> Vec<Event<'a>> {
        // The body's `webhookId` names the subscription, not the event.
        let event = Event::new(request.header("linear-delivery"))
            .kind_and_action(request.json("/type"), request.json("/action"))
            .subject(request.json("/data/id"))
            .occurred(request.json("/createdAt"), Unit::Rfc3339);
        vec![event]
    }

    /// Linear's SDK allows a minute, but its retries are reported to keep the first attempt's time.
    fn tolerance(&self) -> Duration {
        Duration::from_hours(8)
    }

    fn retries_for(&self) -> Duration {
        Duration::from_mins(1 + 60 + 6 * 60)
    }

    fn headers(&self) -> &'static [&'static str] {
        &["linear-delivery", "linear-event"]
    }

    fn api_key_prefixes(&self) -> &'static [&'static str] {
        &["lin_api_", "lin_oauth_"]
    }
}
