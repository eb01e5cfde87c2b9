//! The arguments that several commands share.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use hookctl::stack::{DEFAULT_NAME, Endpoint, Stack};
use hookctl::stack_file::{self, Checkout, StackFile};
use hookctl::{input, query};
use inbox::State;
use jiff::Timestamp;
use verify::Secrets;

#[derive(clap::Args)]
#[command(next_help_heading = "Stack")]
pub struct Target {
    /// The deployed stack's name [default: the name in the stack file, or else webhooks]
    #[arg(long, global = true, env = "WEBHOOK_STACK")]
    stack: Option<String>,
    /// The stack file [default: the nearest webhooks.yaml, here or above]
    #[arg(long, global = true, value_name = "PATH")]
    file: Option<PathBuf>,
    /// Use the stack of `make dev`, whatever AWS settings the shell has
    #[arg(long, global = true)]
    local: bool,
    /// The AWS profile [default: AWS_PROFILE]
    #[arg(long, global = true)]
    profile: Option<String>,
    /// The AWS region [default: AWS_REGION, or the profile's]
    #[arg(long, global = true)]
    region: Option<String>,
}

impl Target {
    pub async fn open(&self) -> Result<Stack> {
        // A stack that is named outright can be reached while the file in this directory has a mistake.
        let needs_file = self.file.is_some() || (self.stack.is_none() && !self.local);
        let file = if needs_file { self.stack_file()? } else { None };
        if self.local {
            return Stack::local().await;
        }
        let in_file = file.map(|file| file.name);
        if let (Some(named), Some(in_file)) = (&self.stack, &in_file) {
            ensure!(
                named == in_file,
                "--file describes the stack {in_file}, but --stack or WEBHOOK_STACK says {named}"
            );
        }
        let name = self.stack.as_deref().or(in_file.as_deref()).unwrap_or(DEFAULT_NAME);
        Stack::deployed(name, self.profile.as_deref(), self.region.as_deref()).await
    }

    pub fn stack_file(&self) -> Result<Option<StackFile>> {
        let here = env::current_dir()?;
        let Some(path) = self.file.clone().or_else(|| stack_file::find(&here)) else { return Ok(None) };
        StackFile::read(&path, Checkout::around(&here)?.as_ref()).map(Some)
    }
}

#[derive(clap::Args)]
pub struct Filter {
    /// Only this route
    #[arg(long)]
    route: Option<String>,
    /// Only this type; a final * matches any ending
    #[arg(long = "type", value_name = "TYPE")]
    kind: Option<String>,
    /// Only these states
    #[arg(long, value_delimiter = ',', ignore_case = true, value_parser = state_parser())]
    state: Vec<State>,
    /// Stored since then: 2h, 3d, a date or a time
    #[arg(long, value_parser = input::time)]
    since: Option<Timestamp>,
    /// Stored until then
    #[arg(long, value_parser = input::time)]
    until: Option<Timestamp>,
}

impl From<Filter> for query::Filter {
    fn from(Filter { route, kind, state, since, until }: Filter) -> Self {
        Self { route, kind, states: state, since, until }
    }
}

fn state_parser() -> impl TypedValueParser<Value = State> {
    let describe = |state: State| {
        PossibleValue::new(state.name()).help(match state {
            State::Stored => "In the table, and not yet in its queue",
            State::Stuck => "The sweeper cannot queue it",
            State::Unrouted => "No route wants it; with --route, that route does not",
            State::Queued => "Sent to its queue. This is the last state if you read the queue yourself",
            State::Running => "A handler has claimed it",
            State::Failed => "The last try failed, and it is waiting for a retry",
            State::Dead => "It ran out of tries, the handler said never to retry, or the filter failed",
            State::Done => "A handler finished it, or a replay of it",
            State::Superseded => "A later event about its subject had taken effect",
            State::Erased => "It was erased",
        })
    };
    PossibleValuesParser::new(State::ALL.map(describe))
        .try_map(|name| State::named(&name.to_lowercase()).context("no state has this name"))
}

/// Lets a command work with no stack.
#[derive(clap::Args)]
pub struct OwnSecret {
    /// Read secrets from this file, one a line, in place of the stack's; - is standard input
    #[arg(long, value_name = "FILE")]
    secret_file: Option<PathBuf>,
}

impl OwnSecret {
    pub fn read(&self) -> Result<Option<Secrets>> {
        let Some(path) = &self.secret_file else { return Ok(None) };
        let secrets = Secrets::parse(&secret_text(path)?);
        ensure!(!secrets.keys().is_empty(), "{} is blank; it should hold the signing secret", path.display());
        Ok(Some(secrets))
    }
}

/// For a command that was given a provider's name and its own secret.
#[derive(clap::Args)]
pub struct OwnOptions {
    /// A provider option, where no stack gives them
    #[arg(long, value_name = "NAME=VALUE", value_parser = pair::<'='>)]
    option: Vec<(String, String)>,
}

impl OwnOptions {
    pub fn endpoint(&self, provider: &str) -> Endpoint {
        Endpoint::of_provider(provider, self.option.iter().cloned().collect())
    }
}

pub fn pair<const BETWEEN: char>(text: &str) -> Result<(String, String)> {
    let (name, value) = text.split_once(BETWEEN).with_context(|| format!("expected NAME{BETWEEN}VALUE"))?;
    Ok((name.trim().to_lowercase(), value.trim().to_owned()))
}

pub fn secret_text(path: &Path) -> Result<String> {
    Ok(input::text(&input::read(path)?, "secret")?.to_owned())
}
