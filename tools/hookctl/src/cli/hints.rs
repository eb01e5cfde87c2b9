//! Makes the commands in a message ready to paste. Messages are written as `hookctl redrive stripe`, and whichever stack
//! that would reach by default may be production.

use std::sync::OnceLock;

static CHOICES: OnceLock<Choices> = OnceLock::new();

/// How this run chose its stack. Each ends in a space, unless it is empty.
#[derive(Default)]
pub struct Choices {
    /// Such as `--stack staging `.
    pub flags: String,
    /// Such as `AWS_PROFILE=staging `, for make.
    pub variables: String,
}

pub fn remember(choices: Choices) {
    let _ = CHOICES.set(choices);
}

pub fn for_this_stack(text: &str) -> String {
    let Choices { flags, variables } = CHOICES.get_or_init(Choices::default);
    text.replace("`hookctl ", &format!("`hookctl {flags}"))
        .replace("`make deploy ", &format!("`make deploy {variables}"))
}
