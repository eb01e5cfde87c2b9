//! What Lambda says of a stack's functions: which have no code yet, and which triggers are off.

use std::collections::BTreeSet;

use anyhow::Result;
use futures_util::future::try_join_all;
use platform::Error;

use crate::stack::{Endpoint, RELAY, SWEEPER, Stack};

#[derive(Default)]
pub struct Functions {
    without_code: BTreeSet<String>,
    /// The ARNs of queues and streams whose trigger is off.
    unread: Vec<String>,
}

impl Functions {
    /// Finds nothing wrong with a stack that Terraform did not make, such as the local one.
    pub async fn of(stack: &Stack, endpoints: &[Endpoint]) -> Result<Self> {
        let Some(placeholder) = &stack.placeholder_sha256 else { return Ok(Self::default()) };
        let lambda = aws_sdk_lambda::Client::new(&stack.config);
        let full_name = |name| format!("{}-{name}", stack.name);

        let all: BTreeSet<_> = endpoints.iter().flat_map(used_by).collect();
        let without_code = all.into_iter().map(async |name| {
            let found = lambda.get_function().function_name(full_name(name)).send().await;
            let found = found.map_err(|error| Error::aws("Lambda GetFunction", error))?.configuration;
            Ok((found.and_then(|found| found.code_sha256).as_ref() == Some(placeholder)).then(|| name.to_owned()))
        });

        let triggered: BTreeSet<_> = endpoints.iter().flat_map(Endpoint::consumers).chain([RELAY]).collect();
        let triggers = triggered.into_iter().map(async |name| {
            let pages = lambda.list_event_source_mappings().function_name(full_name(name)).into_paginator();
            let found = pages.items().send().try_collect().await;
            found.map_err(|error| Error::aws("Lambda ListEventSourceMappings", error))
        });

        let (without_code, triggers) = tokio::try_join!(try_join_all(without_code), try_join_all(triggers))?;
        let off = triggers.into_iter().flatten().filter(|trigger| trigger.state() == Some("Disabled"));
        Ok(Self {
            without_code: without_code.into_iter().flatten().collect(),
            unread: off.filter_map(|trigger| trigger.event_source_arn).collect(),
        })
    }

    /// What stands between this endpoint's senders and its consumer, and how to mend it.
    pub fn problems(&self, stack: &Stack, endpoint: &Endpoint) -> Vec<String> {
        let mut problems = Vec::new();
        if used_by(endpoint).any(|name| self.without_code.contains(name)) {
            problems.push(format!("a function that it needs has no code yet. Run `make deploy STACK={}`", stack.name));
        }
        if self.unread.iter().any(|arn| arn.contains("/stream/")) {
            problems.push("the trigger on the table's stream is off. Apply the Terraform to turn it on".to_owned());
        }
        if self.is_unread(stack, &format!("{}-spill", endpoint.name)) {
            problems.push("the trigger on its spill queue is off. Apply the Terraform to turn it on".to_owned());
        }
        problems
    }

    /// Whether the trigger is off on the queue whose name ends so.
    pub fn is_unread(&self, stack: &Stack, queue: &str) -> bool {
        self.unread.iter().any(|arn| arn.ends_with(&format!(":{}-{queue}", stack.name)))
    }
}

fn used_by(endpoint: &Endpoint) -> impl Iterator<Item = &str> {
    [&endpoint.name, RELAY, SWEEPER].into_iter().chain(endpoint.consumers())
}
