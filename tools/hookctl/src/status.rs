//! `status`: each endpoint's health, and what to do about it.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::Result;
use aws_sdk_sqs::types::QueueAttributeName::{ApproximateNumberOfMessages, ApproximateNumberOfMessagesNotVisible};
use futures_util::{StreamExt, TryStreamExt, stream};
use inbox::Error;
use jiff::Timestamp;
use serde::Serialize;

use crate::Verdict;
use crate::functions::Functions;
use crate::output::{self, Format, or_dash};
use crate::query::Filter;
use crate::stack::{Endpoint, FORWARDER, Stack};

/// Show each endpoint's URL, secrets, last event and queues, and what to do about anything wrong
#[derive(clap::Args)]
#[command(after_help = "Exits with 1 if anything needs attention.\n\nExample:\n  hookctl --stack prod status --json")]
pub struct Status {
    /// [default: all]
    endpoint: Option<String>,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct Report {
    endpoint: String,
    url: String,
    secrets: usize,
    last_event_at: Option<Timestamp>,
    backlog: usize,
    /// Being handled, or waiting for a retry.
    in_flight: usize,
    spilled: usize,
    dead_letters: usize,
    problems: Vec<String>,
}

pub struct Depth {
    pub waiting: usize,
    pub in_flight: usize,
}

pub async fn depth(stack: &Stack, queue_url: &str) -> Result<Depth> {
    let names = [ApproximateNumberOfMessages, ApproximateNumberOfMessagesNotVisible];
    let get =
        stack.inbox.aws.sqs().get_queue_attributes().queue_url(queue_url).set_attribute_names(Some(names.to_vec()));
    let found = get.send().await.map_err(|error| Error::aws("SQS GetQueueAttributes", error))?.attributes;
    let [waiting, in_flight] =
        names.map(|name| found.as_ref().and_then(|all| all.get(&name)?.parse().ok()).unwrap_or(0));
    Ok(Depth { waiting, in_flight })
}

impl Status {
    pub async fn run(self, stack: &Stack) -> Verdict {
        let endpoints = stack.endpoints(self.endpoint.as_deref()).await?;
        let reports = stream::iter(&endpoints).map(|endpoint| report(stack, endpoint)).buffered(8);
        let (mut reports, functions) =
            tokio::try_join!(reports.try_collect::<Vec<_>>(), Functions::of(stack, &endpoints))?;
        for (report, endpoint) in reports.iter_mut().zip(&endpoints) {
            report.problems.splice(..0, functions.problems(stack, endpoint));
        }
        let cells = |report: &Report| {
            let [secrets, backlog, in_flight, dead] =
                [report.secrets, report.backlog, report.in_flight, report.dead_letters].map(|count| count.to_string());
            let last = or_dash(report.last_event_at.map(output::time));
            [report.endpoint.clone(), secrets, last, backlog, in_flight, dead, report.url.clone()]
        };
        let header = ["ENDPOINT", "SECRETS", "LAST EVENT", "BACKLOG", "IN FLIGHT", "DEAD LETTERS", "URL"];
        self.format.rows(&reports, header, cells, "The stack has no endpoints.")?;
        if !self.format.json {
            print_problems(&reports)?;
        }
        Ok(reports.iter().all(|report| report.problems.is_empty()))
    }
}

/// One line for each, however many endpoints share it.
fn print_problems(reports: &[Report]) -> Result<()> {
    let mut seen = HashSet::new();
    for problem in reports.iter().flat_map(|report| &report.problems).filter(|problem| seen.insert(*problem)) {
        let affected = reports.iter().filter(|report| report.problems.contains(problem));
        let names: Vec<_> = affected.map(|report| report.endpoint.as_str()).collect();
        output::line(format!("! {}: {problem}", names.join(", ")))?;
    }
    Ok(())
}

async fn report(stack: &Stack, endpoint: &Endpoint) -> Result<Report> {
    let (name, queues) = (&endpoint.name, &stack.queues);
    let (urls, all) = ([queues.main(name), queues.spill(name), queues.dead(name)], Filter::default());
    let (secrets, last, main, spill, dead, rejected) = tokio::try_join!(
        stack.secrets(name),
        all.find(&stack.inbox, std::slice::from_ref(endpoint), 1),
        depth(stack, &urls[0]),
        depth(stack, &urls[1]),
        depth(stack, &urls[2]),
        async { Ok(stack.inbox.rejected(name, Timestamp::now() - Duration::from_hours(1), 1).await?) },
    )?;
    // hookctl may be older than the stack, and not know the provider.
    let usable = |secret| endpoint.provider().ok().is_none_or(|provider| provider.check_key(secret).is_ok());
    let secrets = secrets.keys().iter().filter(|secret| usable(secret)).count();
    let last_event_at = last.first().map(|event| event.stored_at);
    let (spilled, dead_letters) = (spill.waiting + spill.in_flight, dead.waiting + dead.in_flight);
    let unsigned = endpoint.consumer == FORWARDER && stack.secrets(FORWARDER).await?.keys().is_empty();
    let refusing = rejected.first().is_some_and(|refused| Some(refused.received_at) > last_event_at);

    let problems = [
        (secrets == 0, format!("it has no usable secret. Run `hookctl secrets add {name}`")),
        (unsigned, "the forwarder has no secret to sign with. Run `hookctl secrets generate forwarder`".to_owned()),
        (refusing && secrets > 0, format!("its latest request was rejected. Run `hookctl explain {name}`")),
        (spilled > 0, "events are waiting to be stored. If they stay, read the relay's log".to_owned()),
        (main.waiting > 1000, "the consumer is behind or stopped. Read its log, or raise its concurrency".to_owned()),
        (
            dead_letters > 0,
            format!(
                "it has dead letters. See `hookctl events list {name} --state dead`, then run `hookctl redrive {name}`"
            ),
        ),
    ];
    Ok(Report {
        endpoint: name.clone(),
        url: endpoint.public_url.clone().unwrap_or_else(|| endpoint.url.clone()),
        secrets,
        last_event_at,
        backlog: main.waiting,
        in_flight: main.in_flight,
        spilled,
        dead_letters,
        problems: problems.into_iter().filter_map(|(applies, problem)| applies.then_some(problem)).collect(),
    })
}
