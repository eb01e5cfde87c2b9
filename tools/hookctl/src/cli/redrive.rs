use anyhow::ensure;
use hookctl::query;
use hookctl::redrive::{DeadLetters, Unfinished};
use hookctl::stack::Stack;

use super::arguments::Filter;
use super::bulk::{self, Bulk};
use super::{Verdict, output};

/// Move dead letters back to their queue
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  hookctl redrive stripe --route billing\n  hookctl redrive stripe --unfinished --since 20d --dry-run"
)]
pub struct Command {
    endpoint: String,
    /// Instead, queue from the table the events that no handler has finished. --until is then 15m by default
    #[arg(long)]
    unfinished: bool,
    #[command(flatten)]
    filter: Filter,
    #[command(flatten)]
    bulk: Bulk,
}

impl Command {
    pub async fn run(self, stack: &Stack) -> Verdict {
        let (endpoint, filter) = (stack.endpoint(&self.endpoint).await?, query::Filter::from(self.filter));
        if self.unfinished {
            let events = Unfinished::find(stack, endpoint, filter, &bulk::searching()).await?;
            return requeue(stack, &events, &self.bulk).await;
        }
        ensure!(filter.is_empty(), "a dead-letter queue cannot be filtered; add --unfinished to pick from the table");
        move_back(stack, &DeadLetters::count(stack, endpoint, filter.route.as_deref()).await?, &self.bulk).await
    }
}

async fn requeue(stack: &Stack, events: &Unfinished, bulk: &Bulk) -> Verdict {
    if !bulk.agree("redrive", events.count(), "unfinished events")? {
        return Ok(true);
    }
    let (result, totals) = bulk.run(events.count(), async |run| events.queue(stack, run).await).await;
    result?;
    bulk::print_totals(totals, "redriven")?;
    Ok(totals.is_complete())
}

async fn move_back(stack: &Stack, letters: &DeadLetters, bulk: &Bulk) -> Verdict {
    let (mut is_complete, mut left) = (true, letters.hidden);
    if bulk.agree("redrive", letters.waiting, "dead letters")? {
        let (result, totals) = bulk.run(letters.waiting, async |run| letters.move_back(stack, run).await).await;
        result?;
        bulk::print_totals(totals, "redriven")?;
        is_complete = totals.is_complete();
        left += letters.waiting - totals.tried();
    }
    if left > 0 {
        output::note(format!(
            "About {left} more may be left; one that was just read is hidden for a minute. Run this again then."
        ));
    }
    Ok(is_complete && left == 0)
}
