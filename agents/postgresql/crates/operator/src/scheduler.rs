//! Asking Pacemaker's own scheduler where it would put the primary.

use std::path::Path;

use anyhow::{Context, Result};
use roxmltree::Document;

use crate::tools;
use crate::xml::descendants;

/// A copy of the CIB, on which changes are tried.
pub struct TrialCib<'a> {
    resource: &'a str,
    dir: tempfile::TempDir,
}

impl<'a> TrialCib<'a> {
    pub fn copy_from_cluster(resource: &'a str) -> Result<Self> {
        let trial = Self {
            resource,
            dir: tempfile::tempdir()?,
        };
        std::fs::write(trial.file("cib.xml"), tools::run("cibadmin", &["--query"])?)?;
        Ok(trial)
    }

    fn file(&self, name: &str) -> String {
        self.dir.path().join(name).to_string_lossy().into()
    }

    /// Plays the transition that follows from these promotion scores. Returns the node that it
    /// promotes, if any.
    pub fn play(&self, scores: &[(&str, i64)]) -> Result<Option<String>> {
        let cib = self.file("cib.xml");
        let graph = self.file("graph.xml");
        let name = format!("master-{}", self.resource);
        for (node, score) in scores {
            let set = [
                "--node",
                node,
                "--lifetime",
                "reboot",
                "--name",
                &name,
                "--update",
                &score.to_string(),
            ];
            tools::output(
                "crm_attribute",
                &tools::tool("crm_attribute", &set).env("CIB_file", &cib),
            )?;
        }
        let args = [
            "--xml-file",
            &cib,
            "--simulate",
            "--save-graph",
            &graph,
            "--save-output",
            &cib,
        ];
        tools::output(
            "crm_simulate",
            &tools::tool("crm_simulate", &args).env("CIB_shadow_dir", self.dir.path()),
        )?;
        self.promoted_in(graph.as_ref())
    }

    fn promoted_in(&self, graph: &Path) -> Result<Option<String>> {
        let xml = std::fs::read_to_string(graph)?;
        let document = Document::parse(&xml).context("cannot read the output of crm_simulate")?;
        let actions =
            descendants(document.root(), "action_set").flat_map(|set| descendants(set, "rsc_op"));
        let promotion = actions
            .filter(|action| action.attribute("operation") == Some("promote"))
            .find(|action| {
                descendants(*action, "primitive")
                    .any(|primitive| primitive.attribute("id") == Some(self.resource))
            });
        Ok(promotion
            .and_then(|action| action.attribute("on_node"))
            .map(String::from))
    }
}
