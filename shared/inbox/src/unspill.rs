//! From a spill message into the table. A slow table may need several tries at a large batch, and each try goes on from
//! where the last one stopped.

use futures_util::{StreamExt, stream};
use platform::Error;
use tokio::time::Instant;

use crate::place::{Next, Place};
use crate::store::PUTS_AT_ONCE;
use crate::table::{Item, KEYS_A_READ, Key};
use crate::{Inbox, Kept, Outcome, Pending, Progress, Read, Stored};

/// For a few events, the puts themselves are the cheapest way to learn which are stored.
const READ_FIRST_ABOVE_EVENTS: usize = 10;

/// An event that is not known to be in the table, and the first place that is not known to be taken.
struct Unstored<'a> {
    pending: &'a Pending,
    place: Place,
}

impl Unstored<'_> {
    /// The item that says whether the event is stored.
    fn key(&self) -> Key {
        let endpoint = &self.pending.message.endpoint;
        match &self.pending.dedupe.marker {
            Some(marker) => marker.key(endpoint),
            None => self.place.key(endpoint),
        }
    }

    /// What follows if that item is `found`. `None` if it does not stand in the way of the put.
    fn after_finding(&self, found: &Item) -> Option<Next> {
        // A body in S3 may have to be taken back, which the put sees to.
        self.pending.message.body.inline()?;
        match &self.pending.dedupe.marker {
            Some(marker) => marker.duplicate(self.pending, found).map(Next::Stop),
            None => Some(self.place.clone().taken_by(Stored::from_item(found.clone()).ok().as_ref(), self.pending)),
        }
    }
}

impl Inbox {
    /// Stores the events in a message from `endpoint`'s spill queue, or as many as it can by `deadline`.
    pub async fn unspill(&self, endpoint: &str, text: &str, deadline: Instant) -> Progress {
        let mut progress = Progress::default();
        let work = async {
            let (events, batch_key) = self.open_spill_message(endpoint, text).await?;
            self.store_spilled(&events, &mut progress.kept).await?;
            // The table has them now, and an erasure looks only there.
            match batch_key {
                Some(key) => self.empty_object(&key).await,
                None => Ok(()),
            }
        };
        progress.failure = Error::by(deadline, "storing the spilled events", work).await.err();
        progress
    }

    pub(crate) async fn store_spilled(&self, events: &[Pending], kept: &mut Vec<Kept>) -> Result<(), Error> {
        let mut left: Vec<_> =
            events.iter().map(|pending| Unstored { pending, place: Place::first(pending) }).collect();
        if left.len() > READ_FIRST_ABOVE_EVENTS {
            left = self.without_stored(left, kept).await;
        }
        self.put_while_it_helps(left, kept).await
    }

    /// Leaves out the events that an earlier try stored. The table itself is the record of progress: reading a hundred
    /// items is one call, and works while writes are throttled.
    async fn without_stored<'a>(&self, mut unknown: Vec<Unstored<'a>>, kept: &mut Vec<Kept>) -> Vec<Unstored<'a>> {
        let mut left = Vec::new();
        while !unknown.is_empty() {
            let some = unknown.split_off(unknown.len().saturating_sub(KEYS_A_READ));
            let Ok(found) = self.get_many(some.iter().map(Unstored::key), Read::Eventual).await else {
                // The puts do not need this; they only take longer without it.
                left.extend(some.into_iter().rev().chain(unknown.into_iter().rev()));
                break;
            };
            for event in some.into_iter().rev() {
                match found.get(&event.key()).and_then(|item| event.after_finding(item)) {
                    Some(Next::Stop(duplicate)) if duplicate.outcome == Outcome::Duplicate => kept.push(duplicate),
                    Some(Next::Try(place)) => unknown.push(Unstored { place, ..event }),
                    // A variant that there is no room for still has to be counted, which its put will do.
                    Some(Next::Stop(_)) | None => left.push(event),
                }
            }
        }
        left.reverse();
        left
    }

    /// Goes round the events until all are stored, or a whole round stores none. Every event gets its turn in a round,
    /// or one that is always refused would hold up those behind it.
    async fn put_while_it_helps(&self, mut left: Vec<Unstored<'_>>, kept: &mut Vec<Kept>) -> Result<(), Error> {
        loop {
            let (kept_before, mut failure) = (kept.len(), None);
            let mut results = stream::iter(std::mem::take(&mut left))
                .map(async |event| (self.store_at(event.pending, event.place.clone()).await, event))
                .buffer_unordered(PUTS_AT_ONCE);
            while let Some((result, event)) = results.next().await {
                match result {
                    Ok(one) => kept.push(one),
                    Err(error) => {
                        failure = Some(error);
                        left.push(event);
                    }
                }
            }
            match failure {
                None => return Ok(()),
                Some(error) if kept.len() == kept_before => return Err(error),
                Some(_) => {}
            }
        }
    }
}
