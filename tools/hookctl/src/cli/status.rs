use std::collections::HashSet;

use anyhow::Result;
use hookctl::stack::Stack;
use hookctl::status::{self, Failure, Report, RouteReport};
use inbox::DEFAULT_ROUTE;

use super::output::{self, Format, or_dash};
use super::{Verdict, hints};

/// Show each endpoint's URL, secrets, last event and queues, and what to do about anything wrong
#[derive(clap::Args)]
#[command(after_help = "Exits with 1 if anything needs attention.\n\nExample:\n  hookctl --stack prod status --json")]
pub struct Status {
    /// [default: all]
    endpoint: Option<String>,
    /// Only this route
    #[arg(long)]
    route: Option<String>,
    #[command(flatten)]
    format: Format,
}

impl Status {
    pub async fn run(self, stack: &Stack) -> Verdict {
        let endpoints = stack.endpoints_with(self.endpoint.as_deref(), self.route.as_deref()).await?;
        let mut reports = status::reports(stack, &endpoints, self.route.as_deref()).await?;
        for problem in reports.iter_mut().flat_map(|report| &mut report.problems) {
            *problem = hints::for_this_stack(problem);
        }
        let header = ["ENDPOINT", "SECRETS", "LAST EVENT", "BACKLOG", "IN FLIGHT", "DEAD LETTERS", "VARIANTS", "URL"];
        self.format.rows(&reports, header, cells, "The stack has no endpoints.")?;
        if !self.format.json {
            print_routes(&reports, self.format)?;
            print_failures(&reports, self.format)?;
            print_problems(&reports)?;
        }
        Ok(reports.iter().all(|report| report.problems.is_empty()))
    }
}

fn cells(report: &Report) -> [String; 8] {
    [
        report.endpoint.clone(),
        report.secrets.to_string(),
        or_dash(report.last_event_at.map(output::time)),
        report.backlog.to_string(),
        report.in_flight.to_string(),
        report.dead_letters.to_string(),
        report.variants.to_string(),
        report.url.clone(),
    ]
}

/// An endpoint whose one route is running has said it all in the first table.
fn print_routes(reports: &[Report], format: Format) -> Result<()> {
    let is_notable = |route: &RouteReport| route.route != DEFAULT_ROUTE || route.paused_at.is_some();
    let notable = reports.iter().filter(|report| report.routes.iter().any(is_notable));
    let rows: Vec<_> = notable.flat_map(|report| report.routes.iter().map(|route| (&report.endpoint, route))).collect();
    if rows.is_empty() {
        return Ok(());
    }
    let cells = |&(endpoint, route): &(&String, &RouteReport)| {
        [
            endpoint.clone(),
            route.route.clone(),
            route.consumer.clone(),
            route.backlog.to_string(),
            route.in_flight.to_string(),
            route.dead_letters.to_string(),
            or_dash(route.paused_at.map(|since| format!("paused since {}", output::time(since)))),
        ]
    };
    output::line("")?;
    format.rows(&rows, ["ENDPOINT", "ROUTE", "CONSUMER", "BACKLOG", "IN FLIGHT", "DEAD LETTERS", "PAUSED"], cells, "")
}

/// The commonest few of each route.
fn print_failures(reports: &[Report], format: Format) -> Result<()> {
    let mut rows = Vec::new();
    for report in reports {
        for route in &report.routes {
            rows.extend(route.failures.iter().take(5).map(|failure| (&report.endpoint, &route.route, failure)));
        }
    }
    if rows.is_empty() {
        return Ok(());
    }
    let cells = |&(endpoint, route, Failure { state, count, error }): &(&String, &String, &Failure)| {
        [endpoint.clone(), route.clone(), state.name().to_owned(), count.to_string(), error.clone()]
    };
    output::line("")?;
    format.rows(&rows, ["ENDPOINT", "ROUTE", "STATE", "EVENTS", "ERROR"], cells, "")
}

/// One line for each, however many endpoints share it.
fn print_problems(reports: &[Report]) -> Result<()> {
    let mut printed = HashSet::new();
    for problem in reports.iter().flat_map(|report| &report.problems) {
        if printed.insert(problem) {
            let affected = reports.iter().filter(|report| report.problems.contains(problem));
            let names: Vec<_> = affected.map(|report| report.endpoint.as_str()).collect();
            output::line(format!("! {}: {problem}", names.join(", ")))?;
        }
    }
    Ok(())
}
