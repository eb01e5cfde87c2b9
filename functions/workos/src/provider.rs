//! WorkOS signs `<time>.<body>`, with the time in milliseconds.

use std::time::Duration;

use verify::Part::{Body, Text, Timestamp};
use verify::{Encoding, Event, Field, Provider, Scheme, Unit, Verified};

pub const PROVIDER: &dyn Provider = &WorkOs;

const SCHEME: Scheme = Scheme {
    separator: ", ",
    ..Scheme::hmac(Field::item("workos-signature", "v1="), Encoding::Hex, &[Timestamp, Text("."), Body])
        .timed(Field::item("workos-signature", "t="), Unit::Milliseconds)
};

struct WorkOs;

impl Provider for WorkOs {
    fn name(&self) -> &'static str {
        "workos"
    }

    fn schemes(&self) -> &'static [Scheme] {
        &[SCHEME]
    }

    fn identify<'a>(&self, request: &Verified<'a>) -> Vec<Event<'a>> {
        let event = Event::new(request.json("/id")).kind(request.json("/event"));
        vec![event.subject(request.json("/data/id")).occurred(request.json("/created_at"), Unit::Rfc3339)]
    }

    fn tolerance(&self) -> Duration {
        Duration::from_mins(3)
    }

    fn api_key_prefixes(&self) -> &'static [&'static str] {
        &["sk_", "client_"]
    }
}
