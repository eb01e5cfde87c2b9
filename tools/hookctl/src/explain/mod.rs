//! Finds the mistake that, once undone, makes a signature match.

mod mistakes;
mod reserialise;

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use verify::http::{HeaderName, Uri};
use verify::{Json, Provider, Request, Secret, Secrets, VerifyError};

use self::mistakes::{Known, MISTAKES, Mistake, Trial, UNIT, URL};
pub use self::reserialise::indented;
use crate::stack::{Endpoint, Stack};
use crate::{check, secrets};

/// Two mistakes at once take thousands of trials, each of which hashes the body.
const MAX_BYTES_FOR_PAIRS: usize = 128 << 10;

#[derive(Serialize)]
pub struct Cause {
    pub mistake: &'static str,
    pub detail: String,
}

#[derive(Serialize)]
pub struct Explanation {
    /// What the receiver would say today; null if it would accept the request.
    pub error: Option<String>,
    pub causes: Vec<Cause>,
    /// The mistakes that were tried in vain. There are none if the request has no signature to try them on.
    pub ruled_out: Vec<&'static str>,
    /// Where the provider signs the URL, those that were tried in vain. The sender may have signed yet another.
    pub urls_tried: Vec<String>,
    pub hints: Vec<String>,
}

/// A request, and when it came.
pub struct Arrival {
    pub request: Request,
    pub at: Timestamp,
}

impl Arrival {
    /// The rejected request with this id, or else the endpoint's last one.
    pub async fn kept(stack: &Stack, endpoint: &str, id: Option<&str>) -> Result<Self> {
        let kept = match id {
            Some(id) => stack.inbox.rejected_by_id(endpoint, id).await?.with_context(|| {
                format!("{id} is neither a file nor a kept request; `hookctl rejected list {endpoint}` shows those")
            })?,
            None => {
                let last = stack.inbox.rejected(endpoint, Timestamp::UNIX_EPOCH, 1).await?.pop();
                last.with_context(|| format!("{endpoint} has kept no rejected request; pass a captured one as a file"))?
            }
        };
        let size = kept.body_bytes;
        ensure!(kept.complete, "its body of {size} bytes was too large to keep; pass a captured request as a file");
        Ok(Self { request: kept.request()?, at: kept.received_at })
    }
}

/// A request to explain, and all that its sender may have used to sign it.
pub struct Case {
    endpoint: String,
    provider: &'static dyn Provider,
    request: Request,
    arrived: Timestamp,
    tolerance: Duration,
    secrets: Secrets,
    known: Known,
}

impl Case {
    /// `other_urls` are more that the sender may have signed.
    pub fn new(endpoint: &Endpoint, arrival: Arrival, secrets: Secrets, other_urls: Vec<String>) -> Result<Self> {
        let Arrival { mut request, at: arrived } = arrival;
        let mut known = Known { urls: other_urls, other_secrets: Vec::new() };
        known.urls.push(request.url.clone());
        // A proxy names the host that the sender used.
        if let Some((host, url)) = request.header("x-forwarded-host").zip(request.url.parse::<Uri>().ok()) {
            known.urls.push(format!("https://{host}{}", url.path()));
        }
        endpoint.adopt(&mut request);
        let (provider, tolerance) = (endpoint.provider()?, endpoint.tolerance()?);
        Ok(Self { endpoint: endpoint.name.clone(), provider, request, arrived, tolerance, secrets, known })
    }

    /// Adds the stack's other URLs and secrets to what is tried.
    pub async fn consider_stack(&mut self, stack: &Stack) -> Result<()> {
        for other in stack.endpoints(None).await? {
            self.known.urls.extend([other.url].into_iter().chain(other.public_url));
            if other.name != self.endpoint {
                self.known.other_secrets.push((other.name.clone(), stack.secrets(&other.name).await?));
            }
        }
        Ok(())
    }

    pub fn explain(&self) -> Explanation {
        let error = verify::verify(self.provider, &self.request, &self.secrets, self.tolerance, self.arrived).err();
        let causes = error.as_ref().and_then(|error| self.search(error).or_else(|| self.token())).unwrap_or_default();
        let unsolved = error.is_some() && causes.is_empty();
        let could_try = unsolved && error == Some(VerifyError::Mismatch);
        let (trials, mut ruled_out, mut urls_tried) = (self.trials(), Vec::new(), BTreeSet::new());
        for &(name, vary) in MISTAKES.iter().filter(|_| could_try) {
            let varied: Vec<_> = trials.iter().flat_map(|trial| vary(trial, &self.known)).collect();
            if name == URL.0 {
                urls_tried.extend(varied.iter().map(|(_, trial)| trial.base_url().to_owned()));
            } else if !varied.is_empty() {
                ruled_out.push(name);
            }
        }
        let hints = self.secrets.keys().iter().filter(|_| unsolved).filter_map(|secret| {
            let reason = secrets::looks_mistaken(Some(self.provider), secret).map(String::from);
            let reason = reason.or_else(|| Some(self.provider.check_key(secret).err()?.to_string()))?;
            Some(format!("the stored secret {} looks wrong: {reason}", secret.fingerprint()))
        });
        let shared = self.known.other_secrets.iter().filter(|_| unsolved).filter_map(|(name, theirs)| {
            let is_theirs = |ours: &&Secret| theirs.keys().iter().any(|other| other.expose() == ours.expose());
            let fingerprint = self.secrets.keys().iter().find(is_theirs)?.fingerprint();
            Some(format!("the stored secret {fingerprint} is {name}'s too, and may have been added here by mistake"))
        });
        let id = Json::new(&self.request.body).text("/id").filter(|id| id.starts_with(check::ID_PREFIX));
        let drill = id.map(|_| "hookctl's own check sent this request, and meant it to be refused".to_owned());
        Explanation {
            hints: hints.chain(shared).chain(drill).collect(),
            ruled_out,
            urls_tried: urls_tried.into_iter().collect(),
            error: error.map(|error| error.to_string()),
            causes,
        }
    }

    /// Some senders put the secret itself in a header, and sign nothing.
    fn token(&self) -> Option<Vec<Cause>> {
        let holds_secret = |name: &&HeaderName| {
            let value = self.request.header(name.as_str()).unwrap_or_default();
            self.secrets.keys().iter().any(|secret| value.split_whitespace().any(|word| word == secret.expose()))
        };
        let name = self.request.headers.keys().find(holds_secret)?;
        let detail = format!("the sender puts the secret itself in {name}; turn on its signing, if it has any");
        Some(vec![Cause { mistake: "a token in place of a signature", detail }])
    }

    /// The request under each of its provider's schemes and each secret.
    fn trials(&self) -> Vec<Trial> {
        let schemes = self.provider.choose(&self.request);
        let trials = schemes
            .iter()
            .flat_map(|scheme| self.secrets.keys().iter().map(|secret| Trial::new(scheme, secret, &self.request)));
        trials.collect()
    }

    /// The fewest mistakes, up to two, that account for the signature.
    fn search(&self, error: &VerifyError) -> Option<Vec<Cause>> {
        let trials = self.trials();
        let clock = |signed_at: Option<Timestamp>| signed_at.and_then(|at| self.clock(at));
        if let Some(signed_at) = trials.iter().find_map(Trial::signed_at) {
            // The signature is right and the time is not. In the other unit, it may be.
            let unit = trials.iter().find_map(|trial| {
                self.try_one(trial, &[UNIT], &|found| found.signed_at().filter(|at| clock(*at).is_none()))
            });
            let narrowed =
                || Cause { mistake: "clock", detail: format!("{error}; the request itself asks for that tolerance") };
            return Some(vec![unit.map(|(cause, _)| cause).or(clock(signed_at)).unwrap_or_else(narrowed)]);
        }
        let single = trials.iter().find_map(|trial| self.try_one(trial, MISTAKES, &Trial::signed_at));
        let found = single.map(|(cause, signed_at)| (vec![cause], signed_at)).or_else(|| {
            trials.iter().filter(|_| self.request.body.len() <= MAX_BYTES_FOR_PAIRS).find_map(|trial| {
                (0..MISTAKES.len()).find_map(|index| {
                    let (name, vary) = MISTAKES[index];
                    vary(trial, &self.known).into_iter().find_map(|(detail, varied)| {
                        let (second, signed_at) = self.try_one(&varied, &MISTAKES[index + 1..], &Trial::signed_at)?;
                        Some((vec![Cause { mistake: name, detail }, second], signed_at))
                    })
                })
            })
        });
        found.map(|(causes, signed_at)| causes.into_iter().chain(clock(signed_at)).collect())
    }

    /// The first of `mistakes` that gives a trial which `passes`.
    fn try_one<T>(
        &self,
        trial: &Trial,
        mistakes: &[Mistake],
        passes: &dyn Fn(&Trial) -> Option<T>,
    ) -> Option<(Cause, T)> {
        mistakes.iter().find_map(|&(mistake, vary)| {
            let mut varied = vary(trial, &self.known).into_iter();
            varied.find_map(|(detail, varied)| Some((Cause { mistake, detail }, passes(&varied)?)))
        })
    }

    fn clock(&self, signed_at: Timestamp) -> Option<Cause> {
        let gap = SignedDuration::from_secs(self.arrived.as_second() - signed_at.as_second());
        let (side, fix) = match gap.is_positive() {
            true => ("before", "the sender's clock is slow, or this is an old request sent again"),
            false => ("after", "the sender's clock is fast"),
        };
        let (size, seconds, tolerance) = (gap.abs(), gap.abs().as_secs(), self.tolerance.as_secs());
        let detail =
            format!("it was signed {size:#} ({seconds}s) {side} it arrived, and the tolerance is {tolerance}s: {fix}");
        (gap.unsigned_abs() > self.tolerance).then_some(Cause { mistake: "clock", detail })
    }
}
