//! Bird signs with Standard Webhooks and keeps `webhook-id` across retries and replays.

use verify::{Event, Provider, Scheme, Unit, Verified, standard};

pub const PROVIDER: &dyn Provider = &Bird;

struct Bird;

impl Provider for Bird {
    fn name(&self) -> &'static str {
        "bird"
    }

    fn schemes(&self) -> &'static [Scheme] {
        &[standard::V1]
    }

    fn identify<'a>(&self, request: &Verified<'a>) -> Vec<Event<'a>> {
        let event = Event::new(request.header("webhook-id")).kind(request.json("/type"));
        vec![event.occurred(request.json("/timestamp"), Unit::Rfc3339)]
    }
}
