//! Runs stored events again, past the receiver's dedupe and the consumer's.

use anyhow::{Context, Result, anyhow, ensure};
use inbox::{Mark, Message, OnRoute, Read, SavedReplay, State};
use jiff::Timestamp;
use platform::json;
use routes::{Sending, SignAs};
use serde::{Deserialize, Serialize};
use verify::Secrets;

use crate::OnProgress;
use crate::application::Application;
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
    to_save: Option<SavedReplay>,
}

/// A replay's filter as the table keeps it, apart from its times.
#[derive(PartialEq, Serialize, Deserialize)]
struct SavedFilter {
    route: Option<String>,
    types: Vec<String>,
    states: Vec<State>,
    /// Only a digest of what was searched for, which may be a person's data that must later be erased.
    content: Option<String>,
}

impl SavedFilter {
    fn of(filter: &Filter, replay_id: &str) -> Self {
        let digest = verify::hashed(json::encode(&(replay_id, &filter.content)));
        let (route, types, states) = (filter.route.clone(), filter.types.clone(), filter.states.clone());
        Self { route, types, states, content: Some(digest).filter(|_| !filter.content.is_empty()) }
    }

    /// The saved filter, unless what is `given` again says something else.
    fn restore(self, given: Filter, replay_id: &str) -> Result<Filter> {
        let again = Self::of(&given, replay_id);
        ensure!(
            again.content == self.content,
            "--subject, --contains and --where are not saved; give the same ones as the replay that was interrupted"
        );
        ensure!(
            (again.route.is_none() || again.route == self.route)
                && (again.types.is_empty() || again.types == self.types)
                && (again.states.is_empty() || again.states == self.states),
            "that replay had another --route, --type or --state; leave them out, and its own are used"
        );
        Ok(Filter { route: self.route, types: self.types, states: self.states, ..given })
    }
}

impl Replay {
    pub fn of_one(endpoint: Endpoint, route: Option<String>, id: String, variant: Option<u32>) -> Result<Self> {
        let routes = endpoint.route_names(route.as_deref())?.into_iter().map(String::from).collect();
        Ok(Self { id: new_id(), endpoint, route, events: vec![Planned { id, routes }], variant, to_save: None })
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
        let id = new_id();
        let to_save = found.first().zip(found.last()).map(|(first, last)| SavedReplay {
            since: first.stored_at,
            until: last.stored_at,
            filter: Some(json::encode(&SavedFilter::of(filter, &id))),
        });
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
        Ok(Self { id, route: filter.route.clone(), endpoint, events, variant: None, to_save })
    }

    /// The rest of an interrupted replay to the queues, with the filter and the times that it first had.
    pub async fn resumed(
        stack: &Stack,
        endpoint: Endpoint,
        filter: &Filter,
        id: String,
        on_progress: OnProgress<'_>,
    ) -> Result<Self> {
        let name = endpoint.name.clone();
        let saved = stack.inbox.saved_replay(&name, &id).await?;
        let saved = saved.with_context(|| format!("{name} has had no replay {id}; give the id that it printed"))?;
        let filter = match saved.filter {
            Some(text) => serde_json::from_str::<SavedFilter>(&text)?.restore(filter.clone(), &id)?,
            None => {
                ensure!(!filter.is_empty(), "an earlier release began this replay; give the same filter as it had");
                filter.clone()
            }
        };
        let filter = Filter { since: Some(saved.since), until: Some(saved.until), ..filter };
        let mut replay = Self { id, to_save: None, ..Self::of_matches(stack, endpoint, &filter, on_progress).await? };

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
        if let Some(saved) = self.to_save.clone() {
            stack.inbox.save_replay(&self.endpoint.name, &self.id, saved).await?;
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
            for Fetched { message, .. } in self.fetch(stack, some, run).await? {
                if !run.may_continue().await {
                    return Ok(Some(message.received_at));
                }
                let id = message.id.clone();
                match to.post(stack, &self.endpoint, self.own(message)).await {
                    Ok(None) => run.leave_out(),
                    Ok(Some(status)) if !status.is_success() => {
                        run.record(&id, Err(anyhow!("the answer was {status}")))
                    }
                    posted => run.record(&id, posted.map(drop)),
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
