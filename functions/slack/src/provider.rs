//! Slack sends events as JSON, slash commands as a form, and interactions as a form with JSON in `payload`.

use std::time::Duration;

use verify::Part::{Body, Text, Timestamp};
use verify::{Encoding, Event, Field, Json, Provider, Reply, Request, Scheme, Secrets, Unit, Verified};

pub const PROVIDER: &dyn Provider = &Slack;

const SCHEME: Scheme =
    Scheme::hmac(Field::item("x-slack-signature", "v0="), Encoding::Hex, &[Text("v0:"), Timestamp, Text(":"), Body])
        .timed(Field::header("x-slack-request-timestamp"), Unit::Seconds);

struct Slack;

impl Provider for Slack {
    fn name(&self) -> &'static str {
        "slack"
    }

    fn schemes(&self) -> &'static [Scheme] {
        &[SCHEME]
    }

    fn identify<'a>(&self, request: &Verified<'a>) -> Vec<Event<'a>> {
        let event = if let Some(payload) = request.form("payload") {
            Event::by_content().kind(Json::from(payload.as_str()).text("/type"))
        } else if request.form("command").is_some() {
            Event::by_content().kind(Some("slash_command"))
        } else {
            Event::new(request.json("/event_id"))
                .kind(request.json("/event/type").or_else(|| request.json("/type")))
                .occurred(request.json("/event_time"), Unit::Seconds)
        };
        vec![event]
    }

    fn probe(&self, request: &Request, _: &Secrets) -> Option<Reply> {
        (request.form("ssl_check")? == "1").then(|| Reply::text(""))
    }

    fn handshake(&self, request: &Verified) -> Option<Reply> {
        let challenge =
            request.json("/challenge").filter(|_| request.json("/type").as_deref() == Some("url_verification"))?;
        Some(Reply::object(&[("challenge", &challenge)]))
    }

    /// Slack would show any other answer to the user, or act on it.
    fn reply(&self, request: &Verified) -> Option<Reply> {
        request.is_form().then(|| Reply::text(""))
    }

    fn retries_for(&self) -> Duration {
        Duration::from_mins(6)
    }

    fn headers(&self) -> &'static [&'static str] {
        &["x-slack-retry-num", "x-slack-retry-reason"]
    }

    fn api_key_prefixes(&self) -> &'static [&'static str] {
        &["xox", "xapp-"]
    }
}
