//! The command line: parsing, and nothing else.

mod bulk;
mod check;
mod events;
mod explain;
mod functions;
mod input;
mod lambda_event;
mod new;
mod output;
mod parameter;
mod query;
mod redrive;
mod rejected;
mod replay;
mod secrets;
mod send;
mod stack;
mod status;

use std::io::ErrorKind;
use std::process::ExitCode;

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
struct Cli {
    #[command(flatten)]
    target: stack::Target,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Send(send::Send),
    Sign(send::Sign),
    Status(status::Status),
    /// Find and read stored events
    #[command(subcommand)]
    Events(events::Command),
    Replay(replay::Replay),
    Redrive(redrive::Redrive),
    /// Add, list and remove signing secrets
    #[command(subcommand)]
    Secrets(secrets::Command),
    /// List and recover refused requests
    #[command(subcommand)]
    Rejected(rejected::Command),
    Explain(explain::Explain),
    Check(check::Check),
    New(new::New),
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  source <(hookctl completions bash)")]
    Completions {
        shell: clap_complete::Shell,
    },
}

/// Whether a command that ran to its end has good news.
pub type Verdict = Result<bool>;

#[tokio::main]
async fn main() -> ExitCode {
    match run(Cli::parse()).await {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        // As in `hookctl events list | head`.
        Err(error) if error.downcast_ref::<std::io::Error>().is_some_and(|io| io.kind() == ErrorKind::BrokenPipe) => {
            ExitCode::SUCCESS
        }
        Err(error) => {
            output::note(format!("error: {error:#}"));
            ExitCode::from(2)
        }
    }
}

async fn run(Cli { target, command }: Cli) -> Verdict {
    match command {
        Command::Send(command) => command.run(&target).await,
        Command::Sign(command) => command.run(&target).await,
        Command::Status(command) => command.run(&target.open().await?).await,
        Command::Events(command) => command.run(&target.open().await?).await,
        Command::Replay(command) => command.run(&target.open().await?).await,
        Command::Redrive(command) => command.run(&target.open().await?).await,
        Command::Secrets(command) => command.run(&target.open().await?).await,
        Command::Rejected(command) => command.run(&target.open().await?).await,
        Command::Explain(command) => command.run(&target).await,
        Command::Check(command) => command.run(&target).await,
        Command::New(command) => command.run(),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "hookctl", &mut script);
            output::bytes(&script).map(|()| true)
        }
    }
}
