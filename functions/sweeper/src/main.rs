//! On a schedule, queues every stored event that some route still lacks, and every spill message that waits in S3.

mod pass;

use std::process::ExitCode;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use inbox::{Inbox, Queues};
use platform::lambda::{self, Fatal};
use platform::log::{self, Line};
use platform::{Error, Urgency, env};
use routes::RouteStore;
use serde::de::IgnoredAny;
use tokio::time::Instant;

use crate::pass::{Pass, Tally};

const PARKED_AT_ONCE: usize = 10;

struct Sweeper {
    inbox: Inbox,
    queues: Queues,
    routes: RouteStore,
    endpoints: Vec<String>,
    passes: [Pass; 2],
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    log::exit(serve().await)
}

async fn serve() -> Result<(), Fatal> {
    let inbox = Inbox::from_env(Urgency::Background)?;
    let sweeper = Sweeper {
        routes: RouteStore::from_env(inbox.aws.clone()),
        inbox,
        queues: Queues::from_env()?,
        endpoints: env::list("WEBHOOK_ENDPOINTS"),
        // The first pass leaves the relay its turn. The index has no bound on its delay, hence the second.
        passes: [
            Pass { name: "first", behind: env::seconds("WEBHOOK_SWEEP_AFTER_SECS")?.unwrap_or(Duration::from_mins(2)) },
            Pass {
                name: "second",
                behind: env::seconds("WEBHOOK_SWEEP_AGAIN_SECS")?.unwrap_or(Duration::from_hours(24)),
            },
        ],
    };
    lambda::serve(async |_: Result<IgnoredAny, _>, invocation| sweeper.sweep(invocation.deadline).await).await
}

impl Sweeper {
    async fn sweep(&self, deadline: Instant) -> Result<Tally, Fatal> {
        let started = Instant::now();
        // The last quarter is for saving the places reached.
        let stop = started + (deadline - started) * 3 / 4;
        let (mut total, parked) = tokio::join!(self.run_passes(stop), Error::by(stop, "sending", self.send_parked()));
        if let Err(error) = parked {
            Line::new("sweep_failed").cause(format!("spill messages may be waiting in S3: {error}")).print();
            total.errors += 1;
        }
        Line::new("swept")
            .with("tally", total)
            .metric("Swept", total.queued)
            .metric("Stuck", total.stuck)
            .metric("SweepLagSeconds", total.lag_secs)
            .took(started.elapsed())
            .print();
        if total.errors > 0 {
            let count = total.errors;
            return Err(
                format!("{count} parts of the sweep failed and will be tried again; the log has the causes").into()
            );
        }
        Ok(total)
    }

    async fn run_passes(&self, stop: Instant) -> Tally {
        let jobs: Vec<_> =
            self.passes.iter().flat_map(|pass| self.endpoints.iter().map(move |name| (pass, name))).collect();
        let mut total = Tally::default();
        for (done, (pass, endpoint)) in jobs.iter().enumerate() {
            // An equal share of what is left, so that one endpoint's backlog does not starve the others.
            let share = stop.saturating_duration_since(Instant::now()).div_f64((jobs.len() - done) as f64);
            total += self.run_pass(pass, endpoint, Instant::now() + share).await;
        }
        total
    }

    /// A receiver leaves a spill message in S3 when the table and the spill queue are both down.
    async fn send_parked(&self) -> Result<(), Error> {
        let mut parked = self.inbox.parked().await?;
        // An endpoint that was removed has no queue. Its messages expire with the bucket's other objects.
        parked.retain(|(endpoint, _)| self.endpoints.contains(endpoint));
        let sends = stream::iter(parked).map(async |(endpoint, name)| {
            self.inbox.send_parked(&self.queues, &endpoint, &name).await?;
            Line::new("sent_from_s3").endpoint(&endpoint).print();
            Ok(())
        });
        // Each gets its turn before an error counts.
        let results: Vec<_> = sends.buffer_unordered(PARKED_AT_ONCE).collect().await;
        results.into_iter().collect()
    }
}
