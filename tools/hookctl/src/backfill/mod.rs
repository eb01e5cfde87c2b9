//! GitHub never retries. This compares what it tried to send with the table, and asks again for what is missing.

mod github;

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use inbox::Read;
use jiff::Timestamp;
use serde::Deserialize;

pub use self::github::{Credentials, GitHub};
use crate::bulk::Run;
use crate::stack::{Endpoint, Stack};
use crate::{OnProgress, Progress};

/// GitHub sends nothing older again.
pub const WINDOW: Duration = Duration::from_hours(3 * 24);

/// Whose webhook it is.
pub enum Owner {
    /// As `owner/name`.
    Repository(String),
    Organisation(String),
    App,
}

#[derive(Deserialize)]
struct Hook {
    id: u64,
    config: HookConfig,
}

#[derive(Deserialize)]
struct HookConfig {
    #[serde(default)]
    url: String,
}

/// One of GitHub's attempts at sending an event.
#[derive(Deserialize)]
pub struct Attempt {
    id: u64,
    pub guid: String,
    pub delivered_at: Timestamp,
    pub event: String,
    pub status: String,
    status_code: i64,
    installation_id: Option<u64>,
}

impl Attempt {
    /// As functions/github names it.
    fn event_id(&self) -> String {
        verify::joined([Some(self.guid.clone()), self.installation_id.map(|id| id.to_string())]).unwrap_or_default()
    }
}

/// A planned backfill. Nothing has changed yet.
pub struct Backfill {
    hook_path: String,
    /// How many events GitHub listed.
    pub listed: usize,
    /// The last attempt at each one that the table lacks, oldest first.
    pub missing: Vec<Attempt>,
}

impl Backfill {
    /// Without `hook_id`, it takes the owner's webhook that has the endpoint's URL.
    pub async fn plan(
        stack: &Stack,
        endpoint: &Endpoint,
        github: &GitHub<'_>,
        (owner, hook_id): (&Owner, Option<u64>),
        since: Timestamp,
        on_progress: OnProgress<'_>,
    ) -> Result<Self> {
        let name = &endpoint.name;
        ensure!(
            endpoint.function == "github",
            "{name} receives from {}, and only GitHub can be asked again",
            endpoint.function
        );
        let hook_path = hook_path(github, endpoint, owner, hook_id).await?;
        let attempts = attempts(github, &hook_path, since.max(Timestamp::now() - WINDOW), on_progress).await?;
        let is_acknowledged = |attempt: &&Attempt| (200..300).contains(&attempt.status_code);
        let acknowledged: HashSet<_> = attempts.iter().filter(is_acknowledged).map(Attempt::event_id).collect();
        // GitHub lists the newest first, and here the last one stays.
        let latest: BTreeMap<_, _> = attempts.into_iter().rev().map(|attempt| (attempt.event_id(), attempt)).collect();

        let names: Vec<_> = latest.iter().flat_map(|(id, attempt)| [id.as_str(), &attempt.guid]).collect();
        let mut stored = HashSet::new();
        for some in names.chunks(400) {
            stored.extend(stack.inbox.events(name, some, Read::Consistent).await?.into_keys());
        }
        // Release 0.1.0 stored an app's events under the bare guid. So does any release for a repository's own webhook,
        // and that copy must not hide one that the app missed.
        let is_stored = |id: &String, attempt: &Attempt| {
            stored.contains(id) || (stored.contains(&attempt.guid) && acknowledged.contains(id))
        };
        let listed = latest.len();
        let mut missing: Vec<_> =
            latest.into_iter().filter(|(id, attempt)| !is_stored(id, attempt)).map(|(_, attempt)| attempt).collect();
        missing.sort_by_key(|attempt| attempt.delivered_at);
        Ok(Self { hook_path, listed, missing })
    }

    pub async fn run(&self, github: &GitHub<'_>, run: &mut Run<'_>) {
        for attempt in &self.missing {
            if !run.may_continue().await {
                break;
            }
            run.record(
                &attempt.guid,
                github.post(&format!("{}/deliveries/{}/attempts", self.hook_path, attempt.id)).await,
            );
        }
    }
}

/// All that another webhook sent would look missing, and be sent to its own receiver again. So the URL must match.
async fn hook_path(github: &GitHub<'_>, endpoint: &Endpoint, owner: &Owner, hook_id: Option<u64>) -> Result<String> {
    let hooks_path = match owner {
        Owner::Repository(name) => format!("/repos/{name}/hooks"),
        Owner::Organisation(name) => format!("/orgs/{name}/hooks"),
        Owner::App => {
            let (config, _) = github.get::<HookConfig>("/app/hook/config").await?;
            let (name, url) = (&endpoint.name, without_query(&config.url));
            ensure!(
                leads_to(&config, endpoint),
                "the app posts to {url}; if that leads to {name}, make it the public_url"
            );
            return Ok("/app/hook".to_owned());
        }
    };
    if let Some(id) = hook_id {
        return Ok(format!("{hooks_path}/{id}"));
    }
    let (mut hooks, mut page) = (Vec::<Hook>::new(), Some(format!("{hooks_path}?per_page=100")));
    while let Some(path) = page {
        let (some, next) = github.get::<Vec<Hook>>(&path).await?;
        hooks.extend(some);
        page = next;
    }
    if let [only] = hooks.iter().filter(|hook| leads_to(&hook.config, endpoint)).collect::<Vec<_>>()[..] {
        return Ok(format!("{hooks_path}/{}", only.id));
    }
    // Another service's URL may be its secret, so only the host is shown.
    let describe = |hook: &Hook| format!("{} to {}", hook.id, host_of(&hook.config.url));
    let known = hooks.iter().map(describe).collect::<Vec<_>>().join(", ");
    bail!("there is not exactly one webhook with {}'s URL; pass --hook <id>. There are: {known}", endpoint.name)
}

fn leads_to(config: &HookConfig, endpoint: &Endpoint) -> bool {
    [&endpoint.url].into_iter().chain(&endpoint.public_url).any(|url| without_query(url) == without_query(&config.url))
}

fn host_of(url: &str) -> String {
    url.parse::<verify::http::Uri>().ok().and_then(|url| url.host().map(String::from)).unwrap_or_default()
}

fn without_query(url: &str) -> &str {
    url.split('?').next().unwrap_or_default().trim_end_matches('/')
}

async fn attempts(
    github: &GitHub<'_>,
    hook_path: &str,
    since: Timestamp,
    on_progress: OnProgress<'_>,
) -> Result<Vec<Attempt>> {
    let (mut attempts, mut page) = (Vec::new(), Some(format!("{hook_path}/deliveries?per_page=100")));
    while let Some(path) = page {
        let (some, next) = github.get::<Vec<Attempt>>(&path).await?;
        on_progress(Progress::Searched(some.len()));
        page = next.filter(|_| some.last().is_none_or(|last| last.delivered_at >= since));
        attempts.extend(some.into_iter().filter(|attempt| attempt.delivered_at >= since));
    }
    Ok(attempts)
}
