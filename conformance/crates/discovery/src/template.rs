//! Scripts that a build fills in, such as `agent.in`.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use ocfkit_source::text::compile_regex;
use regex_lite::Regex;

use crate::script_text::read_first_line;

const SUFFIX: &str = ".in";

/// What `configure` finds on a usual system.
const USUAL_VALUES: &[(&str, &str)] = &[
    ("AWK", "awk"),
    ("BASH", "/bin/bash"),
    ("BASH_PATH", "/bin/bash"),
    ("BASH_SHELL", "/bin/bash"),
    ("EGREP", "grep -E"),
    ("FGREP", "grep -F"),
    ("HA_RSCTMPDIR", "/run/resource-agents"),
    ("HA_VARRUNDIR", "/run"),
    ("IFCONFIG_A_OPT", "-a"),
    ("INITDIR", "/etc/init.d"),
    ("MAILCMD", "mail"),
    ("PERL", "/usr/bin/perl"),
    ("PING", "ping"),
    ("PYTHON", "/usr/bin/python3"),
    ("PYTHON3", "/usr/bin/python3"),
    ("SHELL", "/bin/sh"),
    ("SSH", "ssh"),
    ("TEST", "test"),
    ("VERSION", "1.0"),
    ("bindir", "/usr/bin"),
    ("datadir", "/usr/share"),
    ("exec_prefix", "/usr"),
    ("libdir", "/usr/libexec"),
    ("libexecdir", "/usr/libexec"),
    ("localstatedir", "/var"),
    ("prefix", "/usr"),
    ("runstatedir", "/run"),
    ("sbindir", "/usr/sbin"),
    ("sysconfdir", "/etc"),
];

/// The values that are paths beneath `OCF_ROOT`.
const OCF_DIRS: &[(&str, &str)] = &[
    ("OCF_ROOT_DIR", ""),
    ("OCF_LIB_DIR", "/lib"),
    ("OCF_RA_DIR", "/resource.d"),
    ("OCF_RA_INSTALL_DIR", "/resource.d"),
];

/// Whether its name says so, or its `#!` line still has a placeholder.
pub fn is_template(path: &Path) -> bool {
    if path.to_string_lossy().ends_with(SUFFIX) {
        return true;
    }
    let first_line = read_first_line(path);
    first_line.starts_with(b"#!") && has_placeholder(&String::from_utf8_lossy(&first_line))
}

pub fn has_placeholder(text: &str) -> bool {
    static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| compile_regex(r"@[A-Za-z_]\w+@"));
    PLACEHOLDER.is_match(text)
}

/// The path that a template for this file would have.
pub fn template_path(path: &Path) -> PathBuf {
    let mut template = path.as_os_str().to_owned();
    template.push(SUFFIX);
    template.into()
}

/// The file, or the template that it is built from if only that is there.
pub fn file_or_template(path: PathBuf) -> PathBuf {
    let template = template_path(&path);
    if !path.is_file() && template.is_file() {
        template
    } else {
        path
    }
}

/// The file's name without a template's suffix.
pub fn installed_name(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.strip_suffix(SUFFIX).unwrap_or(&name).into()
}

/// Fills in a template. No value has a line end, so every line keeps its number.
pub fn configure(template: &[u8], ocf_root: &Path) -> Vec<u8> {
    let mut placeholders = Vec::new();
    let mut values = Vec::new();
    for (name, value) in USUAL_VALUES {
        placeholders.push(format!("@{name}@"));
        values.push(value.to_string());
    }
    for (name, subdir) in OCF_DIRS {
        placeholders.push(format!("@{name}@"));
        values.push(format!("{}{subdir}", ocf_root.display()));
    }
    AhoCorasick::new(placeholders)
        .expect("the names are constants")
        .replace_all_bytes(template, &values)
}
