//! Puts a stub in the place of a mocked command.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use ocfkit_sandbox::{Exec, FileKind, Sandbox, SandboxFacts};
use rustix::fs::StatVfsMountFlags;

use crate::command::{self, Stub};
use crate::table::MOCKS_DIR;

/// Installs the stubs for one mock.
pub struct StubInstaller<'a> {
    pub sandbox: &'a mut Sandbox,
    pub facts: &'a SandboxFacts,
    pub mock_number: usize,
}

impl StubInstaller<'_> {
    /// Puts a stub wherever the command is found, or else where it would be installed. `program` is
    /// a name or a path.
    pub fn install(&mut self, program: &str) -> Result<()> {
        let paths = self.find_installed(program)?;
        let is_in_work_dir = Path::new(program).starts_with(&self.facts.work_dir);
        if !self.facts.confined && !is_in_work_dir {
            return self.shadow_on_search_path(program, paths.into_iter().next());
        }
        if paths.is_empty() {
            return self.add_missing_command(program);
        }
        for (index, path) in paths.iter().enumerate() {
            self.replace_installed(path, index)?;
        }
        Ok(())
    }

    fn find_installed(&mut self, program: &str) -> Result<Vec<PathBuf>> {
        let mut paths = Vec::new();
        for dir in Exec::PATH.split(':') {
            // If `program` is absolute, this is the same path each time.
            let path = Path::new(dir).join(program);
            if self.sandbox.file_kind(&path)? == Some(FileKind::File) && !paths.contains(&path) {
                paths.push(path);
            }
        }
        Ok(paths)
    }

    /// Unconfined, the host's files must stay as they are, so the stub goes into a directory that
    /// is searched first.
    fn shadow_on_search_path(&mut self, program: &str, installed: Option<PathBuf>) -> Result<()> {
        ensure!(
            !program.contains('/'),
            "outside the sandbox, only a command's name can be mocked"
        );
        let mount_flags = rustix::fs::statvfs(&self.facts.work_dir)?.f_flag;
        ensure!(
            !mount_flags.contains(StatVfsMountFlags::NOEXEC),
            "the directory for temporary files is mounted noexec; set TMPDIR to another"
        );
        let path = self.bin_dir().join(program);
        let real_program = self.sandbox.link_target(&path)?.or(installed);
        self.write_stub(&path, real_program)
    }

    fn add_missing_command(&mut self, program: &str) -> Result<()> {
        let path = Path::new("/usr/bin").join(program);
        if let Some(dir) = path.parent()
            && matches!(self.sandbox.file_kind(dir), Ok(None))
        {
            self.sandbox.make_dir(dir, 0o755)?;
        }
        self.write_stub(&path, None)
    }

    /// `index` tells the paths of one command apart.
    fn replace_installed(&mut self, path: &Path, index: usize) -> Result<()> {
        if self.is_stub(path)? {
            return Ok(());
        }
        // One program may go by many names, of which only this one is meant.
        if let Some(real_program) = self.sandbox.link_target(path)? {
            return self.write_stub(path, Some(real_program));
        }
        let name = format!("{}-{index}", self.mock_number);
        let mirror_dir = self.facts.work_dir.join(MOCKS_DIR).join(name);
        let stub = mirror_dir.with_extension("stub");
        let real_program = self.sandbox.preserve_program(path, &mirror_dir)?;
        self.write_stub(&stub, Some(real_program))?;
        self.sandbox.replace_program(path, &stub)
    }

    fn is_stub(&mut self, path: &Path) -> Result<bool> {
        let shebang = self.shebang();
        Ok(self.sandbox.read(path, 0, shebang.len() as u64)? == shebang)
    }

    fn write_stub(&mut self, path: &Path, real_program: Option<PathBuf>) -> Result<()> {
        let stub = Stub {
            work_dir: self.facts.work_dir.clone(),
            real_program,
        };
        let text = self.shebang() + &serde_json::to_string(&stub)?;
        self.sandbox.remove(path)?;
        self.sandbox.write(path, text, 0o755)
    }

    fn bin_dir(&self) -> PathBuf {
        self.facts.work_dir.join("bin")
    }

    fn shebang(&self) -> String {
        format!("#!{}\n", self.bin_dir().join(command::NAME).display())
    }
}
