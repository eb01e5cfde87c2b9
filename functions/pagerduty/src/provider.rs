//! PagerDuty v3 signs the body once for each active secret. The secret looks like base64, but is used as text.

use verify::Part::Body;
use verify::{Encoding, Event, Field, Provider, Scheme, Unit, Verified};

pub const PROVIDER: &dyn Provider = &PagerDuty;

const SCHEME: Scheme = Scheme::hmac(Field::item("x-pagerduty-signature", "v1="), Encoding::Hex, &[Body]);

struct PagerDuty;

impl Provider for PagerDuty {
    fn name(&self) -> &'static str {
        "pagerduty"
    }

    fn schemes(&self) -> &'static [Scheme] {
        &[SCHEME]
    }

    fn identify<'a>(&self, request: &Verified<'a>) -> Vec<Event<'a>> {
        let event = Event::new(request.json("/event/id")).kind(request.json("/event/event_type"));
        vec![event.subject(request.json("/event/data/id")).occurred(request.json("/event/occurred_at"), Unit::Rfc3339)]
    }

    fn headers(&self) -> &'static [&'static str] {
        &["x-webhook-subscription"]
    }
}
