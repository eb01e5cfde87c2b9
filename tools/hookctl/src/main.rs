//! The command line. It parses, asks and prints; the library does the rest.

mod cli;

use std::process::ExitCode;

use clap::Parser;

#[tokio::main]
async fn main() -> ExitCode {
    match cli::Cli::parse().run().await {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            cli::output::note(format!("error: {error:#}"));
            ExitCode::from(2)
        }
    }
}
