//! Work on many things: its rate, its totals, and stopping it.

use std::num::NonZeroU32;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Result;
use serde::Serialize;
use tokio::time::Instant;

use crate::{OnProgress, Progress};

/// One run of a planned operation.
pub struct Run<'a> {
    rate: Option<NonZeroU32>,
    stop: &'a AtomicBool,
    on_progress: OnProgress<'a>,
    started: Instant,
    totals: Totals,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Totals {
    pub done: usize,
    /// Those that turned out to need nothing, such as an event that no route wants.
    pub left_out: usize,
    pub failed: usize,
    pub interrupted: bool,
}

impl Totals {
    pub fn tried(self) -> usize {
        self.done + self.left_out + self.failed
    }

    pub fn is_complete(self) -> bool {
        self.failed == 0 && !self.interrupted
    }
}

impl<'a> Run<'a> {
    /// `rate` is the most things a second. Setting `stop` ends the run between two steps, so that none is half done.
    pub fn new(rate: Option<NonZeroU32>, stop: &'a AtomicBool, on_progress: OnProgress<'a>) -> Self {
        Self { rate, stop, on_progress, started: Instant::now(), totals: Totals::default() }
    }

    pub fn totals(&self) -> Totals {
        self.totals
    }

    /// How many to take in one step: up to `most`, and no more than a tenth of a second's worth.
    pub(crate) fn step_size(&self, most: usize) -> usize {
        self.rate.map_or(most, |rate| (rate.get() as usize / 10).clamp(1, most))
    }

    /// Waits as long as the rate asks. False once the run has been told to stop.
    pub(crate) async fn may_continue(&mut self) -> bool {
        if let Some(rate) = self.rate {
            tokio::time::sleep_until(self.started + Duration::from_secs(self.totals.tried() as u64) / rate.get()).await;
        }
        self.totals.interrupted = self.stop.load(Ordering::Relaxed);
        !self.totals.interrupted
    }

    pub(crate) fn leave_out(&mut self) {
        self.totals.left_out += 1;
        (self.on_progress)(Progress::Done);
    }

    pub(crate) fn record(&mut self, what: &str, result: Result<()>) {
        match &result {
            Ok(()) => {
                self.totals.done += 1;
                (self.on_progress)(Progress::Done);
            }
            Err(error) => {
                self.totals.failed += 1;
                (self.on_progress)(Progress::Failed { what, error });
            }
        }
    }
}
