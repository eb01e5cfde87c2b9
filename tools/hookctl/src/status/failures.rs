//! The deliveries that are failing or dead, grouped by their error.

use std::collections::BTreeMap;

use anyhow::Result;
use inbox::State;
use serde::Serialize;

use super::RouteReport;
use crate::query;
use crate::stack::{Endpoint, NO_CONSUMER, Stack};

/// Only so many of an endpoint's newest events are looked at.
const MOST_EVENTS: usize = 5000;

#[derive(Serialize)]
pub struct Failure {
    /// `failed` or `dead`.
    pub state: State,
    pub count: usize,
    /// With `…` in place of ids.
    pub error: String,
}

/// Reads events only if some queue suggests a failure. Each route's commonest comes first.
pub(super) async fn add(stack: &Stack, endpoint: &Endpoint, routes: &mut [RouteReport]) -> Result<()> {
    let may_fail = |route: &RouteReport| {
        route.dead_letters > 0 || (route.consumer != NO_CONSUMER && route.in_flight + route.backlog > 0)
    };
    if !routes.iter().any(may_fail) {
        return Ok(());
    }
    let endpoints = std::slice::from_ref(endpoint);
    let mut events = query::newest(stack, endpoints, MOST_EVENTS).await?;
    for route in routes.iter_mut().filter(|route| may_fail(route)) {
        query::add_states(&stack.inbox, endpoints, Some(&route.route), &mut events).await?;
        for state in [State::Failed, State::Dead] {
            let mut counts = BTreeMap::<_, usize>::new();
            for on in events.iter().flat_map(|event| &event.routes).filter(|on| on.state == state) {
                *counts.entry(without_ids(on.last_error.as_deref().unwrap_or_default())).or_default() += 1;
            }
            route.failures.extend(counts.into_iter().map(|(error, count)| Failure { state, count, error }));
        }
        route.failures.sort_by_key(|failure| std::cmp::Reverse(failure.count));
    }
    Ok(())
}

/// An id is taken to be a long word with a digit in it. A status such as 503 is shorter, and stays.
fn without_ids(error: &str) -> String {
    let is_an_id = |word: &str| word.len() >= 6 && word.contains(|c: char| c.is_ascii_digit());
    error.split(' ').map(|word| if is_an_id(word) { "…" } else { word }).collect::<Vec<_>>().join(" ")
}
