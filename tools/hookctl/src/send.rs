//! `send` and `sign`, and the signing and posting that other commands share.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use inbox::http::Http;
use jiff::{SignedDuration, Timestamp};
use verify::http::{StatusCode, Uri};
use verify::{Provider, Request, Secret};

use crate::input::{self, OwnOptions, OwnSecret};
use crate::lambda_event::LambdaEvent;
use crate::stack::Target;
use crate::{Verdict, output};

const ANSWER_WITHIN: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
struct Delivery {
    /// The endpoint; or the provider, where no stack is used
    endpoint: String,
    /// A sample's name, a .http file, or any other file as the body [default: the first sample]
    sample: Option<PathBuf>,
    /// Use this URL in place of the endpoint's
    #[arg(long)]
    url: Option<String>,
    #[command(flatten)]
    secret: OwnSecret,
    #[command(flatten)]
    options: OwnOptions,
    /// Add or replace a header before signing
    #[arg(short = 'H', long, value_name = "NAME: VALUE", value_parser = input::pair::<':'>)]
    header: Vec<(String, String)>,
    /// Sign it as of this long ago
    #[arg(long, value_parser = input::duration, default_value = "0s", allow_hyphen_values = true)]
    age: SignedDuration,
}

/// Sign a sample or a file, and post it
#[derive(clap::Args)]
#[command(after_help = "Examples:
  hookctl --local send bird email.bounced
  hookctl send github payload.json -H 'X-GitHub-Event: push' -H 'X-GitHub-Delivery: 1'
  hookctl send stripe --url http://localhost:3000/stripe --secret-file secret.txt")]
pub struct Send {
    #[command(flatten)]
    delivery: Delivery,
}

/// Sign a sample or a file, and print it as a Lambda event
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hookctl --local sign bird > event.json")]
pub struct Sign {
    #[command(flatten)]
    delivery: Delivery,
    /// Print it as HTTP text instead
    #[arg(long)]
    http: bool,
}

impl Send {
    pub async fn run(self, target: &Target) -> Verdict {
        let request = self.delivery.signed(target, self.delivery.url.is_none()).await?;
        let (status, body) = post(&Http::new()?, request).await?;
        output::line(format!("{status} {body}").trim_end())?;
        Ok(status.is_success())
    }
}

impl Sign {
    pub async fn run(self, target: &Target) -> Verdict {
        let request = self.delivery.signed(target, false).await?;
        if self.http { output::bytes(&request.to_file()) } else { output::json(&LambdaEvent::new(&request)?) }
            .map(|()| true)
    }
}

impl Delivery {
    async fn signed(&self, target: &Target, needs_stack: bool) -> Result<Request> {
        let (endpoint, secrets) = match self.secret.read()? {
            Some(secrets) if !needs_stack => (self.options.endpoint(&self.endpoint), secrets),
            own => {
                let stack = target.open().await?;
                let endpoint = stack.endpoint(&self.endpoint).await?;
                (endpoint, if let Some(own) = own { own } else { stack.signing_secrets(&self.endpoint).await? })
            }
        };
        let mut request = input::sample(endpoint.entry()?, self.sample.as_deref())?;
        input::set_headers(&mut request, &self.header)?;
        request.options.clone_from(&endpoint.options);
        let own_url = Some(&endpoint.url).filter(|url| !url.is_empty());
        let url = self.url.as_ref().or(own_url).map_or("https://localhost/", String::as_str);

        // A stack's URL may be one way in of several, while the signature covers the registered one.
        let registered = endpoint.public_url.as_deref().filter(|_| self.url.is_none());
        aim(&mut request, registered.unwrap_or(url));
        let now = Timestamp::now().checked_sub(self.age)?;
        sign(endpoint.provider()?, &mut request, &secrets.keys()[0], &format!("msg_{}", inbox::random_id()), now)?;
        if registered.is_some() {
            request.set_base_url(url);
        }
        Ok(request)
    }
}

/// Points `request` at `url`, whose query wins over the request's own.
pub fn aim(request: &mut Request, url: &str) {
    if url.contains('?') { url.clone_into(&mut request.url) } else { request.set_base_url(url) }
}

/// Gives `id` to each header that the provider signs and the request lacks.
pub fn fill_signed_headers(provider: &dyn Provider, request: &mut Request, id: &str) -> Result<()> {
    let signed = provider.choose(request).iter().take(1).flat_map(|scheme| scheme.signed_headers());
    let missing = signed.filter(|name| !request.headers.contains_key(*name));
    let headers: Vec<_> = missing.map(|name| (name.to_owned(), id.to_owned())).collect();
    input::set_headers(request, &headers)
}

pub fn sign(provider: &dyn Provider, request: &mut Request, secret: &Secret, id: &str, now: Timestamp) -> Result<()> {
    fill_signed_headers(provider, request, id)?;
    Ok(verify::sign(provider, request, secret, now)?)
}

/// Sends `request` to its own URL.
pub async fn post(http: &Http, request: Request) -> Result<(StatusCode, String)> {
    let url: Uri = request.url.parse().context("the URL is not valid")?;
    ensure!(matches!(url.scheme_str(), Some("http" | "https")), "the URL must start with https:// or http://");
    let host = url.authority().map(ToString::to_string).unwrap_or_default();
    let answer = tokio::time::timeout(ANSWER_WITHIN, http.deliver(url, request)).await;
    let answer = answer.with_context(|| format!("{host} did not answer in {ANSWER_WITHIN:?}"))?;
    let (head, body) = answer.with_context(|| format!("cannot reach {host}"))?;
    Ok((head.status, String::from_utf8_lossy(&body).into_owned()))
}
