//! Lists `functions/*/src/provider.rs` and `events/*/*.http`, so that adding a provider needs no edit here.

use std::error::Error;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    let root = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("../..");
    let (functions, events) = (root.join("functions"), root.join("events"));
    println!("cargo::rerun-if-changed={}\ncargo::rerun-if-changed={}", functions.display(), events.display());

    let (mut modules, mut entries) = (String::new(), String::new());
    for directory in sorted(&functions) {
        let source = directory.join("src/provider.rs");
        let Some(name) = directory.file_name().and_then(|name| name.to_str()).filter(|_| source.exists()) else {
            continue;
        };
        let module = format!("provider_{}", name.replace('-', "_"));
        writeln!(modules, "#[path = {source:?}] mod {module};")?;
        write!(entries, "Entry {{ name: {name:?}, provider: {module}::PROVIDER, samples: &[")?;
        for sample in sorted(&events.join(name)).iter().filter(|path| path.extension().is_some_and(|e| e == "http")) {
            let stem = sample.file_stem().unwrap_or_default();
            write!(entries, "Sample {{ name: {stem:?}, file: include_bytes!({sample:?}) }},")?;
        }
        entries.push_str("] },\n");
    }
    let code = format!("{modules}/// Every provider, by name.\npub static ALL: &[Entry] = &[\n{entries}];\n");
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("catalog.rs"), code)?)
}

fn sorted(directory: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}
