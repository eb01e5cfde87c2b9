//! Puts deliveries that never finished back in their queue. Unlike a replay, it repeats nothing that is done.

mod letters;

use std::time::Duration;

use anyhow::{Result, ensure};
use inbox::State;
use jiff::Timestamp;

pub use self::letters::DeadLetters;
use crate::OnProgress;
use crate::bulk::Run;
use crate::deliver::{self, Planned};
use crate::query::{self, Filter};
use crate::stack::{Endpoint, Stack};

/// Anything younger is probably just waiting its turn.
const UNFINISHED_AFTER: Duration = Duration::from_mins(15);

/// Events in the table that some route's handler has not finished. Nothing has changed yet.
pub struct Unfinished {
    endpoint: Endpoint,
    /// Oldest first.
    events: Vec<Planned>,
}

impl Unfinished {
    /// By default, those that are older than 15 minutes, and that a route wants and has not finished.
    pub async fn find(
        stack: &Stack,
        endpoint: Endpoint,
        mut filter: Filter,
        on_progress: OnProgress<'_>,
    ) -> Result<Self> {
        let recorded = endpoint.consumed_routes(filter.route.as_deref())?;
        let name = &endpoint.name;
        ensure!(
            !recorded.is_empty(),
            "{name}'s consumer records no outcomes, so none is known to be unfinished; use `replay`"
        );
        filter.until.get_or_insert(Timestamp::now() - UNFINISHED_AFTER);
        if filter.states.is_empty() {
            filter.states =
                State::ALL.into_iter().filter(|&state| !state.is_finished() && state != State::Unrouted).collect();
        }
        let mut events = Vec::new();
        for event in query::all(stack, &endpoint, &filter, on_progress).await? {
            let routes = filter.routes_of(&event).map(|on| on.route.clone());
            let routes: Vec<_> = routes.filter(|route| recorded.contains(&route.as_str())).collect();
            if !routes.is_empty() {
                events.push(Planned { id: event.id, routes });
            }
        }
        Ok(Self { endpoint, events })
    }

    pub fn count(&self) -> usize {
        self.events.len()
    }

    pub async fn queue(&self, stack: &Stack, run: &mut Run<'_>) -> Result<()> {
        for some in self.events.chunks(run.step_size(100)) {
            if !run.may_continue().await {
                break;
            }
            let events = deliver::fetch(stack, &self.endpoint, some, run).await?;
            for result in deliver::send_as_first(stack, &self.endpoint, events).await? {
                deliver::record(run, &result.event.id, &[&result]);
            }
        }
        Ok(())
    }
}
