//! `ocfkit snippet`.

use anyhow::{Result, bail, ensure};
use ocfkit_cib::build::{self, Definition, pair};
use ocfkit_cib::syntax::{self, Tool};
use ocfkit_discovery::Agent;
use ocfkit_driver::metadata_of;
use ocfkit_settings::Settings;
use ocfkit_source::text::{list, printable};

use super::resource::{self, Where};

/// Print a correct resource definition, from an agent's metadata
#[derive(clap::Args)]
pub struct Snippet {
    /// A path or ocf:PROVIDER:TYPE
    agent: String,
    /// The tool that will read it
    #[arg(long = "for", value_name = "TOOL")]
    tool: Tool,
    /// Set a parameter
    #[arg(short = 'o', long = "option", value_name = "NAME=VALUE", value_parser = resource::pair)]
    parameters: Vec<(String, String)>,
    /// The resource's name [default: the agent's]
    #[arg(short = 'n', long, value_name = "NAME", alias = "name")]
    instance: Option<String>,
    /// The provider that an agent given by its path will be installed under [default: local]
    #[arg(long, value_name = "NAME")]
    provider: Option<String>,
    /// Define a plain resource, even if the agent can promote
    #[arg(long)]
    plain: bool,
    #[command(flatten)]
    place: Where,
}

impl Snippet {
    pub fn run(self) -> Result<u8> {
        let agent = Agent::find(&self.agent, self.place.ocf_root.as_deref())?;
        let releases = self.place.chosen().releases();
        let parameters = self.parameters.into_iter().collect();
        let pacemaker = releases.last().copied();
        let settings = Settings {
            parameters,
            pacemaker,
            ..self.place.settings()
        };
        let metadata = &metadata_of(&agent, &settings)?;
        let missing = metadata.missing(&settings.parameters);
        ensure!(
            missing.is_empty(),
            "{} requires -o for {}",
            agent.name(),
            list(missing)
        );
        for (name, value) in &settings.parameters {
            ensure!(
                !value.contains(char::is_control),
                "the value of {name} holds a control character, which configuration tools do not keep"
            );
            if let Some(reason) = self.tool.cannot_keep(value) {
                bail!("{reason}, as for {name}; use --for cib");
            }
            if metadata
                .parameter(name)
                .is_some_and(|it| it.is_deprecated())
            {
                eprintln!("warning: the parameter {} is deprecated", printable(name));
            }
            if let Some(wanted) = metadata
                .parameter(name)
                .and_then(|parameter| parameter.credible_misfit(value))
            {
                bail!("{name} must be {wanted}, not {value:?}");
            }
        }
        let id = self.instance.unwrap_or_else(|| agent.kind.clone());
        let provider = self.provider.unwrap_or(agent.provider);
        ensure!(
            build::is_id(&id),
            "{id:?} cannot name a resource; choose a name with --instance"
        );
        let is_name = [&provider, &agent.kind]
            .iter()
            .all(|part| build::is_id(&format!("_{part}")));
        ensure!(
            is_name,
            "ocf:{provider}:{} cannot name an agent",
            agent.kind
        );
        let promotable = metadata.has_roles() && !self.plain;
        let clone_meta = [pair("promotable", true)].into_iter().chain(
            metadata
                .advertises(&ocfkit_ocf::Action::Notify)
                .then(|| pair("notify", true)),
        );
        let definition = Definition {
            id,
            agent: format!("ocf:{provider}:{}", agent.kind),
            parameters: settings
                .parameters
                .iter()
                .map(|(name, value)| pair(name, value))
                .collect(),
            operations: build::advised_operations(metadata, promotable, None),
            clone: promotable.then(|| clone_meta.collect()),
            ..Definition::default()
        };
        super::terminal::print(&syntax::write(&definition, self.tool, &releases)).map(|()| 0)
    }
}
