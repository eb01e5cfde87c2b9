//! Follows new events, and what becomes of them. It only reads.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;
use inbox::{OnRoute, Read, State};
use jiff::Timestamp;
use tokio::time::Instant;

use crate::query::{self, Filter, Found, Matcher, Search, Unchecked, Wanted};
use crate::stack::{Endpoint, NO_CONSUMER, Stack};

/// Each look starts this long before the newest event that has been seen, since the index trails the table.
const INDEX_DELAY: Duration = Duration::from_secs(30);
/// Each event that is watched costs a read a second for each of its routes.
const MOST_WATCHED: usize = 1000;
const WATCH_FOR: Duration = Duration::from_hours(1);

/// New events. Its place is a time that the stack wrote, so this machine's clock and its sleep do not matter.
pub struct Arrivals<'a> {
    stack: &'a Stack,
    endpoints: &'a [Endpoint],
    matcher: Matcher,
    /// Where the next look starts.
    since: Timestamp,
    /// When each event that the next look will find again was stored, by endpoint and id.
    seen: HashMap<(String, String), Timestamp>,
    /// Whether the last look left some for the next.
    pub is_behind: bool,
}

impl<'a> Arrivals<'a> {
    /// Starts from the filter's `since`, or else from now. It takes no notice of states and routes.
    pub async fn start(stack: &'a Stack, endpoints: &'a [Endpoint], filter: Filter) -> Result<Self> {
        let (since, matcher) = (filter.since, Matcher::new(filter)?);
        let mut arrivals = Self {
            stack,
            endpoints,
            matcher,
            since: since.unwrap_or(Timestamp::MIN),
            seen: HashMap::new(),
            is_behind: true,
        };
        if since.is_none()
            && let Some(newest) = query::newest(stack, endpoints, 1).await?.pop()
        {
            arrivals.since = newest.stored_at - INDEX_DELAY;
            while arrivals.is_behind {
                let old = arrivals.unseen().await?;
                arrivals.pass(&old);
            }
        }
        Ok(arrivals)
    }

    /// The next matches, oldest first. After an error, the next look finds the same ones.
    pub async fn look(&mut self) -> Result<Vec<Found>> {
        let unseen = self.unseen().await?;
        let mut matches: Vec<_> = unseen.iter().filter(|event| self.matcher.admits_type(event)).cloned().collect();
        if !self.matcher.filter.content.is_empty() {
            let inbox = &self.stack.inbox;
            self.matcher.keep_matching(inbox, &mut matches, Read::Consistent, &mut Unchecked::default()).await?;
        }
        self.pass(&unseen);
        Ok(matches)
    }

    /// One step's worth, so that catching up after a long sleep takes no more memory.
    async fn unseen(&mut self) -> Result<Vec<Found>> {
        let any = Matcher::new(Filter { since: Some(self.since), ..Filter::default() })?;
        let mut search = Search::start(self.stack, self.endpoints, &any, Wanted::All, &|_| {}).await?;
        while let Some(mut events) = search.next().await? {
            events.retain(|event| !self.seen.contains_key(&(event.endpoint.clone(), event.id.clone())));
            if !events.is_empty() {
                self.is_behind = search.next().await?.is_some();
                return Ok(events);
            }
        }
        self.is_behind = false;
        Ok(Vec::new())
    }

    fn pass(&mut self, events: &[Found]) {
        for event in events {
            self.seen.insert((event.endpoint.clone(), event.id.clone()), event.stored_at);
            self.since = self.since.max(event.stored_at - INDEX_DELAY);
        }
        self.seen.retain(|_, stored_at| stored_at.as_millisecond() >= self.since.as_millisecond());
    }
}

/// Something to show.
pub enum News {
    Arrived(Found),
    /// A try has ended, or the event has gone as far as it will on a route. Its `routes` hold that route alone.
    Outcome(Found),
}

/// New events, and the outcomes of their deliveries.
pub struct Tail<'a> {
    arrivals: Arrivals<'a>,
    route: Option<String>,
    /// Those that have not ended, oldest first.
    watched: Vec<Watched>,
}

struct Watched {
    /// With its routes as they were last seen.
    event: Found,
    since: Instant,
    is_shown: bool,
}

impl<'a> Tail<'a> {
    /// With a route, an event is shown once it has been sent there.
    pub async fn start(stack: &'a Stack, endpoints: &'a [Endpoint], filter: Filter) -> Result<Self> {
        let route = filter.route.clone();
        Ok(Self { arrivals: Arrivals::start(stack, endpoints, filter).await?, route, watched: Vec::new() })
    }

    pub fn is_behind(&self) -> bool {
        self.arrivals.is_behind
    }

    /// What has happened since the last look that succeeded.
    pub async fn look(&mut self) -> Result<Vec<News>> {
        let new = self.arrivals.look().await?.into_iter();
        self.watched.extend(new.map(|event| Watched { event, since: Instant::now(), is_shown: false }));
        let (stack, endpoints) = (self.arrivals.stack, self.arrivals.endpoints);
        let mut latest: Vec<_> = self.watched.iter().map(|watched| watched.event.clone()).collect();
        query::add_states(&stack.inbox, endpoints, self.route.as_deref(), &mut latest).await?;

        let mut news = Vec::new();
        for (watched, now) in self.watched.iter_mut().zip(latest) {
            let is_sent = !matches!(now.state, Some(State::Stored | State::Unrouted));
            if !watched.is_shown && (self.route.is_none() || is_sent) {
                watched.is_shown = true;
                news.push(News::Arrived(Found { state: None, routes: Vec::new(), ..now.clone() }));
            }
            for on in now.routes.iter().filter(|on| watched.is_shown && is_outcome(on, &now)) {
                if !watched
                    .event
                    .routes
                    .iter()
                    .any(|before| (&before.route, before.state, before.tries) == (&on.route, on.state, on.tries))
                {
                    news.push(News::Outcome(Found { state: Some(on.state), routes: vec![on.clone()], ..now.clone() }));
                }
            }
            watched.event = now;
        }
        self.watched.retain(|watched| watched.since.elapsed() < WATCH_FOR && may_change(&watched.event, endpoints));
        self.watched.drain(..self.watched.len().saturating_sub(MOST_WATCHED));
        Ok(news)
    }
}

fn is_outcome(on: &OnRoute, event: &Found) -> bool {
    match on.state {
        State::Stored | State::Queued | State::Running => false,
        // Once, and only if no route wants it.
        State::Unrouted => event.state == Some(State::Unrouted) && event.routes.first() == Some(on),
        _ => true,
    }
}

fn may_change(event: &Found, endpoints: &[Endpoint]) -> bool {
    let endpoint = endpoints.iter().find(|endpoint| endpoint.name == event.endpoint);
    event.routes.iter().any(|on| match on.state {
        State::Stored | State::Running | State::Failed => true,
        State::Queued => endpoint
            .and_then(|endpoint| endpoint.route(&on.route).ok())
            .is_some_and(|route| route.settings.consumer != NO_CONSUMER),
        _ => false,
    })
}
