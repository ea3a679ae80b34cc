//! Works out what an agent needs besides its own file and the host's.

use std::path::{Path, PathBuf};

use ocfkit_ocf::DEFAULT_ROOT;
use ocfkit_source::files;

use crate::libraries::{Library, find_libraries};
use crate::script_text::read_text;
use crate::shell_variables::AGENT_DIR;
use crate::template;
use crate::tree::Tree;

/// A larger file is not copied into a stage.
pub const MAX_COPIED_BYTES: usize = 16 << 20;

/// The directories that may serve an agent as `OCF_ROOT`, apart from the host's.
#[derive(Clone, Copy)]
pub struct OcfRoots<'a> {
    /// The one whose `resource.d` the agent lies in.
    pub enclosing: Option<&'a Path>,
    /// The one that the user has named.
    pub chosen: Option<&'a Path>,
}

/// What an agent's stage must hold. Agents with equal layouts share a stage.
#[derive(Clone, Default, PartialEq)]
pub struct Layout {
    /// An `OCF_ROOT` that is not the host's.
    pub ocf_root: Option<PathBuf>,
    pub libraries: Vec<Library>,
    /// The agent's directory, if the agent cannot run where it lies.
    pub copied_dir: Option<PathBuf>,
    /// Whether that directory also holds the shell library, as upstream's `heartbeat` does.
    pub has_shell_library: bool,
}

impl Layout {
    pub fn plan(agent: &Path, tree: &Tree, roots: OcfRoots) -> Self {
        let dir = agent.parent().unwrap_or(agent);
        let is_outside_ocf_root = roots.enclosing.is_none();
        let is_beside_shell_library =
            is_outside_ocf_root && template::file_or_template(dir.join("ocf-shellfuncs")).is_file();

        let mut libraries = find_libraries(agent, tree);
        if is_beside_shell_library {
            // The copy of the directory has these already.
            libraries.retain(|library| library.source.parent() != Some(dir));
        }
        let needs_library_beside_it = libraries
            .iter()
            .any(|library| library.installed.starts_with(AGENT_DIR));
        let needs_copy = is_beside_shell_library
            || needs_library_beside_it
            || template::is_template(agent)
            || !files::is_executable(agent)
            || (is_outside_ocf_root && seeks_library_by_relative_path(agent));

        let ocf_root = roots.chosen.or(roots.enclosing);
        Self {
            ocf_root: ocf_root
                .filter(|root| *root != Path::new(DEFAULT_ROOT))
                .map(PathBuf::from),
            libraries,
            copied_dir: needs_copy.then(|| dir.into()),
            has_shell_library: is_beside_shell_library && roots.chosen.is_none(),
        }
    }

    /// Whether the agent runs where it lies, with the host's files alone.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Whether `OCF_ROOT` must show more than the host's does.
    pub fn extends_ocf_root(&self) -> bool {
        let is_in_root = |library: &Library| library.installed.starts_with(DEFAULT_ROOT);
        self.ocf_root.is_some() || self.has_shell_library || self.libraries.iter().any(is_in_root)
    }

    /// Where the copies lie in the stage.
    pub fn provider_dir(&self) -> &'static Path {
        if self.has_shell_library {
            Path::new("resource.d/heartbeat")
        } else {
            Path::new("resource.d/local")
        }
    }
}

/// Whether a script seeks OCF's library by a path that works only from where it will be installed.
fn seeks_library_by_relative_path(agent: &Path) -> bool {
    if !files::read_head(agent).starts_with(b"#!") {
        return false;
    }
    let text = read_text(agent, MAX_COPIED_BYTES);
    ["../../lib/heartbeat", "../heartbeat/"]
        .iter()
        .any(|path| text.contains(path) && !agent.with_file_name(path).exists())
}
