//! Work on many things: the count, the question, the progress bar and Ctrl-C.

use std::io::{IsTerminal, stdin};
use std::num::NonZeroU32;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, ensure};
use hookctl::Progress;
use hookctl::bulk::{Run, Totals};
use hookctl::stack::{Endpoint, Stack};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use platform::http::is_loopback;
use tokio::signal::unix::{SignalKind, signal};

use super::output;

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// A search of more events than this says first what it may cost.
const LARGE_SEARCH: usize = 10_000;
/// Half a read unit for an item of up to 4 KB and a little for its index entry, in us-east-1.
const DOLLARS_AN_EVENT: f64 = 0.525 * 0.125e-6;

#[derive(clap::Args)]
pub struct Bulk {
    /// Do not ask first
    #[arg(short, long)]
    pub yes: bool,
    /// Only say how many there are
    #[arg(long)]
    pub dry_run: bool,
    /// At most this many a second
    #[arg(long, value_name = "N")]
    pub rate: Option<NonZeroU32>,
}

pub fn confirm(question: &str) -> Result<bool> {
    ensure!(stdin().is_terminal(), "{question} There is no terminal to ask on; pass --yes to go ahead");
    Ok(dialoguer::Confirm::new().with_prompt(question).default(false).interact()?)
}

/// Asks before made-up events go to a deployed stack, or carry its signature to anywhere but a test on this machine.
#[derive(clap::Args)]
pub struct Consent {
    /// Do not ask first, even if the stack is a deployed one
    #[arg(short, long)]
    yes: bool,
}

impl Consent {
    /// `url` is where they are to go, if that is not the endpoint's own.
    pub fn is_given(&self, stack: &Stack, endpoint: &Endpoint, url: Option<&str>) -> Result<bool> {
        let is_a_test = url.is_some_and(|url| {
            !url.starts_with(endpoint.url.trim_end_matches('/')) && url.parse().is_ok_and(|url| is_loopback(&url))
        });
        if self.yes || stack.is_local || is_a_test {
            return Ok(true);
        }
        let (name, title) = (&endpoint.name, stack.title());
        confirm(&format!(
            "{name} of {title} would take these made-up events for real ones; --local is for tests. Send them?"
        ))
    }
}

impl Bulk {
    /// Says how many `things` there are to `verb`, and asks. False if nothing is to be done.
    pub fn agree(&self, verb: &str, count: usize, things: &str) -> Result<bool> {
        if count == 0 || self.dry_run {
            output::line(format!("{count} {things} to {verb}."))?;
            return Ok(false);
        }
        Ok(self.yes || confirm(&format!("{count} {things} to {verb}. Go ahead?"))?)
    }

    /// Does `work` on `count` things behind a progress bar. Ctrl-C then takes effect between two steps.
    pub async fn run<T>(&self, count: usize, work: impl AsyncFnOnce(&mut Run) -> T) -> (T, Totals) {
        let mut interrupts = signal(SignalKind::interrupt()).expect("any process may handle SIGINT");
        tokio::spawn(async move {
            while interrupts.recv().await.is_some() {
                if INTERRUPTED.swap(true, Ordering::Relaxed) {
                    std::process::exit(130);
                }
                output::note("Stopping after this step. A second Ctrl-C stops at once.");
            }
        });
        let bar = Bar::new(ProgressBar::new(count as u64));
        let on_progress = |progress: Progress| bar.show(progress);
        let mut run = Run::new(self.rate, &INTERRUPTED, &on_progress);
        (work(&mut run).await, run.totals())
    }
}

/// Shows how many events a search has looked at, until it is dropped.
pub fn searching() -> impl Fn(Progress) + Sync {
    let bar = Bar::for_search();
    move |progress| bar.show(progress)
}

/// A progress bar, which goes when it is dropped.
pub struct Bar(ProgressBar);

impl Bar {
    fn new(bar: ProgressBar) -> Self {
        Self(bar.with_finish(ProgressFinish::AndClear))
    }

    pub fn for_search() -> Self {
        Self::new(ProgressBar::new_spinner().with_style(style("{spinner} Searched {human_pos} events")))
    }

    /// Takes it off the screen while `print` runs.
    pub fn beside<T>(&self, print: impl FnOnce() -> T) -> T {
        self.0.suspend(print)
    }

    pub fn show(&self, progress: Progress) {
        let note = |text| self.beside(|| output::note(text));
        match progress {
            Progress::WillRead(count) if count > LARGE_SEARCH => {
                let dollars = (count as f64 * DOLLARS_AN_EVENT).max(0.01);
                note(format!(
                    "This may read about {count} events, for up to ${dollars:.2}; more if they are large. --since and --type narrow it."
                ));
                self.0.set_length(count as u64);
                self.0.set_style(style("{wide_bar} Searched {human_pos} of about {human_len} events"));
            }
            Progress::WillRead(_) => {}
            Progress::Searched(count) => self.0.inc(count as u64),
            Progress::Unchecked { count, cause } => {
                note(format!("{count} events could not be checked, and count as not matching. The first is {cause}"));
            }
            Progress::Waiting(reason) => note(reason.to_owned()),
            Progress::Done => self.0.inc(1),
            Progress::Failed { what, error } => {
                self.0.inc(1);
                note(format!("{what}: {error:#}"));
            }
        }
    }
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the template is valid")
}

pub fn print_totals(totals: Totals, past_tense: &str) -> Result<()> {
    let ending = if totals.interrupted { ", then interrupted" } else { "" };
    output::line(format!("{} {past_tense}, {} failed{ending}.", totals.done, totals.failed))?;
    if totals.left_out > 0 {
        output::line(format!("{} left out: already done, erased, or not wanted by the route.", totals.left_out))?;
    }
    Ok(())
}
