//! Scripts that a build fills in, such as `agent.in`.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use ocfkit_source::files;
use ocfkit_source::text::pattern;
use regex_lite::Regex;

const SUFFIX: &str = ".in";
/// What `configure` finds on a usual system. The places of agents and their library are added to these.
const CONFIGURED: &str = "AWK=awk,BASH=/bin/bash,BASH_PATH=/bin/bash,BASH_SHELL=/bin/bash,EGREP=grep -E,FGREP=grep -F,\
                          HA_RSCTMPDIR=/run/resource-agents,HA_VARRUNDIR=/run,IFCONFIG_A_OPT=-a,INITDIR=/etc/init.d,\
                          MAILCMD=mail,PERL=/usr/bin/perl,PING=ping,PYTHON=/usr/bin/python3,PYTHON3=/usr/bin/python3,\
                          SHELL=/bin/sh,SSH=ssh,TEST=test,VERSION=1.0,\
                          bindir=/usr/bin,datadir=/usr/share,exec_prefix=/usr,libdir=/usr/libexec,\
                          libexecdir=/usr/libexec,localstatedir=/var,prefix=/usr,runstatedir=/run,sbindir=/usr/sbin,\
                          sysconfdir=/etc";

/// Whether its name says so, or its `#!` line still has a placeholder.
pub fn is_template(path: &Path) -> bool {
    if path.to_string_lossy().ends_with(SUFFIX) {
        return true;
    }
    let head = files::head(path);
    let first_line =
        String::from_utf8_lossy(head.split(|&byte| byte == b'\n').next().unwrap_or_default());
    first_line.starts_with("#!") && has_placeholder(&first_line)
}

pub fn has_placeholder(text: &str) -> bool {
    static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| pattern(r"@[A-Za-z_]\w+@"));
    PLACEHOLDER.is_match(text)
}

/// The template that the file is built from, if the file itself is not there.
pub fn or_template(path: PathBuf) -> PathBuf {
    let template = PathBuf::from(format!("{}{SUFFIX}", path.display()));
    if !path.is_file() && template.is_file() {
        template
    } else {
        path
    }
}

pub fn installed_name(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.strip_suffix(SUFFIX).unwrap_or(&name).into()
}

/// Fills in a template, for the `OCF_ROOT` that is given. No value has a line end, so every line keeps its number.
pub fn configure(template: &[u8], root: &Path) -> Vec<u8> {
    let places = [
        ("ROOT_DIR", ""),
        ("LIB_DIR", "/lib"),
        ("RA_DIR", "/resource.d"),
        ("RA_INSTALL_DIR", "/resource.d"),
    ];
    let places = places.map(|(name, inner)| {
        (
            format!("@OCF_{name}@"),
            format!("{}{inner}", root.display()),
        )
    });
    let usual = CONFIGURED.split(',').filter_map(|it| it.split_once('='));
    let (names, values): (Vec<String>, Vec<String>) = usual
        .map(|(name, value)| (format!("@{name}@"), value.into()))
        .chain(places)
        .unzip();
    aho_corasick::AhoCorasick::new(names)
        .expect("the names are constants")
        .replace_all_bytes(template, &values)
}
