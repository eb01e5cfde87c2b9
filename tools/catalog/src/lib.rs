//! Every provider and sample in the checkout, found at build time.

use verify::Provider;

pub struct Entry {
    /// The directory's name.
    pub name: &'static str,
    pub provider: &'static dyn Provider,
    pub samples: &'static [Sample],
}

/// An unsigned request, in the form that [`verify::Request::parse`] reads.
pub struct Sample {
    pub name: &'static str,
    pub file: &'static [u8],
}

impl Entry {
    /// The sample that is sent when none is named: one whose first line is `# default`, or else the first event.
    pub fn default_sample(&self) -> Option<&'static Sample> {
        let marked = self.samples.iter().find(|sample| sample.file.starts_with(b"# default"));
        marked.or(self.samples.iter().find(|sample| !sample.is_handshake()))
    }
}

impl Sample {
    /// A handshake is answered and not stored.
    pub fn is_handshake(&self) -> bool {
        self.name.starts_with("handshake")
    }
}

include!(concat!(env!("OUT_DIR"), "/catalog.rs"));

/// A fixture is found by its name, so that the tests can run the real hookctl. No list shows it.
pub fn find(name: &str) -> Option<&'static Entry> {
    ALL.iter().chain(FIXTURES).find(|entry| entry.name == name)
}
