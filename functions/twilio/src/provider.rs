//! Twilio signs the URL and a form's sorted fields. For JSON, the URL carries the body's digest. It signs no time.

use std::collections::BTreeSet;
use std::time::Duration;

use verify::Part::{Custom, Url, UrlAs};
use verify::algorithm::{HMAC_SHA1, HMAC_SHA256, sha256};
use verify::{
    Encoding, Event, Field, Json, Method, Provider, Reply, Request, Scheme, Timestamp, Unit, Verified, VerifyError,
};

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

/// For each thing whose status Twilio reports: the type's first word, the field with the status, and the one with the
/// id. A call comes last, since the callbacks of its recordings and transcriptions describe the call too.
const STATUSES: &[(&str, &str, &str)] = &[
    ("message", "MessageStatus", "MessageSid"),
    ("message", "SmsStatus", "MessageSid"),
    ("transcription", "TranscriptionStatus", "TranscriptionSid"),
    ("recording", "RecordingStatus", "RecordingSid"),
    ("call", "CallStatus", "CallSid"),
];
/// The fields in which conferences, rooms, media streams and live transcriptions name what happened.
const HAPPENINGS: &[&str] = &["StatusCallbackEvent", "StreamEvent", "TranscriptionEvent"];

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
        if is_streamed(request.document()) {
            return request.document().batch().into_iter().map(cloud_event).collect();
        }
        // A caller who presses the same key twice makes two requests that differ in this token alone.
        let token = request.header(TOKEN).unwrap_or_default();
        // The order of a form's fields is not signed, so it must not make an event new.
        let content = fields(request).ok().filter(|sorted| !sorted.is_empty());
        let event = Event::known_by(&[content.as_ref().unwrap_or(&request.body), token.as_bytes()]);
        vec![describe_callback(event, request)]
    }

    fn count_events(&self, request: &Verified) -> usize {
        if is_streamed(request.document()) { request.document().count("").max(1) } else { 1 }
    }

    fn sends_in_array(&self, body: &Json) -> bool {
        body.at("/specversion").is_some()
    }

    fn waits_for(&self, request: &Request) -> Duration {
        Duration::from_secs(if may_be_streamed(request) { 5 } else { 15 })
    }

    fn never_retries(&self, request: &Request) -> bool {
        !may_be_streamed(request)
    }

    /// Empty TwiML: plain text would be sent back to whoever wrote the message.
    fn reply(&self, _: &Verified) -> Option<Reply> {
        Some(Reply::xml(r#"<?xml version="1.0" encoding="UTF-8"?><Response/>"#))
    }

    fn prepare_to_sign(&self, request: &mut Request) {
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

    fn explain_wrong_secret(&self, secret: &str) -> Option<&'static str> {
        (secret.len() == 34 && (secret.starts_with("AC") || secret.starts_with("SK")))
            .then_some("it is an account or API key SID; use the primary auth token")
    }
}

/// Adds the type, subject and time of any request that is not from Event Streams.
fn describe_callback<'a>(event: Event<'a>, request: &Verified) -> Event<'a> {
    let field = |name: &str| request.form(name).or_else(|| request.query(name)).filter(|text| !text.is_empty());
    // Voice writes its times as e-mail does, and the other products in RFC 3339.
    let time = field("Timestamp");
    let voice_time = time.as_ref().and_then(|time| Timestamp::strptime("%a, %d %b %Y %H:%M:%S %z", time).ok());
    let event = event.occurred(voice_time.map(|time| time.to_string()).or(time), Unit::Rfc3339);

    if let Some(happening) = HAPPENINGS.iter().find_map(|name| field(name)) {
        return event.kind(Some(happening));
    }
    for (thing, status, id) in STATUSES {
        if let Some(status) = field(status) {
            return event.kind(Some(format!("{thing}.{status}"))).subject(field(id));
        }
    }
    // In Conversations, each participant has a receipt of their own for one message.
    let subject = field("DeliveryReceiptSid").or_else(|| field("MessageSid"));
    event.kind(field("EventType").or_else(|| request.json("/type"))).subject(subject)
}

/// Event Streams sends JSON, which the URL shows without a look at the body.
fn may_be_streamed(request: &Request) -> bool {
    request.query("bodySHA256").is_some()
}

/// Whether the body is a batch from Event Streams, or one item of it.
fn is_streamed(body: &Json) -> bool {
    body.at("/0/specversion").is_some() || body.at("/specversion").is_some()
}

/// An item of Event Streams, which alone among Twilio's senders gives ids.
fn cloud_event(item: Json) -> Event {
    let kind = item.text("/type").unwrap_or_default();
    // Other products name a message too, in events about one participant's receipt or one click.
    let is_about_message = kind.starts_with("com.twilio.messaging.") && !kind.contains("click");
    Event::new(item.text("/id"))
        .kind(Some(kind))
        .subject(item.text("/data/messageSid").filter(|_| is_about_message))
        .occurred(item.text("/time"), Unit::Rfc3339)
        // The digest is the whole batch's, and a retry may put the item in another batch.
        .changes_on_retry(&["?bodySHA256"])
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
