//! Stops a program that runs too long or recurses too deep.
//!
//! jaq has no limits of its own. But it asks for its lookup table before each step, so that is where we count. The
//! answer cannot be an error, so we unwind, which a program's own `try` cannot catch.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::time::{Duration, Instant};

use jaq_core::data::HasLut;
use jaq_core::{DataT, Lut};
use jaq_json::Val;

/// An endless loop ends after a few hundredths of a second, and a walk over the whole of a large body still fits.
const STEPS: usize = 200_000;
const STEPS_A_BYTE: usize = 50;
/// For steps that are slow in themselves, such as sorting.
const TIME: Duration = Duration::from_secs(2);
const READ_CLOCK_EVERY_STEPS: usize = 64;
/// Half of a thread's stack.
const STACK_BYTES: usize = 1 << 20;

pub(super) struct Budget {
    steps_left: Cell<usize>,
    deadline: Instant,
    stack_start: usize,
}

/// What unwinds from a program that has used up its budget.
struct Spent(&'static str);

impl Budget {
    pub(super) fn spend<T>(body_bytes: usize, work: impl FnOnce(&Self) -> T) -> Result<T, String> {
        let steps_left = Cell::new(STEPS + STEPS_A_BYTE * body_bytes);
        let budget = Self { steps_left, deadline: Instant::now() + TIME, stack_start: stack_position() };
        catch_unwind(AssertUnwindSafe(|| work(&budget)))
            .map_err(|payload| payload.downcast_ref().map_or("jq failed on it", |Spent(why)| why).to_owned())
    }

    fn step(&self) {
        let left = self.steps_left.get();
        if left == 0 || (left.is_multiple_of(READ_CLOCK_EVERY_STEPS) && Instant::now() > self.deadline) {
            resume_unwind(Box::new(Spent("it ran too long")));
        }
        if self.stack_start.abs_diff(stack_position()) > STACK_BYTES {
            resume_unwind(Box::new(Spent("it recursed too deep")));
        }
        self.steps_left.set(left - 1);
    }
}

fn stack_position() -> usize {
    let local = 0_u8;
    (&raw const local).addr()
}

/// Tells jaq that programs run on JSON values, with a budget.
pub(super) struct Bounded;

impl DataT for Bounded {
    type V<'a> = Val;
    type Data<'a> = Metered<'a>;
}

#[derive(Clone)]
pub(super) struct Metered<'a> {
    pub(super) lut: &'a Lut<Bounded>,
    pub(super) budget: &'a Budget,
}

impl<'a> HasLut<'a, Bounded> for Metered<'a> {
    fn lut(&self) -> &'a Lut<Bounded> {
        self.budget.step();
        self.lut
    }
}
