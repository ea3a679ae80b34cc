//! How a repair stands. Its file exists for as long as the copy's data is incomplete and the
//! resource is active.

use std::fmt::Display;
use std::fs;
use std::path::PathBuf;

use super::saved_state::{elapsed_ms, now_ms};
use crate::election::{VERSION, find_field};
use crate::{Context, Explain, Result, background, files};

/// Without a pause, a repair that cannot work would keep the primary busy.
const RETRY_AFTER_MS: u64 = 60_000;

/// The way in which a [repair](crate::Replicated::repair) says how far it has got.
pub struct Progress {
    cx: Context,
    /// What every report begins with.
    heading: String,
}

impl Progress {
    pub(super) fn new(cx: &Context, source_node: &str) -> Self {
        Self {
            cx: cx.clone(),
            heading: format!("it is being copied from {source_node}"),
        }
    }

    /// The next monitor shows this to the operator. It may be `42%`, or the name of a step.
    pub fn report(&self, text: impl Display) {
        let status = RepairStatus::new(Stage::Copying, format!("{}: {text}", self.heading));
        self.cx.warn_on_error(status.save(&self.cx));
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    /// For a primary.
    Waiting,
    Copying,
    Failed,
}

impl Stage {
    fn name(self) -> &'static str {
        match self {
            Self::Waiting => "waiting",
            Self::Copying => "copying",
            Self::Failed => "failed",
        }
    }
}

pub struct RepairStatus {
    stage: Stage,
    updated_at_ms: u64,
    /// For the operator.
    pub description: String,
}

fn path(cx: &Context) -> PathBuf {
    cx.sdk_file("repair")
}

impl RepairStatus {
    pub fn new(stage: Stage, description: String) -> Self {
        Self {
            stage,
            updated_at_ms: now_ms(),
            description,
        }
    }

    pub fn waiting() -> Self {
        let description = "its data is incomplete, and must be copied from a primary";
        Self::new(Stage::Waiting, description.into())
    }

    /// `None` if the data is whole.
    pub fn load(cx: &Context) -> Option<Self> {
        // Asked first, since a job that succeeds removes the file and then ends.
        let is_running = background::is_running(cx);
        let text = fs::read_to_string(path(cx)).ok()?;
        let mut status = Self::parse(&text).unwrap_or_else(Self::waiting);
        if status.stage == Stage::Copying && !is_running {
            status.stage = Stage::Failed;
            status.description = "its repair was interrupted".into();
        }
        Some(status)
    }

    fn parse(text: &str) -> Option<Self> {
        let (line, description) = text.split_once('\n')?;
        if find_field(line, "version")? != VERSION {
            return None;
        }
        let stage_name = find_field(line, "stage")?;
        let mut stages = [Stage::Waiting, Stage::Copying, Stage::Failed].into_iter();
        Some(Self {
            stage: stages.find(|stage| stage.name() == stage_name)?,
            updated_at_ms: find_field(line, "updated")?.parse().ok()?,
            description: description.into(),
        })
    }

    pub fn save(&self, cx: &Context) -> Result {
        let text = format!(
            "version={VERSION} stage={} updated={}\n{}",
            self.stage.name(),
            self.updated_at_ms,
            self.description
        );
        let path = path(cx);
        files::replace(&path, &text, 0o644).explain(format_args!("cannot write {}", path.display()))
    }

    pub fn remove(cx: &Context) {
        let _ = fs::remove_file(path(cx));
    }

    /// Whether a repair should begin now, given a primary.
    pub fn is_due(&self) -> bool {
        match self.stage {
            Stage::Waiting => true,
            Stage::Copying => false,
            Stage::Failed => elapsed_ms(self.updated_at_ms) >= RETRY_AFTER_MS,
        }
    }
}
