//! Changes a parameter that holds secrets, one a line.

use anyhow::{Result, ensure};
use aws_sdk_ssm::types::{ParameterStringFilter, ParameterType};
use inbox::Error;
use verify::Secret;

use crate::stack::Stack;

/// Reads the parameter afresh, and writes it back as `edit` leaves it. With no secret left, it is deleted.
pub async fn change(stack: &Stack, name: &str, edit: impl FnOnce(&mut Vec<Secret>)) -> Result<()> {
    let ssm = stack.inbox.aws.ssm();
    // An overwrite that names no key goes back to AWS's own.
    let by_name = ParameterStringFilter::builder().key("Name").option("Equals").values(name).build()?;
    let pages = ssm.describe_parameters().parameter_filters(by_name).into_paginator().send().try_collect().await;
    let pages = pages.map_err(|error| Error::aws("SSM DescribeParameters", error))?;
    let key = pages.iter().flat_map(|page| page.parameters()).find_map(|found| found.key_id.clone());

    let (text, version) = stack.inbox.aws.parameter_and_version(name).await?.unwrap_or_default();
    let mut secrets = Secret::each_line(&text).collect();
    edit(&mut secrets);
    if secrets.is_empty() {
        ssm.delete_parameter().name(name).send().await.map_err(|error| Error::aws("SSM DeleteParameter", error))?;
        return Ok(());
    }
    let text = secrets.iter().map(Secret::expose).collect::<Vec<_>>().join("\n");
    ensure!(text.len() <= 4096, "an endpoint's secrets must fit in 4 KB; remove an old one first");
    let put = ssm.put_parameter().set_key_id(key).name(name).value(text).r#type(ParameterType::SecureString);
    let written = put.overwrite(true).send().await.map_err(|error| Error::aws("SSM PutParameter", error))?;
    // SSM has no conditional write, so a collision can only be seen afterwards.
    ensure!(
        written.version == version + 1,
        "this change was made, but it may have undone another that was made at the same moment; check `hookctl secrets list`, and make that one again"
    );
    Ok(())
}
