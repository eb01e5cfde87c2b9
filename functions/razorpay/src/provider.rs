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

    /// People choose this secret, and may well start it with `rzp_live_`.
    fn mistaken_secret(&self, secret: &str) -> Option<&'static str> {
        let rest = secret.strip_prefix("rzp_live_").or(secret.strip_prefix("rzp_test_"))?;
        (rest.len() == 14 && rest.bytes().all(|byte| byte.is_ascii_alphanumeric()))
            .then_some("it has the form of an API key's id; use the secret that you gave the webhook")
    }
}
