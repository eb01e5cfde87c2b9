//! `events tail` and `listen`, which run until Ctrl-C.

use std::time::Duration;

use anyhow::{Error, Result};
use hookctl::application::Application;
use hookctl::events;
use hookctl::follow::{self, Arrivals, News};
use hookctl::query::{self, Found};
use hookctl::stack::{Endpoint, Stack};
use platform::http::is_unreachable;
use serde::Serialize;

use super::arguments::{Matching, Signing};
use super::output::{self, Format};
use super::{Verdict, show};

const LOOK_EVERY: Duration = Duration::from_secs(1);

/// Print events as they are stored, and how each delivery ends, until Ctrl-C
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hookctl events tail stripe --since 5m")]
pub struct Tail {
    /// [default: all]
    endpoint: Option<String>,
    #[command(flatten)]
    matching: Matching,
    #[command(flatten)]
    format: Format,
}

/// Post an endpoint's new events to an application on this machine, freshly signed, until Ctrl-C
#[derive(clap::Args)]
#[command(
    after_help = "It opens no port and changes nothing in the stack, whose own consumers get the events as usual.

Examples:
  hookctl listen stripe --to http://localhost:3000/webhooks
  hookctl listen stripe --to http://localhost:3000/webhooks --type 'invoice.*' --since 1h"
)]
pub struct Listen {
    endpoint: String,
    /// The application. It must be on this machine, or HTTPS
    #[arg(long, value_name = "URL")]
    to: String,
    #[command(flatten)]
    matching: Matching,
    #[command(flatten)]
    signing: Signing,
}

/// Says once that something is failing, and once that it works again.
#[derive(Default)]
struct Trouble {
    has_begun: bool,
}

impl Trouble {
    async fn wait_out(&mut self, error: &Error) {
        if !std::mem::replace(&mut self.has_begun, true) {
            output::note(format!("{error:#}. Trying again, and nothing will be missed."));
        }
        tokio::time::sleep(LOOK_EVERY).await;
    }

    fn end(&mut self) {
        if std::mem::take(&mut self.has_begun) {
            output::note("It works again.");
        }
    }
}

#[derive(Serialize)]
struct Line<'a> {
    what: &'static str,
    #[serde(flatten)]
    event: &'a Found,
}

impl Tail {
    pub async fn run(self, stack: &Stack) -> Result<()> {
        let filter = query::Filter::from(self.matching);
        let endpoints = stack.endpoints_with(self.endpoint.as_deref(), filter.route.as_deref()).await?;
        let (mut tail, mut trouble) = (follow::Tail::start(stack, &endpoints, filter).await?, Trouble::default());
        output::note("Waiting for events. Ctrl-C stops.");
        while !output::is_closed() {
            match tail.look().await {
                Ok(news) => {
                    trouble.end();
                    news.iter().try_for_each(|one| print(one, self.format))?;
                    if !tail.is_behind() {
                        tokio::time::sleep(LOOK_EVERY).await;
                    }
                }
                Err(error) => trouble.wait_out(&error).await,
            }
        }
        Ok(())
    }
}

fn print(news: &News, format: Format) -> Result<()> {
    match news {
        News::Arrived(event) if format.json => output::json(&Line { what: "arrival", event }),
        News::Outcome(event) if format.json => output::json(&Line { what: "outcome", event }),
        News::Arrived(event) => output::line(show::names(event).join("  ")),
        News::Outcome(event) => output::line(show::row(event).join("  ").trim_end()),
    }
}

impl Listen {
    pub async fn run(self, stack: &Stack) -> Verdict {
        let (endpoints, filter) = ([stack.endpoint(&self.endpoint).await?], query::Filter::from(self.matching));
        let (endpoint, route, secrets) = (&endpoints[0], filter.route.as_deref(), self.signing.secret.read()?);
        let application = Application::new(stack, endpoint, route, &self.to, self.signing.signer(), secrets).await?;
        let (mut arrivals, mut trouble) = (Arrivals::start(stack, &endpoints, filter).await?, Trouble::default());
        output::note(format!("Waiting for events of {} in {}. Ctrl-C stops.", endpoint.name, stack.title()));
        loop {
            let events = match arrivals.look().await {
                Ok(events) => events,
                Err(error) => {
                    trouble.wait_out(&error).await;
                    continue;
                }
            };
            trouble.end();
            for event in events {
                // An application that is restarting, or a lost connection to AWS, holds up the events behind this one.
                let result = loop {
                    match post(stack, endpoint, &application, &event).await {
                        Err(error) if may_pass(&error) => trouble.wait_out(&error).await,
                        result => break result,
                    }
                };
                trouble.end();
                if let Some(result) = result.unwrap_or_else(|error| Some(format!("{error:#}"))) {
                    output::line(format!("{}  {result}", show::names(&event).join("  ")))?;
                }
            }
            if !arrivals.is_behind {
                tokio::time::sleep(LOOK_EVERY).await;
            }
        }
    }
}

/// Gives the answer's status, or `None` if the event is not for this application.
async fn post(stack: &Stack, endpoint: &Endpoint, application: &Application, event: &Found) -> Result<Option<String>> {
    let Some(message) = events::whole(stack, std::slice::from_ref(event)).await?.pop() else { return Ok(None) };
    Ok(application.post(stack, endpoint, message).await?.map(|status| status.to_string()))
}

fn may_pass(error: &Error) -> bool {
    let is_outage =
        |cause: &platform::Error| !cause.is_permanent() && !matches!(cause, platform::Error::Version { .. });
    error.chain().any(is_unreachable) || error.downcast_ref().is_some_and(is_outage)
}
