//! Any sender that follows Standard Webhooks, under its own header names or Svix's.

use verify::Part::{self, Body, Header, Text, Timestamp};
use verify::algorithm::{ED25519, ED25519_OVER_SHA256, HMAC_SHA256};
use verify::standard::V1;
use verify::{Encoding, Event, Field, Key, Provider, Reply, Request, Scheme, Secrets, Unit, Verified};

pub const PROVIDER: &dyn Provider = &StandardWebhooks;

/// Polar's older secrets, and OpenAI's without `whsec_`, are keys as they stand.
const V1_TEXT_KEY: Scheme = Scheme { key: Key::Text, ..V1 };
const V1A: Scheme = Scheme {
    algorithm: ED25519,
    // A bare public key would pass for a shared one too, and then anyone could sign. So it must not appear to work.
    key: Key::PrefixedBase64("whpk_"),
    signature: Field::item("webhook-signature", "v1a,"),
    ..V1
};
const V2A: Scheme = Scheme {
    algorithm: ED25519_OVER_SHA256,
    signature: Field::item("webhook-signature", "v2a,"),
    signed: &[Part::Option("endpoint_id"), Text("."), Header("webhook-id"), Text("."), Timestamp, Text("."), Body],
    ..V1A
};
const SVIX_V1: Scheme = Scheme {
    signature: Field::item("svix-signature", "v1,"),
    signed: &[Header("svix-id"), Text("."), Timestamp, Text("."), Body],
    ..V1.timed(Field::header("svix-timestamp"), Unit::Seconds)
};
const SVIX_V1A: Scheme =
    Scheme { algorithm: ED25519, key: V1A.key, signature: Field::item("svix-signature", "v1a,"), ..SVIX_V1 };
const STANDARD: &[Scheme] = &[V1, V1_TEXT_KEY, V1A, V2A];
const SVIX: &[Scheme] = &[SVIX_V1, SVIX_V1A];

struct StandardWebhooks;

impl Provider for StandardWebhooks {
    fn name(&self) -> &'static str {
        "standard-webhooks"
    }

    fn schemes(&self) -> &'static [Scheme] {
        &[V1, V1_TEXT_KEY, V1A, V2A, SVIX_V1, SVIX_V1A]
    }

    fn choose(&self, request: &Request) -> &'static [Scheme] {
        let has = |name| request.headers.contains_key(name);
        if SVIX_V1.headers().any(has) && !has("webhook-signature") { SVIX } else { STANDARD }
    }

    fn identify<'a>(&self, request: &Verified<'a>) -> Vec<Event<'a>> {
        let first = |pointers: &[&str]| pointers.iter().find_map(|pointer| request.json(pointer));
        let event = Event::new(request.signed_header("webhook-id").or(request.signed_header("svix-id")))
            // GitLab's and Lithic's bodies are flat, so a `type` there belongs to the object, not the event.
            .kind(first(&["/object_kind", "/event_type", "/type"]))
            .subject(request.json("/data/id"))
            .occurred(first(&["/timestamp", "/created_at"]), Unit::Rfc3339)
            .occurred(request.json("/created_at"), Unit::Seconds) // OpenAI
            .occurred(request.json("/timestamp").filter(|digits| digits.len() == 13), Unit::Milliseconds); // Clerk
        vec![event]
    }

    /// The answer is keyed with a key derived for this purpose alone, so it is of no use as an event's signature.
    fn probe(&self, request: &Request, secrets: &Secrets) -> Option<Reply> {
        let challenge = request.header("webhook-challenge")?;
        let newest = secrets.keys().first()?;
        let (version, key) = match V1.verifying_key(newest).or_else(|_| V1_TEXT_KEY.verifying_key(newest)) {
            Ok(key) => ("v1", key),
            Err(_) => (
                "v2a",
                [&V2A.verifying_key(newest).ok()?[..], b".", request.option("endpoint_id")?.as_bytes()].concat(),
            ),
        };
        let mac = |key: &[u8], text: &str| HMAC_SHA256.sign(key, &[text.as_bytes().into()]).ok();
        let answer = Encoding::Base64.encode(&mac(&mac(&key, "wev-v1")?, challenge)?);
        Some(Reply::text("").header("webhook-challenge-response", format!("{version},{answer}")))
    }

    fn headers(&self) -> &'static [&'static str] {
        &["x-gitlab-event", "x-gitlab-instance"]
    }

    fn options(&self) -> &'static [&'static str] {
        &["endpoint_id"]
    }

    fn mistaken_secret(&self, secret: &str) -> Option<&'static str> {
        if ["sk-", "sk_", "re_", "glpat-", "polar_oat_"].iter().any(|prefix| secret.starts_with(prefix)) {
            return Some("it starts like an API key; use the webhook's signing secret");
        }
        let is_base64 = |rest: &str| rest.chars().all(|c| c.is_ascii_alphanumeric() || "+/-_=".contains(c));
        secret.strip_prefix("whsec_").filter(|rest| !is_base64(rest)).map(|_| "what follows whsec_ is not base64")
    }
}
