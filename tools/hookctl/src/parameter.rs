//! Changes a parameter that holds secrets.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use aws_sdk_ssm::types::{ParameterStringFilter, ParameterType};
use inbox::Lease;
use jiff::Timestamp;
use platform::Error;
use platform::retry::pause;
use tokio::time::{Instant, timeout};

use crate::stack::Stack;

const CHANGE_WITHIN: Duration = Duration::from_secs(20);
/// The rest is for clocks that differ.
const LOCK_LASTS: Duration = Duration::from_secs(40);

/// Reads the parameter afresh, and writes what `edit` makes of its text. If that is blank, the parameter is deleted.
///
/// SSM has no conditional write, so a lock in the table keeps two changes from undoing each other.
pub async fn change(stack: &Stack, name: &str, edit: impl FnOnce(&str) -> String) -> Result<()> {
    let give_up = Instant::now() + LOCK_LASTS + CHANGE_WITHIN;
    let lease = loop {
        let lease = Lease::new(Timestamp::now() + LOCK_LASTS);
        if stack.inbox.lock(name, &lease).await? {
            break lease;
        }
        ensure!(Instant::now() < give_up, "someone else is changing these secrets; try again");
        pause(4).await;
    };
    let changed = timeout(CHANGE_WITHIN, read_and_write(stack, name, edit)).await;
    let changed =
        changed.context("SSM did not answer in time; `hookctl secrets list` shows whether it made the change")?;
    // If this fails, the lock runs out by itself.
    let _ = stack.inbox.unlock(name, &lease).await;
    changed
}

async fn read_and_write(stack: &Stack, name: &str, edit: impl FnOnce(&str) -> String) -> Result<()> {
    let ssm = stack.inbox.aws.ssm();
    // An overwrite that names no key goes back to AWS's own.
    let by_name = ParameterStringFilter::builder().key("Name").option("Equals").values(name).build()?;
    let pages = ssm.describe_parameters().parameter_filters(by_name).into_paginator().send().try_collect().await;
    let pages = pages.map_err(|error| Error::aws("SSM DescribeParameters", error))?;
    let key = pages.iter().flat_map(|page| page.parameters()).find_map(|found| found.key_id.clone());

    let (text, version) = stack.inbox.aws.parameter_and_version(name).await?.unwrap_or_default();
    let text = edit(&text).trim().to_owned();
    if text.is_empty() {
        ssm.delete_parameter().name(name).send().await.map_err(|error| Error::aws("SSM DeleteParameter", error))?;
        return Ok(());
    }
    ensure!(text.len() <= 4096, "a parameter holds 4 KB of secrets; remove an old one first");
    let put = ssm.put_parameter().set_key_id(key).name(name).value(text).r#type(ParameterType::SecureString);
    let written = put.overwrite(true).send().await.map_err(|error| Error::aws("SSM PutParameter", error))?;
    // The console takes no lock, and a collision with it can only be seen afterwards.
    ensure!(
        written.version == version + 1,
        "this change was made, but it may have undone another that was made at the same moment; check `hookctl secrets list`, and make that one again"
    );
    Ok(())
}
