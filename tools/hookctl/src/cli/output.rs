//! Everything that is printed goes through here, so that a sender's text never reaches a terminal as control codes.

use std::fmt::Display;
use std::io::{ErrorKind, IsTerminal, Write, stderr, stdout};
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;

use super::hints;

static IS_CLOSED: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy, clap::Args)]
pub struct Format {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

impl Format {
    /// Prints `rows` as a JSON array, or as a table of their `cells`.
    pub fn rows<T: Serialize, const N: usize>(
        self,
        rows: &[T],
        header: [&str; N],
        cells: impl Fn(&T) -> [String; N],
        when_empty: &str,
    ) -> Result<()> {
        let mut table = Table::new(self, header);
        table.add(rows, cells)?;
        table.finish(when_empty)
    }
}

/// Like [`Format::rows`], for rows that are printed as they come. A column widens when it has to.
pub struct Table<const N: usize> {
    format: Format,
    header: [String; N],
    widths: [usize; N],
    has_rows: bool,
}

impl<const N: usize> Table<N> {
    pub fn new(format: Format, header: [&str; N]) -> Self {
        Self { format, header: header.map(String::from), widths: [0; N], has_rows: false }
    }

    pub fn add<T: Serialize>(&mut self, rows: &[T], cells: impl Fn(&T) -> [String; N]) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        let is_first = !std::mem::replace(&mut self.has_rows, true);
        if self.format.json {
            let items = rows.iter().map(json_text).collect::<Result<Vec<_>>>()?;
            return write(format!("{}{}", if is_first { '[' } else { ',' }, items.join(",")).as_bytes());
        }
        let mut lines: Vec<_> = rows.iter().map(|row| cells(row).map(|cell| safe(&cell))).collect();
        if is_first {
            lines.insert(0, self.header.clone());
        }
        for (column, width) in self.widths.iter_mut().enumerate() {
            *width = lines.iter().map(|line| line[column].chars().count()).fold(*width, usize::max);
        }
        let mut text = String::new();
        for line in lines {
            let padded: String = line.iter().zip(self.widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
            text.extend([padded.trim_end(), "\n"]);
        }
        write(text.as_bytes())
    }

    pub fn finish(self, when_empty: &str) -> Result<()> {
        if self.format.json {
            return write(if self.has_rows { b"]\n" } else { b"[]\n" });
        }
        if !self.has_rows {
            note(when_empty);
        }
        Ok(())
    }
}

/// Escapes whatever is not printable, line ends and marks of direction included.
fn safe(text: &str) -> String {
    let show = |c: char| if "\"'\\".contains(c) { c.to_string() } else { c.escape_debug().to_string() };
    text.chars().map(show).collect()
}

/// If the reader has gone, as `head` does, the command still finishes its work and gives its true status.
fn write(bytes: &[u8]) -> Result<()> {
    match stdout().write_all(bytes).and_then(|()| stdout().flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => IS_CLOSED.store(true, Ordering::Relaxed),
        other => other?,
    }
    Ok(())
}

/// Whether nobody reads the output any more. A command that only prints can then stop.
pub fn is_closed() -> bool {
    IS_CLOSED.load(Ordering::Relaxed)
}

pub fn line(text: impl Display) -> Result<()> {
    write((safe(&text.to_string()) + "\n").as_bytes())
}

/// A line that names a command to run.
pub fn hint(text: impl Display) -> Result<()> {
    line(hints::for_this_stack(&text.to_string()))
}

/// For the person, not for a pipe.
pub fn note(text: impl Display) {
    let _ = writeln!(stderr(), "{}", safe(&hints::for_this_stack(&text.to_string())));
}

/// One line of JSON.
pub fn json(value: &impl Serialize) -> Result<()> {
    write((json_text(value)? + "\n").as_bytes())
}

fn json_text(value: &impl Serialize) -> Result<String> {
    Ok(platform::json::ascii(serde_json::to_string(value)?))
}

/// The exact bytes for a file or pipe; escaped text for a terminal.
pub fn bytes(bytes: &[u8]) -> Result<()> {
    if stdout().is_terminal() {
        return String::from_utf8_lossy(bytes).lines().try_for_each(line);
    }
    write(bytes)
}

pub fn time(time: Timestamp) -> String {
    format!("{time:.0}")
}

pub fn or_dash(value: Option<impl Display>) -> String {
    value.map_or_else(|| "-".to_owned(), |value| value.to_string())
}
