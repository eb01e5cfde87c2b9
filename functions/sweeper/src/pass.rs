//! One pass over one endpoint's index, from where it stopped last time.

use std::collections::HashMap;
use std::ops::AddAssign;
use std::time::Duration;

use futures_util::future::join_all;
use inbox::{Listed, Mark, Order, Page, Read};
use jiff::Timestamp;
use platform::Error;
use platform::log::Line;
use routes::Sending;
use serde::Serialize;
use tokio::time::Instant;

use crate::Sweeper;

/// One read of the marks covers this many.
const PAGE_ENTRIES: usize = 100;
/// Bounds the memory that bodies take across all shards.
const EVENTS_AT_ONCE: usize = 10;

pub struct Pass {
    pub name: &'static str,
    /// How far it trails the clock.
    pub behind: Duration,
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct Tally {
    pub checked: usize,
    pub queued: usize,
    pub stuck: usize,
    pub errors: usize,
    pub lag_secs: i64,
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.checked += other.checked;
        self.queued += other.queued;
        self.stuck += other.stuck;
        self.errors += other.errors;
        self.lag_secs = self.lag_secs.max(other.lag_secs);
    }
}

impl Tally {
    fn failed(&mut self, endpoint: &str, error: &Error) {
        Line::new("sweep_failed").endpoint(endpoint).cause(error).print();
        self.errors += 1;
    }
}

impl Sweeper {
    pub async fn run_pass(&self, pass: &Pass, endpoint: &str, stop: Instant) -> Tally {
        let mut total = Tally::default();
        if let Err(error) = self.advance(pass, endpoint, stop, &mut total).await {
            total.failed(endpoint, &error);
        }
        total
    }

    async fn advance(&self, pass: &Pass, endpoint: &str, stop: Instant, total: &mut Tally) -> Result<(), Error> {
        let mut positions = self.inbox.sweep_positions(endpoint, pass.name).await?;
        let horizon = Timestamp::now() - pass.behind;

        let shards = positions.iter_mut().enumerate().map(async |(shard, position)| {
            let mut tally = Tally::default();
            let times = *position..=horizon - Duration::from_millis(1);
            let page = Page::of_events(endpoint, shard, times, Order::OldestFirst);
            match tokio::time::timeout_at(stop, self.sweep_shard(endpoint, page, position, &mut tally)).await {
                Ok(Ok(())) => *position = horizon.max(*position),
                Ok(Err(error)) => tally.failed(endpoint, &error),
                Err(_out_of_time) => {}
            }
            // A shard that has never been read is not behind since 1970.
            if *position != Timestamp::UNIX_EPOCH {
                tally.lag_secs = horizon.duration_since(*position).as_secs().max(0);
            }
            tally
        });
        for tally in join_all(shards).await {
            *total += tally;
        }
        self.inbox.save_sweep_positions(endpoint, pass.name, positions).await
    }

    /// Moves `position` as it goes, so that progress survives an error or the end of its time.
    async fn sweep_shard(
        &self,
        endpoint: &str,
        mut page: Page,
        position: &mut Timestamp,
        tally: &mut Tally,
    ) -> Result<(), Error> {
        // Once a route has failed, the position stays at that event for the next run. The other routes carry on.
        let mut first_failure = None;
        while !page.is_finished() {
            let entries = self.inbox.list(&mut page, PAGE_ENTRIES).await?;
            let ids: Vec<_> = entries.iter().map(Listed::id).collect();
            let marks = self.inbox.marks(endpoint, &ids, None, Read::Eventual).await?;
            let is_owed = |entry: &&Listed| marks.get(entry.id()).is_none_or(|mark| !mark.owed.is_empty());
            for some in entries.iter().filter(is_owed).collect::<Vec<_>>().chunks(EVENTS_AT_ONCE) {
                if first_failure.is_none() {
                    *position = some[0].stored_at;
                }
                let failure = self.queue(endpoint, some, &marks, tally).await?;
                first_failure = first_failure.or(failure);
            }
            tally.checked += entries.len();
            // Not past it: the next page may start in the same millisecond.
            if let (None, Some(last)) = (&first_failure, entries.last()) {
                *position = last.stored_at;
            }
        }
        first_failure.map_or(Ok(()), Err)
    }

    /// Sends events to the routes that lack them. A failure of only some of the endpoint's routes is `Ok(Some(…))`.
    async fn queue(
        &self,
        endpoint: &str,
        entries: &[&Listed],
        marks: &HashMap<String, Mark>,
        tally: &mut Tally,
    ) -> Result<Option<Error>, Error> {
        let routes = self.routes.of(endpoint).await?;
        let ids: Vec<_> = entries.iter().map(|entry| entry.id()).collect();
        let mut events = Vec::new();
        for (id, event) in self.inbox.events(endpoint, &ids, Read::Consistent).await? {
            match (event, marks.get(&id).cloned()) {
                (Ok(stored), _) if stored.erased_at.is_some() => {}
                (Ok(stored), None) => events.push(Sending::to_every_route(stored.message)),
                (Ok(stored), Some(mark)) => events.push(Sending::to_owed_routes(stored.message, mark)),
                (Err(error), _) if error.is_permanent() => self.give_up(endpoint, &id, &error, tally).await?,
                (Err(error), _) => return Err(error),
            }
        }
        let mut failure = None;
        for result in routes.send(&self.inbox, &self.queues, events).await {
            result.log_failures();
            tally.queued += usize::from(!result.queued.is_empty());
            for (_, error) in result.failed {
                if error.is_permanent() {
                    self.give_up(endpoint, &result.event.id, &error, tally).await?;
                } else {
                    failure = Some(error);
                }
            }
        }
        match failure {
            Some(error) if routes.by_name.len() == 1 => Err(error),
            other => Ok(other),
        }
    }

    async fn give_up(&self, endpoint: &str, id: &str, error: &Error, tally: &mut Tally) -> Result<(), Error> {
        self.inbox.mark_stuck(endpoint, id, error).await?;
        Line::new("stuck").endpoint(endpoint).with("event_id", id).cause(error).print();
        tally.stuck += 1;
        Ok(())
    }
}
