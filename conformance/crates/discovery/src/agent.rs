//! Finding an agent's file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use ocfkit_ocf::DEFAULT_ROOT;
use ocfkit_source::files;
use ocfkit_source::text::{list, quote, suggestion};

use crate::{Home, Layout, Stage};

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
    home: Home,
    pub stage: Option<Arc<Stage>>,
}

impl Agent {
    /// `given` is a path, or `ocf:PROVIDER:TYPE` beneath `root`.
    pub fn find(given: &str, chosen_root: Option<&Path>) -> Result<Self> {
        let root = std::path::absolute(chosen_root.unwrap_or(DEFAULT_ROOT.as_ref()))?;
        let source = match given.split(':').collect::<Vec<_>>()[..] {
            _ if given.contains('/') || crate::or_template(given.into()).is_file() => {
                crate::or_template(std::path::absolute(given)?)
            }
            ["ocf", provider, kind] => installed(&root, provider, kind)?,
            [_, _, ..] => bail!("{given} is not an OCF agent; give a path or ocf:PROVIDER:TYPE"),
            _ => bail!("there is no file {given}; give a path or ocf:PROVIDER:TYPE"),
        };
        let facts = source
            .metadata()
            .with_context(|| format!("cannot find the agent {given}"))?;
        ensure!(facts.is_file(), "{given} is not a file");
        let home = source.parent().map_or(Home::Host, Home::of);
        // `make install` sets the mode, so only what has been through that must have it.
        let has_final_mode =
            matches!(home, Home::Staging(_)) || source.starts_with(root.join("resource.d"));
        let can_be_copied = crate::is_template(&source)
            || (!has_final_mode && files::head(&source).starts_with(b"#!"));
        ensure!(
            files::is_executable(&source) || can_be_copied,
            "{given} is not executable; run: chmod +x {}",
            quote(&source.to_string_lossy())
        );

        let providers = source
            .ancestors()
            .nth(2)
            .filter(|dir| dir.ends_with("resource.d"));
        let own_root = providers.and_then(Path::parent);
        let layout = Layout::plan(
            &source,
            &home,
            own_root,
            chosen_root.map(|_| root.as_path()),
        );
        let is_ours = given.starts_with("ocf:ocfkit:");
        let provider = match source.parent().and_then(Path::file_name) {
            Some(dir) if own_root.is_some() => dir.to_string_lossy().into_owned(),
            _ if is_ours => "ocfkit".into(),
            _ if layout.has_shell_library => "heartbeat".into(),
            _ => "local".into(),
        };
        let kind = crate::installed_name(&source);
        let stage = Stage::shared(&source, layout)?;
        Ok(Self {
            given: given.into(),
            path: stage
                .as_ref()
                .and_then(|stage| stage.copy_of(&kind))
                .unwrap_or(source.clone()),
            provider,
            kind,
            is_installed: own_root.is_some() || is_ours,
            root: stage
                .as_ref()
                .map_or(DEFAULT_ROOT.as_ref(), |stage| stage.ocf_root())
                .into(),
            chosen_root: chosen_root.map(PathBuf::from),
            source,
            home,
            stage,
        })
    }

    /// The text with the author's files in the place of the copies that are run.
    pub fn unstage(&self, text: &str) -> String {
        self.stage
            .as_ref()
            .map_or_else(|| text.into(), |stage| stage.unstage(text))
    }

    /// What a sandbox must let it reach.
    pub fn needed_paths(&self) -> Vec<PathBuf> {
        let mut paths = vec![self.path.clone(), self.root.clone(), self.source.clone()];
        paths.extend(
            self.stage
                .iter()
                .flat_map(|stage| stage.needed_paths.clone()),
        );
        paths
    }

    /// The directory of the shell and Python library that it runs with, if it is a script that looks for one.
    pub fn library(&self, env: &BTreeMap<String, String>) -> Option<String> {
        let script = files::read(&self.path, 4 << 20)
            .ok()
            .filter(|bytes| bytes.starts_with(b"#!"))?;
        let script = String::from_utf8_lossy(&script);
        let usual = self.unstage(&format!("{}/lib/heartbeat/", self.root.display()));
        let dir = env
            .get("OCF_FUNCTIONS_DIR")
            .unwrap_or(&usual)
            .trim_end_matches('/');
        ["OCF_FUNCTIONS", "ocf-shellfuncs"]
            .iter()
            .any(|name| script.contains(name))
            .then(|| dir.into())
    }

    /// Says which files of a source tree stand in for those that it loads.
    pub fn note_on_libraries(&self) -> Option<String> {
        let libraries = self
            .stage
            .as_ref()
            .filter(|_| self.home.is_source())?
            .found_libraries();
        let sources = list(libraries.iter().map(|library| library.source.display()));
        (!libraries.is_empty()).then(|| format!("it ran with {sources} as if installed"))
    }

    /// The files whose change changes the agent.
    pub fn sources(&self) -> Vec<PathBuf> {
        let libraries = self.stage.iter().flat_map(|stage| stage.libraries());
        libraries
            .map(|library| library.source)
            .chain([self.source.clone()])
            .collect()
    }

    /// Pacemaker too knows a fence agent by its name.
    pub fn is_fence_agent(&self) -> bool {
        self.kind.starts_with("fence_")
    }

    /// The name in reports, which is the same wherever the tree is installed.
    pub fn name(&self) -> String {
        if !self.is_installed {
            self.given.clone()
        } else {
            self.namesake()
        }
    }

    /// The name that it has once it is installed.
    pub fn namesake(&self) -> String {
        format!("ocf:{}:{}", self.provider, self.kind)
    }

    /// Whether it runs here without files that an installation would give it.
    pub fn may_lack_files(&self, is_confined: bool) -> bool {
        // Only a sandbox shows a staging tree's files under their installed paths.
        self.home.is_source() || (self.stage.is_some() && !is_confined)
    }

    /// Whether its first line is one that no system could run.
    pub fn has_garbled_first_line(&self) -> bool {
        let head = files::head(&self.path);
        let first_line = head.split(|&byte| byte == b'\n').next().unwrap_or_default();
        !first_line.starts_with(b"#!") || first_line.ends_with(b"\r")
    }

    /// Why the kernel would not run the file, if its first line shows that.
    pub fn launch_hint(&self) -> &'static str {
        match files::head(&self.path)
            .split(|&byte| byte == b'\n')
            .next()
            .unwrap_or_default()
        {
            [0xef, 0xbb, 0xbf, ..] => {
                "; the file starts with a byte order mark, so save it without one"
            }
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
        let (dir, wrong) = if own.is_dir() {
            (&own, kind)
        } else {
            (&providers, provider)
        };
        let hint = suggestion(wrong, files::names_in(dir).iter().map(String::as_str));
        bail!(
            "ocf:{provider}:{kind} is not installed in {}{hint}",
            providers.display()
        );
    }
    Ok(path)
}
