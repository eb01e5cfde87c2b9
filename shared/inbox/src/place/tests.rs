mod every_provider;

use std::collections::HashMap;
use std::sync::OnceLock;

use super::*;
use crate::pending::Dedupe;
use crate::{Message, Metadata};

fn pending(kind: &str, body: &str) -> Pending {
    let metadata = Metadata { id: "order_1".into(), kind: Some(kind.into()), ..Metadata::default() };
    Pending {
        message: Message { metadata, body: Body::Text(body.into()) },
        secret: String::new(),
        dedupe: Dedupe { changing: vec!["/attempt".into()], ..Dedupe::default() },
        uploaded: OnceLock::new(),
    }
}

/// Stores an event in a table that is a map.
fn store(table: &mut HashMap<Key, Stored>, pending: Pending) -> (Outcome, String) {
    let mut place = Place::first(&pending);
    while let Some(holder) = table.get(&place.key("shop")) {
        match place.taken_by(Some(holder), &pending) {
            Next::Try(next) => place = next,
            Next::Stop(kept) => return (kept.outcome, kept.id),
        }
    }
    table.insert(place.key("shop"), Stored { message: pending.message, erased_at: None, content: None });
    let kept = place.filled();
    (kept.outcome, kept.id)
}

#[test]
fn content_and_type_decide_what_a_repeated_id_is() {
    let mut table = HashMap::new();
    for (kind, body, outcome, id) in [
        ("paid", r#"{"total":1,"attempt":0}"#, Outcome::Stored, "order_1"),
        ("paid", r#"{"total":1,"attempt":1}"#, Outcome::Duplicate, "order_1"),
        ("an unsigned type", r#"{"total":1}"#, Outcome::Duplicate, "order_1"),
        ("paid", r#"{"total":2}"#, Outcome::Variant, "order_1"),
        ("paid", r#"{"total":2,"attempt":1}"#, Outcome::Duplicate, "order_1"),
        ("refunded", r#"{"total":0}"#, Outcome::Stored, "order_1~refunded"),
        ("refunded", r#"{"total":0,"attempt":1}"#, Outcome::Duplicate, "order_1~refunded"),
        ("refunded", r#"{"total":-1}"#, Outcome::Variant, "order_1~refunded"),
    ] {
        assert_eq!(store(&mut table, pending(kind, body)), (outcome, id.to_owned()), "{kind} {body}");
    }
}

#[test]
fn an_event_keeps_ten_variants() {
    let mut table = HashMap::new();
    let outcomes: Vec<_> = (0..13).map(|number| store(&mut table, pending("paid", &number.to_string())).0).collect();
    assert_eq!(outcomes, [&[Outcome::Stored][..], &[Outcome::Variant; 10], &[Outcome::VariantDropped; 2]].concat());
    assert_eq!(store(&mut table, pending("paid", "10")).0, Outcome::Duplicate);
}

#[test]
fn a_type_in_a_signed_header_is_content() {
    let typed = |kind: &str| {
        let mut pending = pending(kind, "{}");
        pending.message.metadata.headers.insert("x-type".into(), kind.into());
        pending.dedupe.signed_headers.push("x-type".into());
        pending
    };
    let mut table = HashMap::new();
    let outcomes = ["paid", "refunded", "paid"].map(|kind| store(&mut table, typed(kind)).0);
    assert_eq!(outcomes, [Outcome::Stored, Outcome::Stored, Outcome::Duplicate]);
}

#[test]
fn a_holder_that_cannot_be_read_costs_no_content() {
    let pending = pending("paid", "{}");
    let first_variant = Place { id: "order_1".into(), variant: Some(1) };
    assert_eq!(Place::first(&pending).taken_by(None, &pending), Next::Try(first_variant));
}
