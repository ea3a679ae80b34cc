//! The resource's configuration, and its agent's survey of the servers.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use ocfkit_pg_survey::{REQUEST_VARIABLE, SURVEY_ACTION, Survey, SurveyRequest};
use roxmltree::{Document, Node as Element};

use crate::cluster::{Cluster, Role};
use crate::tools;
use crate::xml::descendants;

/// What the CIB has in the place of a value that `cibsecret` keeps.
const SECRET_MARK: &str = "lrm://";

pub struct Resource {
    pub id: String,
    agent: PathBuf,
    parameters: Vec<(String, String)>,
    local_node: String,
}

/// A parameter's value, unless rules leave it unset on this node.
fn read_parameter(resource: &str, name: &str) -> Result<Option<String>> {
    let Ok(mut line) = tools::run(
        "crm_resource",
        &["--resource", resource, "--get-parameter", name],
    ) else {
        return Ok(None);
    };
    if line.trim_end() == SECRET_MARK {
        line = tools::run("cibsecret", &["get", resource, name])
            .with_context(|| format!("cannot read {name}"))?;
    }
    Ok(Some(line.strip_suffix('\n').unwrap_or(&line).into()))
}

impl Resource {
    pub fn find(wanted: Option<&str>) -> Result<Self> {
        let xml = tools::run("cibadmin", &["--query", "--scope", "resources"])
            .context("cannot reach the cluster; run this as root on one of its nodes")?;
        let document = Document::parse(&xml).context("cannot read the output of cibadmin")?;
        let is_wanted = |primitive: &Element| match wanted {
            Some(_) => primitive
                .ancestors()
                .any(|element| element.attribute("id") == wanted),
            None => true,
        };
        let is_ours = |element: &Element| {
            element.attribute("provider") == Some("ocfkit")
                && element.attribute("type") == Some("postgresql")
        };
        let found: Vec<Element> = descendants(document.root(), "primitive")
            .filter(is_ours)
            .filter(is_wanted)
            .collect();
        let ids: Vec<&str> = found
            .iter()
            .filter_map(|primitive| primitive.attribute("id"))
            .collect();
        let (primitive, id) = match (&found[..], &ids[..]) {
            ([primitive], [id]) => (*primitive, *id),
            ([], _) => bail!(
                "the cluster has no resource {}of ocf:ocfkit:postgresql",
                wanted.map_or(String::new(), |id| format!("{id} "))
            ),
            _ => bail!("choose one of {} with --resource", ids.join(", ")),
        };
        // Pacemaker resolves each, since a value may depend on rules.
        let holders = primitive.ancestors().flat_map(|element| element.children());
        let sets = holders.filter(|element| element.has_tag_name("instance_attributes"));
        let names = sets
            .flat_map(|set| descendants(set, "nvpair"))
            .filter_map(|pair| pair.attribute("name"));
        let mut parameters = Vec::new();
        for name in names {
            if let Some(value) = read_parameter(id, name)? {
                parameters.push((format!("OCF_RESKEY_{name}"), value));
            }
        }
        let root = std::env::var_os("OCF_ROOT").unwrap_or("/usr/lib/ocf".into());
        Ok(Self {
            id: id.into(),
            agent: Path::new(&root).join("resource.d/ocfkit/postgresql"),
            parameters,
            local_node: tools::run("crm_node", &["--name"])?.trim().into(),
        })
    }

    pub fn attribute(&self, purpose: &str) -> String {
        format!("{}-{purpose}", self.id)
    }

    /// Asks Pacemaker, and then the servers through the agent.
    pub fn inspect(&self) -> Result<(Cluster, Survey)> {
        self.run_survey(false)
    }

    /// The same, but it measures the primary's databases too, which can take a while.
    pub fn inspect_with_size(&self) -> Result<(Cluster, Survey)> {
        self.run_survey(true)
    }

    fn run_survey(&self, with_size: bool) -> Result<(Cluster, Survey)> {
        let cluster = Cluster::read(&self.id)?;
        let active = cluster
            .nodes
            .iter()
            .filter(|node| !matches!(node.role, Role::Stopped | Role::Offline));
        let nodes = active.map(|node| node.name.clone()).collect();
        let size_of = cluster
            .primary()
            .filter(|_| with_size)
            .map(|node| node.name.clone());
        let request = serde_json::to_string(&SurveyRequest {
            local_node: self.local_node.clone(),
            nodes,
            size_of,
        })?;
        let mut agent = duct::cmd!(&self.agent, SURVEY_ACTION)
            .env("OCF_RESOURCE_INSTANCE", &self.id)
            .env(
                "OCF_RESKEY_CRM_meta_clone_max",
                cluster.instances.to_string(),
            )
            .env("OCF_RESKEY_CRM_meta_timeout", "50000")
            .env(REQUEST_VARIABLE, request);
        for (name, value) in &self.parameters {
            agent = agent.env(name, value);
        }
        let answer = tools::output(&self.agent.to_string_lossy(), &agent)?;
        let survey = serde_json::from_str(&answer)
            .context("the agent is of another release than this command")?;
        Ok((cluster, survey))
    }
}
