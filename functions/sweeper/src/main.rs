//! On a schedule, queues every stored event that has no "queued" mark.

mod pass;

use std::process::ExitCode;
use std::time::Duration;

use inbox::log::{self, Line};
use inbox::{Inbox, Queues, batch, env};
use lambda_runtime::{LambdaEvent, service_fn};
use serde::de::IgnoredAny;
use tokio::time::Instant;

use crate::pass::{Pass, Tally};

struct Sweeper {
    inbox: Inbox,
    queues: Queues,
    endpoints: Vec<String>,
    passes: [Pass; 2],
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    log::exit(serve().await)
}

async fn serve() -> Result<(), lambda_runtime::Error> {
    let endpoints = env::text("WEBHOOK_ENDPOINTS").unwrap_or_default();
    let sweeper = Sweeper {
        inbox: Inbox::in_background()?,
        queues: Queues::from_env()?,
        endpoints: endpoints.split(',').map(str::trim).filter(|name| !name.is_empty()).map(String::from).collect(),
        // The first pass leaves the relay its turn. The index has no bound on its delay, hence the second.
        passes: [
            Pass { name: "first", behind: env::seconds("WEBHOOK_SWEEP_AFTER_SECS")?.unwrap_or(Duration::from_mins(2)) },
            Pass {
                name: "second",
                behind: env::seconds("WEBHOOK_SWEEP_AGAIN_SECS")?.unwrap_or(Duration::from_hours(24)),
            },
        ],
    };
    let handle = async |event: LambdaEvent<IgnoredAny>| sweeper.sweep(batch::deadline(event.context.deadline())).await;
    lambda_runtime::run(service_fn(handle)).await
}

impl Sweeper {
    async fn sweep(&self, deadline: Instant) -> Result<Tally, String> {
        let started = Instant::now();
        // The last quarter is for saving the places reached.
        let stop = started + (deadline - started) * 3 / 4;
        let jobs: Vec<_> =
            self.passes.iter().flat_map(|pass| self.endpoints.iter().map(move |name| (pass, name))).collect();
        let mut total = Tally::default();
        for (done, (pass, endpoint)) in jobs.iter().enumerate() {
            // An equal share of what is left, so that one endpoint's backlog does not starve the others.
            let share = stop.saturating_duration_since(Instant::now()).div_f64((jobs.len() - done) as f64);
            total += self.run_pass(pass, endpoint, Instant::now() + share).await;
        }
        Line::new("swept")
            .with("tally", total)
            .metric("Swept", total.queued)
            .metric("Stuck", total.stuck)
            .metric("SweepLagSeconds", total.lag_secs)
            .took(started.elapsed())
            .print();
        match total.errors {
            0 => Ok(total),
            errors => {
                Err(format!("{errors} parts of the sweep failed and will be tried again; the log has the causes"))
            }
        }
    }
}
