//! HubSpot's v3 signature covers the method, URL, body and time. The body is an array, and each item becomes an event.
//! The v1 and v2 signatures that come with it have no time, and are never read.

use std::time::Duration;

use verify::Part::{Body, Method, Timestamp, Url, UrlAs};
use verify::{Encoding, Event, Field, Json, Provider, Request, Scheme, Stage, Unit, Verified};

pub const PROVIDER: &dyn Provider = &HubSpot;

/// HubSpot's documentation decodes part of the URL, and its SDKs do not.
const DECODED_URL: Scheme =
    Scheme::hmac(Field::header("x-hubspot-signature-v3"), Encoding::Base64, &[Method, UrlAs(decode), Body, Timestamp])
        .timed(Field::header("x-hubspot-request-timestamp"), Unit::Milliseconds);
const URL_AS_SENT: Scheme = Scheme { signed: &[Method, Url, Body, Timestamp], ..DECODED_URL };

/// `eventId` alone is not unique, and the item's bytes change on a retry, with `attemptNumber`.
const ID: &[&str] = &[
    "/eventId",
    "/portalId",
    "/subscriptionId",
    "/objectId",
    "/occurredAt",
    "/subscriptionType",
    "/propertyName",
    "/objectTypeId",
    "/fromObjectId",
    "/toObjectId",
    "/associationTypeId",
    "/associationType",
    "/associationRemoved",
    "/messageId",
];

/// One link between two objects. They can have several, with different labels.
const ASSOCIATION: &[&str] = &[
    "/fromObjectId",
    "/toObjectId",
    "/portalId",
    "/associationType",
    "/associationTypeId",
    "/associationCategory",
    "/fromObjectTypeId",
    "/toObjectTypeId",
    "/isPrimaryAssociation",
];

/// Generic subscriptions give an object's type by number, and the older ones by name.
const OBJECT_TYPES: &[(&str, &str)] = &[
    ("0-1", "contact"),
    ("0-2", "company"),
    ("0-3", "deal"),
    ("0-5", "ticket"),
    ("0-7", "product"),
    ("0-8", "line_item"),
];

struct HubSpot;

impl Provider for HubSpot {
    fn name(&self) -> &'static str {
        "hubspot"
    }

    fn schemes(&self) -> &'static [Scheme] {
        &[DECODED_URL, URL_AS_SENT]
    }

    fn identify<'a>(&self, request: &Verified<'a>) -> Vec<Event<'a>> {
        request.document().batch().into_iter().map(event).collect()
    }

    fn count_events(&self, request: &Verified) -> usize {
        request.document().count("").max(1)
    }

    /// A workflow's request is one object, and has no counter.
    fn sends_in_array(&self, body: &Json) -> bool {
        body.at("/attemptNumber").is_some()
    }

    fn waits_for(&self, _: &Request) -> Duration {
        Duration::from_secs(5)
    }

    fn retries_for(&self) -> Duration {
        Duration::from_hours(24)
    }

    fn api_key_prefixes(&self) -> &'static [&'static str] {
        &["pat-"]
    }
}

fn event(item: Json) -> Event {
    let kind = item.first_text(&["/subscriptionType", "/eventType"]).unwrap_or_default();
    let (object, action) = kind.split_once('.').unwrap_or_default();
    let stage = match action {
        "creation" => Some(Stage::Created),
        "deletion" | "privacyDeletion" => Some(Stage::Deleted),
        _ => None,
    };
    // A workflow's request has no counter, and no id either: it is known by its bytes.
    let changing: &[&str] = if item.at("/attemptNumber").is_some() { &["/attemptNumber"] } else { &[] };
    Event::new(item.composite(ID))
        .subject(subject(&item, object, action))
        .kind(Some(kind))
        .stage(stage)
        .occurred(item.text("/occurredAt"), Unit::Milliseconds)
        .changes_on_retry(changing)
        .body(item.raw().as_bytes())
}

/// Objects of different types or accounts share ids, so a subject names all three.
fn subject(item: &Json, object: &str, action: &str) -> Option<String> {
    match action {
        // A merge is about several objects, and no later change replaces it.
        "" | "merge" => None,
        "newMessage" => item.named("message", &["/messageId", "/portalId", "/objectId"]),
        "associationChange" => item.named("association", ASSOCIATION),
        _ if object == "object" => {
            let number = item.text("/objectTypeId")?;
            match OBJECT_TYPES.iter().find(|(known, _)| *known == number) {
                Some((_, name)) => item.named(name, &["/objectId", "/portalId"]),
                None => item.named(object, &["/objectId", "/portalId", "/objectTypeId"]),
            }
        }
        _ => item.named(object, &["/objectId", "/portalId"]),
    }
}

fn decode(url: &str) -> String {
    ":/?@!$'()*,;".chars().fold(url.to_owned(), |url, c| url.replace(&format!("%{:02X}", u32::from(c)), &c.to_string()))
}
