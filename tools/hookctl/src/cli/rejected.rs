use hookctl::input;
use hookctl::rejected::{self, Listed, Recovered, Recovery};
use hookctl::stack::Stack;
use inbox::Gap;
use jiff::Timestamp;

use super::Verdict;
use super::bulk::{self, Bulk};
use super::output::{self, Format};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List kept requests, newest first
    #[command(after_help = "Example:\n  hookctl rejected list github --since 2h")]
    List {
        /// [default: all]
        endpoint: Option<String>,
        #[arg(long, value_parser = input::time, default_value = "3d")]
        since: Timestamp,
        #[arg(long, default_value_t = 50)]
        limit: usize,
        #[command(flatten)]
        format: Format,
    },
    /// Verify kept requests as of their arrival, with today's secrets, and store those that pass
    #[command(after_help = "Exits with 1 if some requests were not kept, or cannot be read.

Example:
  hookctl rejected recover github")]
    Recover {
        endpoint: String,
        #[arg(long, value_parser = input::time, default_value = "3d")]
        since: Timestamp,
        #[command(flatten)]
        bulk: Bulk,
    },
}

impl Command {
    pub fn only_reads(&self) -> bool {
        matches!(self, Self::List { .. })
    }

    pub async fn run(self, stack: &Stack) -> Verdict {
        match self {
            Self::List { endpoint, since, limit, format } => {
                let listing = rejected::list(stack, &stack.endpoints(endpoint.as_deref()).await?, since, limit).await?;
                let header = ["RECEIVED", "ENDPOINT", "ID", "BYTES", "CAUSE"];
                format.rows(&listing.requests, header, cells, "No rejected requests are kept.")?;
                for (endpoint, gap) in &listing.gaps {
                    note_gap(endpoint, gap);
                }
                Ok(true)
            }
            Self::Recover { endpoint, since, bulk } => recover(stack, &endpoint, since, &bulk).await,
        }
    }
}

fn cells(request: &Listed) -> [String; 5] {
    let size = format!("{}{}", request.body_bytes, if request.complete { "" } else { " (not kept)" });
    [output::time(request.received_at), request.endpoint.clone(), request.id.clone(), size, request.cause.clone()]
}

fn note_gap(endpoint: &str, gap: &Gap) {
    let (missed, since, until) = (gap.missed, output::time(gap.since), output::time(gap.at));
    output::note(format!(
        "{endpoint} refused at least {missed} more requests from {since} to {until} that were not kept. Have the provider send that period again."
    ));
}

async fn recover(stack: &Stack, name: &str, since: Timestamp, bulk: &Bulk) -> Verdict {
    let recovery = Recovery::plan(stack, &stack.endpoint(name).await?, since).await?;
    if recovery.unverified > 0 {
        let (failing, all) = (recovery.unverified, recovery.unverified + recovery.count());
        output::note(format!("{failing} of {all} kept requests still do not verify; see `hookctl explain {name}`."));
    }
    for (id, reason) in &recovery.unusable {
        output::note(format!("{id} cannot be recovered: {reason}."));
    }
    if let Some(gap) = &recovery.gap {
        note_gap(name, gap);
    }
    if !bulk.agree("recover", recovery.count(), "requests")? {
        return Ok(!recovery.misses_some());
    }
    let (Recovered { new_events, variants }, totals) =
        bulk.run(recovery.count(), async |run| recovery.run(stack, run).await).await;
    let variants = if variants > 0 { format!(", {variants} variants") } else { String::new() };
    bulk::print_totals(totals, &format!("recovered ({new_events} new events{variants})"))?;
    Ok(totals.is_complete() && !recovery.misses_some())
}
