//! Finds events by endpoint, time, type and state, from the index.

use std::collections::{HashMap, VecDeque};

use anyhow::Result;
use futures_util::{StreamExt, TryStreamExt, stream};
use inbox::table::{self, CLAIM, Key, Note, QUEUED, STUCK};
use inbox::{Inbox, Listed, Page, SHARDS};
use jiff::Timestamp;
use serde::Serialize;

use crate::input;
use crate::stack::Endpoint;

const CALLS_AT_ONCE: usize = 16;

/// How far an event got on its first trip. Replays have states of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum State {
    /// In the table, and not yet in its queue
    Stored,
    /// The sweeper cannot queue it
    Stuck,
    /// Sent to its queue. This is the last state if you read the queue yourself
    Queued,
    /// A handler has claimed it
    Running,
    /// The last try failed, and it is waiting for a retry
    Failed,
    /// It ran out of tries, or the handler said never to retry
    Dead,
    /// A handler finished it
    Done,
}

impl State {
    pub fn of(note: &Note) -> Self {
        match note.status.as_deref() {
            Some(status) => clap::ValueEnum::from_str(status, false).unwrap_or(Self::Running),
            None if note.key.sk == STUCK => Self::Stuck,
            None => Self::Queued,
        }
    }

    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

#[derive(Clone, Default, clap::Args)]
pub struct Filter {
    /// Only this type; a final * matches any ending
    #[arg(long = "type", value_name = "TYPE")]
    pub kind: Option<String>,
    /// Only these states
    #[arg(long, value_delimiter = ',', ignore_case = true)]
    pub state: Vec<State>,
    /// Stored since then: 2h, 3d, a date or a time
    #[arg(long, value_parser = input::time)]
    pub since: Option<Timestamp>,
    /// Stored until then
    #[arg(long, value_parser = input::time)]
    pub until: Option<Timestamp>,
}

#[derive(Serialize)]
pub struct Found {
    pub endpoint: String,
    pub id: String,
    #[serde(rename = "type")]
    pub kind: Option<String>,
    pub stored_at: Timestamp,
    /// Absent until something asks for it, since it costs reads.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<State>,
}

impl Filter {
    pub fn is_empty(&self) -> bool {
        self.kind.is_none() && self.state.is_empty() && self.since.is_none() && self.until.is_none()
    }

    fn admits(&self, entry: &Listed) -> bool {
        let kind = entry.kind.as_deref().unwrap_or_default();
        self.kind
            .as_ref()
            .is_none_or(|wanted| wanted.strip_suffix('*').map_or(kind == wanted, |start| kind.starts_with(start)))
    }

    /// The newest `limit` events that match, newest first.
    pub async fn find(&self, inbox: &Inbox, endpoints: &[Endpoint], limit: usize) -> Result<Vec<Found>> {
        // An expired event lingers for days, and may outlast the claim which says that it is done.
        let since = self.since.unwrap_or(Timestamp::MIN).max(Timestamp::now() - inbox.retention);
        let times = since.as_millisecond()..=self.until.unwrap_or(Timestamp::MAX).as_millisecond();
        let shards = endpoints.iter().flat_map(|endpoint| (0..SHARDS).map(move |shard| (&endpoint.name, shard)));
        let mut listing = Listing {
            shards: shards
                .map(|(name, shard)| (Page::first(name, shard, times.clone(), true), VecDeque::new()))
                .collect(),
            // Events are spread evenly, so a shard rarely holds more than twice its share of the newest.
            page_size: if self.kind.is_none() && self.state.is_empty() {
                (limit / 8 + 1).min(1000) as i32
            } else {
                1000
            },
        };
        let mut found = Vec::new();
        while found.len() < limit {
            let wanted = if self.state.is_empty() { limit - found.len() } else { 100 * CALLS_AT_ONCE };
            let mut next = listing.take(inbox, wanted, |entry| self.admits(entry)).await?;
            if next.is_empty() {
                break;
            }
            if !self.state.is_empty() {
                add_states(inbox, &mut next).await?;
                next.retain(|event| event.state.is_some_and(|state| self.state.contains(&state)));
            }
            found.extend(next);
        }
        found.truncate(limit);
        Ok(found)
    }
}

/// Merges the shards, each of which is in order.
struct Listing {
    shards: Vec<(Page, VecDeque<Listed>)>,
    page_size: i32,
}

impl Listing {
    async fn take(&mut self, inbox: &Inbox, count: usize, admits: impl Fn(&Listed) -> bool) -> Result<Vec<Found>> {
        let (mut taken, page_size) = (Vec::new(), self.page_size);
        while taken.len() < count {
            self.shards.retain(|(page, read)| !(read.is_empty() && page.is_finished()));
            if self.shards.iter().any(|(_, read)| read.is_empty()) {
                let empty = stream::iter(self.shards.iter_mut().filter(|(_, read)| read.is_empty())).map(Ok);
                let refill = async |(page, read): &mut (Page, VecDeque<_>)| {
                    inbox.list(page, page_size).await.map(|new| read.extend(new))
                };
                empty.try_for_each_concurrent(4 * CALLS_AT_ONCE, refill).await?;
                continue;
            }
            let newest = self.shards.iter_mut().max_by_key(|(_, read)| read.front().map(|entry| entry.stored_at));
            let Some(entry) = newest.and_then(|(_, read)| read.pop_front()) else { break };
            if admits(&entry) {
                let (endpoint, id) = table::parts(&entry.key.pk);
                let stored_at = Timestamp::from_millisecond(entry.stored_at)?;
                taken.push(Found {
                    endpoint: endpoint.into(),
                    id: id.into(),
                    kind: entry.kind,
                    stored_at,
                    state: None,
                });
            }
        }
        Ok(taken)
    }
}

/// Looks for the latest kind of note first, since most events are done.
pub async fn add_states(inbox: &Inbox, events: &mut [Found]) -> Result<()> {
    for kind in [CLAIM, QUEUED, STUCK] {
        let key = |event: &Found| Key::new(&event.endpoint, &event.id, kind);
        let unknown: Vec<_> = events.iter().filter(|event| event.state.is_none()).map(key).collect();
        let notes = notes(inbox, &unknown).await?;
        for event in events.iter_mut().filter(|event| event.state.is_none()) {
            event.state = notes.get(&key(event)).map(State::of);
        }
    }
    events.iter_mut().for_each(|event| _ = event.state.get_or_insert(State::Stored));
    Ok(())
}

pub async fn notes(inbox: &Inbox, keys: &[Key]) -> Result<HashMap<Key, Note>> {
    let reads = stream::iter(keys.chunks(100)).map(|keys| inbox.get_many(keys, true)).buffer_unordered(CALLS_AT_ONCE);
    let notes = reads.try_concat().await?.into_iter().map(table::from_item::<Note>);
    notes.map(|note| Ok(note.map(|note| (note.key.clone(), note))?)).collect()
}
