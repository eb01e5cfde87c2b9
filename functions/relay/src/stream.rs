//! Stream records to queue messages. Whatever is given up on here, the sweeper finds.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Mutex, PoisonError};

use futures_util::future::join_all;
use inbox::log::Line;
use inbox::table::{EVENT, Key, SECRET_USED, number};
use inbox::{Message, Stored};
use serde::Deserialize;

use crate::Relay;

#[derive(Deserialize)]
pub struct Record {
    #[serde(rename = "eventName")]
    name: String,
    dynamodb: Change,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Change {
    sequence_number: String,
    #[serde(default)]
    new_image: serde_dynamo::Item,
}

/// When each secret's use was last written down, in Unix milliseconds.
#[derive(Default)]
pub struct SecretUse(Mutex<HashMap<Key, i64>>);

impl Relay {
    /// Gives the sequence numbers of the records that are worth trying again.
    pub async fn queue_inserted(&self, records: Vec<Record>) -> Vec<String> {
        let mut by_endpoint = BTreeMap::<_, (Vec<_>, Vec<_>)>::new();
        let mut secrets = HashMap::new();
        for Record { name, dynamodb: change } in records {
            // The trigger filters too, but promise 1 must not rest on a setting.
            let sort_key = change.new_image.get("sk");
            if name != "INSERT" || !matches!(sort_key, Some(serde_dynamo::AttributeValue::S(sk)) if sk == EVENT) {
                continue;
            }
            match Stored::from_item(change.new_image) {
                Ok(Stored { message, secret }) => {
                    let key = Key::of_endpoint(&message.endpoint, format!("{SECRET_USED}{secret}"));
                    secrets.insert(key, message.received_at.as_millisecond());
                    let (numbers, messages) = by_endpoint.entry(message.endpoint.clone()).or_default();
                    numbers.push(change.sequence_number);
                    messages.push(message);
                }
                Err(error) => Line::new("skipped").with("sequence_number", change.sequence_number).cause(error).print(),
            }
        }
        let sends =
            by_endpoint.into_iter().map(|(endpoint, (numbers, messages))| self.queue(endpoint, numbers, messages));
        let notes = secrets.into_iter().map(|(key, at)| self.note_secret_use(key, at));
        tokio::join!(join_all(sends), join_all(notes)).0.concat()
    }

    async fn queue(&self, endpoint: String, numbers: Vec<String>, messages: Vec<Message>) -> Vec<String> {
        let results = self.inbox.enqueue(&self.queues.main(&endpoint), &messages).await;
        let queued = results.iter().filter(|result| result.is_ok()).count();
        if queued > 0 {
            Line::new("queued").endpoint(&endpoint).with("events", queued).print();
        }
        let failed = numbers.into_iter().zip(&messages).zip(results).filter_map(|((number, message), result)| {
            let error = result.err()?;
            Line::new("not_queued").event(message).cause(&error).print();
            (!error.is_permanent()).then_some(number)
        });
        failed.collect()
    }

    /// Written here, at most once a minute a secret, so that a delivery still costs one round trip.
    async fn note_secret_use(&self, key: Key, at: i64) {
        let noted = || self.secret_use.0.lock().unwrap_or_else(PoisonError::into_inner);
        if noted().get(&key).is_some_and(|last| at - last < 60_000) {
            return;
        }
        match self
            .inbox
            .update(&key, "#at = :at", "attribute_not_exists(#at) OR #at < :at", [(":at", number(at))])
            .await
        {
            Ok(_) => drop(noted().insert(key, at)),
            Err(error) => Line::new("secret_use_not_noted").cause(error).print(),
        }
    }
}
