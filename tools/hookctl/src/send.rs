//! Signs a sample or a file as its provider would, and posts it.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jiff::{SignedDuration, Timestamp};
use platform::http::{Http, is_private};
use routes::forward::aim;
use verify::http::{StatusCode, Uri};
use verify::{Request, Secret};

use crate::input;
use crate::stack::Endpoint;

const ANSWER_WITHIN: Duration = Duration::from_secs(60);
/// The status decides, so the rest of a slow answer is not waited for.
const TEXT_WITHIN: Duration = Duration::from_secs(1);

/// A request to make up.
#[derive(Default)]
pub struct Draft {
    /// A sample's name, a `.http` file, or any other file as the body. By default, the provider's first sample.
    pub sample: Option<PathBuf>,
    /// In place of the endpoint's.
    pub url: Option<String>,
    /// Added or replaced before signing.
    pub headers: Vec<(String, String)>,
    /// It is signed as of this long ago.
    pub age: SignedDuration,
}

impl Draft {
    pub fn signed(&self, endpoint: &Endpoint, secret: &Secret) -> Result<Request> {
        let (provider, mut request) = (endpoint.provider()?, input::sample(endpoint.entry()?, self.sample.as_deref())?);
        input::set_headers(&mut request, &self.headers)?;
        request.options.clone_from(&endpoint.options);
        let own_url = if endpoint.url.is_empty() { "https://localhost/" } else { &endpoint.url };
        let url = self.url.as_deref().unwrap_or(own_url);

        // A stack's URL may be one way in of several, while the signature covers the registered one.
        let registered = if self.url.is_none() { endpoint.public_url.as_deref() } else { None };
        aim(&mut request, registered.unwrap_or(url));
        verify::fill_signed_headers(provider, &mut request, &format!("msg_{}", platform::random_id()))?;
        verify::sign(provider, &mut request, secret, Timestamp::now().checked_sub(self.age)?)?;
        if registered.is_some() {
            request.set_base_url(url);
        }
        Ok(request)
    }
}

/// The forwarder's rule. It holds for any request with a real event's body, or a signature by a deployed stack's
/// secret: whoever reads one on its way can send it to the real endpoint.
pub fn ensure_private(url: &str) -> Result<()> {
    ensure!(
        is_private(&url.parse().context("the URL is not valid")?),
        "the URL must be https://, or http:// to this machine, and have no user name: anyone on the way could read the request and use its signature"
    );
    Ok(())
}

/// Sends `request` to its own URL, and gives the status and text of the answer.
pub async fn post(http: &Http, request: Request) -> Result<(StatusCode, String)> {
    let url: Uri = request.url.parse().context("the URL is not valid")?;
    ensure!(matches!(url.scheme_str(), Some("http" | "https")), "the URL must start with https:// or http://");
    let host = url.authority().map(ToString::to_string).unwrap_or_default();
    let answer = tokio::time::timeout(ANSWER_WITHIN, http.deliver(url, request)).await;
    let answer = answer.with_context(|| format!("{host} did not answer in {ANSWER_WITHIN:?}"))?;
    let answer = answer.with_context(|| format!("cannot reach {host}"))?;
    Ok((answer.head.status, String::from_utf8_lossy(&answer.read(TEXT_WITHIN).await).into_owned()))
}
