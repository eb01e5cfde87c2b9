//! What a replay and a redrive share: reading events from the table, and sending them to routes again.

use anyhow::{Result, anyhow};
use futures_util::future::try_join_all;
use inbox::{Change, Choice, Delivery, Enqueued, Mark, Message, OnRoute, Read, Routed, State};
use platform::Error;

use crate::bulk::Run;
use crate::stack::{Endpoint, Stack};

/// An event, and the routes that it is meant for.
pub(crate) struct Planned {
    pub id: String,
    pub routes: Vec<String>,
}

/// An event from the table, with where it stands now on each of those routes.
#[derive(Clone)]
pub(crate) struct Fetched {
    pub message: Message,
    pub routes: Vec<OnRoute>,
}

/// The events that can be read, in the order of `planned`. The others are recorded as failures.
pub(crate) async fn fetch(
    stack: &Stack,
    endpoint: &Endpoint,
    planned: &[Planned],
    run: &mut Run<'_>,
) -> Result<Vec<Fetched>> {
    let (name, all_routes) = (&endpoint.name, endpoint.routes.names());
    let ids: Vec<_> = planned.iter().map(|event| event.id.as_str()).collect();
    let (mut found, states) = tokio::try_join!(
        stack.inbox.events(name, &ids, Read::Consistent),
        stack.inbox.states(name, &all_routes, &ids)
    )?;
    let mut fetched = Vec::new();
    for (event, mut routes) in planned.iter().zip(states) {
        routes.retain(|on| event.routes.contains(&on.route));
        match found.remove(&event.id) {
            Some(Ok(stored)) if stored.erased_at.is_some() => run.leave_out(),
            Some(Ok(stored)) => fetched.push(Fetched { message: stored.message, routes }),
            Some(Err(error)) => run.record(&event.id, Err(error.into())),
            None => {
                let missing = anyhow!("no such event; `hookctl events list {name}` shows those that are kept");
                run.record(&event.id, Err(missing));
            }
        }
    }
    Ok(fetched)
}

/// Sends events as their first deliveries, with no replay id. A consumer leaves out one that it has finished meanwhile.
pub(crate) async fn send_as_first(stack: &Stack, endpoint: &Endpoint, events: Vec<Fetched>) -> Result<Vec<Enqueued>> {
    let ids: Vec<_> = events.iter().map(|event| event.message.id.as_str()).collect();
    let marks = stack.inbox.marks(&endpoint.name, &ids, None, Read::Consistent).await?;
    // An event with no mark has been sent nowhere, so the sweeper still owes it to the routes that are not asked here.
    let unmarked = Mark { owed: endpoint.routes.by_name.keys().cloned().collect(), ..Mark::default() };
    let routed = events.into_iter().map(async |Fetched { message, routes }| -> Result<_> {
        let mut choices = Vec::new();
        let names: Vec<_> = routes.iter().map(|on| on.route.clone()).collect();
        let mut chosen = endpoint.routes.choose(&stack.inbox, &message, Some(&names)).await;
        for on in routes {
            let choice = chosen.extract_if(.., |(route, _)| *route == on.route).next().map(|(_, choice)| choice);
            choices.extend(reopen(stack, &message, &on, choice).await?.map(|choice| (on.route, choice)));
        }
        let others = marks.get(&message.id).unwrap_or(&unmarked).clone().without(&names);
        Ok(Routed { message, choices, others })
    });
    let results = stack.inbox.enqueue(&stack.queues, &try_join_all(routed).await?).await;
    // A claim that says `unrouted` would otherwise hide the new mark.
    let sent = results.iter().flat_map(|result| result.queued.iter().map(|route| (route, &result.event.id)));
    let notes = sent.map(async |(route, id)| {
        stack.inbox.note(&Delivery::first(&endpoint.name, route, id), Change::Sent, None).await
    });
    try_join_all(notes).await?;
    Ok(results)
}

/// Brings a delivery's claim into line with what its route says now, and gives what is to be sent.
async fn reopen(stack: &Stack, event: &Message, on: &OnRoute, choice: Option<Choice>) -> Result<Option<Choice>> {
    let delivery = Delivery::first(&event.endpoint, &on.route, &event.id);
    match choice {
        Some(Choice::Wanted) if on.state.after(Change::Redriven).is_some() => {
            stack.inbox.note(&delivery, Change::Redriven, None).await?;
        }
        None if on.state != State::Unrouted => stack.inbox.note(&delivery, Change::NotWanted, None).await?,
        // It has a message or a dead letter already, and needs no second one.
        Some(Choice::FilterFailed(cause)) if on.state.after(Change::FilterFailed).is_none() => {
            return Ok(Some(Choice::Undecided(Error::setting("the route", cause))));
        }
        _ => {}
    }
    Ok(choice)
}

/// Counts one event, from the results of sending it once or more.
pub(crate) fn record(run: &mut Run<'_>, id: &str, results: &[&Enqueued]) {
    if let Some((route, error)) = results.iter().flat_map(|result| &result.failed).next() {
        run.record(id, Err(anyhow!("on the route {route}, {error}")));
    } else if let Some(route) = results.iter().flat_map(|result| &result.dead).next() {
        let id_word = shlex::try_quote(id).unwrap_or_default();
        run.record(id, Err(anyhow!("the filter of {route} failed; `hookctl events show {id_word}` has the error")));
    } else if results.iter().all(|result| result.is_unrouted()) {
        run.leave_out();
    } else {
        run.record(id, Ok(()));
    }
}
