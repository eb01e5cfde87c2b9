use std::path::Path;

use anyhow::Result;
use hookctl::explain::{Arrival, Case, Cause, Explanation};
use hookctl::input;
use jiff::Timestamp;

use super::Verdict;
use super::arguments::{OwnOptions, OwnSecret, Target};
use super::output::{self, Format};

/// Say why a request's signature does not match
#[derive(clap::Args)]
#[command(after_help = "Exits with 1 if it finds no cause.

Examples:
  hookctl explain stripe
  hookctl explain stripe 1798884300412-3fa9c1
  hookctl explain stripe captured.http --secret-file secret.txt")]
pub struct Explain {
    /// The endpoint; or the provider, for a file with --secret-file
    endpoint: String,
    /// An id from `rejected list`, or a file of HTTP text or a Lambda event [default: the last rejected request]
    request: Option<String>,
    #[command(flatten)]
    secret: OwnSecret,
    #[command(flatten)]
    options: OwnOptions,
    /// When the file's request arrived [default: now]
    #[arg(long, value_parser = input::time)]
    at: Option<Timestamp>,
    /// Another URL that the sender may have signed
    #[arg(long)]
    url: Vec<String>,
    #[command(flatten)]
    format: Format,
}

impl Explain {
    pub async fn run(self, target: &Target) -> Verdict {
        let explanation = self.case(target).await?.explain();
        if self.format.json {
            output::json(&explanation)?;
        } else {
            print(&explanation, &self.endpoint)?;
        }
        Ok(explanation.error.is_none() || !explanation.causes.is_empty())
    }

    async fn case(&self, target: &Target) -> Result<Case> {
        let file = self.request.as_deref().map(Path::new).filter(|&path| path == "-" || path.exists());
        let at = self.at.unwrap_or_else(Timestamp::now);
        let captured = file.map(input::captured).transpose()?.map(|request| Arrival { request, at });
        let (captured, own_secrets) = match (captured, self.secret.read()?) {
            (Some(arrival), Some(secrets)) => {
                return Case::new(&self.options.endpoint(&self.endpoint), arrival, secrets, self.url.clone());
            }
            needs_stack => needs_stack,
        };

        let stack = target.open().await?;
        let endpoint = stack.endpoint(&self.endpoint).await?;
        let arrival = match captured {
            Some(arrival) => arrival,
            None => Arrival::kept(&stack, &endpoint.name, self.request.as_deref()).await?,
        };
        let secrets = match own_secrets {
            Some(secrets) => secrets,
            None => stack.secrets(&endpoint.name).await?,
        };
        let mut case = Case::new(&endpoint, arrival, secrets, self.url.clone())?;
        case.consider_stack(&stack).await?;
        Ok(case)
    }
}

fn print(explanation: &Explanation, endpoint: &str) -> Result<()> {
    let Some(error) = &explanation.error else {
        return output::hint(format!(
            "It verifies now. If it was rejected, `hookctl rejected recover {endpoint}` stores it."
        ));
    };
    output::line(format!("Refused: {error}"))?;
    for Cause { mistake, detail } in &explanation.causes {
        output::line(format!("Cause: {mistake}: {detail}"))?;
    }
    explanation.hints.iter().try_for_each(|hint| output::line(format!("Likely: {hint}")))?;
    if !explanation.causes.is_empty() {
        return Ok(());
    }
    if explanation.ruled_out.is_empty() {
        return output::line(
            "No mistake was tried, since there is no signature to compare. A sender that only puts a token in a header cannot be verified: turn on its signing.",
        );
    }
    output::line(format!("Ruled out: {}.", explanation.ruled_out.join(", ")))?;
    let mut start = "The";
    if !explanation.urls_tried.is_empty() {
        output::line(format!(
            "The signature covers the URL. Only these were tried: {}",
            explanation.urls_tried.join(" ")
        ))?;
        output::line("If the provider has another, pass that as --url.")?;
        start = "Otherwise the";
    }
    output::hint(format!(
        "{start} sender may have another secret, such as a test one or an API key, or the request is forged. Copy the signing secret from the provider again, and run `hookctl secrets add {endpoint}`."
    ))
}
