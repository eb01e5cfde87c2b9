//! `redrive`: puts events that never finished back in their queue. Unlike a replay, it repeats nothing that is done.

use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use aws_sdk_sqs::types::DeleteMessageBatchRequestEntry;
use inbox::Error;
use jiff::Timestamp;

use crate::bulk::Bulk;
use crate::query::{Filter, State};
use crate::stack::{Endpoint, Stack};
use crate::{Verdict, replay, status};

/// Anything younger is probably just waiting its turn.
const UNFINISHED_AFTER: Duration = Duration::from_mins(15);

/// Move dead letters back to their queue
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  hookctl redrive stripe\n  hookctl redrive stripe --unfinished --since 20d --dry-run"
)]
pub struct Redrive {
    endpoint: String,
    /// Instead, queue from the table the events that no handler has finished. --until is then 15m by default
    #[arg(long)]
    unfinished: bool,
    #[command(flatten)]
    filter: Filter,
    #[command(flatten)]
    bulk: Bulk,
}

impl Redrive {
    pub async fn run(self, stack: &Stack) -> Verdict {
        let endpoint = stack.endpoint(&self.endpoint).await?;
        if self.unfinished {
            return self.requeue_unfinished(stack, endpoint).await;
        }
        ensure!(
            self.filter.is_empty(),
            "a dead-letter queue cannot be filtered; add --unfinished to pick from the table"
        );
        let (from, to) = (stack.queues.dead(&endpoint.name), stack.queues.main(&endpoint.name));
        let count = status::depth(stack, &from).await?.waiting;
        let Some(mut run) = self.bulk.start("redrive", count, "dead letters")? else { return Ok(true) };
        // Bounded by the first count, or a handler that refuses them all again would keep this going for ever.
        while run.done + run.failed < count && run.may_continue().await {
            let moved = move_some(stack, &from, &to, run.step_size(10).min(count - run.done - run.failed)).await?;
            if moved.is_empty() {
                break;
            }
            moved.into_iter().for_each(|result| run.record("a dead letter", result));
        }
        run.finish("redriven")
    }

    async fn requeue_unfinished(mut self, stack: &Stack, endpoint: Endpoint) -> Verdict {
        let name = endpoint.name.clone();
        ensure!(
            endpoint.consumer != "none",
            "{name}'s consumer records no outcomes, so none is known to be unfinished; use `replay`"
        );
        self.filter.until.get_or_insert(Timestamp::now() - UNFINISHED_AFTER);
        if self.filter.state.is_empty() {
            self.filter.state =
                vec![State::Stored, State::Stuck, State::Queued, State::Running, State::Failed, State::Dead];
        }
        let found = self.filter.find(&stack.inbox, &[endpoint], usize::MAX).await?;
        let ids: Vec<_> = found.into_iter().rev().map(|event| event.id).collect();
        let Some(mut run) = self.bulk.start("redrive", ids.len(), "unfinished events")? else { return Ok(true) };
        replay::requeue(stack, &name, &ids, None, &mut run).await?;
        run.finish("redriven")
    }
}

/// Deletes only what the other queue has accepted, so a crash repeats a message instead of losing it.
async fn move_some(stack: &Stack, from: &str, to: &str, most: usize) -> Result<Vec<Result<()>>> {
    let sqs = stack.inbox.aws.sqs();
    let receive = sqs.receive_message().queue_url(from).max_number_of_messages(most as i32).wait_time_seconds(2);
    let received =
        receive.visibility_timeout(60).send().await.map_err(|error| Error::aws("SQS ReceiveMessage", error))?;
    let texts: Vec<_> =
        received.messages().iter().map(|message| message.body().unwrap_or_default().to_owned()).collect();
    let mut results: Vec<_> =
        stack.inbox.resend(to, &texts).await.into_iter().map(|sent| sent.map_err(Into::into)).collect();

    let sent = received.messages().iter().enumerate().filter(|(index, _)| results[*index].is_ok());
    let entry = |(index, message): (usize, &aws_sdk_sqs::types::Message)| {
        DeleteMessageBatchRequestEntry::builder()
            .id(index.to_string())
            .set_receipt_handle(message.receipt_handle.clone())
            .build()
    };
    let entries = sent.map(entry).collect::<Result<Vec<_>, _>>()?;
    if !entries.is_empty() {
        let delete = sqs.delete_message_batch().queue_url(from).set_entries(Some(entries));
        for kept in delete.send().await.map_err(|error| Error::aws("SQS DeleteMessageBatch", error))?.failed {
            results[kept.id.parse::<usize>()?] =
                Err(anyhow!("it is queued, but its copy was not deleted: {}", kept.code));
        }
    }
    Ok(results)
}
