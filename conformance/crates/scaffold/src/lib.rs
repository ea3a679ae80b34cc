//! A new agent project.

use std::fs;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

const EMBEDDED: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/embedded.rs"));
/// Names that Cargo or Rust keep for themselves, or that the project's dependencies have.
const TAKEN: &str = "build deps examples incremental test std core alloc proc-macro self super crate Self ocf-sdk ocf-sdk-derive";
const BESIDE_A_SCRIPT: [&str; 2] = ["Makefile", "stubs"];

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Template {
    /// A resource that is set up and taken down, with no process
    Basic,
    /// A long-running process
    Daemon,
    /// A service with a promoted and an unpromoted role
    Promotable,
    /// A service whose replicas copy a primary, with an election; in Rust only
    Replicated,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Language {
    /// With the SDK
    Rust,
    /// POSIX shell, with the library of resource-agents
    Shell,
    /// With the library of resource-agents
    Python,
}

pub enum Sdk {
    Embedded,
    Git(String),
    Path(PathBuf),
}

/// Writes the project to `dir`, which must not exist. Either all of it appears, or nothing.
pub fn create(dir: &Path, language: Language, template: Template, sdk: &Sdk) -> Result<()> {
    let name = &*dir.file_name().unwrap_or(dir.as_os_str()).to_string_lossy();
    let is_word = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    ensure!(
        is_word && name.len() <= 64,
        "{name:?} cannot name an agent: use up to 64 ASCII letters, digits, - and _, with a letter first"
    );
    ensure!(
        language != Language::Rust
            || !TAKEN
                .split(' ')
                .any(|taken| taken == name.replace('_', "-")),
        "Rust, Cargo or the SDK has the name {name:?}; choose another"
    );
    ensure!(
        language == Language::Rust || !BESIDE_A_SCRIPT.contains(&name),
        "the project has another file named {name:?}; choose another name"
    );
    ensure!(
        dir.symlink_metadata().is_err(),
        "{} already exists, and ocfkit never overwrites",
        dir.display()
    );

    let parent = dir.parent().unwrap_or(dir).join(".");
    ensure!(
        parent.is_dir(),
        "there is no directory {}",
        dir.parent().unwrap_or(dir).display()
    );
    let draft = tempfile::Builder::new()
        .prefix(".ocfkit-new-")
        .tempdir_in(&parent)
        .with_context(|| format!("cannot create {}", dir.display()))?;
    let project = draft.path().join(name);
    for (path, text) in files(name, language, template, sdk)? {
        let mode = if path == name { 0o777 } else { 0o666 };
        let path = project.join(path);
        fs::create_dir_all(path.parent().unwrap_or(&project))
            .and_then(|()| {
                fs::File::options()
                    .write(true)
                    .create_new(true)
                    .mode(mode)
                    .open(&path)
            })
            .and_then(|mut file| file.write_all(text.as_bytes()))
            .with_context(|| format!("cannot write in {}", dir.display()))?;
    }
    // Making the directory first fails if someone else just has, which a rename alone might not.
    fs::create_dir(dir)
        .and_then(|()| fs::rename(project, dir))
        .with_context(|| format!("cannot create {}", dir.display()))
}

fn files(
    name: &str,
    language: Language,
    template: Template,
    sdk: &Sdk,
) -> Result<Vec<(String, String)>> {
    let quoted = |text: &str| toml::Value::from(text).to_string();
    let dependency = match sdk {
        Sdk::Embedded => "path = \"vendor/ocf-sdk\"".into(),
        Sdk::Git(url) => format!("git = {}", quoted(url)),
        Sdk::Path(path) => {
            let is_sdk = |dir: &PathBuf| {
                fs::read_to_string(dir.join("Cargo.toml"))
                    .is_ok_and(|text| text.contains("name = \"ocf-sdk\""))
            };
            let found = [path.clone(), path.join("sdk")]
                .into_iter()
                .find(is_sdk)
                .with_context(|| format!("{} does not hold the crate ocf-sdk", path.display()))?;
            format!(
                "path = {}",
                quoted(&found.canonicalize()?.to_string_lossy())
            )
        }
    };
    let kind = ["basic", "daemon", "promotable", "replicated"][template as usize];
    let is_rust = language == Language::Rust;
    let language = ["rust", "shell", "python"][language as usize];
    let identifier = name.replace('-', "_");
    let vendored = is_rust && matches!(sdk, Sdk::Embedded);
    let version = env!("CARGO_PKG_VERSION");
    let context =
        minijinja::context! { name, identifier, language, kind, dependency, vendored, version };
    let mut engine = minijinja::Environment::new();
    engine.set_undefined_behavior(minijinja::UndefinedBehavior::Strict);
    engine.set_loader(|wanted| {
        let found = EMBEDDED
            .iter()
            .find(|(source, _)| source.strip_prefix("embedded/templates/") == Some(wanted));
        Ok(found.map(|(_, text)| text.to_string()))
    });

    let [common, own] = ["common", kind].map(|dir| format!("templates/{language}/{dir}/"));
    let mut places = vec![(&*common, ""), (&own, if is_rust { "src/" } else { "" })];
    if vendored {
        places.extend([
            ("templates/vendor/", "vendor/ocf-sdk/"),
            ("sdk/", "vendor/ocf-sdk/src/"),
            ("derive/", "vendor/ocf-sdk/derive/src/"),
            ("LICENSE", "vendor/ocf-sdk/LICENSE"),
        ]);
    }
    let mut files = Vec::new();
    for (source, text) in EMBEDDED {
        let source = source.trim_start_matches("embedded/");
        let Some(path) = places
            .iter()
            .find_map(|(from, to)| Some(format!("{to}{}", source.strip_prefix(from)?)))
        else {
            continue;
        };
        // `cargo package` leaves out hidden files, and any directory that holds a Cargo.toml.
        let path = path.replace("dot-", ".");
        files.push(match path.strip_suffix(".in") {
            Some("agent") => (name.into(), engine.render_str(text, &context)? + "\n"),
            Some(path) => (path.into(), engine.render_str(text, &context)? + "\n"),
            None => (path, (*text).into()),
        });
    }
    Ok(files)
}
