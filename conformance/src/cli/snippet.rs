//! `ocfkit snippet`.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use ocfkit_cib::build::{self, ResourceDefinition, pair};
use ocfkit_cib::syntax::{self, Tool};
use ocfkit_discovery::Agent;
use ocfkit_driver::load_metadata;
use ocfkit_ocf::Action;
use ocfkit_ocf::metadata::Metadata;
use ocfkit_settings::{Settings, parse_pair};
use ocfkit_source::text::{list, printable};

use super::resource_args::HostArgs;
use super::terminal::print;

/// Print a correct resource definition, from an agent's metadata
#[derive(clap::Args)]
pub struct SnippetCommand {
    /// A path or ocf:PROVIDER:TYPE
    agent: String,
    /// The tool that will read it
    #[arg(long = "for", value_name = "TOOL")]
    tool: Tool,
    /// Set a parameter
    #[arg(short = 'o', long = "option", value_name = "NAME=VALUE", value_parser = parse_pair)]
    parameters: Vec<(String, String)>,
    /// The resource's name [default: the agent's]
    #[arg(short = 'n', long, value_name = "NAME")]
    instance: Option<String>,
    /// The provider that an agent given by its path will be installed under [default: local]
    #[arg(long, value_name = "NAME")]
    provider: Option<String>,
    /// Define a plain resource, even if the agent can promote
    #[arg(long)]
    plain: bool,
    #[command(flatten)]
    host: HostArgs,
}

impl SnippetCommand {
    pub fn run(self) -> Result<u8> {
        let agent = Agent::find(&self.agent, self.host.ocf_root.as_deref())?;
        let releases = self.host.releases().releases();
        let settings = Settings {
            parameters: self.parameters.iter().cloned().collect(),
            pacemaker: releases.last().copied(),
            ..self.host.settings()
        };
        let metadata = load_metadata(&agent, &settings)?;
        let missing = metadata.missing_required(&settings.parameters);
        ensure!(
            missing.is_empty(),
            "{} requires -o for {}",
            agent.name(),
            list(missing)
        );
        for (name, value) in &settings.parameters {
            self.validate_parameter(&metadata, name, value)?;
        }
        let definition = self.define_resource(&agent, &metadata, &settings.parameters)?;
        print(&syntax::write(&definition, self.tool, &releases))?;
        Ok(0)
    }

    fn validate_parameter(&self, metadata: &Metadata, name: &str, value: &str) -> Result<()> {
        ensure!(
            !value.contains(char::is_control),
            "the value of {name} holds a control character, which configuration tools do not keep"
        );
        if let Some(reason) = self.tool.why_unusable(value) {
            bail!("{reason}, as for {name}; use --for cib");
        }
        let Some(parameter) = metadata.parameter(name) else {
            return Ok(());
        };
        if parameter.is_deprecated() {
            eprintln!("warning: the parameter {} is deprecated", printable(name));
        }
        if let Some(wanted) = parameter.credible_type_mismatch(value) {
            bail!("{name} must be {wanted}, not {value:?}");
        }
        Ok(())
    }

    fn define_resource(
        &self,
        agent: &Agent,
        metadata: &Metadata,
        parameters: &BTreeMap<String, String>,
    ) -> Result<ResourceDefinition> {
        let id = self.instance.as_ref().unwrap_or(&agent.type_name);
        ensure!(
            build::is_id(id),
            "{id:?} cannot name a resource; choose a name with --instance"
        );
        let provider = self.provider.as_ref().unwrap_or(&agent.provider);
        let agent_name = format!("ocf:{provider}:{}", agent.type_name);
        // Unlike an id, these may begin with a digit.
        let is_valid = |part: &str| build::is_id(&format!("_{part}"));
        ensure!(
            is_valid(provider) && is_valid(&agent.type_name),
            "{agent_name} cannot name an agent"
        );
        let promotable = metadata.has_roles() && !self.plain;
        let mut clone_meta = vec![pair("promotable", true)];
        if metadata.advertises(&Action::Notify) {
            clone_meta.push(pair("notify", true));
        }
        Ok(ResourceDefinition {
            id: id.clone(),
            agent: agent_name,
            parameters: parameters
                .iter()
                .map(|(name, value)| pair(name, value))
                .collect(),
            operations: build::advised_operations(metadata, promotable, None),
            clone_meta: promotable.then_some(clone_meta),
            ..ResourceDefinition::default()
        })
    }
}
