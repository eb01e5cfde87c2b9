use hookctl::erase::Erasure;
use hookctl::query;
use hookctl::stack::Stack;

use super::arguments::{Filter, PICKING};
use super::bulk::{self, Bulk};
use super::{Verdict, output};

/// Erase one event, or all that match, for good. Only their ids, types and times stay
#[derive(clap::Args)]
#[command(after_help = "It is safe to interrupt and run again.

Examples:
  hookctl events erase stripe evt_123
  hookctl events erase --contains ada@example.com --dry-run")]
pub struct Command {
    /// [default: all]
    endpoint: Option<String>,
    /// One event. Without it, every event that matches the filter
    #[arg(conflicts_with_all = PICKING, conflicts_with = "route")]
    id: Option<String>,
    #[command(flatten)]
    filter: Filter,
    #[command(flatten)]
    bulk: Bulk,
}

impl Command {
    pub async fn run(self, stack: &Stack) -> Verdict {
        let erasure = if let Some((endpoint, id)) = self.endpoint.as_ref().zip(self.id) {
            Erasure::of_one(stack, stack.endpoint(endpoint).await?, &id).await?
        } else {
            let filter = query::Filter::from(self.filter);
            let endpoints = stack.endpoints_with(self.endpoint.as_deref(), filter.route.as_deref()).await?;
            Erasure::of_matches(stack, endpoints, filter, &bulk::searching()).await?
        };
        let (count, requests) = (erasure.events() + erasure.requests(), erasure.requests());
        let things = if requests == 0 {
            "events".to_owned()
        } else {
            format!("events and rejected requests ({requests} of those)")
        };
        if !self.bulk.agree("erase", count, &things)? {
            let mut unsearched = erasure.spilled(stack).await?;
            if count == 0 && !self.bulk.dry_run {
                unsearched += erasure.empty_spilled_batches(stack).await?;
            }
            return Ok(all_were_searched(unsearched));
        }
        let (aftermath, totals) = self.bulk.run(count, async |run| erasure.run(stack, run).await).await;
        let aftermath = aftermath?;
        bulk::print_totals(totals, "erased")?;
        if !totals.is_complete() {
            output::note("Run the same command again to finish.");
            return Ok(false);
        }
        output::line("Your consumers and logs keep whatever they saved. Copies may also remain in:")?;
        for leftover in &aftermath.leftovers {
            output::hint(format!("  {}; gone by {}", leftover.place, leftover.gone_by.strftime("%F")))?;
        }
        Ok(all_were_searched(aftermath.unsearched))
    }
}

fn all_were_searched(unsearched: usize) -> bool {
    if unsearched > 0 {
        output::note("Some events were still on their way to the table, and were not searched. Run this again.");
    }
    unsearched == 0
}
