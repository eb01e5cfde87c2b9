//! One JSON object a line on standard output. With metrics, the same line is in CloudWatch's embedded format.

use std::fmt::{Display, Write as _};
use std::io::Write as _;
use std::process::ExitCode;
use std::sync::LazyLock;
use std::time::Duration;

use serde::Serialize;

use crate::{Message, env};

static NAMESPACE: LazyLock<Option<String>> =
    LazyLock::new(|| env::text("WEBHOOK_STACK").map(|stack| json(&format!("lambda-webhooks/{stack}"))));

#[must_use]
pub struct Line {
    members: String,
    metrics: Vec<String>,
    has_endpoint: bool,
}

impl Line {
    pub fn new(outcome: &str) -> Self {
        Self { members: format!("\"outcome\":{}", json(&outcome)), metrics: Vec::new(), has_endpoint: false }
    }

    /// Adds a field, unless it is null. Never pass a body, a secret or a signature.
    pub fn with(mut self, name: &'static str, value: impl Serialize) -> Self {
        let value = json(&value);
        if value != "null" {
            self.members.extend([",\"", name, "\":", &value]);
        }
        self
    }

    /// Also becomes the dimension of this line's metrics.
    pub fn endpoint(self, endpoint: &str) -> Self {
        Self { has_endpoint: true, ..self.with("endpoint", endpoint) }
    }

    pub fn event(self, message: &Message) -> Self {
        self.endpoint(&message.endpoint)
            .with("event_id", &message.id)
            .with("type", &message.kind)
            .with("replay_id", &message.replay_id)
    }

    pub fn cause(self, cause: impl Display) -> Self {
        self.with("cause", cause.to_string())
    }

    pub fn took(self, duration: Duration) -> Self {
        self.with("duration_ms", duration.as_micros() as f64 / 1000.0)
    }

    pub fn metric(mut self, name: &'static str, value: impl Serialize) -> Self {
        if NAMESPACE.is_none() {
            return self;
        }
        self.metrics.push(format!(r#"{{"Name":"{name}"}}"#));
        self.with(name, value)
    }

    pub fn print(self) {
        let mut line = format!("{{{}", self.members);
        if let Some(namespace) = NAMESPACE.as_ref().filter(|_| !self.metrics.is_empty()) {
            let (now, metrics) = (jiff::Timestamp::now().as_millisecond(), self.metrics.join(","));
            let dimension = if self.has_endpoint { r#""endpoint""# } else { "" };
            let directive =
                format!(r#"{{"Namespace":{namespace},"Dimensions":[[{dimension}]],"Metrics":[{metrics}]}}"#);
            let _ = write!(line, r#","_aws":{{"Timestamp":{now},"CloudWatchMetrics":[{directive}]}}"#);
        }
        line.push_str("}\n");
        // A log that cannot be written must not cost an event.
        let _ = std::io::stdout().write_all(line.as_bytes());
    }
}

/// A function's exit status, with the reason logged if it could not run.
pub fn exit(result: Result<(), impl Display>) -> ExitCode {
    result.map_err(|error| Line::new("stopped").cause(error).print()).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn json(value: &impl Serialize) -> String {
    ascii(crate::message::encode(value))
}

/// Escapes all of a JSON text that is not printable ASCII or layout, so that no terminal acts on a sender's text.
pub fn ascii(json: String) -> String {
    if json.bytes().all(|byte| byte < 0x7f) {
        return json;
    }
    let unit = |unit: u16| {
        u8::try_from(unit)
            .ok()
            .filter(|&byte| byte < 0x7f)
            .map_or_else(|| format!("\\u{unit:04x}"), |byte| char::from(byte).into())
    };
    json.encode_utf16().map(unit).collect()
}
