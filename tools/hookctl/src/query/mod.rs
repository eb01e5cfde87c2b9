//! Finds events by endpoint, route, time, type and state, from the index.

use std::collections::VecDeque;
use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Result};
use futures_util::future::try_join_all;
use futures_util::{StreamExt, TryStreamExt, stream};
use inbox::{Inbox, Listed, OnRoute, Order, Page, SHARDS, State};
use jiff::Timestamp;
use serde::Serialize;

use crate::stack::{Endpoint, Stack};
use crate::{OnProgress, Progress};

const SHARDS_AT_ONCE: usize = 64;
/// With a filter on states, so many events' states are read in one go.
const STATES_AT_ONCE: usize = 1600;
const LARGEST_PAGE: usize = 1000;

#[derive(Clone, Default)]
pub struct Filter {
    /// Only this route's states count.
    pub route: Option<String>,
    /// A final `*` matches any ending.
    pub kind: Option<String>,
    /// None is any.
    pub states: Vec<State>,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
}

#[derive(Serialize)]
pub struct Found {
    pub endpoint: String,
    pub id: String,
    #[serde(rename = "type")]
    pub kind: Option<String>,
    pub stored_at: Timestamp,
    /// The [`overall`] state of its first deliveries. It is absent where nothing needs it, since it costs reads.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<State>,
    /// Where it stands on each route. Likewise.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub routes: Vec<OnRoute>,
}

/// One page of a search, newest first.
pub struct Matches {
    pub events: Vec<Found>,
    /// Where the next page starts, if there may be one.
    pub next: Option<Cursor>,
}

/// A place between two events. It stays right while new events arrive, and can be written as text and read back.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cursor {
    stored_at: Timestamp,
    /// Orders the events of one millisecond. It is a digest, so that the text needs no quotes in a shell or a URL.
    tie_break: String,
}

impl Cursor {
    fn after(event: &Found) -> Self {
        Self { stored_at: event.stored_at, tie_break: verify::hashed(format!("{}#{}", event.endpoint, event.id)) }
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}-{}", self.stored_at.as_millisecond(), self.tie_break)
    }
}

impl FromStr for Cursor {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let read = || {
            let (time, tie_break) = text.split_once('-').filter(|(_, tie_break)| tie_break.len() == 32)?;
            Some(Self { stored_at: Timestamp::from_millisecond(time.parse().ok()?).ok()?, tie_break: tie_break.into() })
        };
        read().context("expected the cursor that the page before gave")
    }
}

impl From<Listed> for Found {
    fn from(entry: Listed) -> Self {
        let (endpoint, id) = (entry.endpoint().to_owned(), entry.id().to_owned());
        Self { endpoint, id, kind: entry.kind, stored_at: entry.stored_at, state: None, routes: Vec::new() }
    }
}

/// One state for an event with several routes: the one that most needs attention.
pub fn overall(routes: &[OnRoute]) -> State {
    use State::{Dead, Done, Erased, Failed, Queued, Running, Stored, Stuck, Superseded};
    let by_urgency = [Dead, Stuck, Failed, Stored, Running, Queued, Done, Superseded, Erased];
    by_urgency.into_iter().find(|&state| routes.iter().any(|on| on.state == state)).unwrap_or(State::Unrouted)
}

impl Filter {
    /// The same, but for a listing: with a route and no states, it leaves out what that route does not want.
    pub fn for_listing(mut self) -> Self {
        if self.route.is_some() && self.states.is_empty() {
            self.states = State::ALL.into_iter().filter(|&state| state != State::Unrouted).collect();
        }
        self
    }

    /// The routes on which the event is in one of the states. It counts as `unrouted` only if it is so on all of them.
    pub(crate) fn routes_of<'a>(&self, event: &'a Found) -> impl Iterator<Item = &'a OnRoute> {
        let counts = |on: &&OnRoute| on.state != State::Unrouted || event.state == Some(State::Unrouted);
        event.routes.iter().filter(counts).filter(|on| self.states.contains(&on.state))
    }

    /// Whether it says nothing about which events, whatever it says about routes.
    pub fn is_empty(&self) -> bool {
        self.kind.is_none() && self.states.is_empty() && self.since.is_none() && self.until.is_none()
    }

    fn admits_kind(&self, kind: Option<&str>) -> bool {
        let (Some(wanted), kind) = (&self.kind, kind.unwrap_or_default()) else { return true };
        match wanted.strip_suffix('*') {
            Some(start) => kind.starts_with(start),
            None => kind == wanted,
        }
    }
}

/// Up to `limit` events with their states: the newest that match, or those that follow `after`.
pub async fn page(
    stack: &Stack,
    endpoints: &[Endpoint],
    filter: &Filter,
    limit: usize,
    after: Option<&Cursor>,
    on_progress: OnProgress<'_>,
) -> Result<Matches> {
    let mut events = find(stack, endpoints, filter, limit, after, on_progress).await?;
    if filter.states.is_empty() {
        add_states(&stack.inbox, endpoints, filter, &mut events).await?;
    }
    let next = events.last().filter(|_| events.len() == limit).map(Cursor::after);
    Ok(Matches { events, next })
}

/// Every event of the endpoint that matches, oldest first.
pub(crate) async fn all(
    stack: &Stack,
    endpoint: &Endpoint,
    filter: &Filter,
    on_progress: OnProgress<'_>,
) -> Result<Vec<Found>> {
    let mut events = find(stack, std::slice::from_ref(endpoint), filter, usize::MAX, None, on_progress).await?;
    events.reverse();
    Ok(events)
}

/// Newest first. The events have states only if the filter needs them.
pub(crate) async fn find(
    stack: &Stack,
    endpoints: &[Endpoint],
    filter: &Filter,
    limit: usize,
    after: Option<&Cursor>,
    on_progress: OnProgress<'_>,
) -> Result<Vec<Found>> {
    let mut listing = Listing::new(&stack.inbox, endpoints, filter, limit, after);
    let mut found = Vec::new();
    while found.len() < limit && !listing.shards.is_empty() {
        let wanted = if filter.states.is_empty() { STATES_AT_ONCE.min(limit - found.len()) } else { STATES_AT_ONCE };
        let mut next = listing.take(wanted).await?;
        on_progress(Progress::Searched(next.len()));
        next.retain(|event| filter.admits_kind(event.kind.as_deref()));
        if let Some(after) = after {
            next.retain(|event| event.stored_at < after.stored_at || Cursor::after(event) < *after);
        }
        if !filter.states.is_empty() {
            add_states(&stack.inbox, endpoints, filter, &mut next).await?;
            next.retain(|event| filter.routes_of(event).next().is_some());
        }
        found.extend(next);
    }
    found.sort_by_cached_key(|event| std::cmp::Reverse(Cursor::after(event)));
    found.truncate(limit);
    Ok(found)
}

async fn add_states(inbox: &Inbox, endpoints: &[Endpoint], filter: &Filter, events: &mut [Found]) -> Result<()> {
    let only = filter.route.as_deref();
    let reads = endpoints.iter().map(async |endpoint| -> Result<_> {
        let ids: Vec<_> =
            events.iter().filter(|event| event.endpoint == endpoint.name).map(|event| &*event.id).collect();
        Ok(inbox.states(&endpoint.name, &endpoint.route_names(only)?, &ids).await?)
    });
    for (endpoint, states) in endpoints.iter().zip(try_join_all(reads).await?) {
        for (event, mut routes) in events.iter_mut().filter(|event| event.endpoint == endpoint.name).zip(states) {
            routes.retain(|on| only.is_none_or(|only| only == on.route));
            event.state = Some(overall(&routes));
            event.routes = routes;
        }
    }
    Ok(())
}

/// Merges the shards of the index, each of which is in order.
struct Listing<'a> {
    inbox: &'a Inbox,
    /// Those that may have more.
    shards: Vec<Shard>,
    page_size: usize,
}

struct Shard {
    page: Page,
    /// Read, and not yet taken.
    entries: VecDeque<Listed>,
}

impl<'a> Listing<'a> {
    fn new(inbox: &'a Inbox, endpoints: &[Endpoint], filter: &Filter, limit: usize, after: Option<&Cursor>) -> Self {
        // An expired event lingers for days, and may outlast the claim which says that it is done.
        let since = filter.since.unwrap_or(Timestamp::MIN).max(Timestamp::now() - inbox.retention);
        let until = filter.until.into_iter().chain(after.map(|after| after.stored_at)).min().unwrap_or(Timestamp::MAX);
        let mut shards = Vec::new();
        for endpoint in endpoints {
            for shard in 0..SHARDS {
                let page = Page::of_events(&endpoint.name, shard, since..=until, Order::NewestFirst);
                shards.push(Shard { page, entries: VecDeque::new() });
            }
        }
        // Events are spread evenly, so a shard rarely holds more than twice its share of the newest.
        let takes_all = filter.kind.is_none() && filter.states.is_empty();
        let page_size = if takes_all { LARGEST_PAGE.min(limit / (SHARDS / 2) + 2) } else { LARGEST_PAGE };
        Self { inbox, shards, page_size }
    }

    /// The next `count` entries, and any more of the same millisecond as the last: a cursor needs all of those.
    async fn take(&mut self, count: usize) -> Result<Vec<Found>> {
        let mut taken: Vec<Found> = Vec::new();
        loop {
            self.refill().await?;
            let newest_of = |shard: &Shard| shard.entries.front().map(|entry| entry.stored_at);
            let Some(shard) = self.shards.iter_mut().max_by_key(|shard| newest_of(shard)) else { break };
            if taken.len() >= count && newest_of(shard) != taken.last().map(|last| last.stored_at) {
                break;
            }
            taken.extend(shard.entries.pop_front().map(Found::from));
        }
        Ok(taken)
    }

    /// Leaves only shards that have an entry at hand.
    async fn refill(&mut self) -> Result<()> {
        let (inbox, page_size) = (self.inbox, self.page_size);
        loop {
            self.shards.retain(|shard| !(shard.entries.is_empty() && shard.page.is_finished()));
            let empty = self.shards.iter_mut().filter(|shard| shard.entries.is_empty());
            let reads: Vec<_> = empty.map(|shard| shard.read(inbox, page_size)).collect();
            if reads.is_empty() {
                return Ok(());
            }
            stream::iter(reads).buffer_unordered(SHARDS_AT_ONCE).try_collect::<()>().await?;
        }
    }
}

impl Shard {
    async fn read(&mut self, inbox: &Inbox, count: usize) -> Result<()> {
        self.entries.extend(inbox.list(&mut self.page, count).await?);
        Ok(())
    }
}
