//! `ocfkit check`.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use ocfkit_discovery::Agent;
use ocfkit_engine::CheckOptions;
use ocfkit_findings::{Baseline, OWN_TEST, Shard};
use ocfkit_report::Format;
use ocfkit_sandbox::SandboxHost;
use ocfkit_source::text::{matches, suggestion};
use ocfkit_source::toml_file::time;
use ocfkit_suite::{FILE_NAME, Recipe, SubjectConfig, Suite};

use super::checker::Checker;
use super::output::{Output, Scope};
use super::plan::{Extent, Plan, RecipeUse};
use super::resource::Resource;
use super::save::save;
use super::watch::Watch;

const DEMO: &str = include_str!("demo-agent.sh");

/// Drive an agent through its life cycle and faults, and report how compliant it is
#[derive(clap::Args)]
#[command(mut_arg("recipe", |it| it.requires("agent")))]
pub struct Check {
    /// A path, ocf:PROVIDER:TYPE, or a directory with agents [default: the agents in ocfkit.toml]
    agent: Option<String>,
    /// Check a small promotable agent that is built in
    #[arg(long, conflicts_with = "agent")]
    demo: bool,
    /// Check every installed agent that has a recipe or needs none, and lint the rest
    #[arg(long, conflicts_with_all = ["agent", "demo", "subject", "test", "save", "watch", "cluster", "no_sandbox"])]
    #[arg(conflicts_with_all = ["parameters", "setup", "setup_each", "disk", "crash", "serves", "write", "read"])]
    installed: bool,
    /// Check only this share of the subjects; `ocfkit merge` joins the JSON reports
    #[arg(long, value_name = "I/N", conflicts_with_all = ["agent", "demo", "subject", "save", "watch"])]
    shard: Option<Shard>,
    /// Leave out the recipe, which an installed agent gets if it is given no parameters or set-up
    #[arg(long, requires = "agent", conflicts_with = "recipe")]
    no_recipe: bool,
    /// Check only this agent or set of the suite
    #[arg(long, value_name = "NAME", conflicts_with_all = ["agent", "demo"])]
    subject: Option<String>,
    /// Run only this own test of the suite; * stands for any text
    #[arg(long, value_name = "NAME", conflicts_with_all = ["agent", "demo", "cluster"])]
    test: Vec<String>,
    /// Add the failure with this id to the suite, as an own test
    #[arg(long, value_name = "ID", conflicts_with_all = ["demo", "cluster", "test", "watch", "reports"])]
    save: Option<String>,
    /// Stay, and whenever the agent or the suite is saved, rerun what failed last
    #[arg(long, conflicts_with_all = ["demo", "cluster"])]
    watch: bool,
    /// Keep to the life cycle: no faults, varied input, disturbances or random sequences
    #[arg(long)]
    quick: bool,
    /// Try every disturbance, and not only the likeliest
    #[arg(long, conflicts_with = "quick")]
    deep: bool,
    /// Instead, run standard stories on a real three-node cluster: start, crash, move, node loss and more
    #[arg(long, conflicts_with_all = ["quick", "deep", "explore", "no_sandbox", "pacemaker"])]
    cluster: bool,
    /// Try random sequences for this long, instead of a few short ones
    #[arg(long, value_name = "TIME", value_parser = time, num_args = 0..=1, default_missing_value = "60s", conflicts_with = "quick")]
    explore: Option<Duration>,
    /// Choose other random sequences
    #[arg(long, value_name = "NUMBER", default_value_t = 0)]
    seed: u64,
    /// How many cases run at once [default: four for each core]
    #[arg(short, long, value_name = "NUMBER", value_parser = clap::value_parser!(u16).range(1..=256))]
    jobs: Option<u16>,
    /// An earlier JSON report; only failures that it lacks count
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    #[command(flatten)]
    resource: Resource,
    #[command(flatten)]
    output: Output,
}

impl Check {
    pub fn run(self) -> Result<u8> {
        let named: Vec<&Path> = self
            .agent
            .iter()
            .chain(&self.subject)
            .map(Path::new)
            .collect();
        let mut selection = self.output.selection(
            if self.cluster {
                "check --cluster"
            } else {
                "check"
            },
            &named,
        )?;
        selection
            .only
            .extend((!self.test.is_empty()).then(|| OWN_TEST.name.into()));
        let baseline = self.baseline.as_deref().map(Baseline::read).transpose()?;
        if self.directory().is_some() {
            let needs_one =
                self.save.is_some() || self.watch || self.cluster || self.resource.place.no_sandbox;
            ensure!(
                !needs_one,
                "--save, --watch, --cluster and --no-sandbox take one agent, and not a directory"
            );
        }
        let is_batch = self.installed || self.directory().is_some();
        let Self {
            quick,
            deep,
            explore,
            seed,
            ..
        } = self;
        let jobs = self.jobs.map(usize::from);
        // What a few rules reach says little, and learning it takes more calls.
        let shows_source =
            self.output.asks_for(Format::Lcov) || (self.output.asks_for(Format::Html) && !is_batch);
        let skips_coverage = (is_batch || !selection.only.is_empty()) && !shows_source;
        let checker = Checker {
            settings: self.resource.settings(),
            chosen: self.resource.place.chosen(),
            root: self.resource.place.ocf_root.clone(),
            selection,
            options: CheckOptions {
                quick,
                deep,
                explore,
                seed,
                jobs,
                skips_coverage,
                ..CheckOptions::default()
            },
            on_cluster: self.cluster,
            baseline: baseline.as_ref(),
            is_quiet: false,
        };
        if let Some(id) = &self.save {
            let path = self.output.suite.as_deref().unwrap_or(FILE_NAME.as_ref());
            let named = self
                .agent
                .as_ref()
                .map(|agent| self.named(agent, &[]))
                .transpose()?;
            return save(&checker, id, path, named.as_ref(), self.subject.as_deref());
        }
        let scratch = self.demo.then(tempfile::tempdir).transpose()?;
        let load = || self.suite(scratch.as_ref().map(|it| it.path()));
        let check = |suite: &Suite| {
            let mut plan = Plan::new(&checker, suite, self.extent(&checker, suite)?)?;
            let fingerprint = self.shard.map(|_| plan.fingerprint());
            let shard = self.shard.map(|it| plan.keep_share(it));
            let left_out = &std::mem::take(&mut plan.left_out);
            let scope = Scope {
                named: &named,
                baseline: checker.baseline,
                shard,
                fingerprint,
                is_distribution: is_batch,
                left_out,
            };
            let report = Output::conclude("check", plan.carry_out()?, suite, &scope);
            self.output.write(&report).map(|()| report)
        };
        if self.watch {
            let suite_file = if self.agent.is_some() {
                self.output.suite.as_deref()
            } else {
                self.output.suite_file()
            };
            return Watch {
                checker: &checker,
                output: &self.output,
                suite_file,
                load: &load,
                check: &check,
            }
            .run();
        }
        let suite = load()?;
        checker.build(&suite)?;
        Ok(check(&suite)?.exit_code(self.output.deny))
    }

    fn directory(&self) -> Option<&Path> {
        self.agent
            .as_deref()
            .map(Path::new)
            .filter(|path| path.is_dir())
    }

    fn extent(&self, checker: &Checker, suite: &Suite) -> Result<Extent<'_>> {
        let book = || {
            self.resource
                .recipes
                .open(&suite.recipes, checker.root(suite))
        };
        let recipes = match () {
            () if self.resource.recipe => RecipeUse::All,
            () if self.no_recipe || !checker.settings.is_bare() => RecipeUse::None,
            () => RecipeUse::Installed,
        };
        Ok(match self.directory() {
            Some(dir) => Extent::Directory {
                dir,
                book: book()?,
                recipes,
            },
            None if self.installed => Extent::Installed(book()?),
            None => Extent::Suite,
        })
    }

    /// The agent on the command line, with its recipe if it gets one.
    fn named(&self, given: &str, recipes_of_suite: &[PathBuf]) -> Result<SubjectConfig> {
        let root = self.resource.place.ocf_root.as_deref();
        let settings = self.resource.settings();
        let (agent, as_it_is) = (
            Agent::find(given, root)?,
            SubjectConfig {
                agent: given.into(),
                ..SubjectConfig::default()
            },
        );
        let may_have_one =
            agent.is_installed && settings.is_bare() && !settings.unconfined && !self.cluster;
        if !self.resource.recipe && !may_have_one {
            return Ok(as_it_is);
        }
        let book = self.resource.recipes.open(recipes_of_suite, root)?;
        Ok(match book.get(&agent.name()) {
            _ if self.resource.recipe => book.require(&agent)?,
            Some(Recipe::Runs(_)) if self.no_recipe => book.without_recipe(&agent),
            Some(Recipe::Runs(_)) => book.require(&agent)?,
            _ => as_it_is,
        })
    }

    /// What is to be checked. The demo is written to `scratch`.
    fn suite(&self, scratch: Option<&Path>) -> Result<Suite> {
        let mut suite = match (&self.agent, scratch) {
            (_, Some(scratch)) => Suite { runs: vec![demo(scratch)?], ..Suite::default() },
            (Some(agent), _) => {
                let Suite { waivers, chosen, recipes, .. } =
                    self.output.suite.as_deref().map(Suite::read).transpose()?.unwrap_or_default();
                if self.directory().is_some() {
                    return Ok(Suite { waivers, chosen, recipes, ..Suite::default() });
                }
                Suite { runs: vec![self.named(agent, &recipes)?], waivers, chosen, ..Suite::default() }
            }
            _ if self.installed => return Ok(self.output.suite()?.unwrap_or_default()),
            _ => self.output.suite()?.with_context(|| {
                format!("name an agent, or write an {FILE_NAME} here; `ocfkit check --demo` shows an example")
            })?,
        };
        ensure!(
            !suite.runs.is_empty() || !suite.lint.is_empty(),
            "the suite has no [[agent]] and nothing to lint"
        );
        if let Some(name) = &self.subject {
            suite.keep_only(vec![suite.subject(name)?.clone()]);
        }
        if !self.test.is_empty() {
            let names = Vec::from_iter(
                suite
                    .runs
                    .iter()
                    .flat_map(|run| &run.tests)
                    .map(|test| &*test.name),
            );
            if let Some(unknown) = self
                .test
                .iter()
                .find(|it| !names.iter().any(|name| matches(it, name)))
            {
                bail!(
                    "the suite has no test {unknown:?}{}",
                    suggestion(unknown, names)
                );
            }
            let mut runs = suite.runs.clone();
            runs.iter_mut().for_each(|run| {
                run.tests
                    .retain(|test| self.test.iter().any(|it| matches(it, &test.name)))
            });
            suite.keep_only(
                runs.into_iter()
                    .filter(|run| !run.tests.is_empty())
                    .collect(),
            );
        }
        Ok(suite)
    }
}

fn demo(dir: &Path) -> Result<SubjectConfig> {
    let path = dir.join("demo");
    std::fs::write(&path, DEMO)?;
    for path in [dir, &path] {
        std::fs::set_permissions(path, std::fs::Permissions::from_mode(0o755))?;
    }
    let mut run = SubjectConfig {
        agent: path.to_string_lossy().into(),
        name: Some("demo".into()),
        ..SubjectConfig::default()
    };
    run.settings
        .parameters
        .insert("rundir".into(), "{dir}/demo".into());
    // It touches nothing but its scratch directory, so it can do without a sandbox.
    run.settings.unconfined = SandboxHost::start(true, &[])
        .and_then(|host| host.boot(&Default::default()).map(drop))
        .is_err();
    if run.settings.unconfined {
        // Such a host may have no user but root, and the demo should still come to a verdict.
        run.skip.push("metadata-unprivileged".into());
    }
    Ok(run)
}
