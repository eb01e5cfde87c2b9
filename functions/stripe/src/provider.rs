//! Stripe signs `<time>.<body>` with the whole `whsec_…` text, afresh on each attempt.

use verify::Part::{Body, Text, Timestamp};
use verify::{Encoding, Event, Field, Provider, Scheme, Unit, Verified};

pub const PROVIDER: &dyn Provider = &Stripe;

const SCHEME: Scheme =
    Scheme::hmac(Field::item("stripe-signature", "v1="), Encoding::Hex, &[Timestamp, Text("."), Body])
        .timed(Field::item("stripe-signature", "t="), Unit::Seconds);

struct Stripe;

impl Provider for Stripe {
    fn name(&self) -> &'static str {
        "stripe"
    }

    fn schemes(&self) -> &'static [Scheme] {
        &[SCHEME]
    }

    fn identify<'a>(&self, request: &Verified<'a>) -> Vec<Event<'a>> {
        // A thin event has `related_object` and an RFC 3339 time.
        let event = Event::new(request.json("/id"))
            .kind(request.json("/type"))
            .subject(request.json("/data/object/id").or_else(|| request.json("/related_object/id")))
            .occurred(request.json("/created"), Unit::Seconds)
            .occurred(request.json("/created"), Unit::Rfc3339);
        vec![event]
    }

    fn api_key_prefixes(&self) -> &'static [&'static str] {
        &["sk_", "rk_", "pk_", "we_"]
    }
}
