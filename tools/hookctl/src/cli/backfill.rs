use std::num::NonZeroU32;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use hookctl::backfill::{Backfill, Credentials, GitHub, Owner, WINDOW};
use hookctl::stack::Stack;
use hookctl::{Progress, input};
use jiff::Timestamp;
use platform::env;

use super::bulk::{self, Bulk};
use super::{Verdict, arguments, output};

/// Ask GitHub to send again the events of the last three days that the table lacks
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("owner").required(true))]
#[command(
    after_help = "The token comes from GITHUB_TOKEN, GH_TOKEN or --token-file, and needs to read and write the webhooks.

Examples:
  GITHUB_TOKEN=$(gh auth token) hookctl backfill github --repo example/shop --dry-run
  hookctl backfill github --org example --token-file token.txt
  hookctl backfill github --app Iv23liExample --key-file app.pem"
)]
pub struct Command {
    endpoint: String,
    /// A repository's webhook
    #[arg(long, group = "owner", value_name = "OWNER/NAME", value_parser = name::<2>)]
    repo: Option<String>,
    /// An organisation's webhook
    #[arg(long, group = "owner", value_name = "NAME", value_parser = name::<1>)]
    org: Option<String>,
    /// An app's webhook. With --key-file, give the app's client id; without, the token must be the app's JWT
    #[arg(long, group = "owner", value_name = "CLIENT_ID", num_args = 0..=1, default_missing_value = "")]
    app: Option<String>,
    /// The webhook's id [default: the one with the endpoint's URL]
    #[arg(long, value_name = "ID", conflicts_with = "app")]
    hook: Option<u64>,
    /// Read the token from this file; - is standard input
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// The app's private key
    #[arg(long, value_name = "FILE", requires = "app", conflicts_with = "token_file")]
    key_file: Option<PathBuf>,
    /// Sent since then [default: 3d]
    #[arg(long, value_parser = input::time)]
    since: Option<Timestamp>,
    /// For GitHub Enterprise
    #[arg(long, value_name = "URL", env = "GITHUB_API_URL", default_value = "https://api.github.com")]
    api_url: String,
    #[command(flatten)]
    bulk: Bulk,
}

/// A name of so many parts, which can stand in a path as it is.
fn name<const PARTS: usize>(text: &str) -> Result<String> {
    let is_plain = |part: &str| {
        !part.trim_matches('.').is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    ensure!(text.split('/').count() == PARTS && text.split('/').all(is_plain), "expected only the name, not a URL");
    Ok(text.to_owned())
}

impl Command {
    pub async fn run(mut self, stack: &Stack) -> Verdict {
        let (endpoint, on_wait) = (stack.endpoint(&self.endpoint).await?, |progress: Progress| {
            if let Progress::Waiting(reason) = progress {
                output::note(reason);
            }
        });
        let github = GitHub::new(&self.api_url, self.credentials()?, &on_wait)?;
        let owner = self.repo.map(Owner::Repository).or(self.org.map(Owner::Organisation)).unwrap_or(Owner::App);
        if self.since.is_some_and(|since| since + WINDOW + std::time::Duration::from_mins(1) < Timestamp::now()) {
            output::note("GitHub sends nothing again that is over three days old, so this starts from then.");
        }
        let since = self.since.unwrap_or(Timestamp::MIN);
        let backfill =
            Backfill::plan(stack, &endpoint, &github, (&owner, self.hook), since, &bulk::searching()).await?;
        output::note(format!("GitHub lists {} events.", backfill.listed));
        for attempt in backfill.missing.iter().filter(|_| self.bulk.dry_run) {
            output::line(format!(
                "{}  {}  {}  {}",
                output::time(attempt.delivered_at),
                attempt.guid,
                attempt.event,
                attempt.status
            ))?;
        }
        let count = backfill.missing.len();
        if !self.bulk.agree("ask for again", count, "missing events")? {
            return Ok(true);
        }
        // GitHub asks for a second between requests that change something.
        self.bulk.rate.get_or_insert(NonZeroU32::MIN);
        let ((), totals) = self.bulk.run(count, async |run| backfill.run(&github, run).await).await;
        bulk::print_totals(totals, "asked for")?;
        output::note("GitHub sends them in its own time. Run this again with --dry-run to see that they came.");
        Ok(totals.is_complete())
    }

    fn credentials(&self) -> Result<Credentials> {
        if let Some((path, id)) = self.key_file.as_ref().zip(self.app.clone()) {
            ensure!(!id.is_empty(), "with --key-file, give --app the app's client id");
            return Credentials::of_app(id, arguments::secret_text(path)?.trim_start_matches('\u{feff}').as_bytes());
        }
        let token = match &self.token_file {
            Some(path) => Some(arguments::secret_text(path)?.trim_start_matches('\u{feff}').trim().to_owned()),
            None => env::text("GITHUB_TOKEN").or_else(|| env::text("GH_TOKEN")),
        };
        let token = token.filter(|token| !token.is_empty());
        Ok(Credentials::Token(
            token.context("there is no token; set GITHUB_TOKEN, or pass --token-file or --key-file")?,
        ))
    }
}
