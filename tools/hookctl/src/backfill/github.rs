//! GitHub's REST API, as far as a backfill needs it: pages, rate limits and an app's token.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jiff::Timestamp;
use platform::http::Http;
use ring::rand::SystemRandom;
use ring::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use verify::http::response::Parts;
use verify::http::{HeaderValue, StatusCode};
use verify::{Method, Request};

use crate::{OnProgress, Progress, send};

const ANSWER_WITHIN: Duration = Duration::from_secs(30);
const MAX_ANSWER_BYTES: usize = 8 << 20;
const TRIES: u32 = 5;

pub enum Credentials {
    Token(String),
    /// An app's client id and private key. Its tokens last ten minutes, so each call gets a new one.
    App {
        id: String,
        key: Box<RsaKeyPair>,
    },
}

impl Credentials {
    pub fn of_app(id: String, pem: &[u8]) -> Result<Self> {
        let key = match PrivateKeyDer::from_pem_slice(pem) {
            Ok(PrivateKeyDer::Pkcs1(key)) => RsaKeyPair::from_der(key.secret_pkcs1_der()).ok(),
            Ok(PrivateKeyDer::Pkcs8(key)) => RsaKeyPair::from_pkcs8(key.secret_pkcs8_der()).ok(),
            _ => None,
        };
        Ok(Self::App {
            id,
            key: key.context("that is not an RSA private key; give the .pem file that GitHub made")?.into(),
        })
    }

    fn header(&self) -> Result<HeaderValue> {
        let token = match self {
            Self::Token(token) => token.clone(),
            Self::App { id, key } => {
                // A minute early and a minute short, for the sake of clocks that differ.
                let now = Timestamp::now().as_second();
                let parts =
                    [json!({ "alg": "RS256", "typ": "JWT" }), json!({ "iat": now - 60, "exp": now + 540, "iss": id })];
                let signed = parts.map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
                let mut signature = vec![0; key.public().modulus_len()];
                key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), signed.as_bytes(), &mut signature)
                    .map_err(|_| anyhow!("cannot sign with the app's key"))?;
                format!("{signed}.{}", URL_SAFE_NO_PAD.encode(signature))
            }
        };
        format!("Bearer {token}").try_into().ok().context("the token must be one line of text")
    }
}

pub struct GitHub<'a> {
    /// With no final slash.
    api_url: String,
    credentials: Credentials,
    http: Http,
    on_progress: OnProgress<'a>,
}

impl<'a> GitHub<'a> {
    pub fn new(api_url: &str, credentials: Credentials, on_progress: OnProgress<'a>) -> Result<Self> {
        send::ensure_private(api_url)?;
        Ok(Self { api_url: api_url.trim_end_matches('/').to_owned(), credentials, http: Http::new()?, on_progress })
    }

    /// Gives the answer, and the path of the next page if there is one.
    pub(super) async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<(T, Option<String>)> {
        let (head, body) = self.call(Method::GET, path).await?;
        let links = head.headers.get("link").and_then(|value| value.to_str().ok()).unwrap_or_default();
        let answer =
            serde_json::from_slice(&body).with_context(|| format!("GitHub's answer for {path} cannot be read"))?;
        Ok((answer, next_path(links, &self.api_url)?))
    }

    pub(super) async fn post(&self, path: &str) -> Result<()> {
        self.call(Method::POST, path).await.map(drop)
    }

    async fn call(&self, method: Method, path: &str) -> Result<(Parts, Vec<u8>)> {
        let mut tries = 0;
        loop {
            let (head, body) = self.call_once(method.clone(), path).await?;
            if head.status.is_success() {
                return Ok((head, body));
            }
            tries += 1;
            let answer = serde_json::from_slice::<Value>(&body).unwrap_or_default();
            let message = answer["message"].as_str().unwrap_or_default();
            match delay(&head, message, tries) {
                Some(delay) if tries < TRIES => {
                    let why = format!("GitHub answered {}, so this waits {} s.", head.status, delay.as_secs());
                    (self.on_progress)(Progress::Waiting(&why));
                    tokio::time::sleep(delay).await;
                }
                _ => bail!("GitHub answered {} for {path}: {message}{}", head.status, advice(head.status)),
            }
        }
    }

    async fn call_once(&self, method: Method, path: &str) -> Result<(Parts, Vec<u8>)> {
        let mut request = Request { method, ..Request::default() };
        request.headers.insert("authorization", self.credentials.header()?);
        request.headers.insert("accept", HeaderValue::from_static("application/vnd.github+json"));
        request.headers.insert("x-github-api-version", HeaderValue::from_static("2022-11-28"));
        request.headers.insert("content-length", HeaderValue::from_static("0"));
        let sending = self.http.deliver(format!("{}{path}", self.api_url).parse()?, request);
        let answer = tokio::time::timeout(ANSWER_WITHIN, sending).await.context("GitHub did not answer in time")?;
        let answer = answer.with_context(|| format!("cannot reach {}", self.api_url))?;
        Ok((answer.head.clone(), answer.read_up_to(MAX_ANSWER_BYTES, ANSWER_WITHIN).await))
    }
}

/// How long GitHub wants us to wait before another try. `None` if that would not help.
fn delay(head: &Parts, message: &str, tries: u32) -> Option<Duration> {
    let number = |name| head.headers.get(name)?.to_str().ok()?.parse::<i64>().ok();
    let seconds = match head.status {
        status if status.is_server_error() => 1 << tries,
        StatusCode::FORBIDDEN | StatusCode::TOO_MANY_REQUESTS => {
            if let Some(seconds) = number("retry-after") {
                seconds
            } else if number("x-ratelimit-remaining") == Some(0) {
                number("x-ratelimit-reset")? - Timestamp::now().as_second() + 1
            } else if head.status == StatusCode::TOO_MANY_REQUESTS || message.contains("rate limit") {
                30 << tries
            } else {
                return None;
            }
        }
        _ => return None,
    };
    Some(Duration::from_secs(seconds.max(1).unsigned_abs()))
}

fn advice(status: StatusCode) -> &'static str {
    match status {
        StatusCode::UNAUTHORIZED => ". Check the token; an app needs its own key, and no other token will do",
        StatusCode::FORBIDDEN | StatusCode::NOT_FOUND => {
            ". Check the name, and that the token may read and write its webhooks"
        }
        StatusCode::MOVED_PERMANENTLY => ". It has been renamed; give its new name",
        _ => "",
    }
}

/// The next page's path in a `Link` header. The token goes with it, so it must be under the same API.
fn next_path(links: &str, api_url: &str) -> Result<Option<String>> {
    let mut each = links.split('<').filter_map(|link| link.split_once('>'));
    let Some((url, _)) = each.find(|(_, about)| about.contains("rel=\"next\"")) else { return Ok(None) };
    let path = url.strip_prefix(api_url).unwrap_or_default();
    ensure!(path.starts_with('/'), "the next page is at {url}, which is not under {api_url}");
    Ok(Some(path.to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_token_follows_no_link_to_another_host() {
        let next = |links| next_path(links, "https://api.example.com").map_err(drop);
        let both =
            r#"<https://api.example.com/a?cursor=1>; rel="prev", <https://api.example.com/a?cursor=2,3>; rel="next""#;
        assert_eq!(next(both), Ok(Some("/a?cursor=2,3".to_owned())));
        assert_eq!(next(""), Ok(None));
        assert_eq!(next(r#"<https://api.example.com.example.net/a>; rel="next""#), Err(()));
        assert_eq!(next(r#"<https://example.net/a>; rel="next""#), Err(()));
    }
}
