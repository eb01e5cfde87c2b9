//! Moves dead letters back to their route's queue.

use std::collections::HashSet;

use anyhow::{Result, anyhow, bail};
use aws_sdk_sqs::types::MessageSystemAttributeName::SentTimestamp;
use aws_sdk_sqs::types::{DeleteMessageBatchRequestEntry, Message as Letter};
use futures_util::future::{join_all, try_join_all};
use inbox::{Change, Choice, Claim, Delivery, Message, route_id};
use jiff::Timestamp;
use platform::Error;

use crate::bulk::Run;
use crate::stack::{Endpoint, Stack};
use crate::status;

/// An endpoint's dead letters. Nothing has changed yet.
pub struct DeadLetters {
    endpoint: Endpoint,
    /// Each route's name, and its share of `waiting`.
    routes: Vec<(String, usize)>,
    /// About how many can be moved now.
    pub waiting: usize,
    /// About how many were read a moment ago, and cannot.
    pub hidden: usize,
}

/// What is to become of a letter.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Fate {
    MoveBack,
    /// Its delivery has been finished since, or the route turns out not to want it.
    Drop,
}

impl DeadLetters {
    /// Those of all its routes, or only of the named one.
    pub async fn count(stack: &Stack, endpoint: Endpoint, only: Option<&str>) -> Result<Self> {
        let names = endpoint.route_names(only)?;
        let depths = names.iter().map(|name| status::depth(stack, stack.queues.dead(&route_id(&endpoint.name, name))));
        let depths = try_join_all(depths).await?;
        Ok(Self {
            routes: names.iter().zip(&depths).map(|(&name, depth)| (name.to_owned(), depth.waiting)).collect(),
            waiting: depths.iter().map(|depth| depth.waiting).sum(),
            hidden: depths.iter().map(|depth| depth.in_flight).sum(),
            endpoint,
        })
    }

    /// Moves those that were counted. Any that arrive meanwhile stay: they are what the handler has just refused again.
    pub async fn move_back(&self, stack: &Stack, run: &mut Run<'_>) -> Result<()> {
        for (route, count) in &self.routes {
            self.move_route(stack, route, run.totals().tried() + count, run).await?;
        }
        Ok(())
    }

    /// Stops once the run has tried `goal` letters in all.
    async fn move_route(&self, stack: &Stack, route: &str, goal: usize, run: &mut Run<'_>) -> Result<()> {
        let from = stack.queues.dead(&route_id(&self.endpoint.name, route));
        let (started, mut seen) = (Timestamp::now().as_millisecond(), HashSet::new());
        let is_new = |letter: &Letter| {
            let sent = letter.attributes().and_then(|all| all.get(&SentTimestamp)?.parse::<i64>().ok());
            sent.is_some_and(|sent| sent > started)
        };
        while run.totals().tried() < goal && run.may_continue().await {
            let most = run.step_size(10).min(goal - run.totals().tried());
            let receive = stack.inbox.aws.sqs().receive_message().queue_url(&from).max_number_of_messages(most as i32);
            let receive =
                receive.wait_time_seconds(2).visibility_timeout(60).message_system_attribute_names(SentTimestamp);
            let received = receive.send().await.map_err(|error| Error::aws("SQS ReceiveMessage", error))?.messages;
            let mut letters = received.unwrap_or_default();
            letters.retain(|letter| seen.insert(letter.message_id.clone()));
            if letters.is_empty() {
                break;
            }
            letters.retain(|letter| !is_new(letter));
            for result in self.move_some(stack, route, &letters).await? {
                match result {
                    Ok(Fate::Drop) => run.leave_out(),
                    moved => run.record("a dead letter", moved.map(drop)),
                }
            }
        }
        Ok(())
    }

    /// Deletes only what the other queue has accepted, so a crash repeats a message instead of losing it.
    async fn move_some(&self, stack: &Stack, route: &str, letters: &[Letter]) -> Result<Vec<Result<Fate>>> {
        let id = route_id(&self.endpoint.name, route);
        let texts: Vec<_> = letters.iter().map(|letter| letter.body().unwrap_or_default()).collect();
        let mut results = join_all(texts.iter().map(|text| self.reopen(stack, route, text))).await;

        let to_move: Vec<_> =
            (0..letters.len()).filter(|&index| matches!(results[index], Ok(Fate::MoveBack))).collect();
        let to_send: Vec<_> = to_move.iter().map(|&index| texts[index].to_owned()).collect();
        for (index, sent) in to_move.into_iter().zip(stack.inbox.resend(&stack.queues.main(&id), &to_send).await) {
            if let Err(error) = sent {
                results[index] = Err(error.into());
            }
        }

        let entry = |index: usize| {
            let entry = DeleteMessageBatchRequestEntry::builder().id(index.to_string());
            entry.set_receipt_handle(letters[index].receipt_handle.clone()).build()
        };
        let entries = (0..letters.len()).filter(|&index| results[index].is_ok()).map(entry);
        let entries = entries.collect::<Result<Vec<_>, _>>()?;
        if !entries.is_empty() {
            let delete = stack.inbox.aws.sqs().delete_message_batch().queue_url(stack.queues.dead(&id));
            let reply = delete.set_entries(Some(entries)).send().await;
            for kept in reply.map_err(|error| Error::aws("SQS DeleteMessageBatch", error))?.failed {
                results[kept.id.parse::<usize>()?] =
                    Err(anyhow!("it is dealt with, but was not deleted: {}", kept.code));
            }
        }
        Ok(results)
    }

    /// Decides on one letter, and records that in its claim.
    async fn reopen(&self, stack: &Stack, route: &str, text: &str) -> Result<Fate> {
        // The consumer may be of a later release than this hookctl.
        let Ok(mut message) = Message::decode(text) else { return Ok(Fate::MoveBack) };
        route.clone_into(&mut message.metadata.route);
        let delivery = Delivery::of(&message);
        if is_settled(&message, &stack.inbox.claims_on(&message.endpoint, route, &message.id).await?) {
            return Ok(Fate::Drop);
        }
        if message.metadata.dead_letter.take().is_some_and(|letter| letter.by_filter) {
            match self.endpoint.routes.choose(&stack.inbox, &message, Some(&[route.to_owned()])).await.pop() {
                Some((_, Choice::Wanted)) => {}
                Some((_, Choice::FilterFailed(cause))) => bail!("{} stays, since {cause}", message.id),
                Some((_, Choice::Undecided(error))) => return Err(error.into()),
                None => {
                    stack.inbox.note(&delivery, Change::NotWanted, None).await?;
                    return Ok(Fate::Drop);
                }
            }
        }
        stack.inbox.note(&delivery, Change::Redriven, None).await?;
        Ok(Fate::MoveBack)
    }
}

/// Whether this delivery is finished, or another of the same event has succeeded since it died.
fn is_settled(letter: &Message, claims: &[(Option<String>, Claim)]) -> bool {
    let Some((_, own)) = claims.iter().find(|(replay_id, _)| *replay_id == letter.replay_id) else { return false };
    let settles = |other: &Claim| other.state.is_finished() && other.at > own.at && !other.of_variant;
    own.state.is_finished() || (letter.variant.is_none() && claims.iter().any(|(_, other)| settles(other)))
}
