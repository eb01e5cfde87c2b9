//! `events`: list, show, body, tail and export.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result};
use inbox::table::{CLAIM, Key, Note, QUEUED, STUCK};
use inbox::{Body, Message, Stored};
use jiff::Timestamp;
use serde::Serialize;
use verify::{Method, Provider, Request};

use crate::output::{self, Format, or_dash};
use crate::query::{self, Filter, Found, State};
use crate::stack::Stack;
use crate::{Verdict, input, send};

/// `tail` reads this far back each time, since the index trails the table.
const INDEX_DELAY: Duration = Duration::from_secs(10);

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
        #[command(flatten)]
        format: Format,
    },
    /// Show an event, its history and its last error
    #[command(after_help = "Example:\n  hookctl events show stripe evt_123")]
    Show {
        #[command(flatten)]
        event: One,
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
}

#[derive(clap::Args)]
pub struct One {
    endpoint: String,
    id: String,
}

impl One {
    async fn fetch(&self, stack: &Stack) -> Result<Stored> {
        let Self { endpoint, id } = self;
        let Some((_, event)) = stack.inbox.events(endpoint, &[id]).await?.pop() else {
            stack.endpoint(endpoint).await?;
            anyhow::bail!("{endpoint} has no event {id}; `hookctl events list {endpoint}` shows those that are kept");
        };
        event.context("the event is there, but cannot be opened")
    }
}

impl Command {
    pub async fn run(self, stack: &Stack) -> Verdict {
        match self {
            Self::List { endpoint, filter, limit, format } => {
                let endpoints = stack.endpoints(endpoint.as_deref()).await?;
                let mut found = filter.find(&stack.inbox, &endpoints, limit).await?;
                query::add_states(&stack.inbox, &mut found).await?;
                format.rows(&found, ["STORED", "ENDPOINT", "ID", "TYPE", "STATE"], cells, "No events match.")?;
                if found.len() == limit && !format.json {
                    output::note(format!("These are the newest {limit}; --limit shows more."));
                }
            }
            Self::Show { event, format } => show(stack, &event, format).await?,
            Self::Body(event) => output::bytes(&stack.inbox.body(event.fetch(stack).await?.message.body).await?)?,
            Self::Tail { endpoint, kind, since, format } => {
                tail(stack, endpoint.as_deref(), kind, since, format).await?
            }
            Self::Export(event) => {
                let provider = stack.endpoint(&event.endpoint).await?.provider()?;
                output::bytes(&as_request(stack, provider, &event.fetch(stack).await?.message).await?.to_file())?;
            }
        }
        Ok(true)
    }
}

fn cells(event: &Found) -> [String; 5] {
    let state = event.state.map(State::name).unwrap_or_default();
    [output::time(event.stored_at), event.endpoint.clone(), event.id.clone(), or_dash(event.kind.as_ref()), state]
}

/// The event as its provider would send it, but unsigned.
pub async fn as_request(stack: &Stack, provider: &dyn Provider, message: &Message) -> Result<Request> {
    let mut request =
        Request { headers: message.header_map(), ..Request::post(stack.inbox.body(message.body.clone()).await?) };
    if let Some(query) = &message.query {
        request.url = format!("/?{query}");
        if request.body.is_empty() && provider.methods().contains(&Method::GET) {
            request.method = Method::GET;
        }
    }
    send::fill_signed_headers(provider, &mut request, &message.id)?;
    Ok(request)
}

#[derive(Serialize)]
struct Step {
    at: Timestamp,
    state: State,
    replay_id: Option<String>,
    attempts: Option<u32>,
    last_error: Option<String>,
}

async fn show(stack: &Stack, event: &One, format: Format) -> Result<()> {
    let Stored { message, secret } = event.fetch(stack).await?;
    let first =
        Step { at: message.received_at, state: State::Stored, replay_id: None, attempts: None, last_error: None };
    let mut history = vec![first];
    for kind in [STUCK, QUEUED, CLAIM] {
        for note in
            stack.inbox.get_prefixed::<Note>(&Key::new(&event.endpoint, &event.id, kind), "", usize::MAX).await?
        {
            let (at, state) = (Timestamp::from_millisecond(note.at)?, State::of(&note));
            let replay_id = note.key.sk.split_once('#').map(|(_, replay)| replay.to_owned());
            history.push(Step { at, state, replay_id, attempts: note.attempts, last_error: note.last_error });
        }
    }
    // Before sorting: a quick handler can finish before the relay has written its mark.
    let state = history.iter().rfind(|step| step.replay_id.is_none()).map(|step| step.state);
    history.sort_by_key(|step| step.at);

    let size =
        if let Body::S3(object) = &message.body { object.size } else { message.body.inline().map_or(0, <[u8]>::len) };
    let serde_json::Value::Object(mut fields) = serde_json::to_value(&message)? else {
        anyhow::bail!("a message is an object")
    };
    fields.retain(|name, _| !matches!(name.as_str(), "version" | "body" | "body_base64"));
    fields.insert("body_bytes".into(), size.into());
    fields.insert("secret".into(), secret.into());
    fields.insert("state".into(), serde_json::to_value(state)?);
    if format.json {
        fields.insert("history".into(), serde_json::to_value(history)?);
        return output::json(&fields);
    }
    for (name, value) in fields {
        output::line(format!("{name:<12} {}", value.as_str().map_or_else(|| value.to_string(), String::from)))?;
    }
    output::line("")?;
    let cells = |step: &Step| {
        let Step { at, state, replay_id, attempts, last_error } = step;
        [output::time(*at), state.name(), or_dash(replay_id.as_ref()), or_dash(*attempts), or_dash(last_error.as_ref())]
    };
    format.rows(&history, ["AT", "STATE", "REPLAY", "ATTEMPTS", "LAST ERROR"], cells, "")
}

async fn tail(
    stack: &Stack,
    endpoint: Option<&str>,
    kind: Option<String>,
    start: Timestamp,
    format: Format,
) -> Result<()> {
    let endpoints = stack.endpoints(endpoint).await?;
    let mut filter = Filter { kind, since: Some(start), ..Filter::default() };
    let mut seen = HashMap::new();
    output::note("Waiting for events. Ctrl-C stops.");
    loop {
        let since = start.max(Timestamp::now() - INDEX_DELAY);
        for event in filter.find(&stack.inbox, &endpoints, usize::MAX).await?.into_iter().rev() {
            if seen.insert((event.endpoint.clone(), event.id.clone()), event.stored_at).is_none() {
                if format.json { output::json(&event) } else { output::line(cells(&event)[..4].join("  ")) }?;
            }
        }
        seen.retain(|_, stored_at| stored_at.as_millisecond() >= since.as_millisecond());
        filter.since = Some(since);
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}
