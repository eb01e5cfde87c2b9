//! `replay`: runs stored events again, past the receiver's dedupe and the consumer's.

use std::collections::HashMap;

use anyhow::{Context, Result, anyhow, ensure};
use inbox::Message;
use inbox::http::Http;
use inbox::table::{self, Key, QUEUED, REPLAY};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use verify::Secrets;

use crate::bulk::{Bulk, Run};
use crate::input::OwnSecret;
use crate::query::{self, Filter};
use crate::stack::{Endpoint, FORWARDER, Stack};
use crate::{Verdict, events, output, send};

/// Run one stored event, or all that match, again
#[derive(clap::Args)]
#[command(after_help = "Examples:
  hookctl replay stripe evt_123
  hookctl replay stripe --type 'invoice.*' --since 2d --rate 20
  hookctl replay stripe evt_123 --to http://localhost:3000/webhooks")]
pub struct Replay {
    endpoint: String,
    /// One event. Without it, every event that matches the filter
    #[arg(conflicts_with_all = ["kind", "state", "since", "until"])]
    id: Option<String>,
    #[command(flatten)]
    filter: Filter,
    /// Post to this URL, freshly signed, instead of queueing
    #[arg(long, value_name = "URL")]
    to: Option<String>,
    /// Whose signature to use [default: the forwarder's if the endpoint has it, else the provider's]
    #[arg(long, requires = "to")]
    sign_as: Option<Signer>,
    #[command(flatten)]
    secret: OwnSecret,
    /// Carry on an interrupted replay to the queue, leaving out what it has queued
    #[arg(long, value_name = "REPLAY_ID", conflicts_with_all = ["to", "id"])]
    resume: Option<String>,
    #[command(flatten)]
    bulk: Bulk,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Signer {
    Provider,
    Forwarder,
}

/// The times that a replay covers. It is kept for `--resume`, since `--since 2d` means other events an hour later.
#[derive(Serialize, Deserialize)]
struct Span {
    #[serde(flatten)]
    key: Key,
    since: Timestamp,
    until: Timestamp,
}

impl Replay {
    pub async fn run(self, stack: &Stack) -> Verdict {
        let endpoint = stack.endpoint(&self.endpoint).await?;
        let replay_id = self.resume.clone().unwrap_or_else(|| inbox::random_id()[..12].to_owned());
        let key = Key::of_endpoint(&endpoint.name, REPLAY).of_replay(Some(&replay_id));
        let (mut ids, span) = match &self.id {
            Some(id) => (vec![id.clone()], None),
            None => self.matching(stack, &endpoint, key).await?,
        };
        if self.resume.is_some() {
            let mark = |id: &String| Key::new(&endpoint.name, id, QUEUED).of_replay(Some(&replay_id));
            let marks = query::notes(&stack.inbox, &ids.iter().map(mark).collect::<Vec<_>>()).await?;
            ids.retain(|id| !marks.contains_key(&mark(id)));
        }
        let poster = match &self.to {
            Some(url) => Some(self.poster(stack, &endpoint, url).await?),
            None => None,
        };

        let mut bulk = self.bulk.clone();
        bulk.yes |= self.id.is_some();
        let Some(mut run) = bulk.start("replay", ids.len(), "events")? else { return Ok(true) };
        if let Some(span) = span.filter(|_| poster.is_none() && self.resume.is_none()) {
            stack.inbox.put(&span).await?;
        }
        let announce = || output::note(format!("Replay id: {replay_id}"));
        // Beforehand where it may be needed to resume, and otherwise only once it names something.
        if self.id.is_none() {
            announce();
        }
        match &poster {
            Some(poster) => poster.post_all(&ids, &replay_id, &mut run).await?,
            None => requeue(stack, &endpoint.name, &ids, Some(&replay_id), &mut run).await?,
        }
        if self.id.is_some() && run.done > 0 {
            announce();
        }
        let complete = run.finish("replayed")?;
        if !complete && poster.is_none() && self.id.is_none() {
            output::note(format!("To do the rest, run the same command with --resume {replay_id}"));
        }
        Ok(complete)
    }

    /// The ids of the events that the filter admits, oldest first, and their span if there are any.
    async fn matching(&self, stack: &Stack, endpoint: &Endpoint, key: Key) -> Result<(Vec<String>, Option<Span>)> {
        let mut filter = self.filter.clone();
        ensure!(!filter.is_empty(), "name an event or give a filter; `--since 1000d` is every event");
        if let Some(id) = &self.resume {
            let item = stack.inbox.get_many(std::slice::from_ref(&key), true).await?.pop();
            let unknown = || format!("{} has had no replay {id}; give the id that it printed", endpoint.name);
            let span: Span = table::from_item(item.with_context(unknown)?)?;
            (filter.since, filter.until) = (Some(span.since), Some(span.until));
        }
        let found = filter.find(&stack.inbox, std::slice::from_ref(endpoint), usize::MAX).await?;
        let ends = found.last().zip(found.first());
        let span = ends.map(|(oldest, newest)| Span { key, since: oldest.stored_at, until: newest.stored_at });
        Ok((found.into_iter().rev().map(|event| event.id).collect(), span))
    }

    async fn poster<'a>(&self, stack: &'a Stack, endpoint: &'a Endpoint, url: &'a str) -> Result<Poster<'a>> {
        let signer =
            self.sign_as.unwrap_or(if endpoint.consumer == FORWARDER { Signer::Forwarder } else { Signer::Provider });
        let secrets = match self.secret.read()? {
            Some(own) => own,
            None => stack.signing_secrets(if signer == Signer::Forwarder { FORWARDER } else { &endpoint.name }).await?,
        };
        Ok(Poster { stack, endpoint, url, signer, secrets, http: stack.inbox.aws.http() })
    }
}

/// The events that can be read, in the order of `ids`. The others are recorded as failures.
async fn fetch(
    stack: &Stack,
    endpoint: &str,
    ids: &[String],
    replay_id: Option<&str>,
    run: &mut Run,
) -> Result<Vec<Message>> {
    let ids: Vec<_> = ids.iter().map(String::as_str).collect();
    let mut found: HashMap<_, _> = stack.inbox.events(endpoint, &ids).await?.into_iter().collect();
    let mut messages = Vec::new();
    for id in ids {
        match found.remove(id) {
            Some(Ok(stored)) => messages.push(Message { replay_id: replay_id.map(String::from), ..stored.message }),
            Some(Err(error)) => run.record(id, Err(error.into())),
            None => run
                .record(id, Err(anyhow!("no such event; `hookctl events list {endpoint}` shows those that are kept"))),
        }
    }
    Ok(messages)
}

/// Sends events from the table to their queue. With no replay id, a consumer leaves out those that it has finished.
pub async fn requeue(
    stack: &Stack,
    endpoint: &str,
    ids: &[String],
    replay_id: Option<&str>,
    run: &mut Run,
) -> Result<()> {
    for some in ids.chunks(run.step_size(100)) {
        if !run.may_continue().await {
            break;
        }
        let messages = fetch(stack, endpoint, some, replay_id, run).await?;
        for (message, result) in messages.iter().zip(stack.inbox.enqueue(&stack.queues.main(endpoint), &messages).await)
        {
            run.record(&message.id, result.map_err(Into::into));
        }
    }
    Ok(())
}

struct Poster<'a> {
    stack: &'a Stack,
    endpoint: &'a Endpoint,
    url: &'a str,
    signer: Signer,
    secrets: Secrets,
    http: Http,
}

impl Poster<'_> {
    /// One at a time and oldest first, which is what an application on a laptop expects.
    async fn post_all(&self, ids: &[String], replay_id: &str, run: &mut Run) -> Result<()> {
        for some in ids.chunks(100) {
            for message in fetch(self.stack, &self.endpoint.name, some, Some(replay_id), run).await? {
                if !run.may_continue().await {
                    output::note(format!(
                        "To do the rest, run it again with --since {} as its start",
                        message.received_at
                    ));
                    return Ok(());
                }
                run.record(&message.id, self.post(&message).await);
            }
        }
        Ok(())
    }

    async fn post(&self, message: &Message) -> Result<()> {
        let now = Timestamp::now();
        let request = if self.signer == Signer::Forwarder {
            let body = self.stack.inbox.body(message.body.clone()).await?;
            verify::Request { url: self.url.to_owned(), ..message.forwarded(body, &self.secrets, now)? }
        } else {
            let provider = self.endpoint.provider()?;
            let mut request = events::as_request(self.stack, provider, message).await?;
            request.options.clone_from(&self.endpoint.options);
            send::aim(&mut request, self.url);
            verify::sign(provider, &mut request, &self.secrets.keys()[0], now)?;
            request
        };
        let (status, _) = send::post(&self.http, request).await?;
        ensure!(status.is_success(), "the answer was {status}");
        Ok(())
    }
}
