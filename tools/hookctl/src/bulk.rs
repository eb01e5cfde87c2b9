//! Work on many events: the count, the question, the progress bar, the rate and Ctrl-C.

use std::io::{IsTerminal, stdin};
use std::num::NonZeroU32;
use std::time::Duration;

use anyhow::{Result, ensure};
use indicatif::ProgressBar;
use tokio::task::JoinHandle;
use tokio::time::Instant;

use crate::output;

#[derive(Clone, clap::Args)]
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

pub fn confirm(question: &str, flag: &str) -> Result<bool> {
    ensure!(stdin().is_terminal(), "{question} There is no terminal to ask on; pass {flag} to go ahead");
    Ok(dialoguer::Confirm::new().with_prompt(question).default(false).interact()?)
}

impl Bulk {
    /// Says how many `things` would be `verb`ed, and asks. `None` if nothing is to be done.
    pub fn start(&self, verb: &str, count: usize, things: &str) -> Result<Option<Run>> {
        if count == 0 || self.dry_run {
            output::line(format!("{count} {things} to {verb}."))?;
            return Ok(None);
        }
        if !self.yes && !confirm(&format!("{count} {things} to {verb}. Go ahead?"), "--yes")? {
            return Ok(None);
        }
        // From here on Ctrl-C takes effect between steps, so that none is left half done.
        let interrupt = tokio::spawn(async { drop(tokio::signal::ctrl_c().await) });
        Ok(Some(Run {
            bar: ProgressBar::new(count as u64),
            rate: self.rate,
            started: Instant::now(),
            interrupt,
            done: 0,
            failed: 0,
        }))
    }
}

pub struct Run {
    bar: ProgressBar,
    rate: Option<NonZeroU32>,
    started: Instant,
    interrupt: JoinHandle<()>,
    pub done: usize,
    pub failed: usize,
}

impl Run {
    /// How many to take in one step: up to `most`, and no more than a tenth of a second's worth.
    pub fn step_size(&self, most: usize) -> usize {
        self.rate.map_or(most, |rate| (rate.get() as usize / 10).clamp(1, most))
    }

    /// Waits as long as the rate asks. False after Ctrl-C.
    pub async fn may_continue(&self) -> bool {
        if let Some(rate) = self.rate {
            tokio::time::sleep_until(self.started + Duration::from_secs(self.bar.position()) / rate.get()).await;
        }
        !self.interrupt.is_finished()
    }

    pub fn record(&mut self, what: &str, result: Result<()>) {
        self.bar.inc(1);
        match result {
            Ok(()) => self.done += 1,
            Err(error) => {
                self.failed += 1;
                self.bar.suspend(|| output::note(format!("{what}: {error:#}")));
            }
        }
    }

    /// Prints the totals. True if nothing failed and nothing was interrupted.
    pub fn finish(self, past_tense: &str) -> Result<bool> {
        self.bar.finish_and_clear();
        let interrupted = self.interrupt.is_finished();
        let ending = if interrupted { ", then interrupted" } else { "" };
        output::line(format!("{} {past_tense}, {} failed{ending}.", self.done, self.failed))?;
        Ok(self.failed == 0 && !interrupted)
    }
}
