//! Tells what one file is to a search, from its name and its contents alone.

use std::path::Path;

use ocfkit_findings::LeftOutReason;
use ocfkit_ocf::metadata;
use ocfkit_source::{files, xml};

use crate::script_text::{ELF_MAGIC, MAX_SCRIPT_BYTES, interpreter_line, read_text};
use crate::signs::{ScriptSigns, begins_as_shell};
use crate::template;
use crate::tree::is_in_provider_dir;

/// A compiled program is searched for metadata up to this size.
const MAX_PROGRAM_BYTES: usize = 32 << 20;
const COMPILED_SOURCE_SUFFIXES: [&str; 5] = ["c", "cc", "cpp", "go", "rs"];

pub enum FileRole {
    Agent,
    Metadata,
    /// Whether it is an agent depends on the other scripts too.
    Script(ScriptSigns),
    /// It might be taken for an agent, but is none.
    LeftOut(LeftOutReason),
    /// Nobody would take it for an agent.
    Unrelated,
}

pub fn classify_file(path: &Path, is_known_agent: bool) -> FileRole {
    if has_suffix(&path.to_string_lossy(), &["xml"]) {
        return if is_known_agent || is_metadata(path) {
            FileRole::Metadata
        } else {
            FileRole::LeftOut(LeftOutReason::OtherXml)
        };
    }
    if template::template_path(path).is_file() {
        return left_out_if_executable(path, LeftOutReason::Built);
    }
    if is_known_agent {
        return FileRole::Agent;
    }
    let head = files::read_head(path);
    if head.starts_with(ELF_MAGIC) {
        return classify_compiled(path);
    }
    if head.contains(&0) {
        return left_out_if_executable(path, LeftOutReason::NoProgram);
    }
    match files::read(path, MAX_SCRIPT_BYTES) {
        Ok(bytes) => classify_text(path, &String::from_utf8_lossy(&bytes)),
        Err(_) if is_in_provider_dir(path) => FileRole::Agent,
        Err(_) if head.is_empty() || head.starts_with(b"#!") => {
            FileRole::LeftOut(LeftOutReason::Unread)
        }
        Err(_) => left_out_if_executable(path, LeftOutReason::Unread),
    }
}

fn left_out_if_executable(path: &Path, reason: LeftOutReason) -> FileRole {
    if files::is_executable(path) {
        FileRole::LeftOut(reason)
    } else {
        FileRole::Unrelated
    }
}

fn classify_text(path: &Path, text: &str) -> FileRole {
    let name = template::installed_name(path);
    if interpreter_line(text).is_some() {
        return FileRole::Script(ScriptSigns::scan(&name, text));
    }
    let mentions_ocf = text.contains("<resource-agent")
        || (text.contains("OCF_RESKEY") && text.contains("meta-data"));
    if has_suffix(&name, &COMPILED_SOURCE_SUFFIXES) && mentions_ocf {
        return FileRole::LeftOut(LeftOutReason::Source);
    }
    let has_shell_name = !name.contains('.') || has_suffix(&name, &["sh", "ocf", "bash"]);
    if has_shell_name && (mentions_ocf || files::is_executable(path)) && begins_as_shell(text) {
        let mut signs = ScriptSigns::scan(&name, text);
        // Pacemaker hands a file without a #! line to the shell, but most are meant to be loaded.
        signs.is_library |= !signs.dispatches();
        return FileRole::Script(signs);
    }
    left_out_if_executable(path, LeftOutReason::NoProgram)
}

fn classify_compiled(path: &Path) -> FileRole {
    let name = template::installed_name(path);
    if name.ends_with(".o") || name.ends_with(".so") || name.contains(".so.") {
        return FileRole::LeftOut(LeftOutReason::Library);
    }
    // Cluster tools and tests also hold OCF's words, so only metadata under its own name counts.
    let own_metadata = format!("<resource-agent name=\"{name}\"");
    if is_in_provider_dir(path) || read_text(path, MAX_PROGRAM_BYTES).contains(&own_metadata) {
        FileRole::Agent
    } else {
        FileRole::LeftOut(LeftOutReason::Compiled)
    }
}

fn is_metadata(path: &Path) -> bool {
    let Ok(bytes) = files::read_start(path, metadata::MAX_BYTES) else {
        return false;
    };
    let (document, _) = xml::decode(String::new(), &bytes);
    match xml::root_name(&document.text) {
        Some(root) => root == "resource-agent",
        None => document.text.contains("<resource-agent"),
    }
}

pub fn has_suffix(name: &str, suffixes: &[&str]) -> bool {
    let Some((_, own_suffix)) = name.rsplit_once('.') else {
        return false;
    };
    suffixes
        .iter()
        .any(|suffix| own_suffix.eq_ignore_ascii_case(suffix))
}
