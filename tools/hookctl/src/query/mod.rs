//! Finds events. The index has their endpoint, time and type; their content and state take a read each.

mod cursor;
mod filter;
mod inspect;
mod listing;

use std::ops::RangeInclusive;

use anyhow::Result;
use futures_util::future::try_join_all;
use inbox::{Inbox, Listed, OnRoute, Order, Page, Read, SHARDS, State};
use jiff::Timestamp;
use serde::Serialize;

pub use self::cursor::Cursor;
pub use self::filter::{Content, Filter, Matcher};
pub(crate) use self::inspect::{Unchecked, add_states};
use self::listing::Listing;
use crate::stack::{Endpoint, Stack};
use crate::{OnProgress, Progress};

/// So many events are looked at in one step.
const STEP: usize = 1600;

#[derive(Clone, Serialize)]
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

impl From<Listed> for Found {
    fn from(entry: Listed) -> Self {
        let (endpoint, id) = (entry.endpoint().to_owned(), entry.id().to_owned());
        Self { endpoint, id, kind: entry.kind, stored_at: entry.stored_at, state: None, routes: Vec::new() }
    }
}

/// One state for an event with several routes: the one that most needs attention.
pub fn overall(routes: &[OnRoute]) -> State {
    use State::{Dead, Done, Erased, Failed, Queued, Running, Stored, Stuck, Superseded};
    let by_urgency = [Erased, Dead, Stuck, Failed, Stored, Running, Queued, Done, Superseded];
    by_urgency.into_iter().find(|&state| routes.iter().any(|on| on.state == state)).unwrap_or(State::Unrouted)
}

/// Which of the matches are wanted, and in what order.
#[derive(Clone)]
pub enum Wanted {
    /// With their states, for a person to read: up to `limit`, newest first, from `after` on.
    Newest { limit: usize, after: Option<Cursor> },
    /// All of them, oldest first.
    All,
    /// Likewise, but also those that have expired and still linger in the table, and none that is erased.
    ToErase,
}

/// A search that gives its matches as it finds them, and holds only one step's events at a time.
pub struct Search<'a> {
    inbox: &'a Inbox,
    endpoints: &'a [Endpoint],
    matcher: &'a Matcher,
    wanted: Wanted,
    listing: Listing<'a>,
    /// How many more matches may be given.
    room: usize,
    unchecked: Unchecked,
    on_progress: OnProgress<'a>,
}

impl<'a> Search<'a> {
    pub async fn start(
        stack: &'a Stack,
        endpoints: &'a [Endpoint],
        matcher: &'a Matcher,
        wanted: Wanted,
        on_progress: OnProgress<'a>,
    ) -> Result<Self> {
        let (inbox, filter) = (&stack.inbox, &matcher.filter);
        let (since, until) = (filter.since.unwrap_or(Timestamp::MIN), filter.until.unwrap_or(Timestamp::MAX));
        // An expired event lingers for days, and may outlast the claim which says that it is done.
        let unexpired = since.max(Timestamp::now() - inbox.retention);
        let (times, order, room) = match &wanted {
            Wanted::Newest { limit, after } => {
                let until = after.as_ref().map_or(until, |after| until.min(after.stored_at));
                (unexpired..=until, Order::NewestFirst, *limit)
            }
            Wanted::All => (unexpired..=until, Order::OldestFirst, usize::MAX),
            Wanted::ToErase => (since..=until, Order::OldestFirst, usize::MAX),
        };
        if !filter.content.is_empty() {
            on_progress(Progress::WillRead(estimate(inbox, endpoints, &times).await?));
        }
        let listing = Listing::new(inbox, endpoints, &times, order, if filter.takes_all() { room } else { usize::MAX });
        Ok(Self { inbox, endpoints, matcher, wanted, listing, room, unchecked: Unchecked::default(), on_progress })
    }

    /// The next matches, of which there is at least one. `None` at the end.
    pub async fn next(&mut self) -> Result<Option<Vec<Found>>> {
        while self.room > 0 {
            let count = if self.matcher.filter.takes_all() { STEP.min(self.room) } else { STEP };
            let entries = self.listing.take(count).await?;
            if entries.is_empty() {
                break;
            }
            let searched = entries.len();
            let matches = self.matches_among(entries).await?;
            (self.on_progress)(Progress::Searched(searched));
            self.room -= matches.len();
            if !matches.is_empty() {
                return Ok(Some(matches));
            }
        }
        if let Some(cause) = self.unchecked.first_cause.take() {
            (self.on_progress)(Progress::Unchecked { count: self.unchecked.count, cause: &cause });
        }
        Ok(None)
    }

    /// Whether it stopped at its limit, so that there may be more.
    pub fn is_cut_short(&self) -> bool {
        self.room == 0
    }

    pub async fn rest(mut self) -> Result<Vec<Found>> {
        let mut all = Vec::new();
        while let Some(matches) = self.next().await? {
            all.extend(matches);
        }
        Ok(all)
    }

    async fn matches_among(&mut self, mut events: Vec<Found>) -> Result<Vec<Found>> {
        let (matcher, filter) = (self.matcher, &self.matcher.filter);
        events.retain(|event| matcher.admits_type(event));
        if let Wanted::Newest { after, .. } = &self.wanted {
            events.retain(|event| {
                after.as_ref().is_none_or(|after| event.stored_at < after.stored_at || Cursor::after(event) < *after)
            });
        }
        if let Wanted::ToErase = self.wanted {
            matcher.keep_matching(self.inbox, &mut events, Read::Consistent, &mut self.unchecked).await?;
        } else if !filter.content.is_empty() {
            // The index has listed them, so they were written a while ago, and the cheaper read finds them.
            matcher.keep_matching(self.inbox, &mut events, Read::Eventual, &mut self.unchecked).await?;
        }
        if !filter.states.is_empty() {
            add_states(self.inbox, self.endpoints, filter.route.as_deref(), &mut events).await?;
            events.retain(|event| filter.routes_of(event).next().is_some());
        }
        if let Wanted::Newest { .. } = self.wanted {
            events.sort_by_cached_key(|event| std::cmp::Reverse(Cursor::after(event)));
            events.truncate(self.room);
            if filter.states.is_empty() {
                add_states(self.inbox, self.endpoints, filter.route.as_deref(), &mut events).await?;
            }
        }
        Ok(events)
    }
}

/// Every event of the endpoint that matches, oldest first.
pub(crate) async fn all(
    stack: &Stack,
    endpoint: &Endpoint,
    filter: &Filter,
    on_progress: OnProgress<'_>,
) -> Result<Vec<Found>> {
    let (endpoints, matcher) = (std::slice::from_ref(endpoint), Matcher::new(filter.clone())?);
    Search::start(stack, endpoints, &matcher, Wanted::All, on_progress).await?.rest().await
}

/// The index's last `count` entries, newest first, and any more of the same millisecond as the last.
pub(crate) async fn newest(stack: &Stack, endpoints: &[Endpoint], count: usize) -> Result<Vec<Found>> {
    Listing::new(&stack.inbox, endpoints, &(Timestamp::MIN..=Timestamp::MAX), Order::NewestFirst, count)
        .take(count)
        .await
}

/// About how many events were stored at `times`. They are spread evenly, so one shard tells.
async fn estimate(inbox: &Inbox, endpoints: &[Endpoint], times: &RangeInclusive<Timestamp>) -> Result<usize> {
    let pages = endpoints.iter().map(|endpoint| Page::of_events(&endpoint.name, 0, times.clone(), Order::OldestFirst));
    Ok(try_join_all(pages.map(|page| inbox.count(page))).await?.iter().sum::<usize>() * SHARDS)
}
