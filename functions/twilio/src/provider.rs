//! Twilio signs the URL and a form's sorted fields. For JSON, the URL carries the body's digest. It signs no time.

use std::collections::BTreeSet;
use std::time::Duration;

use verify::Part::{Custom, Url, UrlAs};
use verify::algorithm::{HMAC_SHA1, HMAC_SHA256, sha256};
use verify::{Encoding, Event, Field, Json, Method, Provider, Reply, Request, Scheme, Unit, Verified, VerifyError};

pub const PROVIDER: &dyn Provider = &Twilio;

const SHA256: Scheme = Scheme::hmac(Field::header("x-twilio-signature"), Encoding::Base64, &[Url, Custom(fields)]);
const SHA1: Scheme = Scheme { algorithm: HMAC_SHA1, ..SHA256 };
/// Twilio signs the port for some products and not for others.
const SHA1_OTHER_PORT: Scheme = Scheme { signed: &[UrlAs(toggle_port), Custom(fields)], ..SHA1 };
const SHA256_OTHER_PORT: Scheme = Scheme { algorithm: HMAC_SHA256, ..SHA1_OTHER_PORT };

const SETTINGS: &str = "x-twilio-webhooks-signature-settings";
const TOKEN: &str = "i-twilio-idempotency-token";
/// Fields are sorted before the signature is known to be good, and millions would exhaust a function's memory.
const MAX_FIELDS: usize = 10_000;

struct Twilio;

impl Provider for Twilio {
    fn name(&self) -> &'static str {
        "twilio"
    }

    fn schemes(&self) -> &'static [Scheme] {
        &[SHA1, SHA1_OTHER_PORT, SHA256, SHA256_OTHER_PORT]
    }

    fn choose(&self, request: &Request) -> &'static [Scheme] {
        let named = Field::item(SETTINGS, "algorithm=").values(request, &Json::from(""), 1).pop();
        match named.map(|name| name.to_ascii_uppercase()).as_deref() {
            None | Some("HMAC_SHA1") => &[SHA1, SHA1_OTHER_PORT],
            Some("HMAC_SHA256") => &[SHA256, SHA256_OTHER_PORT],
            Some(_) => &[],
        }
    }

    fn identify<'a>(&self, request: &Verified<'a>) -> Vec<Event<'a>> {
        let streamed = request.document().batch();
        if streamed.first().is_some_and(|item| item.at("/specversion").is_some()) {
            return streamed.into_iter().map(cloud_event).collect();
        }
        let field = |name| request.form(name).or_else(|| request.query(name));
        let message = field("MessageStatus").or_else(|| field("SmsStatus")).map(|status| format!("message.{status}"));
        let call = field("CallStatus").map(|status| format!("call.{status}"));
        // A caller who presses the same key twice makes two requests that differ in this token alone.
        let token = request.header(TOKEN).unwrap_or_default();
        // The order of a form's fields is not signed, so it must not make an event new.
        let content = fields(request).ok().filter(|sorted| !sorted.is_empty());
        let event = Event::known_by(&[content.as_ref().unwrap_or(&request.body), token.as_bytes()])
            .kind(field("EventType").or(message).or(call).or_else(|| request.json("/type")))
            .subject(field("MessageSid").or_else(|| field("CallSid")));
        vec![event]
    }

    /// Empty TwiML: plain text would be sent back to whoever wrote the message.
    fn reply(&self, _: &Verified) -> Option<Reply> {
        Some(Reply::xml(r#"<?xml version="1.0" encoding="UTF-8"?><Response/>"#))
    }

    fn prepare(&self, request: &mut Request) {
        let digest = body_digest(request);
        // An item of a batch is stored with the whole batch's digest.
        if let Some(earlier) = request.query("bodySHA256") {
            request.url = request.url.replace(&format!("bodySHA256={earlier}"), &format!("bodySHA256={digest}"));
        } else if !request.body.is_empty() && !request.is_form() {
            let joiner = if request.raw_query().is_some() { '&' } else { '?' };
            request.url = format!("{}{joiner}bodySHA256={digest}", request.url);
        }
    }

    fn methods(&self) -> &'static [Method] {
        &[Method::POST, Method::GET]
    }

    fn retries_for(&self) -> Duration {
        Duration::from_secs(15)
    }

    fn headers(&self) -> &'static [&'static str] {
        &[TOKEN, SETTINGS]
    }

    fn mistaken_secret(&self, secret: &str) -> Option<&'static str> {
        (secret.len() == 34 && (secret.starts_with("AC") || secret.starts_with("SK")))
            .then_some("it is an account or API key SID; use the primary auth token")
    }
}

/// An item of Event Streams, which alone among Twilio's senders gives ids.
fn cloud_event(item: Json) -> Event {
    Event::new(item.text("/id"))
        .kind(item.text("/type"))
        .subject(item.text("/data/messageSid"))
        .occurred(item.text("/time"), Unit::Rfc3339)
        .body(item.raw().as_bytes())
}

/// What is signed after the URL. A body that neither this nor the URL covers is refused.
fn fields(request: &Request) -> Result<Vec<u8>, VerifyError> {
    match request.query("bodySHA256") {
        Some(digest) if digest.eq_ignore_ascii_case(&body_digest(request)) => Ok(Vec::new()),
        None if request.form_fields().nth(MAX_FIELDS).is_some() => Err(VerifyError::Mismatch),
        None if request.is_form() || request.body.is_empty() => {
            let sorted: BTreeSet<_> = request.form_fields().collect();
            Ok(sorted.into_iter().flat_map(|(name, value)| [name, value]).collect::<String>().into())
        }
        _ => Err(VerifyError::Mismatch),
    }
}

fn body_digest(request: &Request) -> String {
    Encoding::Hex.encode(&sha256(&[request.body.as_slice().into()]))
}

/// The URL without its port, or with the default port if it has none.
fn toggle_port(url: &str) -> String {
    let (scheme, rest) = url.split_once("://").unwrap_or_default();
    let (host, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    match host.rsplit_once(':') {
        Some((name, _)) => format!("{scheme}://{name}{path}"),
        None => format!("{scheme}://{host}:{}{path}", if scheme == "https" { 443 } else { 80 }),
    }
}
