//! Discord signs interactions and webhook events alike, with Ed25519. Type 1 is a ping in the first and a real event in
//! the second, so the signed body's `event` tells them apart.

use std::time::Duration;

use verify::Part::{Body, Timestamp};
use verify::algorithm::ED25519;
use verify::{Encoding, Event, Field, Key, Provider, Reply, Scheme, Unit, Verified};

pub const PROVIDER: &dyn Provider = &Discord;

const SCHEME: Scheme = Scheme {
    algorithm: ED25519,
    key: Key::Hex,
    ..Scheme::hmac(Field::header("x-signature-ed25519"), Encoding::Hex, &[Timestamp, Body])
        .timed(Field::header("x-signature-timestamp"), Unit::Seconds)
};

struct Discord;

impl Provider for Discord {
    fn name(&self) -> &'static str {
        "discord"
    }

    fn schemes(&self) -> &'static [Scheme] {
        &[SCHEME]
    }

    fn identify<'a>(&self, request: &Verified<'a>) -> Vec<Event<'a>> {
        let event = match interaction(request).as_deref() {
            // An event's time is UTC, with or without saying so.
            None => Event::by_content()
                .kind(request.json("/event/type"))
                .occurred(request.json("/event/timestamp"), Unit::Rfc3339)
                .occurred(request.json("/event/timestamp").map(|time| time + "Z"), Unit::Rfc3339),
            Some(number) => {
                let names = [("2", "command"), ("3", "component"), ("4", "autocomplete"), ("5", "modal_submit")];
                let name = names.iter().find(|(known, _)| *known == number).map_or(number, |(_, name)| name);
                Event::new(request.json("/id")).kind_and_action(Some("interaction"), Some(name))
            }
        };
        vec![event]
    }

    fn handshake(&self, request: &Verified) -> Option<Reply> {
        match interaction(request)?.as_str() {
            "0" => Some(no_content()),
            "1" => Some(Reply::json(r#"{"type":1}"#)),
            _ => None,
        }
    }

    /// Defers an interaction: the handler has 15 minutes to follow up with the body's token.
    fn reply(&self, request: &Verified) -> Option<Reply> {
        Some(match interaction(request).as_deref() {
            None => no_content(),
            Some("3") => Reply::json(r#"{"type":6}"#),
            Some("4") => Reply::json(r#"{"type":8,"data":{"choices":[]}}"#),
            Some(_) => Reply::json(r#"{"type":5}"#),
        })
    }

    /// Discord does not say whether a retry is signed afresh.
    fn tolerance(&self) -> Duration {
        self.retries_for() + Duration::from_mins(5)
    }

    fn retries_for(&self) -> Duration {
        Duration::from_mins(10)
    }
}

/// The type's number, unless the request holds a webhook event.
fn interaction(request: &Verified) -> Option<String> {
    request.json("/type").filter(|_| request.document().at("/event").is_none_or(|event| event.raw() == "null"))
}

fn no_content() -> Reply {
    Reply::json("").status(204)
}
