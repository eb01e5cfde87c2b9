//! Square signs the notification URL as it was registered, and then the body. It signs no time.

use verify::Part::{Body, Url};
use verify::{Encoding, Event, Field, Provider, Scheme, Unit, Verified};

pub const PROVIDER: &dyn Provider = &Square;

const SCHEME: Scheme = Scheme::hmac(Field::header("x-square-hmacsha256-signature"), Encoding::Base64, &[Url, Body]);

struct Square;

impl Provider for Square {
    fn name(&self) -> &'static str {
        "square"
    }

    fn schemes(&self) -> &'static [Scheme] {
        &[SCHEME]
    }

    fn identify<'a>(&self, request: &Verified<'a>) -> Vec<Event<'a>> {
        let event = Event::new(request.json("/event_id")).kind(request.json("/type"));
        vec![event.subject(request.json("/data/id")).occurred(request.json("/created_at"), Unit::Rfc3339)]
    }

    fn headers(&self) -> &'static [&'static str] {
        &["square-environment", "square-initial-delivery-timestamp", "square-retry-number"]
    }

    fn api_key_prefixes(&self) -> &'static [&'static str] {
        &["EAAA", "sq0idp-", "sq0csp-", "sandbox-sq0"]
    }
}
