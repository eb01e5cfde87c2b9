//! Posts each event's exact body to its endpoint's URL, signed as Standard Webhooks.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use consumer::{Event, Failure};
use http::{StatusCode, Uri};
use inbox::http::Http;
use inbox::{Error, Inbox, SecretStore, env};
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;

const URLS: &str = "WEBHOOK_FORWARD_URLS";

struct Forwarder {
    targets: HashMap<String, (Uri, Http)>,
    secrets: SecretStore,
}

fn main() -> std::process::ExitCode {
    consumer::run_with(async |inbox| {
        let forwarder = Arc::new(Forwarder::from_env(inbox)?);
        Ok(move |event| forwarder.clone().forward(event))
    })
}

impl Forwarder {
    fn from_env(inbox: &Inbox) -> Result<Self, Error> {
        let urls: HashMap<String, String> = serde_json::from_str(&env::required(URLS)?)
            .map_err(|_| Error::setting(URLS, "it must be a JSON object of endpoint names and URLs"))?;
        let target = |(endpoint, url): (String, String)| match url.parse().ok().filter(is_private) {
            Some(url) => Ok((endpoint, (url, inbox.aws.http()))),
            None => Err(Error::setting(
                URLS,
                format!("{endpoint} needs an https URL (or http to localhost), with no user name"),
            )),
        };
        Ok(Self {
            targets: urls.into_iter().map(target).collect::<Result<_, _>>()?,
            secrets: SecretStore::new(inbox.aws.clone(), env::required("WEBHOOK_SECRETS_PARAMETER")?),
        })
    }

    async fn forward(self: Arc<Self>, event: Event) -> Result<(), Failure> {
        let (url, http) =
            self.targets.get(&event.endpoint).ok_or_else(|| format!("{URLS} has no URL for this endpoint"))?;
        if self.secrets.current().await.keys().is_empty() {
            self.secrets.reload().await;
        }
        let secrets = self.secrets.current().await;
        let request = event.forwarded(event.body().to_vec(), &secrets, Timestamp::now());
        let request = request.map_err(|cause| format!("{cause}; run `hookctl secrets generate forwarder`"))?;

        let (answer, _) = http.deliver(url.clone(), request).await?;
        let cause = format!("the application answered {}", answer.status);
        match answer.status {
            status if status.is_success() => Ok(()),
            StatusCode::GONE => Err(Failure::never_retry(cause)),
            status if status.is_redirection() => Err(Failure::retry(format!("{cause}; redirects are not followed"))),
            // Other 4xx answers too: a wrong secret or a half-finished deploy must not lose events.
            status => {
                if status == StatusCode::UNAUTHORIZED {
                    self.secrets.reload().await;
                }
                let delay = answer.headers.get("retry-after").and_then(|value| retry_after(value.to_str().ok()?));
                Err(Failure::retry_after(delay.unwrap_or_default(), cause))
            }
        }
    }
}

/// Whether a body sent there is hidden from the network.
fn is_private(url: &Uri) -> bool {
    let Some(authority) = url.authority().filter(|authority| !authority.as_str().contains('@')) else { return false };
    let host = authority.host().trim_matches(['[', ']']);
    let loopback = host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback());
    url.scheme_str() == Some("https") || (url.scheme_str() == Some("http") && loopback)
}

/// Seconds, or an HTTP date.
fn retry_after(value: &str) -> Option<Duration> {
    let date = || Timestamp::now().duration_until(DateTimeParser::new().parse_timestamp(value).ok()?).try_into().ok();
    value.parse().ok().map(Duration::from_secs).or_else(date)
}
