//! `explain`: finds the mistake that, once undone, makes a signature match.

mod mistakes;
mod reserialise;

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use verify::{Json, Provider, Request, Secret, Secrets, VerifyError};

use self::mistakes::{Known, MISTAKES, Mistake, Trial, UNIT};
use crate::input::{self, OwnOptions, OwnSecret};
use crate::output::{self, Format};
use crate::stack::{Endpoint, Stack, Target};
use crate::{Verdict, check, secrets};

/// Two mistakes at once take thousands of trials, each of which hashes the body.
const MAX_BYTES_FOR_PAIRS: usize = 128 << 10;

/// Say why a request's signature does not match
#[derive(clap::Args)]
#[command(after_help = "Exits with 1 if it finds no cause.

Examples:
  hookctl explain stripe
  hookctl explain stripe 1798884300412-3fa9c1
  hookctl explain stripe captured.http --secret-file secret.txt")]
pub struct Explain {
    /// The endpoint; or the provider, for a file with --secret-file
    endpoint: String,
    /// An id from `rejected list`, or a file of HTTP text or a Lambda event [default: the last rejected request]
    request: Option<String>,
    #[command(flatten)]
    secret: OwnSecret,
    #[command(flatten)]
    options: OwnOptions,
    /// When the file's request arrived [default: now]
    #[arg(long, value_parser = input::time)]
    at: Option<Timestamp>,
    /// Another URL that the sender may have signed
    #[arg(long)]
    url: Vec<String>,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct Cause {
    mistake: &'static str,
    detail: String,
}

#[derive(Serialize)]
struct Explanation {
    /// What the receiver would say today; null if it would accept the request.
    error: Option<String>,
    causes: Vec<Cause>,
    ruled_out: Vec<&'static str>,
    hints: Vec<String>,
}

struct Case {
    provider: &'static dyn Provider,
    request: Request,
    arrived: Timestamp,
    tolerance: Duration,
    secrets: Secrets,
    known: Known,
}

impl Explain {
    pub async fn run(self, target: &Target) -> Verdict {
        let explanation = self.case(target).await?.explain();
        if self.format.json {
            output::json(&explanation)?;
        } else {
            explanation.print(&self.endpoint)?;
        }
        Ok(explanation.error.is_none() || !explanation.causes.is_empty())
    }

    async fn case(&self, target: &Target) -> Result<Case> {
        let file = self.request.as_deref().map(Path::new).filter(|&path| path == "-" || path.exists());
        let captured =
            file.map(input::captured).transpose()?.map(|request| (request, self.at.unwrap_or_else(Timestamp::now)));
        let mut known = Known { urls: self.url.clone(), other_secrets: Vec::new() };
        let (endpoint, (mut request, arrived), secrets) = match (captured, self.secret.read()?) {
            (Some(captured), Some(secrets)) => (self.options.endpoint(&self.endpoint), captured, secrets),
            (captured, own) => {
                let stack = target.open().await?;
                let endpoint = stack.endpoint(&self.endpoint).await?;
                for other in stack.endpoints(None).await? {
                    known.urls.extend([other.url].into_iter().chain(other.public_url));
                    if other.name != endpoint.name {
                        known.other_secrets.push((other.name.clone(), stack.secrets(&other.name).await?));
                    }
                }
                let request =
                    if let Some(captured) = captured { captured } else { self.kept(&stack, &endpoint).await? };
                (endpoint, request, if let Some(own) = own { own } else { stack.secrets(&self.endpoint).await? })
            }
        };
        known.urls.push(request.url.clone());
        endpoint.adopt(&mut request);
        Ok(Case { provider: endpoint.provider()?, request, arrived, tolerance: endpoint.tolerance()?, secrets, known })
    }

    async fn kept(&self, stack: &Stack, Endpoint { name, .. }: &Endpoint) -> Result<(Request, Timestamp)> {
        let kept = match &self.request {
            Some(id) => stack.inbox.rejected_by_id(name, id).await?.with_context(|| {
                format!("{id} is neither a file nor a kept request; `hookctl rejected list {name}` shows those")
            })?,
            None => {
                let last = stack.inbox.rejected(name, Timestamp::UNIX_EPOCH, 1).await?.pop();
                last.with_context(|| format!("{name} has kept no rejected request; pass a captured one as a file"))?
            }
        };
        ensure!(
            kept.complete,
            "its body of {} bytes was too large to keep; pass a captured request as a file",
            kept.body_bytes
        );
        Ok((kept.request()?, kept.received_at))
    }
}

impl Case {
    fn explain(&self) -> Explanation {
        let error = verify::verify(self.provider, &self.request, &self.secrets, self.tolerance, self.arrived).err();
        let causes = error.as_ref().and_then(|error| self.search(error)).unwrap_or_default();
        let unsolved = error.is_some() && causes.is_empty();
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
        let drill = id.map(|_| "`hookctl check` sent this request, and meant it to be refused".to_owned());
        Explanation {
            hints: hints.chain(shared).chain(drill).collect(),
            ruled_out: MISTAKES.iter().map(|(name, _)| *name).filter(|_| unsolved).collect(),
            error: error.map(|error| error.to_string()),
            causes,
        }
    }

    /// The fewest mistakes, up to two, that account for the signature.
    fn search(&self, error: &VerifyError) -> Option<Vec<Cause>> {
        let schemes = self.provider.choose(&self.request);
        let trials = schemes
            .iter()
            .flat_map(|scheme| self.secrets.keys().iter().map(|secret| Trial::new(scheme, secret, &self.request)));
        let trials: Vec<_> = trials.collect();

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

impl Explanation {
    fn print(&self, endpoint: &str) -> Result<()> {
        let Some(error) = &self.error else {
            return output::line(format!(
                "It verifies now. If it was rejected, `hookctl rejected recover {endpoint}` stores it."
            ));
        };
        output::line(format!("Refused: {error}"))?;
        for Cause { mistake, detail } in &self.causes {
            output::line(format!("Cause: {mistake}: {detail}"))?;
        }
        self.hints.iter().try_for_each(|hint| output::line(format!("Likely: {hint}")))?;
        if self.causes.is_empty() {
            output::line(format!("Ruled out: {}.", self.ruled_out.join(", ")))?;
            output::line(format!(
                "The sender has another secret, such as a test one or an API key, or the request is forged. Copy the signing secret from the provider again, and run `hookctl secrets add {endpoint}`."
            ))?;
        }
        Ok(())
    }
}
