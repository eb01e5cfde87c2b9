//! Razorpay signs the body alone, and its event id is in an unsigned header. A retry keeps the secret it began with.

use std::time::Duration;

use verify::Part::Body;
use verify::{Encoding, Event, Field, Provider, Scheme, Unit, Verified};

pub const PROVIDER: &dyn Provider = &Razorpay;

const SCHEME: Scheme = Scheme::hmac(Field::header("x-razorpay-signature"), Encoding::Hex, &[Body]);

struct Razorpay;

impl Provider for Razorpay {
    fn name(&self) -> &'static str {
        "razorpay"
    }

    fn schemes(&self) -> &'static [Scheme] {
        &[SCHEME]
    }

    fn identify<'a>(&self, request: &Verified<'a>) -> Vec<Event<'a>> {
        let kind = request.json("/event");
        let entity = kind.as_deref().and_then(|kind| kind.split('.').next()).unwrap_or_default();
        let event = Event::new(request.header("x-razorpay-event-id"))
            .subject(request.json(&format!("/payload/{entity}/entity/id")));
        vec![event.kind(kind).occurred(request.json("/created_at"), Unit::Seconds)]
    }

    fn retries_for(&self) -> Duration {
        Duration::from_hours(24)
    }

    fn headers(&self) -> &'static [&'static str] {
        &["x-razorpay-event-id"]
    }

    fn api_key_prefixes(&self) -> &'static [&'static str] {
        &["rzp_live_", "rzp_test_"]
    }
}
