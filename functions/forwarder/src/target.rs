//! Where a route's events are posted: its URL and headers, either of which can be a secret.

use std::collections::HashMap;

use consumer::{Failure, Stack};
use http::{HeaderMap, HeaderName, HeaderValue, Uri};
use platform::http::{is_loopback, is_private};
use platform::{Error, env};
use routes::{Settings, Text};

const URLS: &str = "WEBHOOK_FORWARD_URLS";
const NOT_PRIVATE: &str = "needs an https URL (or http to localhost), with no user name";
/// A shorter part of a secret, such as `Bearer` or the path `/`, gives nothing away and turns up in ordinary text.
const MIN_SECRET_PART_BYTES: usize = 8;

pub struct Targets {
    stack: Stack,
    /// The URL of each endpoint that has no `routes` parameter.
    plain_urls: HashMap<String, String>,
    /// Set by `make dev`, which cannot see where a secret URL leads.
    is_loopback_only: bool,
}

#[derive(Default)]
pub struct Target {
    pub url: String,
    pub headers: HeaderMap,
    /// The secrets that are in those.
    secrets: Vec<String>,
}

impl Targets {
    pub fn from_env(stack: Stack) -> Result<Self, Error> {
        let plain_urls = env::map::<String>(URLS)?;
        for (endpoint, url) in &plain_urls {
            if !url.parse().is_ok_and(|url| is_private(&url)) {
                return Err(Error::setting(URLS, format!("{endpoint} {NOT_PRIVATE}")));
            }
        }
        Ok(Self { stack, plain_urls, is_loopback_only: env::text("WEBHOOK_LOOPBACK_ONLY").is_some() })
    }

    pub async fn of(&self, endpoint: &str, settings: &Settings) -> Result<Target, Failure> {
        let mut target = Target::default();
        target.url = match (&settings.forward_url, self.plain_urls.get(endpoint)) {
            (Some(url), _) => self.fill_in(url, &mut target).await?,
            (None, Some(url)) => url.clone(),
            (None, None) => return Err(format!("{URLS} has no URL for this endpoint").into()),
        };
        check_url(&target.url, self.is_loopback_only)?;
        for (name, value) in settings.forward_headers.iter().flatten() {
            let value = HeaderValue::try_from(self.fill_in(value, &mut target).await?);
            let value = value.map_err(|_| format!("the value of the header {name} must be one line of text"))?;
            target.headers.insert(HeaderName::try_from(name)?, value);
        }
        Ok(target)
    }

    async fn fill_in(&self, text: &Text, target: &mut Target) -> Result<String, Failure> {
        match text {
            Text::Plain(text) => Ok(text.clone()),
            Text::Secret { secret } => {
                let value = self.stack.own_secret(secret).await.map_err(Failure::of_stack)?;
                target.secrets.push(value.clone());
                Ok(value)
            }
        }
    }
}

fn check_url(url: &str, is_loopback_only: bool) -> Result<(), Failure> {
    match url.parse::<Uri>() {
        Ok(url) if is_loopback_only && !is_loopback(&url) => {
            Err(Failure::wait("the route's URL is not on this machine; run `make dev FORWARD=<a local URL>`"))
        }
        Ok(url) if is_private(&url) => Ok(()),
        _ => Err(Failure::retry(format!("the route {NOT_PRIVATE}"))),
    }
}

impl Target {
    /// An error can name the host, and a reply can repeat the path or a token, as in `Cannot POST /hooks/…`.
    pub fn without_secrets(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for secret in &self.secrets {
            let parts = secret.split([' ', '/', '?', '&', '=']).filter(|part| part.len() >= MIN_SECRET_PART_BYTES);
            for part in [secret.as_str()].into_iter().chain(parts) {
                text = text.replace(part, "[secret]");
            }
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn under_make_dev_a_url_off_the_machine_waits() {
        let off_machine = "https://app.example.com/hooks";
        assert_eq!(check_url(off_machine, false), Ok(()));
        assert!(check_url(off_machine, true).unwrap_err().cause().contains("not on this machine"));
        assert_eq!(check_url("http://localhost:3000/", true), Ok(()));
        assert!(check_url("http://app.example.com/", false).unwrap_err().cause().contains("https"));
    }
}
