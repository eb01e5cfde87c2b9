//! Single events and their variants, and new events as they come.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use inbox::{Body, Message, Metadata, OnRoute, Page, S3Object, State, Step, Stored};
use jiff::Timestamp;
use routes::forward;
use serde::Serialize;
use verify::Request;

use crate::query::{self, Filter, Found};
use crate::stack::{Endpoint, Stack};

/// A tail reads this far back each time, since the index trails the table.
const INDEX_DELAY: Duration = Duration::from_secs(10);

/// Names an event, or one of its variants.
#[derive(Clone)]
pub struct EventName {
    pub endpoint: String,
    pub id: String,
    pub variant: Option<u32>,
}

/// All that is known about an event, but for its bytes.
#[derive(Serialize)]
pub struct Details {
    #[serde(flatten)]
    pub metadata: Metadata,
    pub body_bytes: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body_s3: Option<S3Object>,
    /// The [`query::overall`] state of its first deliveries.
    pub state: State,
    pub routes: Vec<OnRoute>,
    pub history: Vec<Step>,
    pub variants: Vec<Variant>,
    /// How many requests brought yet other content, when there was no room for more variants.
    pub variants_dropped: usize,
}

#[derive(Serialize)]
pub struct Variant {
    pub variant: Option<u32>,
    pub received_at: Timestamp,
    pub body_bytes: usize,
}

impl EventName {
    pub async fn fetch(&self, stack: &Stack) -> Result<Stored> {
        let Self { endpoint, id, variant } = self;
        if let Some(number) = variant {
            let kept = stack.inbox.variants(endpoint, id).await?.kept;
            return kept.into_iter().find(|kept| kept.message.variant == *variant).with_context(|| {
                format!("{id} has no variant {number}; `hookctl events show {endpoint} {id}` lists those that it has")
            });
        }
        let Some(event) = stack.inbox.events(endpoint, &[id]).await?.remove(id) else {
            // A misspelt endpoint has a better error of its own.
            stack.endpoint(endpoint).await?;
            bail!("{endpoint} has no event {id}; `hookctl events list {endpoint}` shows those that are kept");
        };
        event.context("the event is there, but cannot be opened")
    }

    /// With a `route`, it leaves out the others.
    pub async fn details(&self, stack: &Stack, route: Option<&str>) -> Result<Details> {
        let (stored, endpoint) = tokio::join!(self.fetch(stack), stack.endpoint(&self.endpoint));
        let Message { metadata, body } = stored?.message;
        // The events of an endpoint that was removed can still be read.
        let endpoint = if route.is_some() { endpoint? } else { endpoint.unwrap_or_default() };
        let (names, ids) = (endpoint.route_names(route)?, [self.id.as_str()]);
        let (states, mut history, variants) = tokio::try_join!(
            stack.inbox.states(&self.endpoint, &names, &ids),
            stack.inbox.history(&metadata, &names),
            stack.inbox.variants(&self.endpoint, &self.id),
        )?;
        let mut routes = states.concat();
        if let Some(route) = route {
            routes.retain(|on| on.route == route);
            history.retain(|step| step.route.as_ref().is_none_or(|name| name == route));
        }
        let describe = |Stored { message, .. }: &Stored| Variant {
            variant: message.variant,
            received_at: message.received_at,
            body_bytes: message.body.size(),
        };
        Ok(Details {
            metadata,
            body_bytes: body.size(),
            body_s3: if let Body::S3(object) = body { Some(object) } else { None },
            state: query::overall(&routes),
            routes,
            history,
            variants: variants.kept.iter().map(describe).collect(),
            variants_dropped: variants.dropped,
        })
    }

    /// The exact bytes.
    pub async fn body(&self, stack: &Stack) -> Result<Vec<u8>> {
        Ok(stack.inbox.body(self.fetch(stack).await?.message.body).await?)
    }

    /// The event as an unsigned sample.
    pub async fn export(&self, stack: &Stack) -> Result<Request> {
        let provider = stack.endpoint(&self.endpoint).await?.provider()?;
        let Message { metadata, body } = self.fetch(stack).await?.message;
        Ok(forward::as_sent_by(provider, &metadata, stack.inbox.body(body).await?)?)
    }
}

/// The newest `limit` variants of an endpoint's events, each under its event's id.
pub async fn variants(stack: &Stack, endpoint: &str, limit: usize) -> Result<Vec<Found>> {
    let mut page = Page::of_variants(endpoint, Timestamp::now() - stack.inbox.retention..=Timestamp::MAX);
    let mut found = Vec::new();
    while found.len() < limit && !page.is_finished() {
        found.extend(stack.inbox.list(&mut page, limit - found.len()).await?.into_iter().map(Found::from));
    }
    Ok(found)
}

/// Follows new events.
pub struct Tail {
    endpoints: Vec<Endpoint>,
    filter: Filter,
    start: Timestamp,
    /// When each event that the next look will find again was stored, by endpoint and id.
    seen: HashMap<(String, String), Timestamp>,
}

impl Tail {
    /// With a `route`, an event is shown once it has been sent there.
    pub fn new(endpoints: Vec<Endpoint>, route: Option<String>, kind: Option<String>, start: Timestamp) -> Self {
        let mut filter = Filter { route, kind, since: Some(start), ..Filter::default() }.for_listing();
        filter.states.retain(|&state| state != State::Stored);
        Self { endpoints, filter, start, seen: HashMap::new() }
    }

    /// The events that were stored since the last call, oldest first.
    pub async fn look(&mut self, stack: &Stack) -> Result<Vec<Found>> {
        let next_since = self.start.max(Timestamp::now() - INDEX_DELAY);
        let mut new = Vec::new();
        for event in query::find(stack, &self.endpoints, &self.filter, usize::MAX, None, &|_| {}).await? {
            if self.seen.insert((event.endpoint.clone(), event.id.clone()), event.stored_at).is_none() {
                new.push(event);
            }
        }
        self.seen.retain(|_, stored_at| stored_at.as_millisecond() >= next_since.as_millisecond());
        self.filter.since = Some(next_since);
        new.reverse();
        Ok(new)
    }
}
