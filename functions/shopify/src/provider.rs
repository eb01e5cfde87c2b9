//! Shopify signs the body alone, and has two families of headers: with `x-` and without.

use std::time::Duration;

use verify::Part::Body;
use verify::{Encoding, Event, Field, Provider, Request, Scheme, Unit, Verified};

pub const PROVIDER: &dyn Provider = &Shopify;

const WEBHOOKS: Scheme = Scheme::hmac(Field::header("x-shopify-hmac-sha256"), Encoding::Base64, &[Body]);
const EVENTS: Scheme = Scheme { signature: Field::header("shopify-hmac-sha256"), ..WEBHOOKS };

struct Shopify;

impl Provider for Shopify {
    fn name(&self) -> &'static str {
        "shopify"
    }

    fn schemes(&self) -> &'static [Scheme] {
        &[WEBHOOKS, EVENTS]
    }

    fn choose(&self, request: &Request) -> &'static [Scheme] {
        if request.headers.contains_key("shopify-topic") { &[EVENTS, WEBHOOKS] } else { self.schemes() }
    }

    fn identify<'a>(&self, request: &Verified<'a>) -> Vec<Event<'a>> {
        let header = |name| request.header(&format!("shopify-{name}")).or(request.header(&format!("x-shopify-{name}")));
        // Not `event-id`, which all the webhooks of one merchant action share.
        let event = Event::new(header("webhook-id"))
            .kind_and_action(header("topic"), header("action"))
            .subject(request.json("/admin_graphql_api_id").or_else(|| header("resource-id").map(String::from)))
            .occurred(header("triggered-at"), Unit::Rfc3339);
        vec![event]
    }

    fn retries_for(&self) -> Duration {
        Duration::from_hours(4)
    }

    fn headers(&self) -> &'static [&'static str] {
        &[
            "x-shopify-topic",
            "x-shopify-shop-domain",
            "x-shopify-api-version",
            "x-shopify-webhook-id",
            "x-shopify-event-id",
            "x-shopify-triggered-at",
            "shopify-topic",
            "shopify-shop-domain",
            "shopify-api-version",
            "shopify-webhook-id",
            "shopify-event-id",
            "shopify-triggered-at",
            "shopify-handle",
            "shopify-action",
            "shopify-resource-id",
        ]
    }

    fn api_key_prefixes(&self) -> &'static [&'static str] {
        &["shpat_", "shpca_", "shppa_", "shpua_"]
    }
}
