//! HubSpot's v3 signature covers the method, URL, body and time. The body is an array, and each item becomes an event.
//! The v1 and v2 signatures that come with it have no time, and are never read.

use std::time::Duration;

use verify::Part::{Body, Method, Timestamp, Url, UrlAs};
use verify::{Encoding, Event, Field, Json, Provider, Scheme, Unit, Verified};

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

struct HubSpot;

impl Provider for HubSpot {
    fn name(&self) -> &'static str {
        "hubspot"
    }

    fn schemes(&self) -> &'static [Scheme] {
        &[DECODED_URL, URL_AS_SENT]
    }

    fn identify<'a>(&self, request: &Verified<'a>) -> Vec<Event<'a>> {
        let event = |item: Json<'a>| {
            let kind = item.text("/subscriptionType").or_else(|| item.text("/eventType"));
            // Objects of different types share ids, and each property has a newest value of its own.
            let subject = item.composite(&["/objectId", "/portalId", "/objectTypeId", "/propertyName"]);
            let object = kind.as_deref().and_then(|kind| kind.split('.').next());
            Event::new(item.composite(ID))
                .subject(object.zip(subject).map(|(object, subject)| format!("{object}:{subject}")))
                .kind(kind)
                .occurred(item.text("/occurredAt"), Unit::Milliseconds)
                .body(item.raw().as_bytes())
        };
        request.document().batch().into_iter().map(event).collect()
    }

    fn retries_for(&self) -> Duration {
        Duration::from_hours(24)
    }

    fn api_key_prefixes(&self) -> &'static [&'static str] {
        &["pat-"]
    }
}

fn decode(url: &str) -> String {
    ":/?@!$'()*,;".chars().fold(url.to_owned(), |url, c| url.replace(&format!("%{:02X}", u32::from(c)), &c.to_string()))
}
