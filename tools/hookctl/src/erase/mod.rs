//! Erases events from the table and the bucket, and says what it cannot reach.

mod requests;

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Result, ensure};
use futures_util::future::join_all;
use inbox::{QUEUE_RETENTION, Read, Stored, route_id};
use jiff::Timestamp;
use routes::Route;

use self::requests::Requests;
use crate::bulk::Run;
use crate::query::{self, Filter, Matcher, Search, Wanted};
use crate::stack::{Endpoint, NO_CONSUMER, Stack};
use crate::{OnProgress, events, status};

const EVENTS_AT_ONCE: usize = 20;
const DAY: Duration = Duration::from_hours(24);

/// A planned erasure. Nothing has changed yet.
pub struct Erasure {
    parts: Vec<Part>,
}

/// One endpoint's share.
struct Part {
    endpoint: Endpoint,
    ids: BTreeSet<String>,
    requests: Requests,
}

/// A place that may still hold what was erased.
pub struct Leftover {
    pub place: String,
    pub gone_by: Timestamp,
}

/// What an erasure did not do.
pub struct Aftermath {
    /// How many events were not in the table when it was searched. They need another run.
    pub unsearched: usize,
    pub leftovers: Vec<Leftover>,
}

impl Erasure {
    pub async fn of_one(stack: &Stack, endpoint: Endpoint, id: &str) -> Result<Self> {
        let (name, mut part) = (endpoint.name.clone(), Part::new(stack, endpoint).await?);
        let found = stack.inbox.events(&name, &[id], Read::Consistent).await?.remove(id);
        ensure!(found.is_some(), "{name} has no event {id}; `hookctl events list {name}` shows those that are kept");
        if !matches!(found, Some(Ok(Stored { erased_at: Some(_), .. }))) {
            part.ids.insert(id.to_owned());
        }
        Ok(Self { parts: vec![part] })
    }

    /// An event also matches if only one of its variants has the content.
    pub async fn of_matches(
        stack: &Stack,
        endpoints: Vec<Endpoint>,
        filter: Filter,
        on_progress: OnProgress<'_>,
    ) -> Result<Self> {
        ensure!(!filter.is_empty(), "name an endpoint and an id, or give a filter; `--since 1000d` is every event");
        let matcher = Matcher::new(filter.for_listing())?;
        let found = Search::start(stack, &endpoints, &matcher, Wanted::ToErase, on_progress).await?.rest().await?;
        let mut parts = Vec::new();
        for endpoint in endpoints {
            let mut part = Part::new(stack, endpoint).await?;
            part.ids.extend(
                found.iter().filter(|event| event.endpoint == part.endpoint.name).map(|event| event.id.clone()),
            );
            if !matcher.filter.content.is_empty() {
                part.add_by_variants(stack, &matcher).await?;
            }
            // A rejected request has no type or state, so it cannot meet a filter that names one.
            if !matcher.filter.content.is_empty() && matcher.filter.types.is_empty() && matcher.filter.states.is_empty()
            {
                part.requests.choose_matching(&part.endpoint.name, &matcher);
            }
            parts.push(part);
        }
        Ok(Self { parts })
    }

    pub fn events(&self) -> usize {
        self.parts.iter().map(|part| part.ids.len()).sum()
    }

    /// The rejected requests that match by themselves. Those that are a copy of an event go with it.
    pub fn requests(&self) -> usize {
        self.parts.iter().map(|part| part.requests.chosen().count()).sum()
    }

    /// About how many spill messages wait for the table. Their events could not be searched.
    pub async fn spilled(&self, stack: &Stack) -> Result<usize> {
        let (parked, mut count) = (stack.inbox.parked().await?, 0);
        for Part { endpoint, .. } in &self.parts {
            let queued = status::depth(stack, stack.queues.spill(&endpoint.name)).await?;
            count += queued.total() + parked.iter().filter(|(name, _)| *name == endpoint.name).count();
        }
        Ok(count)
    }

    /// Stores and empties the spilled batches that are left in S3, and says how many of their events the table lacked.
    pub async fn empty_spilled_batches(&self, stack: &Stack) -> Result<usize> {
        let mut stored = 0;
        for part in &self.parts {
            stored += stack.inbox.empty_spilled_batches(&part.endpoint.name).await?;
        }
        Ok(stored)
    }

    pub async fn run(&self, stack: &Stack, run: &mut Run<'_>) -> Result<Aftermath> {
        let spilled = self.spilled(stack).await?;
        let mut aftermath =
            Aftermath { unsearched: spilled + self.empty_spilled_batches(stack).await?, leftovers: Vec::new() };
        for part in &self.parts {
            let erase = async |id: &&String| {
                part.erase(stack, id).await?;
                // Otherwise the next run does this.
                if spilled == 0 {
                    stack.inbox.finish_erasure(&part.endpoint.name, id).await?;
                }
                Ok(())
            };
            for request in part.requests.chosen() {
                run.record(request.id(), stack.inbox.forget_rejected(request).await.map_err(Into::into));
            }
            for some in Vec::from_iter(&part.ids).chunks(run.step_size(EVENTS_AT_ONCE)) {
                if !run.may_continue().await {
                    return Ok(aftermath);
                }
                for (id, result) in some.iter().zip(join_all(some.iter().map(erase)).await) {
                    run.record(id, result);
                }
            }
            if !part.ids.is_empty() {
                part.look_at_queues(stack, &mut aftermath).await?;
            }
        }
        let now = Timestamp::now();
        aftermath.leftovers.extend([
            Leftover { place: "the table's stream".to_owned(), gone_by: now + DAY },
            Leftover { place: "the table's point-in-time backups".to_owned(), gone_by: now + DAY * 35 },
            Leftover {
                place: "the large bodies, errors and replies of events that had expired already".to_owned(),
                gone_by: now + stack.inbox.retention.max(DAY * 28),
            },
        ]);
        Ok(aftermath)
    }
}

impl Part {
    /// It starts with whatever an interrupted erasure left half done.
    async fn new(stack: &Stack, endpoint: Endpoint) -> Result<Self> {
        let ids = stack.inbox.unfinished_erasures(&endpoint.name).await?.into_iter().collect();
        Ok(Self { ids, requests: Requests::of(stack, &endpoint.name).await?, endpoint })
    }

    async fn add_by_variants(&mut self, stack: &Stack, matcher: &Matcher) -> Result<()> {
        let (name, filter) = (&self.endpoint.name, &matcher.filter);
        let mut listed = events::variants(stack, name, usize::MAX).await?;
        listed.retain(|variant| matcher.admits_type(variant) && filter.covers(variant.stored_at));
        if !filter.states.is_empty() {
            query::add_states(&stack.inbox, std::slice::from_ref(&self.endpoint), filter.route.as_deref(), &mut listed)
                .await?;
            listed.retain(|event| filter.routes_of(event).next().is_some());
        }
        for id in BTreeSet::from_iter(listed.into_iter().map(|variant| variant.id)) {
            for variant in stack.inbox.variants(name, &id).await?.kept {
                if matcher.check(&stack.inbox, Ok(variant)).await? == Ok(true) {
                    self.ids.insert(id.clone());
                }
            }
        }
        Ok(())
    }

    /// Its rejected copies go first, since only its bytes can find them.
    async fn erase(&self, stack: &Stack, id: &str) -> Result<()> {
        let (inbox, name) = (&stack.inbox, &self.endpoint.name);
        if !self.requests.is_empty() {
            let mut body = None;
            if let Some(Ok(stored)) = inbox.events(name, &[id], Read::Consistent).await?.remove(id) {
                body = stored.message.body.inline().map(<[u8]>::to_vec);
            }
            for copy in self.requests.copies_of(id, &body.unwrap_or_default()) {
                inbox.forget_rejected(copy).await?;
            }
        }
        Ok(inbox.erase(name, id, &self.endpoint.routes.names()).await?)
    }

    async fn look_at_queues(&self, stack: &Stack, aftermath: &mut Aftermath) -> Result<()> {
        let name = &self.endpoint.name;
        let messages = async |url| status::depth(stack, url).await.map(|depth| depth.total());
        for (route, Route { settings, .. }) in &self.endpoint.routes.by_name {
            let (id, gone_by) = (route_id(name, route), Timestamp::now() + QUEUE_RETENTION);
            let mut add = |place| aftermath.leftovers.push(Leftover { place, gone_by });
            if settings.consumer == NO_CONSUMER {
                add(format!("the queue of {id}, whose reader is yours and will get the events whole"));
            } else if messages(stack.queues.main(&id)).await? > 0 {
                add(format!("the queue of {id}, until its consumer receives and drops the messages"));
            }
            if messages(stack.queues.dead(&id)).await? > 0 {
                let arguments = self.endpoint.arguments_for(route);
                add(format!(
                    "the dead letters of {id}, until `hookctl redrive {arguments}` deletes them and retries the rest"
                ));
            }
        }
        Ok(())
    }
}
