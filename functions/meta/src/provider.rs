//! Meta signs the body with the app secret, and batches updates three levels deep. Each update becomes an event whose
//! body has the request's shape and holds that update alone.

use std::collections::HashMap;
use std::time::Duration;

use verify::Part::Body;
use verify::{Encoding, Event, Field, Json, Method, Provider, Reply, Request, Scheme, Secrets, Unit, Verified};

pub const PROVIDER: &dyn Provider = &Meta;

const SCHEME: Scheme = Scheme::hmac(Field::item("x-hub-signature-256", "sha256="), Encoding::Hex, &[Body]);

const ENTRY_LISTS: [&str; 3] = ["/changes", "/messaging", "/standby"];
const MESSAGES: &str = "/value/messages";
const STATUSES: &str = "/value/statuses";
const CONTACTS: &str = "/value/contacts";
const ERROR: &str = "/errors/0/code";

struct Meta;

impl Provider for Meta {
    fn name(&self) -> &'static str {
        "meta"
    }

    fn schemes(&self) -> &'static [Scheme] {
        &[SCHEME]
    }

    fn identify<'a>(&self, request: &Verified<'a>) -> Vec<Event<'a>> {
        let (object, envelope) = (request.json("/object"), request.document().emptied(&["/entry"]));
        let envelope = Json::from(envelope.as_str());
        let updates = request.document().items("/entry").into_iter().flat_map(|entry| split_entry(&entry));
        let mut events: Vec<_> = updates
            .map(|(event, entry)| {
                let body = envelope.holding("/entry", &entry);
                let field = event.kind.clone();
                event.kind_and_action(object.clone(), field).body(body.into_bytes())
            })
            .collect();
        if let [only] = events.as_mut_slice() {
            only.body = None;
        }
        events
    }

    fn probe(&self, request: &Request, secrets: &Secrets) -> Option<Reply> {
        (request.method == Method::GET).then(|| {
            let allowed = request.query("hub.mode").as_deref() == Some("subscribe")
                && request.query("hub.verify_token").is_some_and(|token| secrets.has_token(&token));
            request.query("hub.challenge").filter(|_| allowed).map_or_else(|| Reply::text("").status(403), Reply::text)
        })
    }

    fn methods(&self) -> &'static [Method] {
        &[Method::POST, Method::GET]
    }

    fn retries_for(&self) -> Duration {
        Duration::from_hours(7 * 24)
    }

    fn api_key_prefixes(&self) -> &'static [&'static str] {
        &["EAA"]
    }
}

/// An event, and the JSON that holds it alone.
type Update = (Event<'static>, String);

fn split_entry(entry: &Json) -> Vec<Update> {
    let text = |pointer| entry.text(pointer).unwrap_or_default();
    let (id, time, envelope) = (text("/id"), text("/time"), entry.emptied(&ENTRY_LISTS));
    let (envelope, mut updates) = (Json::from(envelope.as_str()), Vec::new());
    for list in ENTRY_LISTS {
        for item in entry.items(list) {
            let known_by = |time: &str| Event::known_by(&[id.as_bytes(), time.as_bytes(), item.raw().as_bytes()]);
            // Other fields, such as `history`, list messages that are not new.
            let is_whatsapp = item.text("/field").as_deref() == Some("messages");
            let mut parts = if is_whatsapp { split_change(&item) } else { Vec::new() };
            if parts.is_empty() {
                // Messenger's items have a time of their own. The entry's is then that of the batch, and may change.
                let event = match item.text("/timestamp") {
                    Some(own) => known_by("").occurred(Some(own), Unit::Milliseconds),
                    None => known_by(&time).occurred(Some(&time).filter(|time| time.len() <= 10), Unit::Seconds),
                };
                parts.push((event.kind(item.text("/field").or(Some(list[1..].to_owned()))), item.raw().to_owned()));
            }
            updates.extend(parts.into_iter().map(|(event, item)| (event, envelope.holding(list, &item))));
        }
    }
    if updates.is_empty() {
        updates.push((Event::known_by(&[entry.raw().as_bytes()]), entry.raw().to_owned()));
    }
    updates
}

/// WhatsApp's messages and statuses.
fn split_change(change: &Json) -> Vec<Update> {
    let contacts = change.items(CONTACTS);
    let by_number: HashMap<_, _> =
        contacts.iter().filter_map(|contact| Some((contact.text("/wa_id")?, contact.raw()))).collect();
    let (with_all_contacts, with_none) =
        (change.emptied(&[MESSAGES, STATUSES]), change.emptied(&[MESSAGES, STATUSES, CONTACTS]));
    let (with_all_contacts, with_none) = (Json::from(with_all_contacts.as_str()), Json::from(with_none.as_str()));
    // Each status repeats its message's id, and an "unavailable" error must not stand for the message that follows it.
    let lists = [
        (MESSAGES, "messages", ["/id", ERROR].as_slice(), "/from"),
        (STATUSES, "statuses", &["/id", "/status", "/recipient_id", ERROR], "/recipient_id"),
    ];
    let mut updates = Vec::new();
    for (list, kind, id, number) in lists {
        for item in change.items(list) {
            let body = match item.text(number).and_then(|number| by_number.get(&number)).filter(|_| contacts.len() > 1)
            {
                Some(contact) => Json::from(with_none.holding(CONTACTS, contact).as_str()).holding(list, item.raw()),
                None => with_all_contacts.holding(list, item.raw()),
            };
            let event = match list == STATUSES && can_recur(&item) {
                true => Event::known_by(&[item.raw().as_bytes()]),
                false => Event::new(item.composite(id)),
            };
            let event =
                event.kind(Some(kind)).subject(item.text("/id")).occurred(item.text("/timestamp"), Unit::Seconds);
            updates.push((event, body));
        }
    }
    updates
}

/// One message has the same status for each member of a group, whom Meta names in several ways, and may have it for each
/// attempt at a payment.
fn can_recur(status: &Json) -> bool {
    status.text("/recipient_type").as_deref() == Some("group")
        || ["/group_id", "/payment"].iter().any(|field| status.at(field).is_some())
}
