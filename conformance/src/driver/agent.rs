//! Finding an agent's file.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::checkout::{self, Checkout};
use crate::files;
use crate::ocf::DEFAULT_ROOT;
use crate::text::{quote, suggestion};

#[derive(Clone)]
pub struct Agent {
    /// As the user named it.
    pub given: String,
    /// What is run.
    pub path: PathBuf,
    /// The author's file, which differs for a template or an agent in a source tree.
    pub source: PathBuf,
    pub provider: String,
    pub kind: String,
    /// Whether it has a provider, by lying in a `resource.d` or by coming with ocfkit.
    pub is_installed: bool,
    /// The `OCF_ROOT` that it runs with.
    pub root: PathBuf,
    pub chosen_root: Option<PathBuf>,
    checkout: Option<Arc<Checkout>>,
}

impl Agent {
    /// `given` is a path, or `ocf:PROVIDER:TYPE` beneath `root`.
    pub fn find(given: &str, chosen_root: Option<&Path>) -> Result<Self> {
        let root = std::path::absolute(chosen_root.unwrap_or(DEFAULT_ROOT.as_ref()))?;
        let path = match given.split(':').collect::<Vec<_>>()[..] {
            _ if given.contains('/') || checkout::or_template(given.into()).is_file() => {
                checkout::or_template(std::path::absolute(given)?)
            }
            ["ocf", provider, kind] => installed(&root, provider, kind)?,
            [_, _, ..] => bail!("{given} is not an OCF agent; give a path or ocf:PROVIDER:TYPE"),
            _ => bail!("there is no file {given}; give a path or ocf:PROVIDER:TYPE"),
        };
        let facts = path.metadata().with_context(|| format!("cannot find the agent {given}"))?;
        ensure!(facts.is_file(), "{given} is not a file");
        ensure!(
            facts.permissions().mode() & 0o111 != 0 || checkout::is_template(&path),
            "{given} is not executable; run: chmod +x {}",
            quote(&path.to_string_lossy())
        );
        let name =
            |path: Option<&Path>| path.and_then(Path::file_name).unwrap_or_default().to_string_lossy().into_owned();
        let in_tree = name(path.ancestors().nth(2)) == "resource.d";
        let is_installed = in_tree || given.starts_with("ocf:ocfkit:");
        let provider = if in_tree { name(path.parent()) } else { if is_installed { "ocfkit" } else { "local" }.into() };
        // A staged tree runs with its own shell library if it has one, and otherwise with the host's.
        let tree = chosen_root.map(|_| root.as_path()).or(path.ancestors().nth(3).filter(|_| in_tree));
        let root = tree.filter(|tree| tree.join("lib").is_dir()).unwrap_or(DEFAULT_ROOT.as_ref()).into();
        let chosen_root = chosen_root.map(PathBuf::from);
        let (given, kind, source) = (given.into(), checkout::installed_name(&path), path.clone());
        let agent = Self { is_installed, chosen_root, given, kind, provider, path, source, root, checkout: None };
        let has_library = !in_tree && agent.path.parent().is_some_and(checkout::has_library);
        if has_library || checkout::is_template(&agent.path) { agent.staged(has_library) } else { Ok(agent) }
    }

    fn staged(mut self, has_library: bool) -> Result<Self> {
        let checkout = Checkout::around(&self.source)?;
        self.path = checkout.path_of(&self.kind);
        if has_library && self.chosen_root.is_none() {
            (self.root, self.provider) = (checkout.root().into(), "heartbeat".into());
        }
        Ok(Self { checkout: Some(checkout), ..self })
    }

    /// The text with the author's files in the place of the copies that are run.
    pub fn unstage(&self, text: &str) -> String {
        self.checkout.as_ref().map_or_else(|| text.into(), |checkout| checkout.unstage(text))
    }

    /// The directory of the shell and Python library that it runs with, if it is a script that looks for one.
    pub fn library(&self, env: &BTreeMap<String, String>) -> Option<String> {
        let script = files::read(&self.path, 4 << 20).ok().filter(|bytes| bytes.starts_with(b"#!"))?;
        let script = String::from_utf8_lossy(&script);
        let usual = self.unstage(&format!("{}/lib/heartbeat/", self.root.display()));
        let dir = env.get("OCF_FUNCTIONS_DIR").unwrap_or(&usual).trim_end_matches('/');
        ["OCF_FUNCTIONS", "ocf-shellfuncs"].iter().any(|name| script.contains(name)).then(|| dir.into())
    }

    /// The files whose change changes the agent.
    pub fn sources(&self) -> Vec<PathBuf> {
        let siblings = self.checkout.iter().flat_map(|it| it.sources()).filter(|it| checkout::is_library(it));
        siblings.chain([&self.source]).cloned().collect()
    }

    /// The name in reports, which is the same wherever the tree is installed.
    pub fn name(&self) -> String {
        if !self.is_installed { self.given.clone() } else { self.namesake() }
    }

    /// The name that it has once it is installed.
    pub fn namesake(&self) -> String {
        format!("ocf:{}:{}", self.provider, self.kind)
    }

    /// Why the kernel would not run the file, if its first line shows that.
    pub fn launch_hint(&self) -> &'static str {
        match files::head(&self.path).split(|&byte| byte == b'\n').next().unwrap_or_default() {
            [0xef, 0xbb, 0xbf, ..] => "; the file starts with a byte order mark, so save it without one",
            [b'#', b'!', .., b'\r'] => "; the file has CRLF line ends, so save it with LF",
            [b'#', b'!', ..] => "; check the interpreter on its first line",
            _ => "",
        }
    }
}

fn installed(root: &Path, provider: &str, kind: &str) -> Result<PathBuf> {
    let providers = root.join("resource.d");
    let path = providers.join(provider).join(kind);
    // In a checkout, the project's own agents are built beside ocfkit.
    let beside = std::env::current_exe()?.with_file_name(kind);
    if provider == "ocfkit" && !path.exists() {
        let is_built = beside.is_file() && beside.with_file_name(".cargo-lock").exists();
        ensure!(
            is_built,
            "ocf:ocfkit:{kind} is not installed; install ocfkit-agents, or in a checkout build with --workspace"
        );
        return Ok(beside);
    } else if !path.exists() {
        let own = providers.join(provider);
        let (dir, wrong) = if own.is_dir() { (&own, kind) } else { (&providers, provider) };
        let hint = suggestion(wrong, files::names_in(dir).iter().map(String::as_str));
        bail!("ocf:{provider}:{kind} is not installed in {}{hint}", providers.display());
    }
    Ok(path)
}
