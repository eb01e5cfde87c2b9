//! Posts stored events straight to an application, for `replay --to` and `listen`.

use anyhow::{Result, bail};
use inbox::{Choice, DEFAULT_ROUTE, Message};
use platform::http::Http;
use routes::forward::Post;
use routes::{SignAs, Text};
use verify::Secrets;
use verify::http::{HeaderMap, HeaderName, StatusCode};

use crate::stack::{Endpoint, FORWARDER, Stack};
use crate::{secrets, send};

/// It gets what the forwarder would post on the route, but for headers that are secrets: those are for one URL only.
pub struct Application {
    url: String,
    route: Option<String>,
    sign_as: SignAs,
    headers: HeaderMap,
    secrets: Secrets,
    http: Http,
}

impl Application {
    /// Checks `url`, and finds the secret to sign with. By default the signature is the one that the application expects.
    pub async fn new(
        stack: &Stack,
        endpoint: &Endpoint,
        route: Option<&str>,
        url: &str,
        sign_as: Option<SignAs>,
        own_secrets: Option<Secrets>,
    ) -> Result<Self> {
        send::ensure_private(url)?;
        let route = if let [only] = endpoint.route_names(route)?[..] { Some(only) } else { None };
        let settings = route.map(|name| endpoint.routes.by_name[name].settings.clone()).unwrap_or_default();
        let usual = if settings.consumer == FORWARDER { SignAs::Standard } else { SignAs::Provider };
        let sign_as = sign_as.or(settings.sign_as).unwrap_or(usual);
        let owner = match (sign_as, route) {
            (SignAs::Provider, _) => endpoint.name.clone(),
            (SignAs::Standard, Some(route)) => secrets::signer_of(endpoint, route)?,
            (SignAs::Standard, None) => FORWARDER.to_owned(),
        };
        let secrets = match own_secrets {
            Some(own) => own,
            None => stack.signing_secrets(&owner).await?,
        };
        let mut headers = HeaderMap::new();
        for (name, value) in settings.forward_headers.into_iter().flatten() {
            if let Text::Plain(value) = value {
                headers.insert(HeaderName::try_from(name)?, value.try_into()?);
            }
        }
        let (url, route) = (url.to_owned(), route.map(String::from));
        Ok(Self { url, route, sign_as, headers, secrets, http: stack.inbox.aws.http() })
    }

    /// Gives the status of the answer, or `None` if the route does not want the event.
    pub async fn post(&self, stack: &Stack, endpoint: &Endpoint, message: Message) -> Result<Option<StatusCode>> {
        if self.route.is_some() {
            match endpoint.routes.choose(&stack.inbox, &message, Some(self.route.as_slice())).await.pop() {
                Some((_, Choice::Wanted)) => {}
                Some((_, Choice::FilterFailed(cause))) => bail!("{cause}"),
                Some((_, Choice::Undecided(error))) => return Err(error.into()),
                None => return Ok(None),
            }
        }
        let Message { mut metadata, body } = message;
        self.route.as_deref().unwrap_or(DEFAULT_ROUTE).clone_into(&mut metadata.route);
        let provider = match self.sign_as {
            SignAs::Provider => Some((endpoint.provider()?, &endpoint.options)),
            SignAs::Standard => None,
        };
        let post = Post { url: &self.url, headers: self.headers.clone(), provider, secrets: &self.secrets };
        let route = self.route.as_ref().map(|name| &endpoint.routes.by_name[name]);
        let (status, _) =
            send::post(&self.http, post.request(&metadata, stack.inbox.body(body).await?, route)?).await?;
        Ok(Some(status))
    }
}
