//! `rejected`: the refused requests that receivers kept.

use std::time::Duration;

use anyhow::Result;
use inbox::{Outcome, Pending, Rejected};
use jiff::Timestamp;
use serde::Serialize;
use tokio::time::Instant;
use verify::Secrets;

use crate::bulk::Bulk;
use crate::output::{self, Format};
use crate::stack::{Endpoint, Stack};
use crate::{Verdict, input};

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
    #[command(
        after_help = "Only some requests are kept, so this is best effort.\n\nExample:\n  hookctl rejected recover github"
    )]
    Recover {
        endpoint: String,
        #[arg(long, value_parser = input::time, default_value = "3d")]
        since: Timestamp,
        #[command(flatten)]
        bulk: Bulk,
    },
}

#[derive(Serialize)]
struct Listed {
    endpoint: String,
    id: String,
    received_at: Timestamp,
    body_bytes: usize,
    /// False if the body was too large to keep.
    complete: bool,
    cause: String,
}

impl Command {
    pub async fn run(self, stack: &Stack) -> Verdict {
        match self {
            Self::List { endpoint, since, limit, format } => {
                list(stack, endpoint.as_deref(), since, limit, format).await
            }
            Self::Recover { endpoint, since, bulk } => {
                recover(stack, &stack.endpoint(&endpoint).await?, since, &bulk).await
            }
        }
    }
}

async fn list(stack: &Stack, endpoint: Option<&str>, since: Timestamp, limit: usize, format: Format) -> Verdict {
    let mut rows = Vec::new();
    for Endpoint { name, .. } in stack.endpoints(endpoint).await? {
        rows.extend(stack.inbox.rejected(&name, since, limit).await?.into_iter().map(|kept| {
            let (id, Rejected { received_at, body_bytes, complete, cause, .. }) = (kept.id().to_owned(), kept);
            Listed { endpoint: name.clone(), id, received_at, body_bytes, complete, cause }
        }));
    }
    rows.sort_by_key(|row| std::cmp::Reverse(row.received_at));
    rows.truncate(limit);
    let cells = |row: &Listed| {
        let size = format!("{}{}", row.body_bytes, if row.complete { "" } else { " (not kept)" });
        [output::time(row.received_at), row.endpoint.clone(), row.id.clone(), size, row.cause.clone()]
    };
    format
        .rows(&rows, ["RECEIVED", "ENDPOINT", "ID", "BYTES", "CAUSE"], cells, "No rejected requests are kept.")
        .map(|()| true)
}

async fn recover(stack: &Stack, endpoint: &Endpoint, since: Timestamp, bulk: &Bulk) -> Verdict {
    let secrets = stack.secrets(&endpoint.name).await?;
    let kept = stack.inbox.rejected(&endpoint.name, since, usize::MAX).await?;
    let mut passing = Vec::new();
    for rejected in kept.iter().rev() {
        passing.extend(events_in(rejected, endpoint, &secrets)?.map(|events| (rejected, events)));
    }
    if passing.len() < kept.len() {
        let (failing, name) = (kept.len() - passing.len(), &endpoint.name);
        output::note(format!(
            "{failing} of {} kept requests still do not verify; see `hookctl explain {name}`.",
            kept.len()
        ));
    }

    let Some(mut run) = bulk.start("recover", passing.len(), "requests")? else { return Ok(true) };
    let mut new = 0;
    for (rejected, events) in passing {
        if !run.may_continue().await {
            break;
        }
        let store = async {
            for mut event in events {
                new += usize::from(
                    stack.inbox.store(&mut event, Instant::now() + Duration::from_mins(1)).await? == Outcome::Stored,
                );
            }
            Ok(stack.inbox.forget_rejected(rejected).await?)
        };
        run.record(rejected.id(), store.await);
    }
    run.finish(&format!("recovered ({new} new events)"))
}

/// `None` if the request still does not verify. A handshake holds no events.
fn events_in(rejected: &Rejected, endpoint: &Endpoint, secrets: &Secrets) -> Result<Option<Vec<Pending>>> {
    let (provider, tolerance, mut request) = (endpoint.provider()?, endpoint.tolerance()?, rejected.request()?);
    endpoint.adopt(&mut request);
    let verified = verify::verify(provider, &request, secrets, tolerance, rejected.received_at).ok();
    Ok(verified.filter(|_| rejected.complete).map(|verified| match provider.handshake(&verified) {
        Some(_) => Vec::new(),
        None => Pending::all(&verified, &endpoint.name, rejected.received_at, tolerance),
    }))
}
