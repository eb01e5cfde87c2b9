//! Pausing a route switches its trigger off. Its events wait in the queue, where they use no tries.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use aws_sdk_sqs::types::QueueAttributeName::QueueArn;
use aws_sdk_ssm::types::ParameterType;
use inbox::route_id;
use jiff::Timestamp;
use platform::Error;

use crate::stack::{Endpoint, Stack};

/// When each of the endpoint's paused routes was paused. The trigger cannot say that, so a parameter does.
pub async fn paused(stack: &Stack, endpoint: &Endpoint) -> Result<BTreeMap<String, Timestamp>> {
    let found = stack.parameters_under(&stack.parameter("paused", &endpoint.name)).await?;
    Ok(found.into_iter().map(|(route, since)| (route, since.parse().unwrap_or_default())).collect())
}

/// The named route, or else all of the endpoint's that have a consumer.
pub fn routes<'a>(endpoint: &'a Endpoint, only: Option<&str>) -> Result<Vec<&'a str>> {
    let names = endpoint.consumed_routes(only)?;
    ensure!(!names.is_empty(), "no consumer of this stack reads that queue; stop or start your own reader instead");
    Ok(names)
}

/// Says since when the route is paused, which is earlier if it was paused already.
pub async fn pause(stack: &Stack, endpoint: &Endpoint, route: &str) -> Result<Timestamp> {
    let was_on = switch_trigger(stack, endpoint, route, false).await?;
    if !was_on && let Some(since) = paused(stack, endpoint).await?.remove(route) {
        return Ok(since);
    }
    let now = Timestamp::now();
    let put = stack.inbox.aws.ssm().put_parameter().name(parameter(stack, endpoint, route)).value(now.to_string());
    let written = put.r#type(ParameterType::String).overwrite(true).send().await;
    written.map_err(|error| Error::aws("SSM PutParameter", error))?;
    Ok(now)
}

/// Says since when the route was paused, if it was.
pub async fn resume(stack: &Stack, endpoint: &Endpoint, route: &str) -> Result<Option<Timestamp>> {
    switch_trigger(stack, endpoint, route, true).await?;
    let since = paused(stack, endpoint).await?.remove(route);
    if since.is_some() {
        let delete = stack.inbox.aws.ssm().delete_parameter().name(parameter(stack, endpoint, route));
        delete.send().await.map_err(|error| Error::aws("SSM DeleteParameter", error))?;
    }
    Ok(since)
}

fn parameter(stack: &Stack, endpoint: &Endpoint, route: &str) -> String {
    stack.parameter("paused", &format!("{}/{route}", endpoint.name))
}

/// Says whether it was on before.
async fn switch_trigger(stack: &Stack, endpoint: &Endpoint, route: &str, is_on: bool) -> Result<bool> {
    let queue_url = stack.queues.main(&route_id(&endpoint.name, route));
    let get = stack.inbox.aws.sqs().get_queue_attributes().queue_url(queue_url).attribute_names(QueueArn);
    let attributes = get.send().await.map_err(|error| Error::aws("SQS GetQueueAttributes", error))?.attributes;
    let queue_arn = attributes.and_then(|mut all| all.remove(&QueueArn)).context("SQS did not name the queue")?;

    let lambda = aws_sdk_lambda::Client::new(&stack.config);
    let function = format!("{}-{}", stack.name, endpoint.route(route)?.settings.consumer);
    let list = lambda.list_event_source_mappings().function_name(function).event_source_arn(queue_arn);
    let triggers = list.send().await.map_err(|error| Error::aws("Lambda ListEventSourceMappings", error))?;
    let trigger =
        triggers.event_source_mappings().first().context("the route has no trigger; apply Terraform again")?;
    let was_on = !matches!(trigger.state(), Some("Disabled" | "Disabling"));
    if was_on != is_on {
        let update = lambda.update_event_source_mapping().set_uuid(trigger.uuid.clone()).enabled(is_on);
        update.send().await.map_err(|error| Error::aws("Lambda UpdateEventSourceMapping", error))?;
    }
    Ok(was_on)
}
