use hookctl::query;
use hookctl::replay::Replay;
use hookctl::stack::Stack;

use super::arguments::{Filter, PICKING, Signing};
use super::bulk::{self, Bulk};
use super::{Verdict, output};

/// Run one stored event, or all that match, again
#[derive(clap::Args)]
#[command(after_help = "Examples:
  hookctl replay stripe evt_123
  hookctl replay stripe evt_123 --variant 1
  hookctl replay stripe --type 'invoice.*' --since 2d --rate 20
  hookctl replay stripe --route analytics --state unrouted
  hookctl replay stripe evt_123 --to http://localhost:3000/webhooks")]
pub struct Command {
    endpoint: String,
    /// One event. Without it, every event that matches the filter
    #[arg(conflicts_with_all = PICKING)]
    id: Option<String>,
    /// This variant of the event, in place of the event itself
    #[arg(long, value_name = "N", requires = "id", conflicts_with_all = PICKING)]
    variant: Option<u32>,
    #[command(flatten)]
    filter: Filter,
    /// Post to this URL, freshly signed, instead of queueing. It must be HTTPS, or on this machine
    #[arg(long, value_name = "URL")]
    to: Option<String>,
    #[command(flatten)]
    signing: Signing,
    /// Carry on an interrupted replay to the queues, with its own filter, leaving out what it has queued
    #[arg(long, value_name = "REPLAY_ID", conflicts_with_all = ["to", "id"])]
    resume: Option<String>,
    #[command(flatten)]
    bulk: Bulk,
}

impl Command {
    pub async fn run(mut self, stack: &Stack) -> Verdict {
        let (endpoint, filter) = (stack.endpoint(&self.endpoint).await?, query::Filter::from(self.filter));
        let is_one_event = self.id.is_some();
        let replay = match (self.id, self.resume) {
            (Some(id), _) => Replay::of_one(endpoint, filter.route, id, self.variant)?,
            (None, Some(id)) => Replay::resumed(stack, endpoint, &filter, id, &bulk::searching()).await?,
            (None, None) => Replay::of_matches(stack, endpoint, &filter, &bulk::searching()).await?,
        };
        let application = match &self.to {
            Some(url) => {
                Some(replay.application(stack, url, self.signing.signer(), self.signing.secret.read()?).await?)
            }
            None => None,
        };

        self.bulk.yes |= is_one_event;
        if !self.bulk.agree("replay", replay.count(), "events")? {
            return Ok(true);
        }
        // The id is shown beforehand where it may be needed to resume, and otherwise only once it names something.
        if !is_one_event {
            output::note(format!("Replay id: {}", replay.id));
        }
        let (stopped_at, totals) = match &application {
            Some(application) => {
                self.bulk.run(replay.count(), async |run| replay.post(stack, application, run).await).await
            }
            None => self.bulk.run(replay.count(), async |run| replay.queue(stack, run).await.map(|()| None)).await,
        };
        if let Some(time) = stopped_at? {
            output::note(format!("To do the rest, run it again with --since {time} as its start"));
        }
        if is_one_event && totals.done > 0 {
            output::note(format!("Replay id: {}", replay.id));
        }
        bulk::print_totals(totals, "replayed")?;
        if !totals.is_complete() && application.is_none() && !is_one_event {
            output::note(format!("To do the rest, run the same command with --resume {}", replay.id));
        }
        Ok(totals.is_complete() && !(is_one_event && totals.left_out > 0))
    }
}
