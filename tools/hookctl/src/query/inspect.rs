//! Reads events, to learn what the index does not say: their content and their states.

use std::collections::HashSet;

use anyhow::Result;
use futures_util::future::try_join_all;
use futures_util::{StreamExt, TryStreamExt, stream};
use inbox::{Inbox, Read, Stored};
use platform::Error;

use super::{Found, Matcher, overall};
use crate::stack::Endpoint;

/// These two bound the memory that bodies take.
const EVENTS_A_READ: usize = 50;
const READS_AT_ONCE: usize = 16;

/// The events that a search could not look inside. They count as not matching.
#[derive(Default)]
pub(crate) struct Unchecked {
    pub count: usize,
    pub first_cause: Option<String>,
}

impl Unchecked {
    fn add(&mut self, id: &str, cause: &str) {
        self.count += 1;
        self.first_cause.get_or_insert_with(|| format!("{id}: {cause}"));
    }
}

impl Matcher {
    /// Leaves only the events whose content matches. An erased one never does.
    pub(crate) async fn keep_matching(
        &self,
        inbox: &Inbox,
        events: &mut Vec<Found>,
        read: Read,
        unchecked: &mut Unchecked,
    ) -> Result<()> {
        let mut names: Vec<_> = events.iter().map(|event| (event.endpoint.clone(), event.id.clone())).collect();
        names.sort();
        let reads = names.chunk_by(|one, other| one.0 == other.0).flat_map(|same| same.chunks(EVENTS_A_READ));
        let reads: Vec<_> = reads.map(|some| self.check_some(inbox, some, read)).collect();
        let verdicts = stream::iter(reads).buffer_unordered(READS_AT_ONCE).try_concat().await?;

        let mut matching = HashSet::new();
        for (endpoint, id, verdict) in verdicts {
            match verdict {
                Ok(true) => _ = matching.insert((endpoint, id)),
                Ok(false) => {}
                Err(cause) => unchecked.add(&id, &cause),
            }
        }
        events.retain(|event| matching.contains(&(event.endpoint.as_str(), event.id.clone())));
        Ok(())
    }

    /// `names` are all of one endpoint.
    async fn check_some<'a>(
        &self,
        inbox: &Inbox,
        names: &'a [(String, String)],
        read: Read,
    ) -> Result<Vec<(&'a str, String, Result<bool, String>)>> {
        let (endpoint, ids) = (names[0].0.as_str(), Vec::from_iter(names.iter().map(|(_, id)| id.as_str())));
        let mut verdicts = Vec::new();
        for (id, event) in inbox.events(endpoint, &ids, read).await? {
            verdicts.push((endpoint, id, self.check(inbox, event).await?));
        }
        Ok(verdicts)
    }

    /// The inner error says why this event cannot be checked. The outer one may pass, and ends the search.
    pub(crate) async fn check(&self, inbox: &Inbox, event: Result<Stored, Error>) -> Result<Result<bool, String>> {
        let message = match event {
            Ok(Stored { erased_at: Some(_), .. }) => return Ok(Ok(false)),
            Ok(stored) => stored.message,
            Err(_) if self.filter.content.is_empty() => return Ok(Ok(true)),
            Err(error) => return Ok(Err(error.to_string())),
        };
        let has_subject = self.admits_subject(&message);
        if !has_subject || !self.filter.content.needs_body() {
            return Ok(Ok(has_subject));
        }
        match inbox.body(message.body).await {
            Ok(body) => Ok(self.admits_body(&message.metadata, &body)),
            Err(error) if error.is_permanent() => Ok(Err(error.to_string())),
            Err(error) => Err(error.into()),
        }
    }
}

/// Fills in where each event stands on every route, or only on the named one.
pub(crate) async fn add_states(
    inbox: &Inbox,
    endpoints: &[Endpoint],
    only: Option<&str>,
    events: &mut [Found],
) -> Result<()> {
    let reads = endpoints.iter().map(async |endpoint| -> Result<_> {
        let ids: Vec<_> =
            events.iter().filter(|event| event.endpoint == endpoint.name).map(|event| &*event.id).collect();
        Ok(inbox.states(&endpoint.name, &endpoint.route_names(only)?, &ids).await?)
    });
    for (endpoint, states) in endpoints.iter().zip(try_join_all(reads).await?) {
        for (event, mut routes) in events.iter_mut().filter(|event| event.endpoint == endpoint.name).zip(states) {
            routes.retain(|on| only.is_none_or(|only| only == on.route));
            event.state = Some(overall(&routes));
            event.routes = routes;
        }
    }
    Ok(())
}
