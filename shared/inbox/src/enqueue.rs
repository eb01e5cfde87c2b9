//! From the table to the queues of an event's routes. The `routes` crate says which those are.

use std::collections::BTreeMap;

use futures_util::{StreamExt, stream};
use jiff::Timestamp;
use platform::log::Line;
use platform::{Error, json};
use serde::Serialize;

use crate::queue::batches;
use crate::{Change, DeadLetter, Delivery, Inbox, Mark, Message, Metadata, Queues, route_id};

/// A batch is at most 1 MB, so this also bounds the memory.
const BATCHES_AT_ONCE: usize = 64;

/// What a route that may want an event makes of it.
#[derive(Clone, Debug)]
pub enum Choice {
    /// It wants it.
    Wanted,
    /// Its filter ended in this error, which can quote the body.
    FilterFailed(String),
    /// Its filter could not be run just now.
    Undecided(Error),
}

/// An event, and where it is to go.
pub struct Routed {
    /// The event, with no route.
    pub message: Message,
    /// By route. Those that do not want it are left out.
    pub choices: Vec<(String, Choice)>,
    /// What its mark is to say about the routes that were not asked this time.
    pub others: Mark,
}

/// What became of one event.
#[derive(Default)]
pub struct Enqueued {
    /// All of it but its body.
    pub event: Metadata,
    /// The routes whose queue took it.
    pub queued: Vec<String>,
    /// The routes that have it among their dead letters, since their filter failed.
    pub dead: Vec<String>,
    /// The routes that it could not be sent to.
    pub failed: Vec<(String, Error)>,
}

impl Enqueued {
    /// Whether none of the routes that were asked wants the event.
    pub fn is_unrouted(&self) -> bool {
        self.queued.is_empty() && self.dead.is_empty() && self.failed.is_empty()
    }

    /// Whether it is as if nothing had been tried: some route may want the event, and none has it.
    fn reached_none(&self) -> bool {
        self.queued.is_empty() && self.dead.is_empty() && !self.failed.is_empty()
    }

    /// Logs each route that the event did not reach. A filter's error can quote the body, so it is left out.
    pub fn log_failures(&self) {
        let on = |route: &String| Metadata { route: route.clone(), ..self.event.clone() };
        for route in &self.dead {
            Line::new("dead").event(&on(route)).cause("the filter failed; `hookctl events show` has its error").print();
        }
        for (route, error) in &self.failed {
            Line::new("not_queued").event(&on(route)).cause(error).print();
        }
    }
}

/// The fields by which the messages of one event differ.
#[derive(Serialize)]
struct Address<'a> {
    route: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    dead_letter: Option<DeadLetter>,
}

/// One message to send.
struct Outgoing<'a> {
    /// The place of its event in the list.
    event: usize,
    address: Address<'a>,
}

impl Outgoing<'_> {
    /// Joins two JSON objects, so that a large body is encoded once for all its routes.
    fn text(&self, texts: &[String]) -> String {
        let address = json::encode(&self.address);
        format!("{},{}", &address[..address.len() - 1], &texts[self.event][1..])
    }
}

impl Inbox {
    /// Sends events to their routes and marks them queued. The results are in the order of `events`.
    pub async fn enqueue(&self, queues: &Queues, events: &[Routed]) -> Vec<Enqueued> {
        let untried = |event: &Routed| Enqueued { event: event.message.metadata.clone(), ..Enqueued::default() };
        let mut results: Vec<_> = events.iter().map(untried).collect();
        let mut by_queue = BTreeMap::<String, Vec<Outgoing>>::new();
        for (index, event) in events.iter().enumerate() {
            for (route, choice) in &event.choices {
                let id = route_id(&event.message.endpoint, route);
                let (queue_url, dead_letter) = match choice {
                    Choice::Wanted => (queues.main(&id), None),
                    Choice::FilterFailed(error) => {
                        (queues.dead(&id), Some(DeadLetter { by_filter: true, ..DeadLetter::new(error, None) }))
                    }
                    Choice::Undecided(error) => {
                        results[index].failed.push((route.clone(), error.clone()));
                        continue;
                    }
                };
                by_queue
                    .entry(queue_url)
                    .or_default()
                    .push(Outgoing { event: index, address: Address { route, dead_letter } });
            }
        }

        for (copy, sent) in self.send_copies(events, &by_queue).await {
            let (result, route) = (&mut results[copy.event], copy.address.route.to_owned());
            match sent {
                Ok(()) if copy.address.dead_letter.is_some() => result.dead.push(route),
                Ok(()) => result.queued.push(route),
                Err(error) => result.failed.push((route, error)),
            }
        }

        // Mark after the send: a crash between the two then repeats the event instead of losing it.
        let marks = events
            .iter()
            .zip(&results)
            .filter_map(|(event, result)| Some((&event.message.metadata, mark_for(event, result)?)));
        if let Err(error) = self.save_marks(&marks.collect::<Vec<_>>()).await {
            Line::new("unmarked").cause(format!("{error}; the sweeper will queue these events again")).print();
        }
        results
    }

    async fn send_copies<'a>(
        &self,
        events: &[Routed],
        by_queue: &'a BTreeMap<String, Vec<Outgoing<'a>>>,
    ) -> Vec<(&'a Outgoing<'a>, Result<(), Error>)> {
        let encode = |event: &Routed| if event.choices.is_empty() { String::new() } else { event.message.encode() };
        let texts: Vec<_> = events.iter().map(encode).collect();
        let mut sends = Vec::new();
        for (queue_url, copies) in by_queue {
            let sizes = copies.iter().map(|copy| texts[copy.event].len() + json::encode(&copy.address).len());
            for (position, range) in batches(sizes).into_iter().enumerate() {
                sends.push((position, self.send_some(queue_url, &copies[range], events, &texts)));
            }
        }
        // The queues take turns, so that a slow one does not fill every place before the others have started.
        sends.sort_by_key(|(position, _)| *position);
        let sends: Vec<_> = sends.into_iter().map(|(_, send)| send).collect();
        stream::iter(sends).buffer_unordered(BATCHES_AT_ONCE).concat().await
    }

    async fn send_some<'a>(
        &self,
        queue_url: &str,
        copies: &'a [Outgoing<'a>],
        events: &[Routed],
        texts: &[String],
    ) -> Vec<(&'a Outgoing<'a>, Result<(), Error>)> {
        let mut results = self.send_batch(queue_url, copies.iter().map(|copy| copy.text(texts)).collect()).await;
        for (copy, result) in copies.iter().zip(&mut results) {
            if let (Some(letter), Ok(())) = (&copy.address.dead_letter, &result) {
                let delivery = Delivery::on_route(&events[copy.event].message, copy.address.route);
                *result = self.note(&delivery, Change::FilterFailed, Some(&letter.error)).await;
            }
        }
        copies.iter().zip(results).collect()
    }
}

fn mark_for(event: &Routed, result: &Enqueued) -> Option<Mark> {
    if result.reached_none() {
        return None;
    }
    let mut mark = Mark { at: Timestamp::now(), ..event.others.clone() };
    mark.routes.extend(result.queued.iter().chain(&result.dead).cloned());
    mark.owed.extend(result.failed.iter().map(|(route, _)| route.clone()));
    Some(mark)
}
