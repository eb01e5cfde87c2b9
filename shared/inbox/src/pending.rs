//! A verified event on its way to the table.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use verify::{Identity, Verified};

use crate::bodies::sha256;
use crate::{Message, VERSION, random_id};

/// Longer ids and subjects are hashed and longer types are cut, which keeps every key within DynamoDB's limits.
const MAX_NAME_BYTES: usize = 256;
const MAX_HEADER_BYTES: usize = 1024;
const HASHED: &str = "sha256:";

/// Only a [`Verified`] request or a spill queue makes one, so nothing unverified can be stored.
#[derive(Serialize)]
pub struct Pending {
    pub(crate) message: Message,
    /// The fingerprint of the secret that matched.
    pub(crate) secret: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) marker: Option<Marker>,
}

/// Stands in for the id of an event that has none.
#[derive(Serialize, Deserialize)]
pub(crate) struct Marker {
    pub digest: String,
    pub window_secs: u32,
}

impl Pending {
    /// One for each event in the request.
    pub fn all(request: &Verified, endpoint: &str, received_at: Timestamp, tolerance: Duration) -> Vec<Self> {
        let provider = request.provider();
        let names = provider.headers().iter().chain(&["content-type"]);
        let headers: BTreeMap<_, _> =
            names.filter_map(|&name| Some((name.to_owned(), cut(request.header(name)?, MAX_HEADER_BYTES)))).collect();
        let signs_url = request.scheme().signs_url();
        let url = if signs_url { request.url.as_str() } else { "" };
        // A request is accepted from one tolerance before its signed time to one after.
        let window_secs = (provider.retries_for() + tolerance * 2).as_secs().try_into().unwrap_or(u32::MAX);
        let received_at = Timestamp::from_millisecond(received_at.as_millisecond()).unwrap_or(received_at);
        let secret = request.secret().fingerprint();
        let mut seen = HashMap::new();

        let pending = request.events().into_iter().map(|event| {
            let body = event.body.map_or_else(|| request.body.clone(), Vec::from);
            let digest = match event.identity {
                Identity::Content => Some(sha256(&body)),
                Identity::Digest(digest) => Some(hex::encode(digest)),
                Identity::Id(_) | Identity::Unique => None,
            };
            let marker = digest.map(|digest| {
                let content = (digest, event.kind.clone(), url);
                // Identical items in one batch are different events.
                let twins = *seen.entry(content.clone()).and_modify(|count| *count += 1).or_insert(0_u32);
                Marker { digest: sha256(crate::message::encode(&(content, twins)).as_bytes()), window_secs }
            });
            let message = Message {
                version: VERSION,
                endpoint: endpoint.to_owned(),
                provider: provider.name().to_owned(),
                id: match event.identity {
                    Identity::Id(id) => bounded(id),
                    _ => format!("noid_{}", random_id()),
                },
                kind: event.kind.map(|kind| cut(&kind, MAX_NAME_BYTES)),
                received_at,
                headers: headers.clone(),
                subject: event.subject.map(bounded),
                occurred_at: event.occurred_at,
                query: request.raw_query().filter(|_| signs_url).map(String::from),
                replay_id: None,
                body: body.into(),
            };
            Self { message, secret: secret.clone(), marker }
        });
        pending.collect()
    }

    pub fn message(&self) -> &Message {
        &self.message
    }
}

/// A name that already looks hashed is hashed again, so that it cannot be taken for another's hash.
fn bounded(name: String) -> String {
    if name.len() > MAX_NAME_BYTES || name.starts_with(HASHED) {
        format!("{HASHED}{}", sha256(name.as_bytes()))
    } else {
        name
    }
}

fn cut(text: &str, limit: usize) -> String {
    text[..text.floor_char_boundary(limit)].to_owned()
}
