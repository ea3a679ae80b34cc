//! Lists the files that are built in: the templates and the SDK's source, which `ocfkit new` writes
//! out.

use std::error::Error;
use std::fmt::Write;
use std::path::Path;

use walkdir::WalkDir;

fn main() -> Result<(), Box<dyn Error>> {
    let package = std::env::var("CARGO_MANIFEST_DIR")?;
    let mut entries = String::new();
    for entry in WalkDir::new("embedded")
        .follow_links(true)
        .sort_by_file_name()
    {
        let path = entry?.into_path();
        println!("cargo::rerun-if-changed={}", path.display());
        if path.is_file() {
            let absolute = Path::new(&package).join(&path);
            let relative = path.strip_prefix("embedded")?;
            writeln!(
                entries,
                "EmbeddedFile {{ path: {relative:?}, text: include_str!({absolute:?}) }},"
            )?;
        }
    }
    let list = Path::new(&std::env::var("OUT_DIR")?).join("embedded.rs");
    std::fs::write(list, format!("&[{entries}]"))?;
    Ok(())
}
