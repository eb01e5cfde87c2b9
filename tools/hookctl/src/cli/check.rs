use anyhow::bail;
use hookctl::check::{self, Finding, Row};
use hookctl::send;

use super::Verdict;
use super::arguments::{OwnOptions, OwnSecret, Target};
use super::bulk::Consent;
use super::output::Format;

/// Test any receiver's handling of good, changed, stale and repeated deliveries
#[derive(clap::Args)]
#[command(
    after_help = "Its events have the type hookctl.check and ids that start with hookctl_check_. Those that are accepted reach the real
consumer, and those that are refused count towards the endpoint's alarm.

Examples:
  hookctl check http://localhost:3000/hooks --provider myaza --secret-file secrets.txt
  hookctl check https://example.com/hooks/stripe --endpoint stripe"
)]
pub struct Check {
    url: String,
    /// Whose deliveries the receiver takes
    #[arg(long, requires = "secret_file")]
    provider: Option<String>,
    /// Take the provider and secrets from this endpoint of the stack
    #[arg(long, conflicts_with_all = ["provider", "secret_file"])]
    endpoint: Option<String>,
    #[command(flatten)]
    secret: OwnSecret,
    #[command(flatten)]
    options: OwnOptions,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    consent: Consent,
}

impl Check {
    pub async fn run(self, target: &Target) -> Verdict {
        let (endpoint, secrets) = match (&self.provider, self.secret.read()?, &self.endpoint) {
            (Some(provider), Some(secrets), _) => (self.options.endpoint(provider), secrets),
            (_, _, Some(name)) => {
                let stack = target.open_to_change().await?;
                if !stack.is_local {
                    send::ensure_private(&self.url)?;
                }
                let endpoint = stack.endpoint(name).await?;
                if !self.consent.is_given(&stack, &endpoint, Some(&self.url))? {
                    return Ok(false);
                }
                (endpoint, stack.signing_secrets(name).await?)
            }
            _ => bail!("pass --endpoint, or --provider with --secret-file"),
        };
        let rows = check::run(endpoint, &secrets, self.url).await?;
        let cells = |row: &Row| [format!("{:?}", row.result).to_uppercase(), row.check.clone(), row.detail.clone()];
        self.format.rows(&rows, ["RESULT", "CHECK", "DETAIL"], cells, "")?;
        Ok(rows.iter().all(|row| row.result != Finding::Fail))
    }
}
