//! The flags of `ocfkit check`, and what they ask to have checked.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use ocfkit_catalogue::RuleCommand;
use ocfkit_discovery::Agent;
use ocfkit_engine::CheckOptions;
use ocfkit_findings::{Baseline, OWN_TEST, Report, Selection, Shard};
use ocfkit_report::Format;
use ocfkit_sandbox::interruption;
use ocfkit_source::text::{matches_wildcard, suggestion};
use ocfkit_source::toml_file::parse_duration;
use ocfkit_suite::{FILE_NAME, Recipe, SubjectConfig, Suite};
use tempfile::TempDir;

use super::checker::Checker;
use super::demo;
use super::earlier_commit::EarlierCommit;
use super::plan::{AgentSource, CheckPlan, RecipeUse};
use super::save::{SaveTarget, save_test};
use super::watch::Watcher;
use crate::cli::conclusion::{RunScope, conclude};
use crate::cli::report_args::ReportArgs;
use crate::cli::resource_args::ResourceArgs;

/// Drive an agent through its life cycle and faults, and report how compliant it is
#[derive(clap::Args)]
#[command(mut_arg("recipe", |arg| arg.requires("agent")))]
pub struct CheckCommand {
    /// A path, ocf:PROVIDER:TYPE, or a directory with agents [default: the agents in ocfkit.toml]
    agent: Option<String>,
    /// Check a small promotable agent that is built in
    #[arg(long, conflicts_with = "agent")]
    demo: bool,
    /// Check every installed agent that has a recipe or needs none, and lint the rest
    #[arg(long, conflicts_with_all = ["agent", "demo", "subject", "test", "save", "watch", "cluster", "no_sandbox"])]
    #[arg(conflicts_with_all = ["option", "setup", "setup-each", "disk", "crash", "serves", "write", "read"])]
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
    /// Instead, run standard stories on a real three-node cluster: start, crash, move, node loss
    /// and more
    #[arg(long, conflicts_with_all = ["quick", "deep", "explore", "no_sandbox", "pacemaker"])]
    cluster: bool,
    /// Go on with disturbances and random sequences for this long
    #[arg(long, value_name = "TIME", value_parser = parse_duration, num_args = 0..=1, default_missing_value = "60s", conflicts_with = "quick")]
    explore: Option<Duration>,
    /// Choose other random sequences
    #[arg(long, value_name = "NUMBER", default_value_t = 0)]
    seed: u64,
    /// How many cases run at once [default: four for each core, and more while those only wait]
    #[arg(short, long, value_name = "NUMBER", value_parser = clap::value_parser!(u16).range(1..=256))]
    jobs: Option<u16>,
    /// An earlier JSON report; only failures that it lacks count
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// A commit of the agent's git checkout; look hardest at the changed lines, and report only what is
    /// new or fixed
    #[arg(long, value_name = "REVISION", conflicts_with_all = ["baseline", "demo", "installed", "cluster", "save", "watch", "shard"])]
    since: Option<String>,
    #[command(flatten)]
    resource: ResourceArgs,
    #[command(flatten)]
    report: ReportArgs,
}

impl CheckCommand {
    pub fn run(self) -> Result<u8> {
        let selection = self.select_rules()?;
        let baseline = self.baseline.as_deref().map(Baseline::read).transpose()?;
        let needs_one_agent =
            self.save.is_some() || self.watch || self.cluster || self.resource.host.no_sandbox;
        ensure!(
            !needs_one_agent || self.directory().is_none(),
            "--save, --watch, --cluster and --no-sandbox take one agent, and not a directory"
        );
        let checker = self.checker(selection, baseline.as_ref());
        if let Some(id) = &self.save {
            return self.save_failure(&checker, id);
        }
        if self.watch {
            return self.keep_watching(&checker);
        }
        let demo_dir = self.demo.then(tempfile::tempdir).transpose()?;
        let suite = self.load_suite(demo_dir.as_ref().map(TempDir::path))?;
        checker.build(&suite)?;
        interruption::catch_signals()?;
        let report = self.check_suite(&checker, &suite)?;
        Ok(report.exit_code(self.report.deny))
    }

    fn named_subjects(&self) -> Vec<&Path> {
        let names = self.agent.iter().chain(&self.subject);
        names.map(Path::new).collect()
    }

    fn directory(&self) -> Option<&Path> {
        let path = Path::new(self.agent.as_ref()?);
        path.is_dir().then_some(path)
    }

    fn is_batch(&self) -> bool {
        self.installed || self.directory().is_some()
    }

    fn select_rules(&self) -> Result<Selection> {
        let command = if self.cluster {
            RuleCommand::CheckCluster
        } else {
            RuleCommand::Check
        };
        let mut selection = self.report.validate(command, &self.named_subjects())?;
        if !self.test.is_empty() {
            selection.only.push(OWN_TEST.name.into());
        }
        Ok(selection)
    }

    fn checker<'a>(&self, selection: Selection, baseline: Option<&'a Baseline>) -> Checker<'a> {
        let is_batch = self.is_batch();
        let shows_source =
            self.report.asks_for(Format::Lcov) || (self.report.asks_for(Format::Html) && !is_batch);
        // The coverage of a few rules says little, and measuring it takes more calls.
        let skips_coverage = (is_batch || !selection.only.is_empty()) && !shows_source;
        Checker {
            settings: self.resource.settings(),
            releases: self.resource.host.releases(),
            ocf_root: self.resource.host.ocf_root.clone(),
            selection,
            options: CheckOptions {
                quick: self.quick,
                deep: self.deep,
                explore: self.explore,
                seed: self.seed,
                jobs: self.jobs.map(usize::from),
                skips_coverage,
                ..CheckOptions::default()
            },
            on_cluster: self.cluster,
            baseline,
            hides_progress: false,
            announces_failures: !is_batch && (self.watch || baseline.is_some()),
        }
    }

    fn save_failure(&self, checker: &Checker, id: &str) -> Result<u8> {
        let path = self.report.suite.as_deref().unwrap_or(FILE_NAME.as_ref());
        let target = match &self.agent {
            Some(agent) => SaveTarget::Agent(self.configure_agent(agent, &[])?.into()),
            None => SaveTarget::Subject(self.subject.clone()),
        };
        save_test(checker, id, path, &target)?;
        Ok(0)
    }

    fn keep_watching(&self, checker: &Checker) -> Result<u8> {
        let suite_file = if self.agent.is_some() {
            self.report.suite.as_deref()
        } else {
            self.report.suite_file()
        };
        let watcher = Watcher {
            checker,
            report_args: &self.report,
            suite_file,
            load_suite: &|| self.load_suite(None),
            check_suite: &|suite| self.check_suite(checker, suite),
        };
        watcher.run()
    }

    /// Runs the whole check, and writes its reports.
    fn check_suite(&self, checker: &Checker, suite: &Suite) -> Result<Report> {
        let commit = self.check_out_earlier_commit(checker, suite)?;
        let source = self.agent_source(checker, suite)?;
        let mut plan = CheckPlan::prepare(checker, suite, source, commit.as_ref())?;
        let fingerprint = self.shard.map(|_| plan.fingerprint());
        let shard = self.shard.map(|shard| plan.keep_shard(shard));
        let left_out = std::mem::take(&mut plan.left_out);
        let scope = RunScope {
            named: &self.named_subjects(),
            baseline: checker.baseline,
            shard,
            fingerprint,
            is_distribution: self.is_batch(),
            left_out: &left_out,
        };
        let mut report = conclude("check", plan.run()?, suite, &scope);
        report.since = self.since.clone();
        report.has_baseline |= self.since.is_some();
        self.report.write(&report)?;
        Ok(report)
    }

    fn check_out_earlier_commit(
        &self,
        checker: &Checker,
        suite: &Suite,
    ) -> Result<Option<EarlierCommit>> {
        let Some(revision) = &self.since else {
            return Ok(None);
        };
        let dir = match (self.directory(), &self.agent) {
            (Some(dir), _) => dir.to_owned(),
            (None, Some(_)) => {
                let mut file = checker.find_agent(suite, &suite.subjects[0])?.source;
                file.pop();
                file
            }
            (None, None) => suite.dir.join("."),
        };
        EarlierCommit::check_out(&dir, revision).map(Some)
    }

    fn agent_source(&self, checker: &Checker, suite: &Suite) -> Result<AgentSource<'_>> {
        if !self.is_batch() {
            return Ok(AgentSource::Suite);
        }
        let ocf_root = checker.ocf_root(suite);
        let recipes = self.resource.recipes.load(&suite.recipes, ocf_root)?;
        let Some(dir) = self.directory() else {
            return Ok(AgentSource::Installed(recipes));
        };
        let recipe_use = if self.resource.recipe {
            RecipeUse::All
        } else if self.no_recipe || checker.settings.describes_resource() {
            RecipeUse::None
        } else {
            RecipeUse::Installed
        };
        Ok(AgentSource::Directory {
            dir,
            recipes,
            recipe_use,
        })
    }

    /// The agent on the command line, with its recipe if it gets one.
    fn configure_agent(&self, given: &str, suite_recipes: &[PathBuf]) -> Result<SubjectConfig> {
        let ocf_root = self.resource.host.ocf_root.as_deref();
        let agent = Agent::find(given, ocf_root)?;
        let load_recipes = || self.resource.recipes.load(suite_recipes, ocf_root);
        if self.resource.recipe {
            return load_recipes()?.require(&agent);
        }
        let settings = self.resource.settings();
        let gets_recipe_unasked = agent.is_installed
            && !settings.describes_resource()
            && !settings.no_sandbox
            && !self.cluster;
        if !gets_recipe_unasked {
            return Ok(SubjectConfig::new(given));
        }
        let recipes = load_recipes()?;
        match recipes.find_by_name(&agent.name()) {
            Some(Recipe::Runs(_)) if self.no_recipe => Ok(recipes.without_recipe(&agent)),
            Some(Recipe::Runs(_)) => recipes.require(&agent),
            _ => Ok(SubjectConfig::new(given)),
        }
    }

    /// What is to be checked. With a `demo_dir`, that is the demo, which is written there.
    fn load_suite(&self, demo_dir: Option<&Path>) -> Result<Suite> {
        if let Some(dir) = demo_dir {
            return Ok(Suite {
                subjects: vec![demo::install(dir)?],
                ..Suite::default()
            });
        }
        if let Some(agent) = &self.agent {
            return self.suite_for_agent(agent);
        }
        let suite = self.report.read_suite()?;
        if self.installed {
            return Ok(suite.unwrap_or_default());
        }
        let mut suite = suite.with_context(|| {
            format!(
                "name an agent, or write an {FILE_NAME} here; `ocfkit check --demo` shows an example"
            )
        })?;
        ensure!(
            !suite.subjects.is_empty() || !suite.lint.is_empty(),
            "the suite has no [[agent]] and nothing to lint"
        );
        if let Some(name) = &self.subject {
            suite.keep_only(vec![suite.subject(name)?.clone()]);
        }
        if !self.test.is_empty() {
            keep_only_tests(&mut suite, &self.test)?;
        }
        Ok(suite)
    }

    /// Beside an agent or a directory, `--suite` gives only waivers, releases and recipes.
    fn suite_for_agent(&self, agent: &str) -> Result<Suite> {
        let given = match &self.report.suite {
            Some(path) => Suite::read(path)?,
            None => Suite::default(),
        };
        let mut suite = Suite {
            waivers: given.waivers,
            releases: given.releases,
            recipes: given.recipes,
            ..Suite::default()
        };
        if self.directory().is_none() {
            suite.subjects = vec![self.configure_agent(agent, &suite.recipes)?];
        }
        Ok(suite)
    }
}

/// Keeps the own tests that match a pattern, and the subjects that have such.
fn keep_only_tests(suite: &mut Suite, patterns: &[String]) -> Result<()> {
    let tests = suite.subjects.iter().flat_map(|config| &config.tests);
    let names: Vec<&str> = tests.map(|test| test.name.as_str()).collect();
    for pattern in patterns {
        ensure!(
            names.iter().any(|name| matches_wildcard(pattern, name)),
            "the suite has no test {pattern:?}{}",
            suggestion(pattern, names)
        );
    }
    let is_wanted = |name: &str| {
        patterns
            .iter()
            .any(|pattern| matches_wildcard(pattern, name))
    };
    let mut subjects = std::mem::take(&mut suite.subjects);
    for config in &mut subjects {
        config.tests.retain(|test| is_wanted(&test.name));
    }
    subjects.retain(|config| !config.tests.is_empty());
    suite.keep_only(subjects);
    Ok(())
}
