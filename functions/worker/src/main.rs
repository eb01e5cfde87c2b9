//! The consumer to edit or copy. Put your own work where it logs an effect.
//!
//! A handler that dies after its side effect runs again, so give that effect `event.id` as its idempotency key.

use consumer::{Event, Failure, Line};
use serde::Deserialize;

fn main() -> std::process::ExitCode {
    consumer::run(handle)
}

async fn handle(event: Event) -> Result<(), Failure> {
    match (event.provider.as_str(), event.kind.as_deref().unwrap_or_default()) {
        ("myaza", "verification.status_updated") => update_status(&event).await,
        ("echonova", "spending.exhausted") => disable_key(&event),
        ("bird", "email.bounced") => {
            Line::new("effect").event(&event).with("action", "suppress the address").print();
            Ok(())
        }
        // Providers add types without notice. Acknowledge them: the table keeps the event for a later replay.
        _ => Ok(()),
    }
}

#[derive(Deserialize)]
struct StatusUpdate {
    /// Not an enum, since a new status must not fail the event.
    status: String,
}

/// Myaza delivers out of order, and `approved` must survive a late `in_review`.
async fn update_status(event: &Event) -> Result<(), Failure> {
    let update: StatusUpdate = event.json()?;
    if event.is_newest().await? {
        Line::new("effect").event(event).with("action", format!("set the status to {}", update.status)).print();
    }
    Ok(())
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spending {
    api_key_id: String,
    credits_used: f64,
    credit_limit: f64,
}

/// Echonova does not sign the type, so the signed body must bear it out.
fn disable_key(event: &Event) -> Result<(), Failure> {
    let spending: Spending = event.json()?;
    if spending.credits_used < spending.credit_limit {
        return Err(Failure::never_retry("the type says that the credits are spent, but the signed body does not"));
    }
    Line::new("effect").event(event).with("action", format!("disable the key {}", spending.api_key_id)).print();
    Ok(())
}
