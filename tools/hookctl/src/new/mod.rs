//! `new`: writes a provider's directory and sample.

mod layout;

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use self::layout::Layout;
use crate::{Verdict, output};

/// Write a function directory and a sample for an in-house or unlisted sender
#[derive(clap::Args)]
#[command(after_help = "Run it in the checkout. Without --signature-header, it asks for everything.

Examples:
  hookctl new billing --signature-header X-Signature --signature-prefix sha256=
  hookctl new ledger --signature-header Ledger-Signature --signature-prefix v1= \\
      --timestamp-header Ledger-Signature --timestamp-prefix t= --id header:Ledger-Event-Id")]
pub struct New {
    /// Lower-case letters, digits and hyphens
    name: String,
    #[command(flatten)]
    layout: Layout,
}

impl New {
    pub fn run(self) -> Verdict {
        let (name, here) = (&self.name, env::current_dir()?);
        let root = here.ancestors().find(|directory| directory.join("shared/verify").is_dir());
        let root = root.context("run this inside a lambda-webhooks checkout")?;
        check_name(root, name)?;
        let layout = self.layout.completed()?;

        let (function, sample) = (format!("functions/{name}"), format!("events/{name}/example.http"));
        let files = [
            (format!("{function}/src/provider.rs"), layout.provider_source(name)?),
            (format!("{function}/src/main.rs"), include_str!("main.rs.in").replace("NAME", name)),
            (format!("{function}/Cargo.toml"), include_str!("Cargo.toml.in").replace("NAME", name)),
            (sample, layout.sample()?),
        ];
        for (file, text) in &files {
            let path = root.join(file);
            fs::create_dir_all(path.parent().unwrap_or(root))
                .and_then(|()| fs::write(&path, text))
                .with_context(|| format!("cannot write {file}"))?;
            output::line(format!("Wrote {file}"))?;
        }
        // Without rustfmt the files are only less tidy.
        let _ = Command::new("rustfmt").args(["--edition", "2024", &files[1].0]).current_dir(root).output();
        output::note(format!("Start `make dev` again, then try `hookctl --local send {name}`."));
        Ok(true)
    }
}

fn check_name(root: &Path, name: &str) -> Result<()> {
    let is_plain = name.starts_with(|c: char| c.is_ascii_lowercase())
        && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
    ensure!(is_plain, "a name is lower-case letters, digits and hyphens, and starts with a letter");
    ensure!(
        !name.ends_with("-dead") && !name.ends_with("-spill"),
        "names that end in -dead or -spill are kept for queues"
    );
    for directory in ["functions", "events"] {
        ensure!(
            !root.join(directory).join(name).exists(),
            "{directory}/{name} exists; choose another name, or delete it"
        );
    }
    // Cargo refuses these, and two packages of one name in a workspace.
    let taken = ["build", "deps", "examples", "incremental", "test", "forwarder"].contains(&name)
        || ["shared", "tools"].iter().any(|directory| root.join(directory).join(name).join("Cargo.toml").exists());
    ensure!(!taken, "{name} is the name of another part of the build; choose another");
    Ok(())
}
