//! SendGrid signs `<time><body>` with ECDSA. The body is an array, and each item becomes an event.

use std::time::Duration;

use verify::Part::{Body, Timestamp};
use verify::algorithm::ECDSA_P256;
use verify::{Encoding, Event, Field, Json, Key, Provider, Scheme, Unit, Verified};

pub const PROVIDER: &dyn Provider = &SendGrid;

const SCHEME: Scheme = Scheme {
    algorithm: ECDSA_P256,
    key: Key::Base64 { prefix: "" },
    ..Scheme::hmac(Field::header("x-twilio-email-event-webhook-signature"), Encoding::Base64, &[Timestamp, Body])
        .timed(Field::header("x-twilio-email-event-webhook-timestamp"), Unit::Seconds)
};

struct SendGrid;

impl Provider for SendGrid {
    fn name(&self) -> &'static str {
        "sendgrid"
    }

    fn schemes(&self) -> &'static [Scheme] {
        &[SCHEME]
    }

    fn identify<'a>(&self, request: &Verified<'a>) -> Vec<Event<'a>> {
        let event = |item: Json<'a>| {
            Event::new(item.text("/sg_event_id"))
                .kind(item.text("/event"))
                .subject(item.text("/sg_message_id"))
                .occurred(item.text("/timestamp"), Unit::Seconds)
                .body(item.raw().as_bytes())
        };
        request.document().batch().into_iter().map(event).collect()
    }

    /// SendGrid does not say whether a retry is signed afresh.
    fn tolerance(&self) -> Duration {
        self.retries_for() + Duration::from_hours(1)
    }

    fn retries_for(&self) -> Duration {
        Duration::from_hours(24)
    }

    fn api_key_prefixes(&self) -> &'static [&'static str] {
        &["SG."]
    }
}
