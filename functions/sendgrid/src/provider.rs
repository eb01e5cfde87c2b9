//! SendGrid signs `<time><body>` with ECDSA. The body is an array, and each item becomes an event.

use std::time::Duration;

use verify::Part::{Body, Timestamp};
use verify::algorithm::ECDSA_P256;
use verify::{Encoding, Event, Field, Json, Key, Provider, Request, Scheme, Stage, Unit, Verified, hashed};

pub const PROVIDER: &dyn Provider = &SendGrid;

const SCHEME: Scheme = Scheme {
    algorithm: ECDSA_P256,
    key: Key::Base64 { prefix: "" },
    ..Scheme::hmac(Field::header("x-twilio-email-event-webhook-signature"), Encoding::Base64, &[Timestamp, Body])
        .timed(Field::header("x-twilio-email-event-webhook-timestamp"), Unit::Seconds)
};

struct SendGrid;

impl Provider for SendGrid {
    fn name(&self) -> &'static str {
        "sendgrid"
    }

    fn schemes(&self) -> &'static [Scheme] {
        &[SCHEME]
    }

    fn identify<'a>(&self, request: &Verified<'a>) -> Vec<Event<'a>> {
        request.document().batch().into_iter().map(event).collect()
    }

    fn count_events(&self, request: &Verified) -> usize {
        request.document().count("").max(1)
    }

    fn sends_in_array(&self, body: &Json) -> bool {
        body.at("/event").is_some()
    }

    /// SendGrid names no limit, but it expects batches of 768 KB to be read.
    fn waits_for(&self, _: &Request) -> Duration {
        Duration::from_secs(10)
    }

    /// SendGrid does not say whether a retry is signed afresh.
    fn tolerance(&self) -> Duration {
        self.retries_for() + Duration::from_hours(1)
    }

    fn retries_for(&self) -> Duration {
        Duration::from_hours(24)
    }

    fn api_key_prefixes(&self) -> &'static [&'static str] {
        &["SG."]
    }
}

fn event(item: Json) -> Event {
    let kind = item.text("/event").unwrap_or_default();
    let (subject, stage) = match kind.as_str() {
        "processed" => (one_recipients_copy(&item), Some(Stage::Created)),
        "deferred" | "delivered" | "bounce" | "dropped" => (one_recipients_copy(&item), None),
        // Opens, clicks, spam reports and unsubscribes add up. A later one replaces none of them, nor a bounce.
        _ => (None, None),
    };
    Event::new(item.text("/sg_event_id"))
        .kind(Some(kind))
        .subject(subject)
        .stage(stage)
        .occurred(item.text("/timestamp"), Unit::Seconds)
        .body(item.raw().as_bytes())
}

/// A message can reach one recipient and bounce for another.
fn one_recipients_copy(item: &Json) -> Option<String> {
    let message = item.text("/sg_message_id")?;
    let recipient = hashed(item.composite(&["/sg_message_id", "/email"])?);
    Some(format!("{message}:{recipient}"))
}
