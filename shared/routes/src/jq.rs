//! Users' jq programs. They see only their input, and are stopped if they run too long.

mod budget;

use jaq_core::load::{self, Arena, File, Loader};
use jaq_core::native::{self, Fun};
use jaq_core::{Compiler, Ctx, Exn, Filter, ValT, Vars};
use jaq_json::Val;

use self::budget::{Bounded, Budget, Metered};
use crate::{Input, Mistake};

/// These read the environment or the time zone's files.
const WITHHELD: [&str; 3] = ["env", "localtime", "strflocaltime"];

/// jaq's own `range` is a loop in Rust, whose steps the budget would not see.
const RANGE: &str = "
    def range($from; $upto; $by):
        def goes_on: if $by > 0 then . < $upto elif $by < 0 then . > $upto else . != $upto end;
        def from_here: if goes_on then ., (. + $by | from_here) else {}[] end;
        $from | from_here;";

/// A compiled jq program. The errors that it ends in can quote the body, so they are never logged.
pub struct Program(Filter<Bounded>);

impl Program {
    /// Gives the first mistake, if there are several.
    pub fn compile(source: &str) -> Result<Self, Mistake> {
        let mistake = |part: &str, problem: String| Mistake::at(source, load::span(source, part).start, problem);
        let range = load::parse(RANGE, |parser| parser.defs()).expect("RANGE is valid jq");
        let definitions = range.into_iter().chain(jaq_core::defs()).chain(jaq_std::defs()).chain(jaq_json::defs());
        let arena = Arena::default();
        let modules = Loader::new(definitions).load(&arena, File { code: source, path: () }).map_err(|errors| {
            match &errors[0].1 {
                load::Error::Io(errors) => mistake(errors[0].0, "a program cannot read files, as it tries to".into()),
                load::Error::Lex(errors) => mistake(errors[0].1, format!("expected {}", errors[0].0.as_str())),
                load::Error::Parse(errors) => mistake(errors[0].1, format!("expected {}", errors[0].0.as_str())),
            }
        })?;
        load::import(&modules, |_| Err(String::new()))
            .map_err(|_| mistake(source, "a program cannot read files, as it tries to".into()))?;
        Compiler::default().with_funs(functions()).compile(modules).map(Self).map_err(|errors| {
            let (name, undefined) = &errors[0].1[0];
            mistake(name, format!("undefined {} {name}", undefined.as_str()))
        })
    }

    /// Whether some output is neither `false` nor `null`. So `select(…)` works as well as a comparison.
    pub fn accepts(&self, input: &Input) -> Result<bool, String> {
        self.run(input, |outputs| {
            for output in outputs {
                if output?.as_bool() {
                    return Ok(true);
                }
            }
            Ok(false)
        })
    }

    /// The program's one output, as JSON text.
    pub(crate) fn only_output(&self, input: &Input) -> Result<String, String> {
        let text = self.run(input, |outputs| match (outputs.next().transpose()?, outputs.next().transpose()?) {
            (Some(output), None) => Ok(output.to_string()),
            (None, _) => Err("it gave no output; to leave an event out, use `filter`".to_owned()),
            (Some(_), Some(_)) => Err("it gave more than one output; to post them all, put it in [ ]".to_owned()),
        })?;
        // jq has values that JSON lacks, such as NaN.
        match serde_json::from_str::<serde::de::IgnoredAny>(&text) {
            Ok(_) => Ok(text),
            Err(_) => Err(format!("its output is not JSON: {text}")),
        }
    }

    fn run<T>(
        &self,
        input: &Input,
        read: impl FnOnce(&mut dyn Iterator<Item = Result<Val, String>>) -> Result<T, String>,
    ) -> Result<T, String> {
        Budget::spend(input.body_bytes, |budget| {
            let context = Ctx::<Bounded>::new(Metered { lut: &self.0.lut, budget }, Vars::new([]));
            read(&mut self.0.id.run((context, input.value.clone())).map(|output| output.map_err(describe)))
        })?
    }
}

fn describe(stop: Exn<Val>) -> String {
    stop.get_err().map_or_else(|_| "it called halt".to_owned(), |error| error.to_string())
}

fn functions() -> impl Iterator<Item = Fun<Bounded>> {
    // jaq's own parser has no limit on depth, so a sender's text could overflow the stack.
    let from_json = native::run::<Bounded>(("fromjson", native::v(0), |(_, text)| {
        let bytes = text.try_as_utf8_bytes_owned();
        native::bome(bytes.and_then(|bytes| serde_json::from_slice(&bytes).map_err(jaq_core::Error::str)))
    }));
    let all = jaq_core::funs().chain(jaq_std::funs()).chain(jaq_json::funs());
    all.filter(|(name, ..)| *name != "fromjson" && !WITHHELD.contains(name)).chain([from_json])
}

#[cfg(test)]
mod tests;
