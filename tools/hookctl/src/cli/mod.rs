//! The commands. Each module has one command's arguments, and prints what its operation returns.

mod arguments;
mod backfill;
mod bulk;
mod check;
mod config;
mod erase;
mod events;
mod explain;
mod follow;
mod hints;
mod new;
pub mod output;
mod pause;
mod redrive;
mod rejected;
mod replay;
mod secrets;
mod send;
mod show;
mod status;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

const EXAMPLES: &str = "\
Examples:
  hookctl --local send bird                 sign a sample and post it to `make dev`
  hookctl --stack prod status               what is wrong, and what to do
  hookctl events list --state failed        events whose handler is failing
  hookctl explain stripe                    why the last rejected request did not match

Exit status: 0 for success, 1 if the answer is no (a refused delivery, a failed check), 2 for an error.";

/// Send, find, replay and explain webhooks.
#[derive(Parser)]
#[command(version, after_help = EXAMPLES)]
pub struct Cli {
    #[command(flatten)]
    target: arguments::Target,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Send(send::Send),
    Sign(send::Sign),
    Status(status::Status),
    /// Find, read, follow and erase stored events
    #[command(subcommand)]
    Events(events::Command),
    Listen(follow::Listen),
    Backfill(backfill::Command),
    Replay(replay::Command),
    Redrive(redrive::Command),
    /// Stop a route's consumer. Its events wait in their queue, and use no tries
    #[command(after_help = "Example:\n  hookctl pause stripe --route billing")]
    Pause(pause::Routes),
    /// Start a paused route's consumer again
    #[command(after_help = "Example:\n  hookctl resume stripe --route billing")]
    Resume(pause::Routes),
    /// Add, list and remove secrets
    #[command(subcommand)]
    Secrets(secrets::Command),
    /// List and recover refused requests
    #[command(subcommand)]
    Rejected(rejected::Command),
    Explain(explain::Explain),
    Check(check::Check),
    Config(config::Config),
    New(new::New),
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  source <(hookctl completions bash)")]
    Completions {
        shell: clap_complete::Shell,
    },
}

/// Whether a command that ran to its end has good news.
pub type Verdict = Result<bool>;

impl Cli {
    pub async fn run(self) -> Verdict {
        let target = &self.target;
        hints::remember(target.choices());
        let stack = async |only_reads| if only_reads { target.open().await } else { target.open_to_change().await };
        match self.command {
            Command::Send(command) => command.run(target).await,
            Command::Sign(command) => command.run(target).await,
            Command::Status(command) => command.run(&target.open().await?).await,
            Command::Events(command) => {
                let stack = stack(command.only_reads()).await?;
                command.run(&stack).await
            }
            Command::Listen(command) => command.run(&target.open().await?).await,
            Command::Backfill(command) => command.run(&target.open_to_change().await?).await,
            Command::Replay(command) => command.run(&target.open_to_change().await?).await,
            Command::Redrive(command) => command.run(&target.open_to_change().await?).await,
            Command::Pause(routes) => routes.pause(&target.open_to_change().await?).await,
            Command::Resume(routes) => routes.resume(&target.open_to_change().await?).await,
            Command::Secrets(command) => {
                let stack = stack(command.only_reads()).await?;
                command.run(&stack).await
            }
            Command::Rejected(command) => {
                let stack = stack(command.only_reads()).await?;
                command.run(&stack).await
            }
            Command::Explain(command) => command.run(target).await,
            Command::Check(command) => command.run(target).await,
            Command::Config(command) => command.run(target),
            Command::New(command) => command.run(),
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "hookctl", &mut script);
                output::bytes(&script).map(|()| true)
            }
        }
    }
}
