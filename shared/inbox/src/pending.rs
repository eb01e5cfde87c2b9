//! A verified event on its way to the table.

use std::collections::{BTreeMap, HashMap};
use std::sync::OnceLock;
use std::time::Duration;

use jiff::Timestamp;
use platform::{Error, json, random_id};
use serde::{Deserialize, Serialize};
use verify::{Event, Identity, Verified, content_digest};

use crate::bodies::sha256;
use crate::{Body, Message, Metadata, S3Object, VERSION};

/// Longer ids and subjects are hashed and longer types are cut, which keeps every key within DynamoDB's limits.
const MAX_NAME_BYTES: usize = 256;
const MAX_HEADER_BYTES: usize = 1024;
/// A signed query is kept with its event, in the item and in the message.
const MAX_QUERY_BYTES: usize = 128 << 10;
/// Each event of a batch repeats the request's headers and query, and perhaps an envelope. This bounds the sum.
pub(crate) const MAX_BATCH_BYTES: usize = 16 << 20;
/// A sender's clock may be this far ahead. An event's time beyond that is wrong or forged, and is left out.
pub(crate) const MAX_CLOCK_LEAD: Duration = Duration::from_mins(5);
pub(crate) const HASHED: &str = "sha256:";

/// An event that is not stored yet. Only a [`Verified`] request or a spill queue makes one, so nothing unverified can
/// be stored.
pub struct Pending {
    pub(crate) message: Message,
    /// The fingerprint of the secret that matched.
    pub(crate) secret: String,
    pub(crate) dedupe: Dedupe,
    /// Where the body is, once it has had to go to S3.
    pub(crate) uploaded: OnceLock<S3Object>,
}

/// What it takes to recognise a repeat of the event. It travels with a spilled one, since the relay knows no providers.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Dedupe {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) marker: Option<Marker>,
    /// The fields that a retry may change.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) changing: Vec<String>,
    /// Those of the kept headers that the signature covers. They count as content.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) signed_headers: Vec<String>,
    /// The digest of the content, if the body is in S3 and so cannot give it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) content: Option<String>,
}

/// Stands in for the id of an event that has none.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Marker {
    pub(crate) digest: String,
    pub(crate) window_secs: u32,
}

impl Pending {
    /// One for each event in the request. It fails only if they are too large.
    pub fn all(
        request: &Verified,
        endpoint: &str,
        received_at: Timestamp,
        tolerance: Duration,
    ) -> Result<Vec<Self>, Error> {
        let common = Common::of(request, endpoint, received_at, tolerance);
        let events = request.events();
        common.check_size(&events)?;
        let mut seen = HashMap::new();
        Ok(events.into_iter().map(|event| common.pending(event, &mut seen)).collect())
    }

    /// What is known about the event.
    pub fn metadata(&self) -> &Metadata {
        &self.message.metadata
    }

    /// The event as a message.
    pub fn into_message(self) -> Message {
        self.message
    }

    /// Roughly how many bytes it takes in a spill message, before any escaping.
    pub fn size(&self) -> usize {
        self.message.body.size() + repeated_bytes(&self.message) + 3 * MAX_NAME_BYTES
    }

    /// The digest of its content.
    pub(crate) fn content(&self) -> Option<String> {
        self.content_of(&self.message).or_else(|| self.dedupe.content.clone())
    }

    /// The digest of the content of this event or of another copy, unless that one's body is in S3.
    pub(crate) fn content_of(&self, message: &Message) -> Option<String> {
        let query = message.query.as_deref().unwrap_or_default();
        Some(hex::encode(content_digest(message.body.inline()?, query, &self.dedupe.changing)))
    }
}

/// What all the events of one request share.
struct Common<'a, 'r> {
    request: &'a Verified<'r>,
    metadata: Metadata,
    secret: String,
    signed_headers: Vec<String>,
    /// For so long, the same content with no id is a retry.
    window_secs: u32,
}

impl<'a, 'r> Common<'a, 'r> {
    fn of(request: &'a Verified<'r>, endpoint: &str, received_at: Timestamp, tolerance: Duration) -> Self {
        let (provider, scheme) = (request.provider(), request.scheme());
        let names = provider.headers().iter().chain(&["content-type", "content-encoding"]);
        let headers: BTreeMap<_, _> =
            names.filter_map(|&name| Some((name.to_owned(), cut(request.header(name)?, MAX_HEADER_BYTES)))).collect();
        // A request is accepted from one tolerance before its signed time to one after.
        let window = provider.retries_for() + tolerance * 2;
        Self {
            request,
            secret: request.secret().fingerprint(),
            signed_headers: scheme
                .signed_headers()
                .filter(|&name| headers.contains_key(name))
                .map(Into::into)
                .collect(),
            window_secs: window.as_secs().try_into().unwrap_or(u32::MAX),
            metadata: Metadata {
                version: VERSION,
                endpoint: endpoint.to_owned(),
                provider: provider.name().to_owned(),
                received_at: Timestamp::from_millisecond(received_at.as_millisecond()).unwrap_or(received_at),
                headers,
                query: request.raw_query().filter(|_| scheme.signs_url()).map(String::from),
                ..Metadata::default()
            },
        }
    }

    fn check_size(&self, events: &[Event]) -> Result<(), Error> {
        if self.metadata.query.as_ref().is_some_and(|query| query.len() > MAX_QUERY_BYTES) {
            return Err(Error::TooLarge { what: "the signed query", limit: MAX_QUERY_BYTES });
        }
        let bodies: usize = events.iter().map(|event| event.body.as_deref().unwrap_or(&self.request.body).len()).sum();
        if bodies + events.len() * repeated_bytes(&self.metadata) > MAX_BATCH_BYTES {
            return Err(Error::TooLarge { what: "the batch once it is split", limit: MAX_BATCH_BYTES });
        }
        Ok(())
    }

    /// `seen` counts the events with no id so far, by their digests.
    fn pending(&self, event: Event, seen: &mut HashMap<(String, Option<String>), u32>) -> Pending {
        let marker = self.digest(&event).map(|digest| {
            // Identical items in one batch are different events, so each gets a number.
            let count = seen.entry((digest.clone(), event.kind.clone())).or_default();
            let url = if self.request.scheme().signs_url() { self.request.url.as_str() } else { "" };
            let digest = sha256(json::encode(&((digest, &event.kind, url), *count)).as_bytes());
            *count += 1;
            Marker { digest, window_secs: self.window_secs }
        });
        let metadata = Metadata {
            id: match event.identity {
                Identity::Id(id) => bounded(id),
                _ => format!("noid_{}", random_id()),
            },
            kind: event.kind.map(|kind| cut(&kind, MAX_NAME_BYTES)),
            subject: event.subject.map(bounded),
            occurred_at: event.occurred_at.filter(|&time| time <= self.metadata.received_at + MAX_CLOCK_LEAD),
            stage: event.stage,
            ..self.metadata.clone()
        };
        let body = Body::from(event.body.map_or_else(|| self.request.body.clone(), Vec::from));
        let changing = event.changing.iter().map(ToString::to_string).collect();
        Pending {
            message: Message { metadata, body },
            secret: self.secret.clone(),
            dedupe: Dedupe { marker, changing, signed_headers: self.signed_headers.clone(), content: None },
            uploaded: OnceLock::new(),
        }
    }

    /// What a retry of an event with no id shares with it.
    fn digest(&self, event: &Event) -> Option<String> {
        let body = event.body.as_deref().unwrap_or(&self.request.body);
        match event.identity {
            Identity::Content if event.changing.is_empty() => Some(sha256(body)),
            Identity::Content => Some(hex::encode(content_digest(body, "", event.changing))),
            Identity::Digest(digest) => Some(hex::encode(digest)),
            Identity::Id(_) | Identity::Unique => None,
        }
    }
}

/// The bytes that each event of a request repeats.
pub(crate) fn repeated_bytes(metadata: &Metadata) -> usize {
    let headers: usize = metadata.headers.iter().map(|(name, value)| name.len() + value.len()).sum();
    headers + metadata.query.as_ref().map_or(0, String::len)
}

/// A name that already looks hashed is hashed again, so that it cannot be taken for another's hash.
pub(crate) fn bounded(name: String) -> String {
    if name.len() > MAX_NAME_BYTES || name.starts_with(HASHED) {
        format!("{HASHED}{}", sha256(name.as_bytes()))
    } else {
        name
    }
}

pub(crate) fn cut(text: &str, limit: usize) -> String {
    text[..text.floor_char_boundary(limit)].to_owned()
}
