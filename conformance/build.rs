//! Lists the files that are built in: the recipes, and under `embedded/` the templates and the SDK's source, which
//! `ocfkit new` writes out.

use std::path::{Path, PathBuf};

fn files(path: &Path) -> std::io::Result<Vec<PathBuf>> {
    println!("cargo::rerun-if-changed={}", path.display());
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let mut all = Vec::new();
    for entry in path.read_dir()? {
        all.extend(files(&entry?.path())?);
    }
    all.sort();
    Ok(all)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // A check starts this program thousands of times, and unoptimised it has some 90,000 addresses to relocate each time.
    let is = |name: &str, value: &str| std::env::var(name).is_ok_and(|it| it == value);
    if is("OPT_LEVEL", "0") && is("CARGO_CFG_TARGET_ENV", "gnu") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
    let entry = |path: &PathBuf| {
        format!(
            "({path:?}, include_str!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/\", {path:?}))),\n"
        )
    };
    for dir in ["embedded", "recipes"] {
        let entries: String = files(dir.as_ref())?.iter().map(entry).collect();
        std::fs::write(
            Path::new(&std::env::var("OUT_DIR")?).join(format!("{dir}.rs")),
            format!("&[\n{entries}]"),
        )?;
    }
    Ok(())
}
