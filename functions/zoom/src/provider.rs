//! Zoom signs `v0:<time>:<body>`, gives no event id, and validates the URL again every 72 hours.

use std::time::Duration;

use verify::Part::{Body, Text, Timestamp};
use verify::{Encoding, Event, Field, Provider, Reply, Scheme, Unit, Verified};

pub const PROVIDER: &dyn Provider = &Zoom;

const SCHEME: Scheme =
    Scheme::hmac(Field::item("x-zm-signature", "v0="), Encoding::Hex, &[Text("v0:"), Timestamp, Text(":"), Body])
        .timed(Field::header("x-zm-request-timestamp"), Unit::Seconds);

struct Zoom;

impl Provider for Zoom {
    fn name(&self) -> &'static str {
        "zoom"
    }

    fn schemes(&self) -> &'static [Scheme] {
        &[SCHEME]
    }

    fn identify<'a>(&self, request: &Verified<'a>) -> Vec<Event<'a>> {
        let subject = request.json("/payload/object/uuid").or_else(|| request.json("/payload/object/id"));
        let event = Event::by_content().kind(request.json("/event")).subject(subject);
        vec![event.occurred(request.json("/event_ts"), Unit::Milliseconds)]
    }

    /// The answer is the token signed with the events' own key. So it is given only to a verified request, and never
    /// for a token that has the form of a signed event.
    fn handshake(&self, request: &Verified) -> Option<Reply> {
        request.json("/event").filter(|event| event == "endpoint.url_validation")?;
        let answer = request.json("/payload/plainToken").filter(|token| !token.starts_with("v0:")).and_then(|token| {
            let key = SCHEME.signing_key(request.secret()).ok()?;
            let signature = Encoding::Hex.encode(&SCHEME.algorithm.sign(&key, &[token.as_bytes().into()]).ok()?);
            Some(Reply::object(&[("plainToken", &token), ("encryptedToken", &signature)]))
        });
        Some(answer.unwrap_or_else(|| Reply::text("").status(400)))
    }

    /// Zoom does not say whether a retry is signed afresh, and it never retries a 401.
    fn tolerance(&self) -> Duration {
        Duration::from_hours(2)
    }

    fn retries_for(&self) -> Duration {
        Duration::from_mins(85)
    }

    fn headers(&self) -> &'static [&'static str] {
        &["x-zm-request-id"]
    }
}
