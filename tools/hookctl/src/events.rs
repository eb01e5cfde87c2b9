//! Single events and their variants.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Context, Result, bail, ensure};
use futures_util::future::try_join_all;
use inbox::{Body, Message, Metadata, OnRoute, Page, Read, S3Object, State, Step, Stored};
use jiff::Timestamp;
use routes::forward;
use serde::Serialize;
use verify::Request;

use crate::query::{self, Found};
use crate::stack::Stack;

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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub erased_at: Option<Timestamp>,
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
    /// Looks for the id in every endpoint.
    pub async fn find(stack: &Stack, id: String, variant: Option<u32>) -> Result<Self> {
        let (endpoints, ids) = (stack.endpoints(None).await?, [id.as_str()]);
        let reads = endpoints.iter().map(|endpoint| stack.inbox.events(&endpoint.name, &ids, Read::Consistent));
        let found = endpoints.iter().zip(try_join_all(reads).await?).filter(|(_, found)| !found.is_empty());
        match found.map(|(endpoint, _)| endpoint.name.as_str()).collect::<Vec<_>>()[..] {
            [] => bail!("no endpoint has an event {id}; `hookctl events list` shows those that are kept"),
            [only] => Ok(Self { endpoint: only.to_owned(), id, variant }),
            ref several => bail!("{} each have an event {id}; name the endpoint before the id", several.join(" and ")),
        }
    }

    pub async fn fetch(&self, stack: &Stack) -> Result<Stored> {
        let Self { endpoint, id, variant } = self;
        if let Some(number) = variant {
            let kept = stack.inbox.variants(endpoint, id).await?.kept;
            return kept.into_iter().find(|kept| kept.message.variant == *variant).with_context(|| {
                let id = shlex::try_quote(id).unwrap_or_default();
                format!("{id} has no variant {number}; `hookctl events show {endpoint} {id}` lists those that it has")
            });
        }
        let Some(event) = stack.inbox.events(endpoint, &[id], Read::Consistent).await?.remove(id) else {
            // A misspelt endpoint has a better error of its own.
            stack.endpoint(endpoint).await?;
            bail!("{endpoint} has no event {id}; `hookctl events list {endpoint}` shows those that are kept");
        };
        event.context("the event is there, but cannot be opened")
    }

    /// With a `route`, it leaves out the others.
    pub async fn details(&self, stack: &Stack, route: Option<&str>) -> Result<Details> {
        let (stored, endpoint) = tokio::join!(self.fetch(stack), stack.endpoint(&self.endpoint));
        let Stored { message: Message { metadata, body }, erased_at, .. } = stored?;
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
            erased_at,
            state: query::overall(&routes),
            routes,
            history,
            variants: variants.kept.iter().map(describe).collect(),
            variants_dropped: variants.dropped,
        })
    }

    /// The event, and its exact bytes.
    pub async fn body(&self, stack: &Stack) -> Result<(Metadata, Vec<u8>)> {
        let Stored { message: Message { metadata, body }, erased_at, .. } = self.fetch(stack).await?;
        ensure!(erased_at.is_none(), "{} was erased", self.id);
        Ok((metadata, stack.inbox.body(body).await?))
    }

    /// The event as an unsigned sample.
    pub async fn export(&self, stack: &Stack) -> Result<Request> {
        let provider = stack.endpoint(&self.endpoint).await?.provider()?;
        let (metadata, body) = self.body(stack).await?;
        Ok(forward::as_sent_by(provider, &metadata, body)?)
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

/// The events as queue messages that hold their whole body, in the same order. One that has gone since is left out.
pub async fn whole(stack: &Stack, events: &[Found]) -> Result<Vec<Message>> {
    let mut found = HashMap::new();
    for endpoint in BTreeSet::from_iter(events.iter().map(|event| &event.endpoint)) {
        let ids: Vec<_> = events.iter().filter(|event| event.endpoint == *endpoint).map(|event| &*event.id).collect();
        found.insert(endpoint, stack.inbox.events(endpoint, &ids, Read::Consistent).await?);
    }
    let mut messages = Vec::new();
    for event in events {
        let Some(stored) = found.get_mut(&event.endpoint).and_then(|by_id| by_id.remove(&event.id)) else { continue };
        let cannot_open = || format!("{} cannot be opened", event.id);
        if let Stored { message: Message { metadata, body }, erased_at: None, .. } = stored.with_context(cannot_open)? {
            messages.push(Message { metadata, body: stack.inbox.body(body).await.with_context(cannot_open)?.into() });
        }
    }
    Ok(messages)
}
