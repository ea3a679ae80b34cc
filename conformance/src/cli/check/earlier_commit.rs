//! An earlier commit of the git checkout that an agent lies in.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use ocfkit_discovery::Agent;
use ocfkit_source::text::printable;
use tempfile::TempDir;

pub struct EarlierCommit {
    /// As the user named it.
    pub revision: String,
    hash: String,
    /// The top of the user's checkout.
    top: PathBuf,
    /// The commit's files.
    copy: TempDir,
}

/// The lines of one file that differ between the commit and the checkout.
#[derive(Default, Debug, PartialEq)]
pub struct ChangedLines {
    pub earlier: BTreeSet<usize>,
    pub now: BTreeSet<usize>,
}

impl EarlierCommit {
    /// `dir` is any directory of the checkout.
    pub fn check_out(dir: &Path, revision: &str) -> Result<Self> {
        let top = read_git(git(dir, &["rev-parse", "--show-toplevel"])).with_context(|| {
            format!(
                "--since needs a git checkout, and {} is in none",
                dir.display()
            )
        })?;
        let top = Path::new(&top).canonicalize()?;
        let commit = format!("{revision}^{{commit}}");
        let Ok(hash) = read_git(git(
            &top,
            &["rev-parse", "--verify", "--end-of-options", &commit],
        )) else {
            bail!(
                "{} has no commit {revision:?}; a shallow clone may have to fetch it",
                top.display()
            );
        };

        let copy = tempfile::Builder::new().prefix("ocfkit-since-").tempdir()?;
        fs::set_permissions(&copy, fs::Permissions::from_mode(0o755))?;
        // An index of its own leaves the user's alone. Its directory also marks the top of the copy.
        let index = copy.path().join(".git/index");
        fs::create_dir(copy.path().join(".git"))?;
        let prefix = format!("--prefix={}/", copy.path().display());
        for arguments in [
            &["read-tree", &hash][..],
            &["checkout-index", "--all", &prefix],
        ] {
            read_git(git(&top, arguments).env("GIT_INDEX_FILE", &index))?;
        }
        Ok(Self {
            revision: revision.into(),
            hash,
            top,
            copy,
        })
    }

    fn relative(&self, file: &Path) -> Option<PathBuf> {
        Some(
            file.canonicalize()
                .ok()?
                .strip_prefix(&self.top)
                .ok()?
                .into(),
        )
    }

    /// The file as the commit has it. `None` if it is new.
    pub fn earlier_file(&self, file: &Path) -> Option<PathBuf> {
        let earlier = self.copy.path().join(self.relative(file)?);
        earlier.is_file().then_some(earlier)
    }

    /// The text with the checkout's paths in the place of the copy's.
    pub fn restore_paths(&self, text: &str) -> String {
        text.replace(
            &*self.copy.path().to_string_lossy(),
            &self.top.to_string_lossy(),
        )
    }

    /// Refuses an agent of which git could have no earlier version.
    pub fn require_versioned(&self, agent: &Agent) -> Result<()> {
        let name = agent.name();
        let relative = self
            .relative(&agent.source)
            .with_context(|| format!("{name} is not in the checkout {}", self.top.display()))?;
        let is_ignored = read_git(git(
            &self.top,
            &["check-ignore", "--", &relative.to_string_lossy()],
        ))
        .is_ok();
        ensure!(
            !is_ignored,
            "{name} is built, and git does not have it; compare with --baseline instead"
        );
        Ok(())
    }

    pub fn has_changed(&self, file: &Path) -> bool {
        let earlier = self
            .earlier_file(file)
            .and_then(|earlier| fs::read(earlier).ok());
        earlier != fs::read(file).ok()
    }

    /// Whether the agent has changed, or a library that it may load.
    pub fn concerns(&self, agent: &Agent) -> bool {
        let text =
            String::from_utf8_lossy(&fs::read(&agent.source).unwrap_or_default()).into_owned();
        // A tree has libraries for single agents beside those that all of them load.
        let may_be_loaded = |file: &Path| {
            let name = file.file_name().unwrap_or_default().to_string_lossy();
            let name = name.trim_end_matches(".in");
            file == agent.source || name.starts_with("ocf") || text.contains(name)
        };
        agent
            .source_files()
            .iter()
            .any(|file| may_be_loaded(file) && self.has_changed(file))
    }

    pub fn changed_lines(&self, file: &Path) -> Result<ChangedLines> {
        let relative = self.relative(file).unwrap_or_default();
        let arguments = [
            "diff",
            "--no-ext-diff",
            "--no-textconv",
            "--no-color",
            "--unified=0",
            &self.hash,
            "--",
            &relative.to_string_lossy(),
        ];
        Ok(ChangedLines::from_diff(&read_git(git(
            &self.top, &arguments,
        ))?))
    }
}

impl ChangedLines {
    fn from_diff(diff: &str) -> Self {
        let mut lines = Self::default();
        for heading in diff.lines().filter_map(|line| line.strip_prefix("@@ -")) {
            let mut ranges = heading
                .split(' ')
                .map(|range| range.trim_start_matches('+'));
            lines
                .earlier
                .extend(ranges.next().and_then(parse_range).into_iter().flatten());
            lines
                .now
                .extend(ranges.next().and_then(parse_range).into_iter().flatten());
        }
        lines
    }
}

/// Reads `FIRST,COUNT`. Where lines were only removed or added, their neighbours count.
fn parse_range(text: &str) -> Option<std::ops::Range<usize>> {
    let (first, count) = text.split_once(',').unwrap_or((text, "1"));
    let first: usize = first.parse().ok()?;
    match count.parse::<usize>().ok()? {
        0 => Some(first..first + 2),
        count => Some(first..first + count),
    }
}

fn git(dir: &Path, arguments: &[&str]) -> duct::Expression {
    duct::cmd("git", arguments).dir(dir)
}

fn read_git(command: duct::Expression) -> Result<String> {
    let output = command
        .stdout_capture()
        .stderr_capture()
        .unchecked()
        .run()
        .context("cannot run git")?;
    ensure!(
        output.status.success(),
        "git says: {}",
        printable(String::from_utf8_lossy(&output.stderr).trim())
    );
    Ok(String::from_utf8_lossy(&output.stdout).trim_end().into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_headings_of_a_diff_give_the_lines_on_both_sides() {
        let lines =
            ChangedLines::from_diff("--- a\n@@ -3 +3,2 @@ f() {\n-@@ -9 +9 @@\n@@ -7,0 +9 @@\n");
        assert_eq!(Vec::from_iter(lines.earlier), [3, 7, 8]);
        assert_eq!(Vec::from_iter(lines.now), [3, 4, 9]);
    }
}
