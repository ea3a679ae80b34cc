//! Makes the files of a project from the built-in templates.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use minijinja::{Environment, UndefinedBehavior};

use crate::options::{Language, SdkSource, Template};

struct EmbeddedFile {
    /// Relative to `embedded/`.
    path: &'static str,
    text: &'static str,
}

/// The build script lists these.
const EMBEDDED: &[EmbeddedFile] = include!(concat!(env!("OUT_DIR"), "/embedded.rs"));

pub struct ProjectFile {
    /// Relative to the project's directory.
    pub path: String,
    pub text: String,
}

/// Copies the embedded files whose path begins with `from`, and puts `to` in its place.
struct PathMapping {
    from: String,
    to: &'static str,
}

impl PathMapping {
    fn new(from: impl Into<String>, to: &'static str) -> Self {
        Self {
            from: from.into(),
            to,
        }
    }

    fn apply(&self, embedded_path: &str) -> Option<String> {
        let rest = embedded_path.strip_prefix(&self.from)?;
        Some(format!("{}{rest}", self.to))
    }
}

/// A file that ends in `.in` is a template. `agent.in` becomes the script, with the project's name.
pub fn render_project(
    name: &str,
    language: Language,
    template: Template,
    sdk: &SdkSource,
) -> Result<Vec<ProjectFile>> {
    let vendored = language == Language::Rust && matches!(sdk, SdkSource::Embedded);
    let variables = minijinja::context! {
        name,
        identifier => name.replace('-', "_"),
        language => language.name(),
        kind => template.name(),
        dependency => sdk_dependency(sdk)?,
        vendored,
        version => env!("CARGO_PKG_VERSION"),
    };
    let engine = template_engine();
    let mut mappings = template_mappings(language, template);
    if vendored {
        mappings.extend(sdk_mappings());
    }

    let mut files = Vec::new();
    for embedded in EMBEDDED {
        let Some(path) = mappings
            .iter()
            .find_map(|mapping| mapping.apply(embedded.path))
        else {
            continue;
        };
        // `cargo package` leaves out hidden files, and any directory that holds a Cargo.toml.
        let path = path.replace("dot-", ".");
        files.push(match path.strip_suffix(".in") {
            Some(stem) => ProjectFile {
                path: if stem == "agent" { name } else { stem }.into(),
                text: engine.render_str(embedded.text, &variables)? + "\n",
            },
            None => ProjectFile {
                path,
                text: embedded.text.into(),
            },
        });
    }
    Ok(files)
}

/// Lets a template include another, by its path among the templates.
fn template_engine() -> Environment<'static> {
    let mut engine = Environment::new();
    engine.set_undefined_behavior(UndefinedBehavior::Strict);
    engine.set_loader(|name| {
        let path = format!("templates/{name}");
        let found = EMBEDDED.iter().find(|file| file.path == path);
        Ok(found.map(|file| file.text.to_owned()))
    });
    engine
}

fn template_mappings(language: Language, template: Template) -> Vec<PathMapping> {
    let dir = |name: &str| format!("templates/{}/{name}/", language.name());
    let source_dir = if language == Language::Rust {
        "src/"
    } else {
        ""
    };
    vec![
        PathMapping::new(dir("common"), ""),
        PathMapping::new(dir(template.name()), source_dir),
    ]
}

fn sdk_mappings() -> [PathMapping; 4] {
    [
        PathMapping::new("templates/vendor/", "vendor/ocf-sdk/"),
        PathMapping::new("sdk/", "vendor/ocf-sdk/src/"),
        PathMapping::new("derive/", "vendor/ocf-sdk/derive/src/"),
        PathMapping::new("LICENSE", "vendor/ocf-sdk/LICENSE"),
    ]
}

/// The key and value in Cargo.toml that say where the SDK is.
fn sdk_dependency(sdk: &SdkSource) -> Result<String> {
    let quote = |text: &str| toml::Value::from(text).to_string();
    Ok(match sdk {
        SdkSource::Embedded => format!("path = {}", quote("vendor/ocf-sdk")),
        SdkSource::Git(url) => format!("git = {}", quote(url)),
        SdkSource::Path(dir) => format!("path = {}", quote(&find_sdk(dir)?.to_string_lossy())),
    })
}

fn find_sdk(dir: &Path) -> Result<PathBuf> {
    let is_sdk = |candidate: &PathBuf| {
        let manifest = fs::read_to_string(candidate.join("Cargo.toml"));
        manifest.is_ok_and(|text| text.contains("name = \"ocf-sdk\""))
    };
    let found = [dir.to_owned(), dir.join("sdk")]
        .into_iter()
        .find(is_sdk)
        .with_context(|| format!("{} does not hold the crate ocf-sdk", dir.display()))?;
    Ok(found.canonicalize()?)
}
