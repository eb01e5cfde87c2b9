//! Stream records to queue messages. Whatever is given up on here, the sweeper finds.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use futures_util::future::join_all;
use inbox::{Stored, StreamRecord};
use jiff::Timestamp;
use platform::log::Line;
use routes::Sending;

use crate::Relay;

const NOTE_SECRET_USE_EVERY: Duration = Duration::from_mins(1);

#[derive(PartialEq, Eq, Hash)]
struct SecretName {
    endpoint: String,
    fingerprint: String,
}

/// The last use of each secret that this instance has written down.
#[derive(Default)]
pub struct SecretUses(RefCell<HashMap<SecretName, Timestamp>>);

/// One endpoint's new events, and the sequence number of each.
#[derive(Default)]
struct NewEvents {
    events: Vec<Sending>,
    sequence_numbers: Vec<String>,
}

impl Relay {
    /// Gives the sequence numbers of the records that are worth trying again.
    pub async fn queue_new_events(&self, records: Vec<StreamRecord>) -> Vec<String> {
        let mut by_endpoint = BTreeMap::<String, NewEvents>::new();
        let mut secret_uses = HashMap::new();
        for record in records {
            let sequence_number = record.sequence_number().to_owned();
            match record.into_new_event() {
                Some(Ok(Stored { message, .. })) => {
                    let endpoint = message.endpoint.clone();
                    let secret = SecretName {
                        endpoint: endpoint.clone(),
                        fingerprint: message.secret.clone().unwrap_or_default(),
                    };
                    secret_uses.insert(secret, message.received_at);
                    let new = by_endpoint.entry(endpoint).or_default();
                    new.sequence_numbers.push(sequence_number);
                    new.events.push(Sending::to_every_route(message));
                }
                Some(Err(error)) => Line::new("skipped").with("sequence_number", sequence_number).cause(error).print(),
                None => {}
            }
        }
        let sends = by_endpoint.into_iter().map(|(endpoint, new)| self.queue(endpoint, new));
        let notes = secret_uses.into_iter().map(|(secret, at)| self.note_secret_use(secret, at));
        let (to_retry, _) = tokio::join!(join_all(sends), join_all(notes));
        to_retry.concat()
    }

    async fn queue(&self, endpoint: String, new: NewEvents) -> Vec<String> {
        let routes = match self.routes.of(&endpoint).await {
            Ok(routes) => routes,
            Err(error) => {
                Line::new("not_queued").endpoint(&endpoint).with("events", new.events.len()).cause(error).print();
                return new.sequence_numbers;
            }
        };
        let results = routes.send(&self.inbox, &self.queues, new.events).await;
        let queued = results.iter().filter(|result| !result.queued.is_empty()).count();
        if queued > 0 {
            Line::new("queued").endpoint(&endpoint).with("events", queued).print();
        }
        let mut to_retry = Vec::new();
        for (sequence_number, result) in new.sequence_numbers.into_iter().zip(results) {
            result.log_failures();
            if result.is_unrouted() {
                Line::new("unrouted").event(&result.event).print();
            }
            // A retry holds up the whole stream, and repeats what follows on every route. So where one route of
            // several fails, it is left to the sweeper.
            let can_help = result.failed.iter().any(|(_, error)| !error.is_permanent());
            if can_help && result.failed.len() == routes.by_name.len() {
                to_retry.push(sequence_number);
            }
        }
        to_retry
    }

    /// The relay writes this down, and not the receiver, so that a request still costs one round trip.
    async fn note_secret_use(&self, secret: SecretName, at: Timestamp) {
        if self.secret_uses.0.borrow().get(&secret).is_some_and(|&last| at < last + NOTE_SECRET_USE_EVERY) {
            return;
        }
        if let Err(error) = self.inbox.note_secret_use(&secret.endpoint, &secret.fingerprint, at).await {
            Line::new("secret_use_not_noted").cause(error).print();
            return;
        }
        self.secret_uses.0.borrow_mut().insert(secret, at);
    }
}
