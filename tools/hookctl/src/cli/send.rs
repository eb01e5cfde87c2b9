use std::path::PathBuf;

use anyhow::Result;
use hookctl::input;
use hookctl::lambda_event::LambdaEvent;
use hookctl::send::{self, Draft};
use hookctl::stack::Endpoint;
use jiff::SignedDuration;
use platform::http::Http;
use verify::{Request, Secrets};

use super::arguments::{self, OwnOptions, OwnSecret, Target};
use super::bulk::Consent;
use super::{Verdict, output};

#[derive(clap::Args)]
struct Arguments {
    /// The endpoint; or the provider, where no stack is used
    endpoint: String,
    /// A sample's name, a file that holds a request, or any other file as the body [default: the provider's usual sample]
    sample: Option<PathBuf>,
    /// Use this URL in place of the endpoint's
    #[arg(long)]
    url: Option<String>,
    #[command(flatten)]
    secret: OwnSecret,
    #[command(flatten)]
    options: OwnOptions,
    /// Add or replace a header before signing
    #[arg(short = 'H', long, value_name = "NAME: VALUE", value_parser = arguments::pair::<':'>)]
    header: Vec<(String, String)>,
    /// Sign it as of this long ago
    #[arg(long, value_parser = input::duration, default_value = "0s", allow_hyphen_values = true)]
    age: SignedDuration,
}

/// Sign a sample or a file, and post it
#[derive(clap::Args)]
#[command(after_help = "Examples:
  hookctl --local send bird email.bounced
  hookctl --local send github payload.json -H 'X-GitHub-Event: push' -H 'X-GitHub-Delivery: 1'
  hookctl send stripe --url http://localhost:3000/stripe --secret-file secret.txt")]
pub struct Send {
    #[command(flatten)]
    arguments: Arguments,
    #[command(flatten)]
    consent: Consent,
}

/// Sign a sample or a file, and print it as a Lambda event
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hookctl --local sign bird > event.json")]
pub struct Sign {
    #[command(flatten)]
    arguments: Arguments,
    /// Print it as HTTP text instead
    #[arg(long)]
    http: bool,
}

impl Send {
    pub async fn run(self, target: &Target) -> Verdict {
        let Self { arguments, consent } = self;
        let request = match (arguments.secret.read()?, arguments.url.as_deref()) {
            (Some(own), Some(_)) => arguments.signed(&arguments.options.endpoint(&arguments.endpoint), &own)?,
            (own, url) => {
                let stack = target.open_to_change().await?;
                if let Some(url) = url.filter(|_| !stack.is_local) {
                    send::ensure_private(url)?;
                }
                let endpoint = stack.endpoint(&arguments.endpoint).await?;
                let secrets = match own {
                    Some(own) => own,
                    None => stack.signing_secrets(&endpoint.name).await?,
                };
                let request = arguments.signed(&endpoint, &secrets)?;
                if !consent.is_given(&stack, &endpoint, url)? {
                    return Ok(false);
                }
                request
            }
        };
        let (status, body) = send::post(&Http::new()?, request).await?;
        output::line(format!("{status} {body}").trim_end())?;
        Ok(status.is_success())
    }
}

impl Sign {
    pub async fn run(self, target: &Target) -> Verdict {
        let arguments = self.arguments;
        let request = match arguments.secret.read()? {
            Some(own) => arguments.signed(&arguments.options.endpoint(&arguments.endpoint), &own)?,
            None => {
                let (stack, name) = (target.open().await?, &arguments.endpoint);
                arguments.signed(&stack.endpoint(name).await?, &stack.signing_secrets(name).await?)?
            }
        };
        if self.http {
            output::bytes(&request.to_file())?;
        } else {
            output::json(&LambdaEvent::new(&request)?)?;
        }
        Ok(true)
    }
}

impl Arguments {
    fn signed(&self, endpoint: &Endpoint, secrets: &Secrets) -> Result<Request> {
        let draft =
            Draft { sample: self.sample.clone(), url: self.url.clone(), headers: self.header.clone(), age: self.age };
        draft.signed(endpoint, &secrets.keys()[0])
    }
}
