//! Which rejected requests an erasure takes. They were never verified, so they have no id, type or subject.

use std::collections::HashMap;

use anyhow::Result;
use inbox::{Metadata, Rejected};
use jiff::Timestamp;
use verify::{Json, Request, hashed};

use crate::query::Matcher;
use crate::stack::Stack;

/// A shorter string, such as `"1"` or `{}`, could be in any request.
const MIN_STRING_BYTES: usize = 8;
const MIN_BODY_BYTES: usize = 32;

/// An endpoint's kept requests.
pub(super) struct Requests {
    all: Vec<Rejected>,
    /// Places in `all`.
    chosen: Vec<usize>,
    /// By the digest of a header's value, a string, a body or an item of a batch: the places of those that hold it.
    holding: HashMap<String, Vec<usize>>,
}

impl Requests {
    pub(super) async fn of(stack: &Stack, endpoint: &str) -> Result<Self> {
        let all = stack.inbox.rejected_and_lingering(endpoint).await?;
        let mut holding = HashMap::<_, Vec<_>>::new();
        for (place, rejected) in all.iter().enumerate() {
            for part in rejected.request().as_ref().map(parts).unwrap_or_default() {
                holding.entry(part).or_default().push(place);
            }
        }
        Ok(Self { all, chosen: Vec::new(), holding })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub(super) fn choose_matching(&mut self, endpoint: &str, matcher: &Matcher) {
        let with_subject = matcher.filter.content.subject.as_ref().map(|subject| self.places(subject.as_bytes()));
        let matches = |(place, rejected): &(usize, &Rejected)| {
            let Ok(request) = rejected.request() else { return false };
            matcher.filter.covers(rejected.received_at)
                && with_subject.is_none_or(|places| places.contains(place))
                && matcher.admits_body(&describe(endpoint, &request, rejected.received_at), &request.body) == Ok(true)
        };
        self.chosen = self.all.iter().enumerate().filter(matches).map(|(place, _)| place).collect();
    }

    pub(super) fn chosen(&self) -> impl Iterator<Item = &Rejected> {
        self.chosen.iter().map(|&place| &self.all[place])
    }

    /// Those that hold this id or this body.
    pub(super) fn copies_of(&self, id: &str, body: &[u8]) -> Vec<&Rejected> {
        let by_body = if body.len() < MIN_BODY_BYTES { &[] } else { self.places(body) };
        let by_id = if id.len() < MIN_STRING_BYTES { &[] } else { self.places(id.as_bytes()) };
        by_id.iter().chain(by_body).map(|&place| &self.all[place]).collect()
    }

    fn places(&self, part: &[u8]) -> &[usize] {
        self.holding.get(&hashed(part)).map_or(&[], Vec::as_slice)
    }
}

fn parts(request: &Request) -> Vec<String> {
    let mut parts = vec![hashed(&request.body)];
    parts.extend(request.headers.values().map(hashed));
    parts.extend(Json::new(&request.body).batch().iter().map(|item| hashed(item.raw())));
    let strings = request.body.split(|byte| b"\"&=".contains(byte));
    parts.extend(strings.filter(|string| string.len() >= MIN_STRING_BYTES).map(hashed));
    parts.sort();
    parts.dedup();
    parts
}

fn describe(endpoint: &str, request: &Request, received_at: Timestamp) -> Metadata {
    let headers =
        request.headers.keys().filter_map(|name| Some((name.to_string(), request.header(name.as_str())?.into())));
    let (endpoint, query) = (endpoint.to_owned(), request.raw_query().map(String::from));
    Metadata { endpoint, received_at, headers: headers.collect(), query, ..Metadata::default() }
}
