//! What is particular to one sender of webhooks.

use std::time::Duration;

use http::Method;

use crate::{Event, Json, KeyError, Request, Scheme, Secret, Secrets, Verified};

/// Three methods are required. The rest have the answer that most providers give.
pub trait Provider: Sync {
    /// The name of the provider's directory.
    fn name(&self) -> &'static str;

    /// Every scheme that the provider signs with, the usual one first.
    fn schemes(&self) -> &'static [Scheme];

    /// Names the event, or each event of a batch.
    fn identify<'a>(&self, request: &Verified<'a>) -> Vec<Event<'a>>;

    /// The schemes that may vouch for this request. Narrow them where a failed one must not fall back to another.
    fn choose(&self, _request: &Request) -> &'static [Scheme] {
        self.schemes()
    }

    /// The HTTP methods that the provider sends with, handshakes included.
    fn methods(&self) -> &'static [Method] {
        &[Method::POST]
    }

    /// The default limit on a signed time's age. It must cover any retry that is not signed afresh.
    fn tolerance(&self) -> Duration {
        Duration::from_mins(5)
    }

    /// A tolerance that the request itself asks for. It counts only if it is shorter than the endpoint's.
    fn requested_tolerance(&self, _request: &Request) -> Option<Duration> {
        None
    }

    /// How long the provider retries: for so long, a repeated body with no id is a duplicate.
    fn retries_for(&self) -> Duration {
        Duration::ZERO
    }

    /// How long the sender waits for its answer. The receiver uses nearly all of that before it gives up.
    fn waits_for(&self, _request: &Request) -> Duration {
        Duration::from_secs(3)
    }

    /// Whether the sender drops the event if it gets a 5xx. The receiver then keeps trying until its time is up, and
    /// falls back on S3.
    fn never_retries(&self, _request: &Request) -> bool {
        false
    }

    /// How many events `identify` would find. A provider that splits batches counts them here with
    /// [`crate::Json::count`], so that a request with more than [`crate::MAX_EVENTS`] is refused before it is split.
    fn count_events(&self, _request: &Verified) -> usize {
        1
    }

    /// Whether the event with this body came as an item of a JSON array. Whoever signs as the provider then puts it
    /// back in one, since that is what the provider's own libraries read.
    fn sends_in_array(&self, _body: &Json) -> bool {
        false
    }

    /// Headers to keep with the event besides `content-type` and `content-encoding`, in lower case. Never a signature
    /// or credential.
    fn headers(&self) -> &'static [&'static str] {
        &[]
    }

    /// The names of the options that it reads.
    fn options(&self) -> &'static [&'static str] {
        &[]
    }

    /// Answers a handshake that the provider does not sign. Nothing is stored.
    fn probe(&self, _request: &Request, _secrets: &Secrets) -> Option<Reply> {
        None
    }

    /// Answers a signed handshake. Nothing is stored.
    fn handshake(&self, _request: &Verified) -> Option<Reply> {
        None
    }

    /// The acknowledgement, where the provider needs a particular one.
    fn reply(&self, _request: &Verified) -> Option<Reply> {
        None
    }

    /// Adds to a request what the provider would add before signing it.
    fn prepare_to_sign(&self, _request: &mut Request) {}

    /// How the provider's API keys and tokens start. People store those in place of the signing secret.
    fn api_key_prefixes(&self) -> &'static [&'static str] {
        &[]
    }

    /// Says why `secret` cannot be this provider's signing secret, if it looks like something else of theirs.
    fn explain_wrong_secret(&self, secret: &str) -> Option<&'static str> {
        if self.api_key_prefixes().iter().any(|prefix| secret.starts_with(prefix)) {
            return Some("it starts like one of the provider's API keys or ids; use the webhook's signing secret");
        }
        None
    }
}

impl dyn Provider + '_ {
    /// Whether some scheme can make a key of `secret`; if none can, the usual scheme's reason.
    pub fn check_key(&self, secret: &Secret) -> Result<(), KeyError> {
        if self.schemes().iter().any(|scheme| scheme.verifying_key(secret).is_ok()) {
            return Ok(());
        }
        let usual = self.schemes().first().ok_or(KeyError::Blank)?;
        usual.verifying_key(secret).map(drop)
    }

    /// Whether the secret that checks its signatures can also make them. A public key cannot.
    pub fn shares_its_key(&self) -> bool {
        self.schemes().iter().any(|scheme| scheme.algorithm.pair().is_none())
    }

    /// Every header that marks a request as meant for this provider, signatures included.
    pub fn own_headers(&self) -> impl Iterator<Item = &'static str> {
        self.schemes().iter().flat_map(Scheme::headers).chain(self.headers().iter().copied())
    }
}

/// An HTTP answer. No constructor makes one that a browser would run as HTML.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reply {
    /// The HTTP status.
    pub status: u16,
    /// Each name, in lower case, with its value.
    pub headers: Vec<(&'static str, String)>,
    /// What the sender reads.
    pub body: String,
}

impl Reply {
    /// A 200 with plain text.
    pub fn text(body: impl Into<String>) -> Self {
        Self::typed("text/plain; charset=utf-8", body.into())
    }

    /// `body` is JSON already. Use [`Reply::object`] for anything that a sender wrote.
    pub fn json(body: &'static str) -> Self {
        Self::typed("application/json", body.to_owned())
    }

    /// A JSON object of strings.
    pub fn object(members: &[(&str, &str)]) -> Self {
        let object: serde_json::Value = members.iter().copied().collect();
        Self::typed("application/json", object.to_string())
    }

    /// A 200 with XML that the provider expects.
    pub fn xml(body: &'static str) -> Self {
        Self::typed("text/xml", body.to_owned())
    }

    /// The same reply with another status.
    pub fn status(self, status: u16) -> Self {
        Self { status, ..self }
    }

    /// The same reply with one more header.
    pub fn header(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.headers.push((name, value.into()));
        self
    }

    fn typed(content_type: &str, body: String) -> Self {
        Self { status: 200, headers: Vec::new(), body }.header("content-type", content_type)
    }
}
