//! Decides which routes want an event, and sends it to them. The relay, the sweeper and hookctl all come through here.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use inbox::{Choice, Enqueued, Inbox, Mark, Message, Metadata, Queues, Routed};
use platform::Error;
use tokio::sync::Semaphore;

use crate::{Input, Routes};

/// A parsed body can take ten times its size in memory.
static FILTERING: Semaphore = Semaphore::const_new(4);

/// Once a route's filter has taken this long on one batch, the rest of the batch is left to the sweeper on that route.
/// A slow filter then delays the other routes by no more than a few seconds.
const FILTER_TIME_A_BATCH: Duration = Duration::from_secs(2);

/// How long each route's filter has taken on one batch.
#[derive(Clone, Default)]
struct FilterTimes(Arc<Mutex<HashMap<String, Duration>>>);

impl FilterTimes {
    /// Gives the route's new total.
    fn add(&self, route: &str, time: Duration) -> Duration {
        let mut totals = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let total = totals.entry(route.to_owned()).or_default();
        *total += time;
        *total
    }
}

/// An event on its way to the queues.
pub struct Sending {
    /// The event, as the table gave it.
    pub message: Message,
    /// The routes to ask. `None` is all.
    pub only: Option<Vec<String>>,
    /// What its mark is to say about the other routes.
    pub others: Mark,
}

impl Sending {
    /// For an event that has been sent nowhere yet.
    pub fn to_every_route(message: Message) -> Self {
        Self { message, only: None, others: Mark::default() }
    }

    /// For an event that some routes are still owed.
    pub fn to_owed_routes(message: Message, mark: Mark) -> Self {
        Self { message, only: Some(mark.owed), others: Mark { owed: Vec::new(), ..mark } }
    }
}

impl Routes {
    /// Sends each event to the routes that want it, and marks it queued. The results are in the order of `events`.
    pub async fn send(self: &Arc<Self>, inbox: &Inbox, queues: &Queues, events: Vec<Sending>) -> Vec<Enqueued> {
        let times = FilterTimes::default();
        let routed = events.into_iter().map(async |Sending { message, only, others }| Routed {
            choices: self.choose_in_batch(inbox, &message, only.as_deref(), &times).await,
            message,
            others,
        });
        inbox.enqueue(queues, &join_all(routed).await).await
    }

    /// What each route makes of the event. Those that do not want it are left out.
    pub async fn choose(
        self: &Arc<Self>,
        inbox: &Inbox,
        event: &Message,
        only: Option<&[String]>,
    ) -> Vec<(String, Choice)> {
        self.choose_in_batch(inbox, event, only, &FilterTimes::default()).await
    }

    async fn choose_in_batch(
        self: &Arc<Self>,
        inbox: &Inbox,
        event: &Message,
        only: Option<&[String]>,
        times: &FilterTimes,
    ) -> Vec<(String, Choice)> {
        let (mut choices, mut filtered) = (Vec::new(), Vec::new());
        for (name, route) in &self.by_name {
            if only.is_some_and(|only| !only.contains(name)) || route.leaves_out(event.kind.as_deref()) {
                continue;
            }
            match &route.types {
                Some(Err(mistake)) => choices.push((name.clone(), Choice::FilterFailed(format!("types: {mistake}")))),
                _ if route.filter.is_some() => filtered.push(name.clone()),
                _ => choices.push((name.clone(), Choice::Wanted)),
            }
        }
        // Only a filter needs the body, which may be in S3.
        if !filtered.is_empty() {
            choices.extend(self.fetch_and_filter(inbox, event, filtered, times.clone()).await);
        }
        choices
    }

    async fn fetch_and_filter(
        self: &Arc<Self>,
        inbox: &Inbox,
        event: &Message,
        names: Vec<String>,
        times: FilterTimes,
    ) -> Vec<(String, Choice)> {
        let _place = FILTERING.acquire().await;
        let body = match inbox.body(event.body.clone()).await {
            Ok(body) => body,
            Err(error) => {
                let choice = if error.is_permanent() { failed(&error.to_string()) } else { Choice::Undecided(error) };
                return names.into_iter().map(|name| (name, choice.clone())).collect();
            }
        };
        // On another thread, so that a slow filter holds up no call to AWS.
        let (routes, event) = (self.clone(), event.metadata.clone());
        let filtering = tokio::task::spawn_blocking(move || routes.filter(&event, &body, names, &times));
        filtering.await.expect("a program's panic is caught where it runs")
    }

    fn filter(&self, event: &Metadata, body: &[u8], names: Vec<String>, times: &FilterTimes) -> Vec<(String, Choice)> {
        let input = Input::new(event, body);
        let mut choices = Vec::new();
        for name in names {
            if times.add(&name, Duration::ZERO) > FILTER_TIME_A_BATCH {
                choices.push((name, Choice::Undecided(Error::TimedOut { what: "filtering the batch" })));
                continue;
            }
            let started = Instant::now();
            let verdict = match (&self.by_name[&name].filter, &input) {
                (Some(Ok(program)), Ok(input)) => program.accepts(&input.on_route(&name)),
                (Some(Ok(_)), Err(cause)) => Err(cause.clone()),
                (Some(Err(mistake)), _) => Err(mistake.to_string()),
                (None, _) => Ok(true),
            };
            times.add(&name, started.elapsed());
            match verdict {
                Ok(true) => choices.push((name, Choice::Wanted)),
                Ok(false) => {}
                Err(cause) => choices.push((name, failed(&cause))),
            }
        }
        choices
    }
}

fn failed(cause: &str) -> Choice {
    Choice::FilterFailed(format!("the filter failed: {cause}"))
}
