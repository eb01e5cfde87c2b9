//! An event as an HTTP request to the user's application. The forwarder sends it, and so does `hookctl replay --to`.

use http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use http::{HeaderMap, HeaderName, HeaderValue, Method};
use inbox::Metadata;
use jiff::Timestamp;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use verify::{Json, KeyError, Options, Provider, Request, Secrets, SignError, standard};

use crate::{Input, Route};

/// Standard Webhooks signs `<id>.<time>.<body>`, so its id may not hold a dot. A colon joins the id's parts.
const IN_ID: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
const IN_TEXT: &AsciiSet = &IN_ID.remove(b'.').remove(b':').remove(b'/');

/// Where an event is posted, and whose signature it carries.
pub struct Post<'a> {
    /// The application's.
    pub url: &'a str,
    /// The route's `forward_headers`, with their secrets filled in.
    pub headers: HeaderMap,
    /// To sign as the provider: that provider, and the endpoint's options. `None` signs as Standard Webhooks.
    pub provider: Option<(&'a dyn Provider, &'a Options)>,
    /// What to sign with.
    pub secrets: &'a Secrets,
}

/// Why no request could be made.
#[derive(Debug, thiserror::Error)]
pub enum PostError {
    /// With this error, which can quote the body.
    #[error("the route's transform failed: {0}")]
    Transform(String),
    /// There is no secret, or none that can sign.
    #[error(transparent)]
    Sign(#[from] SignError),
}

impl Post<'_> {
    /// The signed request for this event, whose bytes are `body`. With a route, its `transform` is applied.
    pub fn request(self, event: &Metadata, body: Vec<u8>, route: Option<&Route>) -> Result<Request, PostError> {
        let transformed = match route {
            Some(route) => route.transformed(event, &body, &self.headers).map_err(PostError::Transform)?,
            None => None,
        };
        let mut request = match self.provider {
            Some((provider, options)) => Request { options: options.clone(), ..as_sent_by(provider, event, body)? },
            None => Request { headers: kept_headers(event), ..Request::post(body) },
        };
        if let Some(text) = transformed {
            request.method = Method::POST;
            request.body = text.into();
            request.headers.remove(CONTENT_ENCODING);
            request.headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        }
        describe(event, &mut request.headers);
        request.headers.extend(self.headers);
        aim(&mut request, self.url);
        match self.provider {
            Some((provider, _)) => sign_as_provider(provider, event, &mut request, self.secrets)?,
            None => sign_as_standard(event, &mut request, self.secrets)?,
        }
        Ok(request)
    }
}

impl Route {
    /// The text to post in place of the body, if the route has a `transform`.
    fn transformed(&self, event: &Metadata, body: &[u8], headers: &HeaderMap) -> Result<Option<String>, String> {
        let Some(compiled) = &self.transform else { return Ok(None) };
        let json = compiled.as_ref().map_err(ToString::to_string)?.only_output(&Input::new(event, body)?)?;
        // Where the route names a type that is not JSON, a string is the body itself.
        let content_type = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
        if content_type.is_some_and(|name| !name.contains("json"))
            && let Ok(text) = serde_json::from_str(&json)
        {
            return Ok(Some(text));
        }
        Ok(Some(json))
    }
}

/// The event as its provider would send it by itself, but unsigned and with no address.
pub fn as_sent_by(provider: &dyn Provider, event: &Metadata, mut body: Vec<u8>) -> Result<Request, SignError> {
    if provider.sends_in_array(&Json::new(&body)) {
        body = [b"[", body.as_slice(), b"]"].concat();
    }
    let mut request = Request { headers: kept_headers(event), ..Request::post(body) };
    if let Some(query) = &event.query {
        request.url = format!("/?{query}");
        if request.body.is_empty() && provider.methods().contains(&Method::GET) {
            request.method = Method::GET;
        }
    }
    verify::fill_signed_headers(provider, &mut request, &event.id)?;
    Ok(request)
}

/// Points `request` at `url`. If that has a query, it replaces the request's own, unless a GET carries its event there.
pub fn aim(request: &mut Request, url: &str) {
    if !url.contains('?') {
        request.set_base_url(url);
        return;
    }
    request.url = match request.raw_query() {
        Some(event) if request.method == Method::GET => format!("{url}&{event}"),
        _ => url.to_owned(),
    };
}

/// The provider's kept headers, as far as they are valid in HTTP.
fn kept_headers(event: &Metadata) -> HeaderMap {
    let valid = |(name, value): (&String, &String)| Some((HeaderName::try_from(name).ok()?, value.try_into().ok()?));
    event.headers.iter().filter_map(valid).collect::<HeaderMap<HeaderValue>>()
}

/// Adds the headers that say what the stack knows of the event.
fn describe(event: &Metadata, headers: &mut HeaderMap) {
    let text = |text: &str| utf8_percent_encode(text, IN_TEXT).to_string();
    let own = [
        ("x-webhook-endpoint", Some(text(&event.endpoint))),
        ("x-webhook-route", Some(text(&event.route))),
        ("x-webhook-provider", Some(text(&event.provider))),
        ("x-webhook-event-id", Some(text(&event.id))),
        ("x-webhook-event-type", event.kind.as_deref().map(text)),
        ("x-webhook-received-at", Some(event.received_at.to_string())),
        ("x-webhook-occurred-at", event.occurred_at.map(|time| time.to_string())),
        ("x-webhook-subject", event.subject.as_deref().map(text)),
        ("x-webhook-query", event.query.clone()),
    ];
    // An in-house sender may use the same names.
    for (name, value) in own {
        match value.and_then(|value| value.try_into().ok()) {
            Some(value) => headers.insert(name, value),
            None => headers.remove(name),
        };
    }
}

/// Uses the secret that the provider signed this event with, since the application is likeliest to have that one.
fn sign_as_provider(
    provider: &dyn Provider,
    event: &Metadata,
    request: &mut Request,
    secrets: &Secrets,
) -> Result<(), SignError> {
    let same = secrets.keys().iter().find(|secret| Some(secret.fingerprint()) == event.secret);
    verify::sign(provider, request, same.or(secrets.keys().first()).ok_or(KeyError::Blank)?, Timestamp::now())
}

/// Makes one signature for each of `secrets`, so that they can be rotated.
fn sign_as_standard(event: &Metadata, request: &mut Request, secrets: &Secrets) -> Result<(), SignError> {
    let id = [Some(event.route_id()), Some(event.id.clone()), event.replay_id.clone()].into_iter().flatten();
    let id: Vec<_> = id.map(|part| utf8_percent_encode(&part, IN_ID).to_string()).collect();
    request.headers.insert("webhook-id", id.join(":").try_into().expect("percent-encoded text is a valid header"));

    let (mut signatures, now) = (Vec::new(), Timestamp::now());
    for secret in secrets.keys() {
        standard::V1.sign(request, secret, now)?;
        signatures.extend(request.header("webhook-signature").map(String::from));
    }
    let all = HeaderValue::try_from(signatures.join(" ")).ok().filter(|all| !all.is_empty());
    request.headers.insert("webhook-signature", all.ok_or(KeyError::Blank)?);
    Ok(())
}
