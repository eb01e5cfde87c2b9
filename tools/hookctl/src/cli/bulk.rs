//! Work on many things: the count, the question, the progress bar and Ctrl-C.

use std::io::{IsTerminal, stdin};
use std::num::NonZeroU32;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, ensure};
use hookctl::Progress;
use hookctl::bulk::{Run, Totals};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::output;

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

#[derive(clap::Args)]
pub struct Bulk {
    /// Do not ask first
    #[arg(short, long)]
    pub yes: bool,
    /// Only say how many there are
    #[arg(long)]
    dry_run: bool,
    /// At most this many a second
    #[arg(long, value_name = "N")]
    rate: Option<NonZeroU32>,
}

pub fn confirm(question: &str) -> Result<bool> {
    ensure!(stdin().is_terminal(), "{question} There is no terminal to ask on; pass --yes to go ahead");
    Ok(dialoguer::Confirm::new().with_prompt(question).default(false).interact()?)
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
        tokio::spawn(async {
            if tokio::signal::ctrl_c().await.is_ok() {
                INTERRUPTED.store(true, Ordering::Relaxed);
            }
        });
        let on_progress = show_on(ProgressBar::new(count as u64));
        let mut run = Run::new(self.rate, &INTERRUPTED, &on_progress);
        (work(&mut run).await, run.totals())
    }
}

/// Shows how many events a search has looked at, until it is dropped.
pub fn searching() -> impl Fn(Progress) + Sync {
    let style = ProgressStyle::with_template("{spinner} Searched {human_pos} events").expect("the template is valid");
    show_on(ProgressBar::new_spinner().with_style(style))
}

fn show_on(bar: ProgressBar) -> impl Fn(Progress) + Sync {
    let bar = bar.with_finish(ProgressFinish::AndClear);
    move |progress| match progress {
        Progress::Searched(count) => bar.inc(count as u64),
        Progress::Done => bar.inc(1),
        Progress::Failed { what, error } => {
            bar.inc(1);
            bar.suspend(|| output::note(format!("{what}: {error:#}")));
        }
    }
}

pub fn print_totals(totals: Totals, past_tense: &str) -> Result<()> {
    let ending = if totals.interrupted { ", then interrupted" } else { "" };
    output::line(format!("{} {past_tense}, {} failed{ending}.", totals.done, totals.failed))?;
    if totals.left_out > 0 {
        output::line(format!("{} left out: already done, or not wanted by the route.", totals.left_out))?;
    }
    Ok(())
}
