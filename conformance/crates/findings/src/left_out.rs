//! The files of a directory that might be taken for agents, and were not checked.

use std::collections::BTreeMap;

use ocfkit_source::text::list;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A file that was neither run nor judged.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct LeftOutFile {
    pub file: String,
    pub reason: LeftOutReason,
}

/// Why a file was left out. The reasons that leave room for an agent come first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum LeftOutReason {
    /// A script with too few signs of an agent.
    Doubtful,
    /// It is too large, or cannot be read.
    Unread,
    /// Source code that speaks of OCF, and must be compiled first.
    Source,
    /// A compiled program outside of a provider's directory, without metadata in its own name.
    Compiled,
    /// A file that is loaded, and not run.
    Library,
    /// It was made from a template, which counts instead.
    Built,
    /// A script that is no agent.
    OtherProgram,
    /// It is executable, but has no `#!` line.
    NoProgram,
    /// XML whose root is not `<resource-agent>`.
    OtherXml,
    /// A link to a directory, or to nothing.
    Link,
}

/// How many files a summary names.
#[derive(Clone, Copy)]
pub enum FileListing {
    FirstFew,
    All,
}

impl LeftOutFile {
    /// One sentence for each reason.
    pub fn summarise(all: &[Self], listing: FileListing) -> Vec<String> {
        let mut files_by_reason: BTreeMap<LeftOutReason, Vec<&str>> = BTreeMap::new();
        for left_out in all {
            let files = files_by_reason.entry(left_out.reason).or_default();
            files.push(&left_out.file);
        }
        let mut sentences = Vec::new();
        for (reason, files) in files_by_reason {
            let files = match listing {
                FileListing::All => files.join(", "),
                FileListing::FirstFew => list(files),
            };
            sentences.push(format!("Left out {}: {files}.", reason.describe()));
        }
        sentences
    }
}

impl LeftOutReason {
    /// As a heading for several files.
    fn describe(self) -> &'static str {
        match self {
            Self::Doubtful => "scripts that may be agents, and are checked if you name them",
            Self::Unread => "files that are too large or cannot be read",
            Self::Source => "source code that must be built first",
            Self::Compiled => "compiled programs, which are checked if you name them",
            Self::Library => "libraries",
            Self::Built => "files that are built from a template",
            Self::OtherProgram => "scripts that are no agents",
            Self::NoProgram => "executable files that are no programs",
            Self::OtherXml => "XML files that are no metadata",
            Self::Link => "links to a directory or to nothing",
        }
    }
}
