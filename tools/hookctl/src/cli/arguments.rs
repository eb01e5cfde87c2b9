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
use routes::SignAs;
use verify::Secrets;

use super::hints::Choices;
use super::output;

#[derive(clap::Args)]
#[command(next_help_heading = "Stack")]
pub struct Target {
    /// The deployed stack's name [default: WEBHOOK_STACK, the name in the stack file, or else webhooks]
    #[arg(long, global = true)]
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
    /// The stack that is named outright. `--local` pays no heed to the shell.
    fn named(&self) -> Option<String> {
        self.stack.clone().or_else(|| platform::env::text("WEBHOOK_STACK").filter(|_| !self.local))
    }

    /// What another command needs in order to reach the same stack. A variable may have been set for this one alone, so
    /// it is spelt out too.
    pub fn choices(&self) -> Choices {
        if self.local {
            return Choices { flags: "--local ".to_owned(), ..Choices::default() };
        }
        let mut choices = Choices::default();
        let file = self.file.as_ref().map(|path| path.display().to_string());
        for (flag, variable, given) in [
            ("stack", None, self.named()),
            ("file", None, file),
            ("profile", Some("AWS_PROFILE"), self.profile.clone()),
            ("region", Some("AWS_REGION"), self.region.clone()),
        ] {
            let Some(value) = given.or_else(|| platform::env::text(variable?)) else { continue };
            let value = shlex::try_quote(&value).unwrap_or_default();
            choices.flags.push_str(&format!("--{flag} {value} "));
            choices.variables.extend(variable.map(|variable| format!("{variable}={value} ")));
        }
        choices
    }

    /// For a command that changes the stack, and so says which one it is.
    pub async fn open_to_change(&self) -> Result<Stack> {
        let stack = self.open().await?;
        if !stack.is_local {
            output::note(format!("Using {}.", stack.title()));
        }
        Ok(stack)
    }

    pub async fn open(&self) -> Result<Stack> {
        let named = self.named();
        // A stack that is named outright can be reached while the file in this directory has a mistake.
        let needs_file = self.file.is_some() || (named.is_none() && !self.local);
        let file = if needs_file { self.stack_file()? } else { None };
        if self.local {
            let names_another =
                named.is_some_and(|name| name != "local") || self.profile.is_some() || self.region.is_some();
            ensure!(
                !names_another,
                "--local does not go with --stack, --profile or --region, which name a deployed stack"
            );
            return Stack::local().await;
        }
        let in_file = file.map(|file| file.name);
        if let (Some(named), Some(in_file)) = (&named, &in_file) {
            ensure!(
                named == in_file,
                "--file describes the stack {in_file}, but --stack or WEBHOOK_STACK says {named}"
            );
        }
        let name = named.as_deref().or(in_file.as_deref()).unwrap_or(DEFAULT_NAME);
        Stack::deployed(name, self.profile.as_deref(), self.region.as_deref()).await
    }

    pub fn stack_file(&self) -> Result<Option<StackFile>> {
        let here = env::current_dir()?;
        let Some(path) = self.file.clone().or_else(|| stack_file::find(&here)) else { return Ok(None) };
        StackFile::read(&path, Checkout::around(&here)?.as_ref()).map(Some)
    }
}

/// What can be asked of an event as soon as it arrives.
#[derive(clap::Args)]
pub struct Matching {
    /// Only this route
    #[arg(long)]
    route: Option<String>,
    /// Only these types, as globs with commas between them: 'invoice.*,*.failed'
    #[arg(long = "type", value_name = "GLOBS", value_delimiter = ',')]
    kind: Vec<String>,
    /// Only events about this subject
    #[arg(long)]
    subject: Option<String>,
    /// Only events with this text in their body, headers, query, subject or id. Case counts
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    contains: Option<String>,
    /// Only events for which this jq program is true, as in a route's filter
    #[arg(long = "where", value_name = "JQ")]
    program: Option<String>,
    /// Stored since then: 2h, 3d, a date or a time
    #[arg(long, value_parser = input::time)]
    since: Option<Timestamp>,
}

#[derive(clap::Args)]
pub struct Filter {
    #[command(flatten)]
    matching: Matching,
    /// Stored until then. A date includes that day, in UTC
    #[arg(long, value_parser = input::end_time)]
    until: Option<Timestamp>,
    /// Only these states
    #[arg(long, value_delimiter = ',', ignore_case = true, value_parser = state_parser())]
    state: Vec<State>,
}

/// The arguments that pick events, and so do not go with an id.
pub const PICKING: [&str; 7] = ["kind", "subject", "contains", "program", "since", "until", "state"];

impl From<Matching> for query::Filter {
    fn from(Matching { route, kind, subject, contains, program, since }: Matching) -> Self {
        let types = kind.iter().map(|glob| glob.trim().to_owned()).collect();
        Self { route, types, since, content: query::Content { subject, contains, program }, ..Self::default() }
    }
}

impl From<Filter> for query::Filter {
    fn from(Filter { matching, until, state }: Filter) -> Self {
        Self { until, states: state, ..matching.into() }
    }
}

/// How what is posted to an application is signed.
#[derive(clap::Args)]
pub struct Signing {
    /// Whose signature to use [default: the route's if it has the forwarder, else the provider's]
    #[arg(long, requires = "to", value_parser = ["provider", "forwarder", "standard"])]
    sign_as: Option<String>,
    #[command(flatten)]
    pub secret: OwnSecret,
}

impl Signing {
    pub fn signer(&self) -> Option<SignAs> {
        self.sign_as.as_ref().map(|name| if name == "provider" { SignAs::Provider } else { SignAs::Standard })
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
            State::Done => "A handler finished it, or finished a replay after it had failed",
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
