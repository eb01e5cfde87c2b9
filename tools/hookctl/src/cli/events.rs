use std::time::Duration;

use anyhow::Result;
use hookctl::events::{self, Details, EventName, Tail, Variant};
use hookctl::input;
use hookctl::query::{self, Cursor, Found};
use hookctl::stack::Stack;
use inbox::{DEFAULT_ROUTE, OnRoute, State, Step, Try};
use jiff::Timestamp;
use serde_json::Value;

use super::arguments::Filter;
use super::output::{self, Format, or_dash};
use super::{Verdict, bulk};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List events, newest first
    #[command(after_help = "Example:\n  hookctl events list stripe --type 'invoice.*' --state failed,dead --since 2h")]
    List {
        /// [default: all]
        endpoint: Option<String>,
        #[command(flatten)]
        filter: Filter,
        #[arg(long, default_value_t = 50)]
        limit: usize,
        /// Go on from where an earlier list stopped
        #[arg(long, value_name = "CURSOR")]
        after: Option<Cursor>,
        #[command(flatten)]
        format: Format,
    },
    /// Show an event, its history, each try and its variants
    #[command(after_help = "Example:\n  hookctl events show stripe evt_123")]
    Show {
        #[command(flatten)]
        event: One,
        /// Only this route
        #[arg(long)]
        route: Option<String>,
        #[command(flatten)]
        format: Format,
    },
    /// Print an event's exact bytes
    #[command(after_help = "Example:\n  hookctl events body stripe evt_123 > body.json")]
    Body(One),
    /// Print events as they are stored, until Ctrl-C
    #[command(after_help = "Example:\n  hookctl events tail stripe --since 5m")]
    Tail {
        /// [default: all]
        endpoint: Option<String>,
        /// Only the events that are sent to this route
        #[arg(long)]
        route: Option<String>,
        /// Only this type; a final * matches any ending
        #[arg(long = "type", value_name = "TYPE")]
        kind: Option<String>,
        /// Start from then
        #[arg(long, value_parser = input::time, default_value = "0s")]
        since: Timestamp,
        #[command(flatten)]
        format: Format,
    },
    /// Print an event as an unsigned sample that `send` can use
    #[command(
        after_help = "Example:\n  hookctl events export stripe evt_123 > refund.http\n  hookctl --local send stripe refund.http"
    )]
    Export(One),
    /// List other content that came under a known id, and was kept but not delivered
    #[command(
        after_help = "Example:\n  hookctl events variants stripe\n  hookctl events body stripe evt_123 --variant 1"
    )]
    Variants {
        endpoint: String,
        #[arg(long, default_value_t = 50)]
        limit: usize,
        #[command(flatten)]
        format: Format,
    },
}

#[derive(clap::Args)]
pub struct One {
    endpoint: String,
    id: String,
    /// This variant, in place of the event itself
    #[arg(long, value_name = "N")]
    variant: Option<u32>,
}

impl One {
    fn name(self) -> EventName {
        EventName { endpoint: self.endpoint, id: self.id, variant: self.variant }
    }
}

impl Command {
    pub async fn run(self, stack: &Stack) -> Verdict {
        match self {
            Self::List { endpoint, filter, limit, after, format } => {
                let filter = query::Filter::from(filter).for_listing();
                let endpoints = stack.endpoints_with(endpoint.as_deref(), filter.route.as_deref()).await?;
                let page = query::page(stack, &endpoints, &filter, limit, after.as_ref(), &bulk::searching()).await?;
                let with_state = |event: &Found| {
                    let [stored, endpoint, id, kind] = cells(event);
                    [stored, endpoint, id, kind, states(&event.routes)]
                };
                let header = ["STORED", "ENDPOINT", "ID", "TYPE", "STATE"];
                format.rows(&page.events, header, with_state, "No events match.")?;
                if let Some(next) = page.next {
                    output::note(format!(
                        "These are the newest {limit}; for more, raise --limit or add --after {next}"
                    ));
                }
            }
            Self::Show { event, route, format } => show(&event.name().details(stack, route.as_deref()).await?, format)?,
            Self::Body(event) => output::bytes(&event.name().body(stack).await?)?,
            Self::Tail { endpoint, route, kind, since, format } => {
                let endpoints = stack.endpoints_with(endpoint.as_deref(), route.as_deref()).await?;
                tail(stack, Tail::new(endpoints, route, kind, since), format).await?;
            }
            Self::Export(event) => output::bytes(&event.name().export(stack).await?.to_file())?,
            Self::Variants { endpoint, limit, format } => {
                let found = events::variants(stack, &stack.endpoint(&endpoint).await?.name, limit).await?;
                format.rows(&found, ["STORED", "ENDPOINT", "ID", "TYPE"], cells, "No event has a variant.")?;
            }
        }
        Ok(true)
    }
}

fn cells(event: &Found) -> [String; 4] {
    [output::time(event.stored_at), event.endpoint.clone(), event.id.clone(), or_dash(event.kind.as_ref())]
}

/// Such as `done`, or `alerts:dead billing:done`.
fn states(routes: &[OnRoute]) -> String {
    let describe = |on: &OnRoute| match on.route.as_str() {
        DEFAULT_ROUTE if routes.len() == 1 => on.state.name().to_owned(),
        route => format!("{route}:{}", on.state.name()),
    };
    let wanted: Vec<_> = routes.iter().filter(|on| on.state != State::Unrouted).map(describe).collect();
    if wanted.is_empty() { State::Unrouted.name().to_owned() } else { wanted.join(" ") }
}

fn show(details: &Details, format: Format) -> Result<()> {
    if format.json {
        return output::json(details);
    }
    let fields = serde_json::to_value(details)?;
    for (name, value) in fields.as_object().into_iter().flatten() {
        match (name.as_str(), value) {
            ("state", _) => output::line(format!("{name:<12} {}", states(&details.routes)))?,
            ("version" | "routes" | "history" | "variants" | "variants_dropped", _) => {}
            (_, Value::String(text)) => output::line(format!("{name:<12} {text}"))?,
            (_, other) => output::line(format!("{name:<12} {other}"))?,
        }
    }
    output::line("")?;
    let step = |Step { at, state, route, replay_id, attempts, last_error, .. }: &Step| {
        let [route, replay_id, last_error] = [route, replay_id, last_error].map(|text| or_dash(text.as_ref()));
        [output::time(*at), state.name().to_owned(), route, replay_id, or_dash(*attempts), last_error]
    };
    format.rows(&details.history, ["AT", "STATE", "ROUTE", "REPLAY", "TRIES", "LAST ERROR"], step, "")?;
    show_tries(details, format)?;
    if details.variants.is_empty() {
        return Ok(());
    }

    output::line("")?;
    let variant = |one: &Variant| [or_dash(one.variant), output::time(one.received_at), one.body_bytes.to_string()];
    format.rows(&details.variants, ["VARIANT", "RECEIVED", "BYTES"], variant, "")?;
    output::line(
        "A variant is other content under this id. With --variant N, `events body` prints it and `replay` runs it.",
    )?;
    if details.variants_dropped > 0 {
        output::line(format!("{} more came, and there was no room to keep them.", details.variants_dropped))?;
    }
    Ok(())
}

fn show_tries(details: &Details, format: Format) -> Result<()> {
    let mut tries: Vec<_> =
        details.history.iter().flat_map(|step| step.tries.iter().map(move |one| (step, one))).collect();
    if tries.is_empty() {
        return Ok(());
    }
    tries.sort_by_key(|(_, one)| one.at);
    let cells = |(step, one): &(&Step, &Try)| {
        let [route, error, reply] = [&step.route, &one.error, &one.reply].map(|text| or_dash(text.as_ref()));
        [output::time(one.at), route, or_dash(one.duration_ms), or_dash(one.status), error, reply]
    };
    output::line("")?;
    format.rows(&tries, ["TRY AT", "ROUTE", "MS", "STATUS", "ERROR", "REPLY"], cells, "")?;
    for on in &details.routes {
        if let Some(at) = on.next_try_at {
            output::line(format!("The next try on {} is at about {}.", on.route, output::time(at)))?;
        }
    }
    Ok(())
}

async fn tail(stack: &Stack, mut tail: Tail, format: Format) -> Result<()> {
    output::note("Waiting for events. Ctrl-C stops.");
    loop {
        for event in tail.look(stack).await? {
            if format.json {
                output::json(&event)?;
            } else {
                output::line(cells(&event).join("  "))?;
            }
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}
