//! Runs stored events again, past the receiver's dedupe and the consumer's.

mod application;

use std::ops::RangeInclusive;

use anyhow::{Context, Result, anyhow, ensure};
use inbox::{Choice, Mark, Message, OnRoute, Read, State};
use jiff::Timestamp;
use routes::{Sending, SignAs};
use verify::Secrets;

pub use self::application::Application;
use crate::OnProgress;
use crate::bulk::Run;
use crate::deliver::{self, Fetched, Planned};
use crate::events::EventName;
use crate::query::{self, Filter};
use crate::stack::{Endpoint, Stack};

/// A planned replay. Nothing has changed yet.
pub struct Replay {
    /// Takes its deliveries past the consumer's dedupe.
    pub id: String,
    endpoint: Endpoint,
    /// The one route that it is for, if one was named.
    route: Option<String>,
    /// Oldest first.
    events: Vec<Planned>,
    /// Of the one event, if that is what is to be replayed.
    variant: Option<u32>,
    /// What a later run needs in order to resume this one.
    times_to_save: Option<RangeInclusive<Timestamp>>,
}

impl Replay {
    pub fn of_one(endpoint: Endpoint, route: Option<String>, id: String, variant: Option<u32>) -> Result<Self> {
        let routes = endpoint.route_names(route.as_deref())?.into_iter().map(String::from).collect();
        Ok(Self { id: new_id(), endpoint, route, events: vec![Planned { id, routes }], variant, times_to_save: None })
    }

    /// With states in the filter, each event goes only to the routes on which it is in one of them.
    pub async fn of_matches(
        stack: &Stack,
        endpoint: Endpoint,
        filter: &Filter,
        on_progress: OnProgress<'_>,
    ) -> Result<Self> {
        ensure!(!filter.is_empty(), "name an event or give a filter; `--since 1000d` is every event");
        let names = endpoint.route_names(filter.route.as_deref())?;
        let found = query::all(stack, &endpoint, filter, on_progress).await?;
        let times_to_save = found.first().zip(found.last()).map(|(first, last)| first.stored_at..=last.stored_at);
        let mut events = Vec::new();
        for event in found {
            let is_in_state =
                |name: &str| filter.states.is_empty() || filter.routes_of(&event).any(|on| on.route == name);
            let may_want = |name: &str| !endpoint.routes.by_name[name].leaves_out(event.kind.as_deref());
            let routes = names.iter().filter(|name| is_in_state(name) && may_want(name));
            let routes: Vec<_> = routes.map(ToString::to_string).collect();
            if !routes.is_empty() {
                events.push(Planned { id: event.id, routes });
            }
        }
        Ok(Self { id: new_id(), route: filter.route.clone(), endpoint, events, variant: None, times_to_save })
    }

    /// The rest of an interrupted replay to the queues, over the times that it first covered.
    pub async fn resumed(
        stack: &Stack,
        endpoint: Endpoint,
        filter: &Filter,
        id: String,
        on_progress: OnProgress<'_>,
    ) -> Result<Self> {
        ensure!(!filter.is_empty(), "give the same filter as the replay that was interrupted");
        let name = endpoint.name.clone();
        let times = stack.inbox.replay_times(&name, &id).await?;
        let times = times.with_context(|| format!("{name} has had no replay {id}; give the id that it printed"))?;
        let filter = Filter { since: Some(*times.start()), until: Some(*times.end()), ..filter.clone() };
        let mut replay =
            Self { id, times_to_save: None, ..Self::of_matches(stack, endpoint, &filter, on_progress).await? };

        let ids: Vec<_> = replay.events.iter().map(|event| event.id.as_str()).collect();
        let marks = stack.inbox.marks(&name, &ids, Some(&replay.id), Read::Consistent).await?;
        for event in &mut replay.events {
            if let Some(mark) = marks.get(&event.id) {
                event.routes.retain(|route| mark.owed.contains(route));
            }
        }
        replay.events.retain(|event| !event.routes.is_empty());
        Ok(replay)
    }

    pub fn count(&self) -> usize {
        self.events.len()
    }

    /// Sends the events to the queues of the routes that want them.
    pub async fn queue(&self, stack: &Stack, run: &mut Run<'_>) -> Result<()> {
        if let Some(times) = self.times_to_save.clone() {
            stack.inbox.save_replay(&self.endpoint.name, &self.id, times).await?;
        }
        for some in self.events.chunks(run.step_size(100)) {
            if !run.may_continue().await {
                break;
            }
            let events = self.fetch(stack, some, run).await?;
            self.queue_some(stack, events, run).await?;
        }
        Ok(())
    }

    /// On a route that has never had an event, such as a new one, the replay is its first delivery.
    async fn queue_some(&self, stack: &Stack, events: Vec<Fetched>, run: &mut Run<'_>) -> Result<()> {
        let is_new = |on: &OnRoute| on.state == State::Unrouted && self.variant.is_none();
        let mut new = events.iter().filter(|event| event.routes.iter().any(is_new)).cloned().collect::<Vec<_>>();
        new.iter_mut().for_each(|event| event.routes.retain(is_new));
        let firsts = deliver::send_as_first(stack, &self.endpoint, new).await?;
        let first_of = |id: &str| firsts.iter().find(|first| first.event.id == id);

        // Every event gets the replay's mark, by which a resumed replay knows what is left.
        let again = events.into_iter().map(|Fetched { message, routes }| {
            let failed = first_of(&message.id).into_iter().flat_map(|first| &first.failed);
            let others = Mark { owed: failed.map(|(route, _)| route.clone()).collect(), ..Mark::default() };
            let only = routes.into_iter().filter(|on| !is_new(on)).map(|on| on.route).collect();
            Sending { message: self.own(message), only: Some(only), others }
        });
        for result in self.endpoint.routes.send(&stack.inbox, &stack.queues, again.collect()).await {
            let results: Vec<_> = first_of(&result.event.id).into_iter().chain([&result]).collect();
            deliver::record(run, &result.event.id, &results);
        }
        Ok(())
    }

    /// An application to [`Replay::post`] to.
    pub async fn application(
        &self,
        stack: &Stack,
        url: &str,
        sign_as: Option<SignAs>,
        own_secrets: Option<Secrets>,
    ) -> Result<Application> {
        Application::new(stack, &self.endpoint, self.route.as_deref(), url, sign_as, own_secrets).await
    }

    /// Posts the events one at a time and oldest first, which is what an application on a laptop expects. If the run
    /// is stopped, this gives the arrival of the first event that was not posted.
    pub async fn post(&self, stack: &Stack, to: &Application, run: &mut Run<'_>) -> Result<Option<Timestamp>> {
        for some in self.events.chunks(100) {
            for Fetched { message, routes } in self.fetch(stack, some, run).await? {
                if !run.may_continue().await {
                    return Ok(Some(message.received_at));
                }
                let (id, routes) = (message.id.clone(), Vec::from_iter(routes.into_iter().map(|on| on.route)));
                let choices = self.endpoint.routes.choose(&stack.inbox, &message, Some(&routes)).await;
                if choices.iter().any(|(_, choice)| matches!(choice, Choice::Wanted)) {
                    run.record(&id, to.post(stack, &self.endpoint, self.own(message)).await);
                    continue;
                }
                match choices.first() {
                    Some((_, Choice::FilterFailed(cause))) => run.record(&id, Err(anyhow!("{cause}"))),
                    Some((_, Choice::Undecided(error))) => run.record(&id, Err(error.clone().into())),
                    _ => run.leave_out(),
                }
            }
        }
        Ok(None)
    }

    async fn fetch(&self, stack: &Stack, planned: &[Planned], run: &mut Run<'_>) -> Result<Vec<Fetched>> {
        let mut events = deliver::fetch(stack, &self.endpoint, planned, run).await?;
        if let (Some(event), Some(_)) = (events.first_mut(), self.variant) {
            let name =
                EventName { endpoint: self.endpoint.name.clone(), id: event.message.id.clone(), variant: self.variant };
            event.message = name.fetch(stack).await?.message;
        }
        Ok(events)
    }

    fn own(&self, mut message: Message) -> Message {
        message.metadata.replay_id = Some(self.id.clone());
        message
    }
}

fn new_id() -> String {
    platform::random_id()[..12].to_owned()
}
