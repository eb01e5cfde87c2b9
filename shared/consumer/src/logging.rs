//! Turns a handler's `tracing` events into lines of the log, each with the fields that name its webhook event.

use std::collections::BTreeMap;
use std::fmt::Debug;

use inbox::Metadata;
use platform::lambda::Fatal;
use platform::log::Line;
use platform::{Error, env};
use serde_json::Value;
use tracing::field::{Field, Visit};
use tracing::instrument::WithSubscriber;
use tracing::span::{Attributes, Id, Record};
use tracing::{Dispatch, Level, Span, Subscriber};
use tracing_subscriber::Layer;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, SubscriberExt};
use tracing_subscriber::registry::LookupSpan;

/// Below `info`, these libraries log whole requests, bodies and secrets included.
const NEVER_VERBOSE: [&str; 4] = ["aws_", "hyper", "lambda_runtime", "rustls"];

/// Logs what `set_up` traces, and everything after it. If it installs a subscriber of its own, that one stays.
pub(crate) async fn start_around<T>(set_up: impl Future<Output = Result<T, Fatal>>) -> Result<T, Fatal> {
    let dispatch = Dispatch::new(tracing_subscriber::registry().with(ToLines).with(filter()?));
    let made = set_up.with_subscriber(dispatch.clone()).await?;
    let _ = tracing::dispatcher::set_global_default(dispatch);
    Ok(made)
}

/// The span that a handler runs in. Its level is the highest, so that no filter leaves its fields out.
pub(crate) fn span_of(event: &Metadata) -> Span {
    let (endpoint, event_id, kind, replay_id) = (&event.endpoint, &event.id, &event.kind, &event.replay_id);
    tracing::error_span!("event", endpoint, route = event.named_route(), event_id, "type" = kind, replay_id)
}

fn filter() -> Result<Targets, Error> {
    let mut filter = env::optional("RUST_LOG")?.unwrap_or_else(|| Targets::new().with_default(Level::INFO));
    filter.extend(NEVER_VERBOSE.map(|library| (library, Level::WARN)));
    Ok(filter.with_target(module_path!(), Level::ERROR))
}

struct ToLines;

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for ToLines {
    fn on_new_span(&self, attributes: &Attributes, id: &Id, context: Context<S>) {
        let mut fields = Fields::default();
        attributes.record(&mut fields);
        if let Some(span) = context.span(id) {
            span.extensions_mut().insert(fields);
        }
    }

    fn on_record(&self, id: &Id, values: &Record, context: Context<S>) {
        if let Some(span) = context.span(id)
            && let Some(fields) = span.extensions_mut().get_mut::<Fields>()
        {
            values.record(fields);
        }
    }

    fn on_event(&self, event: &tracing::Event, context: Context<S>) {
        let mut fields = Fields::default();
        event.record(&mut fields);
        // From the innermost span out, so that a handler's own field cannot replace the event's id.
        for span in context.event_scope(event).into_iter().flatten() {
            if let Some(Fields(of_span)) = span.extensions().get() {
                fields.0.extend(of_span.clone());
            }
        }
        let mut line = Line::new("log").with("level", event.metadata().level().as_str());
        for (name, value) in fields.0 {
            // The line has these already, and a name that is written twice confuses a log's readers.
            let name = match name {
                "outcome" => "own_outcome",
                "level" => "own_level",
                "request_id" => "own_request_id",
                other => other,
            };
            line = line.with(name, value);
        }
        line.print();
    }
}

#[derive(Default)]
struct Fields(BTreeMap<&'static str, Value>);

impl Visit for Fields {
    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.0.insert(field.name(), format!("{value:?}").into());
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.0.insert(field.name(), value.into());
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.0.insert(field.name(), value.into());
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.0.insert(field.name(), value.into());
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        self.0.insert(field.name(), value.into());
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.0.insert(field.name(), value.into());
    }
}
