use anyhow::Result;
use hookctl::Progress;
use hookctl::events::{self, EventName};
use hookctl::query::{self, Cursor, Matcher, Search, Wanted};
use hookctl::stack::Stack;

use super::arguments::{Filter, PICKING};
use super::bulk::Bar;
use super::output::{self, Format, Table};
use super::{Verdict, erase, follow, show};

/// So many bodies are held at once.
const EXPORT_STEP: usize = 100;

#[derive(clap::Subcommand)]
pub enum Command {
    List(List),
    /// Show an event, its history, each try and its variants
    #[command(after_help = "Examples:\n  hookctl events show evt_123\n  hookctl events show stripe evt_123")]
    Show {
        #[command(flatten)]
        event: One,
        /// Only this route
        #[arg(long)]
        route: Option<String>,
        #[command(flatten)]
        format: Format,
    },
    /// Print an event's body: indented on a terminal, and exact in a pipe or file
    #[command(after_help = "Example:\n  hookctl events body stripe evt_123 > body.json")]
    Body(One),
    Tail(follow::Tail),
    Export(Export),
    Erase(erase::Command),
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
    /// The event's id, or its endpoint and then its id
    #[arg(value_name = "[ENDPOINT] ID", required = true, num_args = 1..=2)]
    names: Vec<String>,
    /// This variant, in place of the event itself
    #[arg(long, value_name = "N")]
    variant: Option<u32>,
}

impl One {
    async fn name(mut self, stack: &Stack) -> Result<EventName> {
        let (id, variant) = (self.names.pop().unwrap_or_default(), self.variant);
        match self.names.pop() {
            Some(endpoint) => Ok(EventName { endpoint, id, variant }),
            None => EventName::find(stack, id, variant).await,
        }
    }
}

/// List events, newest first
#[derive(clap::Args)]
#[command(after_help = "Examples:
  hookctl events list stripe --type 'invoice.*' --state failed,dead --since 2h
  hookctl events list --contains ada@example.com --since 2027-01-02 --until 2027-01-02
  hookctl events list stripe --where '.body.data.object.amount > 50000'")]
pub struct List {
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
}

/// Print one event as an unsigned sample that `send` can use, or all that match as JSON lines
#[derive(clap::Args)]
#[command(after_help = "Each JSON line is a queue message with its whole body, and the oldest comes first.

Examples:
  hookctl events export stripe evt_123 > refund.http
  hookctl events export --contains cus_123 > customer.jsonl")]
pub struct Export {
    /// [default: all]
    endpoint: Option<String>,
    /// One event. Without it, every event that matches the filter
    #[arg(conflicts_with_all = PICKING)]
    id: Option<String>,
    /// This variant of the event, in place of the event itself
    #[arg(long, value_name = "N", requires = "id")]
    variant: Option<u32>,
    #[command(flatten)]
    filter: Filter,
}

impl Command {
    pub fn only_reads(&self) -> bool {
        !matches!(self, Self::Erase(_))
    }

    pub async fn run(self, stack: &Stack) -> Verdict {
        match self {
            Self::List(list) => list.run(stack).await?,
            Self::Show { event, route, format } => {
                show::details(&event.name(stack).await?.details(stack, route.as_deref()).await?, format)?;
            }
            Self::Body(event) => {
                let (event, body) = event.name(stack).await?.body(stack).await?;
                show::body(&event, &body)?;
            }
            Self::Tail(tail) => tail.run(stack).await?,
            Self::Export(export) => export.run(stack).await?,
            Self::Erase(erase) => return erase.run(stack).await,
            Self::Variants { endpoint, limit, format } => {
                let found = events::variants(stack, &stack.endpoint(&endpoint).await?.name, limit).await?;
                format.rows(&found, ["STORED", "ENDPOINT", "ID", "TYPE"], show::names, "No event has a variant.")?;
            }
        }
        Ok(true)
    }
}

impl List {
    async fn run(self, stack: &Stack) -> Result<()> {
        let (limit, matcher) = (self.limit, Matcher::new(query::Filter::from(self.filter).for_listing())?);
        let endpoints = stack.endpoints_with(self.endpoint.as_deref(), matcher.filter.route.as_deref()).await?;
        let (bar, wanted) = (Bar::for_search(), Wanted::Newest { limit, after: self.after });
        let on_progress = |progress: Progress| bar.show(progress);
        let mut search = Search::start(stack, &endpoints, &matcher, wanted, &on_progress).await?;
        let (mut table, mut last) = (Table::new(self.format, show::HEADER), None);
        while !output::is_closed()
            && let Some(events) = search.next().await?
        {
            bar.beside(|| table.add(&events, show::row))?;
            last = events.last().map(Cursor::after);
        }
        let next = last.filter(|_| search.is_cut_short());
        drop(bar);
        table.finish("No events match.")?;
        if let Some(next) = next {
            output::note(format!("These are the newest {limit}; for more, raise --limit or add --after {next}"));
        }
        Ok(())
    }
}

impl Export {
    async fn run(self, stack: &Stack) -> Result<()> {
        if let Some((endpoint, id)) = self.endpoint.clone().zip(self.id) {
            return output::bytes(&EventName { endpoint, id, variant: self.variant }.export(stack).await?.to_file());
        }
        let matcher = Matcher::new(query::Filter::from(self.filter).for_listing())?;
        let endpoints = stack.endpoints_with(self.endpoint.as_deref(), matcher.filter.route.as_deref()).await?;
        let bar = Bar::for_search();
        let on_progress = |progress: Progress| bar.show(progress);
        let mut search = Search::start(stack, &endpoints, &matcher, Wanted::All, &on_progress).await?;
        while !output::is_closed()
            && let Some(events) = search.next().await?
        {
            for some in events.chunks(EXPORT_STEP) {
                let messages = events::whole(stack, some).await?;
                bar.beside(|| messages.iter().try_for_each(output::json))?;
            }
        }
        Ok(())
    }
}
