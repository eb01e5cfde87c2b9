//! Moves new events from the table's stream to their queues, and spilled events into the table.

mod spill;
mod stream;

use std::process::ExitCode;

use inbox::batch::{self, Batch, Failures, SqsRecord};
use inbox::{Inbox, Queues, log};
use lambda_runtime::{LambdaEvent, service_fn};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(untagged)]
enum Record {
    Stream(stream::Record),
    Spill(SqsRecord),
}

struct Relay {
    inbox: Inbox,
    queues: Queues,
    secret_use: stream::SecretUse,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    log::exit(serve().await)
}

async fn serve() -> Result<(), lambda_runtime::Error> {
    let relay = Relay { inbox: Inbox::in_background()?, queues: Queues::from_env()?, secret_use: Default::default() };
    lambda_runtime::run(service_fn(async |event| Ok::<_, lambda_runtime::Error>(relay.handle(event).await))).await
}

impl Relay {
    async fn handle(&self, event: LambdaEvent<Batch<Record>>) -> Failures {
        let (mut inserted, mut spilled) = (Vec::new(), Vec::new());
        for record in event.payload.records {
            match record {
                Record::Stream(record) => inserted.push(record),
                Record::Spill(record) => spilled.push(record),
            }
        }
        let deadline = batch::deadline(event.context.deadline());
        self.queue_inserted(inserted).await.into_iter().chain(self.store_spilled(spilled, deadline).await).collect()
    }
}
