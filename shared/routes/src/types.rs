//! A route's `types`: globs over an event's type.

use glob::Pattern;

use crate::Mistake;

/// `*` matches any run of characters, `?` any one, and `[abc]` one of those.
#[derive(Clone)]
pub struct Types(Vec<Pattern>);

impl Types {
    /// Refuses what would silently match nothing.
    pub fn new(globs: &[String]) -> Result<Self, Mistake> {
        globs.iter().map(|glob| pattern(glob)).collect::<Result<_, _>>().map(Self)
    }

    /// An event with no type is matched by `*` alone.
    pub fn admit(&self, kind: Option<&str>) -> bool {
        self.0.iter().any(|pattern| pattern.matches(kind.unwrap_or_default()))
    }
}

fn pattern(glob: &str) -> Result<Pattern, Mistake> {
    if let Some(offset) = glob.find(['{', '}', ',', '|']) {
        return Err(Mistake::at(glob, offset, "a glob has no alternatives, so list each type by itself; see"));
    }
    if let Some(offset) = glob.find("**") {
        return Err(Mistake::at(glob, offset, "one * matches any run of characters, but there are two"));
    }
    if glob.is_empty() || glob.trim() != glob {
        return Err(Mistake::at(glob, 0, "the glob is blank, or has a space around it,"));
    }
    Pattern::new(glob).map_err(|error| {
        let offset = glob.char_indices().nth(error.pos).map_or(glob.len(), |(offset, _)| offset);
        Mistake::at(glob, offset, error.msg)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_glob_matches_the_whole_type() {
        for (glob, kind, expected) in [
            ("invoice.*", Some("invoice.payment.failed"), true),
            ("invoice.*", Some("invoiceitem.created"), false),
            ("invoice", Some("invoice.paid"), false),
            ("*.created", Some("Customer.Created"), false),
            ("orders*", Some("orders/create"), true),
            ("v[12].?", Some("v2.x"), true),
            ("*", None, true),
            ("a*", None, false),
        ] {
            assert_eq!(Types::new(&[glob.to_owned()]).unwrap().admit(kind), expected, "{glob} {kind:?}");
        }
    }

    #[test]
    fn a_mistake_has_its_position() {
        for (glob, column) in [("é.[a", 3), ("invoice.{paid,sent}", 9), ("a, b", 2), ("a.**", 3), (" a", 1)] {
            let mistake = Types::new(&[glob.to_owned()]).err().unwrap().to_string();
            assert!(mistake.ends_with(&format!("line 1, column {column} of `{glob}`")), "{mistake}");
        }
    }
}
