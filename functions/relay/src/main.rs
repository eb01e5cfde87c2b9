//! Moves new events from the table's stream to their routes' queues, and spilled events into the table.

mod spill;
mod stream;

use std::process::ExitCode;

use inbox::{Inbox, Queues, StreamRecord};
use platform::lambda::{self, Fatal};
use platform::trigger::{Batch, Failures, SqsRecord};
use platform::{Urgency, log};
use routes::RouteStore;
use serde::Deserialize;
use tokio::time::Instant;

#[derive(Deserialize)]
#[serde(untagged, expecting = "a record of the table's stream or of a spill queue")]
enum Record {
    Stream(StreamRecord),
    Spill(SqsRecord),
}

struct Relay {
    inbox: Inbox,
    queues: Queues,
    routes: RouteStore,
    secret_uses: stream::SecretUses,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    log::exit(serve().await)
}

async fn serve() -> Result<(), Fatal> {
    let inbox = Inbox::from_env(Urgency::Background)?;
    let routes = RouteStore::from_env(inbox.aws.clone());
    let relay = Relay { inbox, queues: Queues::from_env()?, routes, secret_uses: Default::default() };
    lambda::serve(async |batch, invocation| Ok(relay.handle(batch?, invocation.deadline).await)).await
}

impl Relay {
    async fn handle(&self, batch: Batch<Record>, deadline: Instant) -> Failures {
        let (mut changes, mut spilled) = (Vec::new(), Vec::new());
        for record in batch.records {
            match record {
                Record::Stream(record) => changes.push(record),
                Record::Spill(record) => spilled.push(record),
            }
        }
        let mut to_retry = self.queue_new_events(changes).await;
        to_retry.extend(self.store_spilled(spilled, deadline).await);
        to_retry.into_iter().collect()
    }
}
