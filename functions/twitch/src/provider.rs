//! Twitch EventSub signs `<id><time><body>`. Its message type header is unsigned, so the body decides what a request is.

use std::time::Duration;

use verify::Part::{Body, Header, Timestamp};
use verify::{Encoding, Event, Field, Provider, Reply, Scheme, Unit, Verified};

pub const PROVIDER: &dyn Provider = &Twitch;

const ID: &str = "twitch-eventsub-message-id";
const SCHEME: Scheme = Scheme::hmac(
    Field::item("twitch-eventsub-message-signature", "sha256="),
    Encoding::Hex,
    &[Header(ID), Timestamp, Body],
)
.timed(Field::header("twitch-eventsub-message-timestamp"), Unit::Rfc3339);

struct Twitch;

impl Provider for Twitch {
    fn name(&self) -> &'static str {
        "twitch"
    }

    fn schemes(&self) -> &'static [Scheme] {
        &[SCHEME]
    }

    fn identify<'a>(&self, request: &Verified<'a>) -> Vec<Event<'a>> {
        let revoked =
            !has_event(request) && request.json("/subscription/status").is_some_and(|status| status != "enabled");
        let kind = if revoked { Some("revocation".to_owned()) } else { request.json("/subscription/type") };
        vec![Event::new(request.header(ID)).kind(kind)]
    }

    fn handshake(&self, request: &Verified) -> Option<Reply> {
        request.json("/challenge").filter(|_| !has_event(request)).map(Reply::text)
    }

    fn tolerance(&self) -> Duration {
        Duration::from_mins(10)
    }

    fn headers(&self) -> &'static [&'static str] {
        &["twitch-eventsub-message-type", "twitch-eventsub-subscription-type", "twitch-eventsub-subscription-version"]
    }

    fn mistaken_secret(&self, secret: &str) -> Option<&'static str> {
        (!secret.is_ascii() || !(10..=100).contains(&secret.len())).then_some("Twitch takes 10 to 100 ASCII characters")
    }
}

fn has_event(request: &Verified) -> bool {
    ["/event", "/events"]
        .iter()
        .any(|pointer| request.document().at(pointer).is_some_and(|value| value.raw() != "null"))
}
