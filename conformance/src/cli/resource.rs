//! The options that say how a resource is configured and run.

use std::path::PathBuf;
use std::time::Duration;

use ocfkit_ocf::Action;
use ocfkit_sandbox::{DiskSize, Equipment};
use ocfkit_settings::{ReleaseSet, Settings};
use ocfkit_source::toml_file::time;

use super::recipes::Sources;

#[derive(clap::Args)]
pub struct Where {
    /// Where agents and their shell library are installed, such as DESTDIR/usr/lib/ocf
    #[arg(long, value_name = "DIR", env = "OCF_ROOT")]
    pub ocf_root: Option<PathBuf>,
    /// Answer for these releases of Pacemaker, such as 2.1.9,3.0; also installed or all
    /// [default: the installed one, else the newest]
    #[arg(long, value_name = "VERSION", value_delimiter = ',', value_parser = ReleaseSet::named)]
    pacemaker: Vec<ReleaseSet>,
    /// Let agents act on this system, where namespaces are refused
    #[arg(long)]
    pub no_sandbox: bool,
}

impl Where {
    pub fn chosen(&self) -> ReleaseSet {
        self.pacemaker.iter().cloned().collect()
    }

    pub fn settings(&self) -> Settings {
        Settings {
            unconfined: self.no_sandbox,
            ..Settings::default()
        }
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "The resource")]
pub struct Resource {
    /// Set a parameter; {dir} stands for a fresh scratch directory
    #[arg(short = 'o', long = "option", value_name = "NAME=VALUE", value_parser = pair)]
    parameters: Vec<(String, String)>,
    /// Set an environment variable for the agent
    #[arg(long, value_name = "NAME=VALUE", value_parser = pair)]
    env: Vec<(String, String)>,
    /// The resource's name [default: test]
    #[arg(short = 'n', long, value_name = "NAME")]
    instance: Option<String>,
    /// Prepare the sandbox with a shell command; it runs once if it only writes files
    #[arg(long, value_name = "COMMAND")]
    setup: Vec<String>,
    /// Like --setup, but run anew for every case
    #[arg(long, value_name = "COMMAND")]
    setup_each: Vec<String>,
    /// Give every case a fresh block device, such as 64M; they are {disk1}, {disk2} and so on
    #[arg(long, value_name = "SIZE")]
    disk: Vec<DiskSize>,
    /// Run the cases under a kernel of their own, in QEMU, with real root
    #[arg(long)]
    vm: bool,
    /// Run systemd as the first process of every case
    #[arg(long)]
    systemd: bool,
    /// Begin with the agent's recipe, and add the other options to it
    #[arg(long)]
    pub recipe: bool,
    #[command(flatten)]
    pub recipes: Sources,
    /// A shell command that makes the service die, in place of SIGKILL
    #[arg(long, value_name = "COMMAND")]
    crash: Option<String>,
    /// A shell command that succeeds only while the service really serves
    #[arg(long, value_name = "COMMAND")]
    serves: Option<String>,
    /// A shell command that stores $VALUE through this node's instance, and succeeds only if that is acknowledged
    #[arg(long, value_name = "COMMAND")]
    write: Option<String>,
    /// A shell command that prints all values that this node's instance holds, one a line
    #[arg(long, value_name = "COMMAND")]
    read: Option<String>,
    /// Promise that no fault loses an acknowledged write, as with synchronous replication
    #[arg(long)]
    no_loss: bool,
    /// Treat it as a plain resource, even if it advertises promote
    #[arg(long)]
    plain: bool,
    /// Replace the advertised timeout of one action, or of all
    #[arg(long, value_name = "[ACTION=]TIME", value_parser = timeout)]
    timeout: Vec<(Option<Action>, Duration)>,
    /// The longest wait for one call [default: 60s, and 20s after a fault]
    #[arg(long, value_name = "TIME", value_parser = time)]
    max_wait: Option<Duration>,
    /// Do without source lines and coverage, which take a second pass
    #[arg(long)]
    no_lines: bool,
    #[command(flatten)]
    pub place: Where,
}

impl Resource {
    pub fn settings(&self) -> Settings {
        Settings {
            parameters: self.parameters.iter().cloned().collect(),
            env: self.env.iter().cloned().collect(),
            instance: self.instance.clone(),
            setup: self.setup.clone(),
            setup_each: self.setup_each.clone(),
            crash: self.crash.clone(),
            serves: self.serves.clone(),
            write: self.write.clone(),
            read: self.read.clone(),
            no_loss: self.no_loss,
            plain: self.plain,
            timeouts: self.timeout.iter().cloned().collect(),
            max_wait: self.max_wait,
            no_lines: self.no_lines,
            equipment: Equipment {
                disks: self.disk.clone(),
                vm: self.vm,
                systemd: self.systemd,
            },
            ..self.place.settings()
        }
    }
}

pub fn pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .filter(|(name, _)| !name.is_empty())
        .map(|(name, value)| (name.into(), value.into()))
        .ok_or("write it as NAME=VALUE")
}

fn timeout(text: &str) -> Result<(Option<Action>, Duration), String> {
    let (action, duration) = text.split_once('=').unwrap_or(("", text));
    Ok((
        (!action.is_empty()).then(|| Action::from_word(action)),
        time(duration)?,
    ))
}
