//! Adyen's payment webhooks sign eight fields of each item, inside the body. Its other webhooks sign the whole body, in
//! a header. Neither signs a time.

use std::time::Duration;

use verify::Part::{self, Body, Text};
use verify::{Encoding, Event, Field, Json, Key, Provider, Reply, Request, Scheme, Unit, Verified};

pub const PROVIDER: &dyn Provider = &Adyen;

const ITEMS: &str = "/notificationItems";
const REFERENCE: &str = "/NotificationRequestItem/pspReference";
const ORIGINAL: &str = "/NotificationRequestItem/originalReference";
const ACCOUNT: &str = "/NotificationRequestItem/merchantAccountCode";
const AMOUNT: &str = "/NotificationRequestItem/amount/value";
const CODE: &str = "/NotificationRequestItem/eventCode";
const SUCCESS: &str = "/NotificationRequestItem/success";

const PLATFORM: Scheme =
    Scheme { key: Key::Hex, ..Scheme::hmac(Field::header("hmacsignature"), Encoding::Base64, &[Body]) };
const PAYMENTS: Scheme = Scheme {
    each: Some(ITEMS),
    signature: Field::Json("/NotificationRequestItem/additionalData/hmacSignature"),
    signed: &[
        Part::Json(REFERENCE),
        Text(":"),
        Part::Json(ORIGINAL),
        Text(":"),
        Part::Json(ACCOUNT),
        Text(":"),
        Part::Json("/NotificationRequestItem/merchantReference"),
        Text(":"),
        Part::Json(AMOUNT),
        Text(":"),
        Part::Json("/NotificationRequestItem/amount/currency"),
        Text(":"),
        Part::Json(CODE),
        Text(":"),
        Part::Json(SUCCESS),
    ],
    ..PLATFORM
};

struct Adyen;

impl Provider for Adyen {
    fn name(&self) -> &'static str {
        "adyen"
    }

    fn schemes(&self) -> &'static [Scheme] {
        &[PAYMENTS, PLATFORM]
    }

    fn choose(&self, request: &Request) -> &'static [Scheme] {
        let in_body = !request.headers.contains_key("hmacsignature") && Json::new(&request.body).at(ITEMS).is_some();
        if in_body { &[PAYMENTS] } else { &[PLATFORM] }
    }

    fn identify<'a>(&self, request: &Verified<'a>) -> Vec<Event<'a>> {
        let items = request.document().items(ITEMS);
        if items.is_empty() {
            let event = Event::by_content().kind(request.json("/type")).subject(request.json("/data/id"));
            return vec![event.occurred(request.json("/timestamp"), Unit::Rfc3339)];
        }
        let envelope = request.document().emptied(&[ITEMS]);
        let event = |item: &Json| {
            // Adyen's own key is the first two. Report names repeat across accounts, and a repeat whose signed
            // outcome, amount or payment has changed is news.
            let event = Event::new(item.composite(&[REFERENCE, CODE, SUCCESS, ACCOUNT, AMOUNT, ORIGINAL]))
                .kind(item.text(CODE))
                .subject(item.text(ORIGINAL).filter(|original| !original.is_empty()).or_else(|| item.text(REFERENCE)))
                .occurred(item.text("/NotificationRequestItem/eventDate"), Unit::Rfc3339);
            if items.len() == 1 {
                event
            } else {
                event.body(Json::from(envelope.as_str()).holding(ITEMS, item.raw()).into_bytes())
            }
        };
        items.iter().map(event).collect()
    }

    /// Older configurations need this text, and newer ones accept it.
    fn reply(&self, _: &Verified) -> Option<Reply> {
        Some(Reply::text("[accepted]"))
    }

    fn retries_for(&self) -> Duration {
        Duration::from_hours(30 * 24)
    }
}
