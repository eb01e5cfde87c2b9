//! How events look on a screen.

use std::io::{IsTerminal, stdout};

use anyhow::Result;
use hookctl::events::{Details, Variant};
use hookctl::explain::indented;
use hookctl::query::Found;
use inbox::{DEFAULT_ROUTE, Metadata, OnRoute, State, Step, Try};
use serde_json::Value;

use super::output::{self, Format, or_dash};

pub const HEADER: [&str; 8] = ["STORED", "ENDPOINT", "ID", "TYPE", "STATE", "TRIES", "NEXT TRY", "LAST ERROR"];

pub fn names(event: &Found) -> [String; 4] {
    [output::time(event.stored_at), event.endpoint.clone(), event.id.clone(), or_dash(event.kind.as_ref())]
}

/// The last three cells are those of the route that is worst off, and are empty unless it has failed.
pub fn row(event: &Found) -> [String; 8] {
    let [stored, endpoint, id, kind] = names(event);
    let has_failed =
        |on: &&OnRoute| Some(on.state) == event.state && matches!(on.state, State::Failed | State::Dead | State::Stuck);
    let [tries, next_try, error] = event.routes.iter().find(has_failed).map_or_else(Default::default, |on| {
        [on.tries.to_string(), or_dash(on.next_try_at.map(output::time)), or_dash(on.last_error.as_ref())]
    });
    [stored, endpoint, id, kind, states(&event.routes), tries, next_try, error]
}

/// Exact for a file or a pipe. For a terminal it is decompressed, and JSON is indented.
pub fn body(event: &Metadata, body: &[u8]) -> Result<()> {
    if !stdout().is_terminal() {
        return output::bytes(body);
    }
    let decoded = event.decode(body).unwrap_or(body.into());
    let json = str::from_utf8(&decoded).ok().and_then(indented);
    output::bytes(json.as_ref().map_or(&decoded, String::as_bytes))
}

/// Such as `done`, or `alerts:dead billing:done`.
fn states(routes: &[OnRoute]) -> String {
    let describe = |on: &OnRoute| match on.route.as_str() {
        DEFAULT_ROUTE if routes.len() == 1 => on.state.name().to_owned(),
        route => format!("{route}:{}", on.state.name()),
    };
    let wanted: Vec<_> = routes.iter().filter(|on| on.state != State::Unrouted).map(describe).collect();
    if wanted.is_empty() { State::Unrouted.name().to_owned() } else { wanted.join(" ") }
}

pub fn details(details: &Details, format: Format) -> Result<()> {
    if format.json {
        return output::json(details);
    }
    let fields = serde_json::to_value(details)?;
    for (name, value) in fields.as_object().into_iter().flatten() {
        match (name.as_str(), value) {
            ("state", _) => output::line(format!("{name:<12} {}", states(&details.routes)))?,
            ("version" | "routes" | "history" | "variants" | "variants_dropped", _) => {}
            (_, Value::String(text)) => output::line(format!("{name:<12} {text}"))?,
            (_, other) => output::line(format!("{name:<12} {other}"))?,
        }
    }
    output::line("")?;
    let step = |Step { at, state, route, replay_id, attempts, last_error, .. }: &Step| {
        let [route, replay_id, last_error] = [route, replay_id, last_error].map(|text| or_dash(text.as_ref()));
        [output::time(*at), state.name().to_owned(), route, replay_id, or_dash(*attempts), last_error]
    };
    format.rows(&details.history, ["AT", "STATE", "ROUTE", "REPLAY", "TRIES", "LAST ERROR"], step, "")?;
    tries(details, format)?;
    if details.variants.is_empty() {
        return Ok(());
    }

    output::line("")?;
    let variant = |one: &Variant| [or_dash(one.variant), output::time(one.received_at), one.body_bytes.to_string()];
    format.rows(&details.variants, ["VARIANT", "RECEIVED", "BYTES"], variant, "")?;
    output::line(
        "A variant is other content under this id. With --variant N, `events body` prints it and `replay` runs it.",
    )?;
    if details.variants_dropped > 0 {
        output::line(format!("{} more came, and there was no room to keep them.", details.variants_dropped))?;
    }
    Ok(())
}

fn tries(details: &Details, format: Format) -> Result<()> {
    let mut all: Vec<_> =
        details.history.iter().flat_map(|step| step.tries.iter().map(move |one| (step, one))).collect();
    if all.is_empty() {
        return Ok(());
    }
    all.sort_by_key(|(_, one)| one.at);
    let cells = |(step, one): &(&Step, &Try)| {
        let [route, error, reply] = [&step.route, &one.error, &one.reply].map(|text| or_dash(text.as_ref()));
        [output::time(one.at), route, or_dash(one.duration_ms), or_dash(one.status), error, reply]
    };
    output::line("")?;
    format.rows(&all, ["TRY AT", "ROUTE", "MS", "STATUS", "ERROR", "REPLY"], cells, "")?;
    for on in &details.routes {
        if let Some(at) = on.next_try_at {
            output::line(format!("The next try on {} is at about {}.", on.route, output::time(at)))?;
        }
    }
    Ok(())
}
