//! Makes the files of a project from the built-in templates.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use minijinja::{Environment, UndefinedBehavior, Value};

use crate::options::{Language, SdkSource, Template};

/// Where a project has its copy of the SDK.
pub const VENDOR_DIR: &str = "vendor/ocf-sdk";
pub const SDK_VERSION: &str = env!("CARGO_PKG_VERSION");

struct EmbeddedFile {
    /// Relative to `embedded/`.
    path: &'static str,
    text: &'static str,
}

/// The build script lists these.
const EMBEDDED: &[EmbeddedFile] = include!(concat!(env!("OUT_DIR"), "/embedded.rs"));

pub struct ProjectFile {
    /// Relative to the directory of the project, or of the SDK.
    pub path: String,
    pub text: String,
    is_executable: bool,
}

impl ProjectFile {
    pub fn write_in(&self, dir: &Path) -> io::Result<()> {
        let path = dir.join(&self.path);
        fs::create_dir_all(path.parent().unwrap_or(dir))?;
        let mode = if self.is_executable { 0o777 } else { 0o666 };
        let mut created = File::options()
            .write(true)
            .create_new(true)
            .mode(mode)
            .open(&path)?;
        created.write_all(self.text.as_bytes())
    }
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

/// The author's files. `agent.in` becomes the script, with the project's name.
pub fn render_project(
    name: &str,
    language: Language,
    template: Template,
    sdk: &SdkSource,
) -> Result<Vec<ProjectFile>> {
    let variables = minijinja::context! {
        name,
        identifier => name.replace('-', "_"),
        language => language.name(),
        kind => template.name(),
        checked_as_root => template.is_checked_as_root(),
        dependency => sdk_dependency(sdk)?,
        vendored => sdk.is_vendored_in(language),
        sdk_is_local => matches!(sdk, SdkSource::Path(_)),
        ci_repository => ci_repository(sdk),
    };
    let mut files = render(&template_mappings(language, template), &variables)?;
    if let Some(script) = files.iter_mut().find(|file| file.path == "agent") {
        script.path = name.into();
        script.is_executable = true;
    }
    Ok(files)
}

/// The files of the SDK, which are the same in every project.
pub fn render_sdk() -> Result<Vec<ProjectFile>> {
    let mappings = [
        PathMapping::new("templates/vendor/", ""),
        PathMapping::new("sdk/", "src/"),
        PathMapping::new("derive/", "derive/src/"),
        PathMapping::new("LICENSE", "LICENSE"),
    ];
    render(&mappings, &minijinja::context! { version => SDK_VERSION })
}

/// A file that ends in `.in` is a template, and any other is copied.
fn render(mappings: &[PathMapping], variables: &Value) -> Result<Vec<ProjectFile>> {
    let engine = template_engine();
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
        let (path, text) = match path.strip_suffix(".in") {
            Some(stem) => (stem, engine.render_str(embedded.text, variables)? + "\n"),
            None => (path.as_str(), embedded.text.into()),
        };
        files.push(ProjectFile {
            path: path.into(),
            text,
            is_executable: false,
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
        // What a template has besides source lies in its directory `top`.
        PathMapping::new(dir(template.name()) + "top/", ""),
        PathMapping::new(dir(template.name()), source_dir),
    ]
}

/// Where the workflow installs ocfkit from, as a YAML value, if the project knows. The repository
/// that has the SDK also has the checker.
fn ci_repository(sdk: &SdkSource) -> Option<String> {
    let SdkSource::Git(url) = sdk else {
        return None;
    };
    // GitHub's expressions and YAML both quote with apostrophes, and double those inside.
    let quote = |text: &str| format!("'{}'", text.replace('\'', "''"));
    let expression = format!("${{{{ vars.OCFKIT_GIT || {} }}}}", quote(url));
    Some(quote(&expression))
}

/// The key and value in Cargo.toml that say where the SDK is.
fn sdk_dependency(sdk: &SdkSource) -> Result<String> {
    let quote = |text: &str| toml::Value::from(text).to_string();
    Ok(match sdk {
        SdkSource::Embedded => format!("path = {}", quote(VENDOR_DIR)),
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
