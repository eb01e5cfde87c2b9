//! Each endpoint's health, and what to do about it.

mod failures;
mod route;

use std::time::Duration;

use anyhow::Result;
use aws_sdk_sqs::types::QueueAttributeName::{ApproximateNumberOfMessages, ApproximateNumberOfMessagesNotVisible};
use futures_util::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use platform::Error;
use serde::Serialize;

pub use self::failures::Failure;
pub use self::route::RouteReport;
use crate::events;
use crate::functions::Functions;
use crate::query;
use crate::stack::{Endpoint, Stack};

/// Variants are counted up to this many.
const MOST_VARIANTS: usize = 1000;

#[derive(Serialize)]
pub struct Report {
    pub endpoint: String,
    pub url: String,
    /// How many it has that can be keys.
    pub secrets: usize,
    pub last_event_at: Option<Timestamp>,
    /// This, `in_flight` and `dead_letters` are the sums over `routes`.
    pub backlog: usize,
    /// Being handled, or waiting for a retry.
    pub in_flight: usize,
    pub spilled: usize,
    pub dead_letters: usize,
    pub variants: usize,
    pub routes: Vec<RouteReport>,
    /// Each with its remedy.
    pub problems: Vec<String>,
}

pub(crate) struct Depth {
    pub waiting: usize,
    pub in_flight: usize,
}

impl Depth {
    pub(crate) fn total(&self) -> usize {
        self.waiting + self.in_flight
    }
}

pub(crate) async fn depth(stack: &Stack, queue_url: String) -> Result<Depth> {
    let names = [ApproximateNumberOfMessages, ApproximateNumberOfMessagesNotVisible];
    let get =
        stack.inbox.aws.sqs().get_queue_attributes().queue_url(queue_url).set_attribute_names(Some(names.to_vec()));
    let found = get.send().await.map_err(|error| Error::aws("SQS GetQueueAttributes", error))?.attributes;
    let [waiting, in_flight] =
        names.map(|name| found.as_ref().and_then(|all| all.get(&name)?.parse().ok()).unwrap_or(0));
    Ok(Depth { waiting, in_flight })
}

/// One for each of `endpoints`. With a `route`, the other routes are left out.
pub async fn reports(stack: &Stack, endpoints: &[Endpoint], route: Option<&str>) -> Result<Vec<Report>> {
    let reports: Vec<_> = endpoints.iter().map(|endpoint| report(stack, endpoint, route)).collect();
    let reports = stream::iter(reports).buffered(8).try_collect::<Vec<_>>();
    let (mut reports, functions) = tokio::try_join!(reports, Functions::of(stack, endpoints))?;
    for (report, endpoint) in reports.iter_mut().zip(endpoints) {
        report.problems.splice(..0, functions.problems(stack, endpoint));
        for route in &report.routes {
            let is_unread = functions.is_unread(stack, &inbox::route_id(&endpoint.name, &route.route));
            report.problems.extend(route.problems(endpoint, is_unread));
        }
    }
    Ok(reports)
}

async fn report(stack: &Stack, endpoint: &Endpoint, route: Option<&str>) -> Result<Report> {
    let (name, now) = (&endpoint.name, Timestamp::now());
    let (an_hour_ago, a_day_ago) = (now - Duration::from_hours(1), now - Duration::from_hours(24));
    let (secrets, last_event, mut routes, spill, variants, last_rejected, gap) = tokio::try_join!(
        stack.secrets(name),
        query::newest(stack, std::slice::from_ref(endpoint), 1),
        route::reports(stack, endpoint, route),
        depth(stack, stack.queues.spill(name)),
        events::variants(stack, name, MOST_VARIANTS),
        async { Ok(stack.inbox.rejected(name, an_hour_ago, 1).await?.pop()) },
        async { Ok(stack.inbox.gap(name, a_day_ago).await?) },
    )?;
    failures::add(stack, endpoint, &mut routes).await?;
    // hookctl may be older than the stack, and not know the provider.
    let is_usable = |secret| endpoint.provider().ok().is_none_or(|provider| provider.check_key(secret).is_ok());
    let secrets = secrets.keys().iter().filter(|secret| is_usable(secret)).count();
    let last_event_at = last_event.first().map(|event| event.stored_at);
    let spilled = spill.total();

    let mut problems = Vec::new();
    if secrets == 0 {
        problems.push(format!("it has no usable secret. Run `hookctl secrets add {name}`"));
    } else if last_rejected.is_some_and(|rejected| Some(rejected.received_at) > last_event_at) {
        problems.push(format!("its latest request was rejected. Run `hookctl explain {name}`"));
    }
    if let Some(gap) = gap {
        let missed = gap.missed;
        problems.push(format!("at least {missed} rejected requests were not kept. See `hookctl rejected list {name}`"));
    }
    if variants.first().is_some_and(|newest| newest.stored_at > a_day_ago) {
        problems.push(format!(
            "in the last day, a known id came with other content, which was kept as a variant and not delivered. See `hookctl events variants {name}`"
        ));
    }
    if spilled > 0 {
        problems.push("events are waiting to be stored. If they stay, read the relay's log".to_owned());
    }
    Ok(Report {
        endpoint: name.clone(),
        url: endpoint.public_url.clone().unwrap_or_else(|| endpoint.url.clone()),
        secrets,
        last_event_at,
        backlog: routes.iter().map(|route| route.backlog).sum(),
        in_flight: routes.iter().map(|route| route.in_flight).sum(),
        spilled,
        dead_letters: routes.iter().map(|route| route.dead_letters).sum(),
        variants: variants.len(),
        routes,
        problems,
    })
}
