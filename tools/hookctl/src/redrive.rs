//! `redrive`: puts events that never finished back in their queue. Unlike a replay, it repeats nothing that is done.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use aws_sdk_sqs::types::MessageSystemAttributeName::SentTimestamp;
use aws_sdk_sqs::types::{DeleteMessageBatchRequestEntry, Message};
use inbox::Error;
use jiff::Timestamp;

use crate::bulk::{Bulk, Run};
use crate::query::{Filter, State};
use crate::stack::{Endpoint, Stack};
use crate::status::{self, Depth};
use crate::{Verdict, output, replay};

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
        let Depth { waiting, in_flight } = status::depth(stack, &from).await?;
        let (mut whole, mut left) = (true, in_flight);
        if let Some(mut run) = self.bulk.start("redrive", waiting, "dead letters")? {
            move_all(stack, &from, &to, waiting, &mut run).await?;
            left += waiting - run.done - run.failed;
            whole = run.finish("redriven")?;
        }
        if left > 0 {
            output::note(format!(
                "About {left} more may be left; one that was just read is hidden for a minute. Run this again then."
            ));
        }
        Ok(whole && left == 0)
    }

    async fn requeue_unfinished(mut self, stack: &Stack, endpoint: Endpoint) -> Verdict {
        let name = endpoint.name.clone();
        ensure!(
            endpoint.consumer().is_some(),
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

/// Moves up to `count` letters. Those that arrive meanwhile stay: they are what the handler has just refused again.
async fn move_all(stack: &Stack, from: &str, to: &str, count: usize, run: &mut Run) -> Result<()> {
    let (started, mut seen) = (Timestamp::now().as_millisecond(), HashSet::new());
    let is_new = |letter: &Message| {
        let sent = letter.attributes().and_then(|all| all.get(&SentTimestamp)?.parse::<i64>().ok());
        sent.is_some_and(|sent| sent > started)
    };
    while run.done + run.failed < count && run.may_continue().await {
        let most = run.step_size(10).min(count - run.done - run.failed);
        let receive = stack.inbox.aws.sqs().receive_message().queue_url(from).max_number_of_messages(most as i32);
        let receive = receive.wait_time_seconds(2).visibility_timeout(60).message_system_attribute_names(SentTimestamp);
        let received = receive.send().await.map_err(|error| Error::aws("SQS ReceiveMessage", error))?.messages;
        let mut letters = received.unwrap_or_default();
        letters.retain(|letter| seen.insert(letter.message_id.clone()));
        if letters.is_empty() {
            break;
        }
        letters.retain(|letter| !is_new(letter));
        for result in move_some(stack, from, to, &letters).await? {
            run.record("a dead letter", result);
        }
    }
    Ok(())
}

/// Deletes only what the other queue has accepted, so a crash repeats a message instead of losing it.
async fn move_some(stack: &Stack, from: &str, to: &str, letters: &[Message]) -> Result<Vec<Result<()>>> {
    let texts: Vec<_> = letters.iter().map(|letter| letter.body().unwrap_or_default().to_owned()).collect();
    let mut results: Vec<_> =
        stack.inbox.resend(to, &texts).await.into_iter().map(|sent| sent.map_err(Into::into)).collect();

    let sent = letters.iter().enumerate().filter(|(index, _)| results[*index].is_ok());
    let entry = |(index, message): (usize, &Message)| {
        DeleteMessageBatchRequestEntry::builder()
            .id(index.to_string())
            .set_receipt_handle(message.receipt_handle.clone())
            .build()
    };
    let entries = sent.map(entry).collect::<Result<Vec<_>, _>>()?;
    if !entries.is_empty() {
        let delete = stack.inbox.aws.sqs().delete_message_batch().queue_url(from).set_entries(Some(entries));
        for kept in delete.send().await.map_err(|error| Error::aws("SQS DeleteMessageBatch", error))?.failed {
            results[kept.id.parse::<usize>()?] =
                Err(anyhow!("it is queued, but its copy was not deleted: {}", kept.code));
        }
    }
    Ok(results)
}
