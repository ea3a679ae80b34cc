//! Files that last only as long as the resource is active.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::{Context, Error, Explain, Result, files};

fn secrets_dir(cx: &Context) -> PathBuf {
    cx.sdk_file("secrets")
}

/// It has a line `KIND NAME` for each. A later version may add kinds.
fn leftovers_file(cx: &Context) -> PathBuf {
    cx.sdk_file("leftovers")
}

impl Context {
    /// Hands a secret to a program: writes the text to a file that only `user` can read, and
    /// returns its path. With `None`, that is the agent's user.
    ///
    /// The file is below `/run`, and so never on a disk. The SDK removes it when the resource stops,
    /// or at the end of the action if the resource is not active. The file is called `name`, and
    /// lies in a directory with the resource's other such files.
    ///
    /// ```no_run
    /// # fn example(cx: &ocf_sdk::Context, token: &ocf_sdk::Secret) -> ocf_sdk::Result {
    /// let token_file = cx.secret_file("token", token.expose(), "vault")?;
    /// let command = cx.command("server").user("vault").arg("--token-file").arg(token_file);
    /// # Ok(()) }
    /// ```
    pub fn secret_file<'a>(
        &self,
        name: &str,
        text: &str,
        user: impl Into<Option<&'a str>>,
    ) -> Result<PathBuf> {
        if Path::new(name).file_name() != Some(name.as_ref()) {
            return Err(Error::attempt(format!("{name:?} cannot name a file")));
        }
        let owner = self.find_user(user.into())?;
        let dir = secrets_dir(self);
        let path = dir.join(name);
        self.note_secret_file();
        fs::create_dir_all(&dir)
            .and_then(|()| fs::set_permissions(&dir, fs::Permissions::from_mode(0o711)))
            .and_then(|()| files::replace_for(&path, text, 0o400, owner.map(|user| user.uid())))
            .explain(format_args!("cannot write {}", path.display()))?;
        Ok(path)
    }
}

pub fn remove_secrets(cx: &Context) {
    let _ = fs::remove_dir_all(secrets_dir(cx));
}

/// What a start has made, and a stop must clear away even if it finds the service gone.
pub enum Leftover {
    /// The drop-in of this unit.
    Unit(String),
    Container(String),
}

pub fn note_leftover(cx: &Context, leftover: &Leftover) -> Result {
    let line = match leftover {
        Leftover::Unit(name) => format!("unit {name}\n"),
        Leftover::Container(name) => format!("container {name}\n"),
    };
    let path = leftovers_file(cx);
    let old_text = fs::read_to_string(&path).unwrap_or_default();
    if old_text.split_inclusive('\n').any(|known| known == line) {
        return Ok(());
    }
    files::replace(&path, &(old_text + &line), 0o644)
        .explain(format_args!("cannot write {}", path.display()))
}

/// Returns the leftovers, and forgets them.
pub fn take_leftovers(cx: &Context) -> Vec<Leftover> {
    let path = leftovers_file(cx);
    let text = fs::read_to_string(&path).unwrap_or_default();
    let _ = fs::remove_file(path);
    let parse = |line: &str| match line.split_once(' ')? {
        ("unit", name) => Some(Leftover::Unit(name.into())),
        ("container", name) => Some(Leftover::Container(name.into())),
        _ => None,
    };
    text.lines().filter_map(parse).collect()
}
