//! A consumer that misbehaves as each event's body asks. The end-to-end tests run it.

use std::time::Duration;

use consumer::{Event, Failure, Line};
use serde::Deserialize;

#[derive(Deserialize)]
struct Drill {
    #[serde(default)]
    ordered: bool,
    #[serde(default)]
    sleep_ms: u64,
    then: Option<String>,
    /// The name of a secret of its own, whose length it logs.
    secret: Option<String>,
}

async fn handle(event: Event) -> Result<(), Failure> {
    let drill: Drill = event.json()?;
    if drill.ordered && !event.is_newest().await? {
        return Ok(());
    }
    Line::new("drill_began").event(&event).print();
    tokio::time::sleep(Duration::from_millis(drill.sleep_ms)).await;
    Line::new("drill_ended").event(&event).print();
    if let Some(name) = &drill.secret {
        let length = event.own_secret(name).await?.len();
        tracing::debug!("not shown by default");
        tracing::info_span!("inner", step = 1).in_scope(|| tracing::warn!(length, event_id = "its own", "read {name}"));
    }
    match drill.then.as_deref() {
        Some("fail") => Err("the database is down".into()),
        Some("give_up") => Err(Failure::never_retry("no such customer")),
        Some("panic") => panic!("index out of range"),
        Some("abort") => std::process::abort(),
        Some("hang") => std::future::pending().await,
        Some("block") => loop {
            std::thread::park();
        },
        _ => Ok(()),
    }
}

fn main() -> std::process::ExitCode {
    consumer::run(handle)
}
