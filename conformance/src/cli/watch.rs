//! `ocfkit check --watch`.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use ocfkit_engine::step_by_id;
use ocfkit_findings::{Finding, OWN_TEST, Outcome, Report, Subject};
use ocfkit_report::style::{BOLD, DIM, paint};
use ocfkit_sandbox::SandboxRefused;
use ocfkit_settings::installed;
use ocfkit_source::text::{count, list, printable};
use ocfkit_suite::{SubjectConfig, Suite};

use super::checker::Checker;
use super::output::Output;
use super::terminal::{complain, print};

const POLL: Duration = Duration::from_millis(100);

/// An editor may write a file in place, or put a new one there.
type Stamps = BTreeMap<PathBuf, Option<(u64, i64, i64)>>;

pub struct Watch<'a> {
    pub checker: &'a Checker<'a>,
    pub output: &'a Output,
    pub suite_file: Option<&'a Path>,
    pub load: &'a dyn Fn() -> Result<Suite>,
    /// Runs the whole check, and writes its reports.
    pub check: &'a dyn Fn(&Suite) -> Result<Report>,
}

fn stamps(paths: impl IntoIterator<Item = PathBuf>) -> Stamps {
    let stamp = |path: &Path| {
        path.metadata()
            .ok()
            .map(|it| (it.ino(), it.ctime(), it.ctime_nsec()))
    };
    paths
        .into_iter()
        .map(|path| (path.clone(), stamp(&path)))
        .collect()
}

impl Watch<'_> {
    pub fn run(&self) -> Result<u8> {
        let mut failed = BTreeMap::new();
        let mut known = stamps(self.suite_file.map(PathBuf::from));
        let mut is_first = true;
        loop {
            match self.round(&mut failed, &mut known) {
                Err(error) if is_first && (known.is_empty() || error.is::<SandboxRefused>()) => {
                    return Err(error);
                }
                result => result.unwrap_or_else(|error| complain(&error)),
            }
            is_first = false;
            let next = match failed.values().map(Vec::len).sum() {
                0 => "the check".into(),
                failures => count(failures, "failure") + " first",
            };
            print(&paint(
                DIM,
                &format!("\nWatching. A save reruns {next}; Ctrl-C ends.\n"),
            ))?;
            let changed = wait_for_change(&mut known);
            print(&format!(
                "\n{}\n\n",
                paint(BOLD, &printable(&format!("{} changed", list(changed))))
            ))?;
        }
    }

    /// Tries what failed last, and the whole check once none of that does.
    fn round(&self, failed: &mut BTreeMap<String, Vec<Finding>>, known: &mut Stamps) -> Result<()> {
        let suite = (self.load)()?;
        self.checker.build(&suite)?;
        ocfkit_discovery::forget_listings();
        for run in &suite.runs {
            known.extend(stamps(self.checker.agent(&suite, run)?.sources()));
        }
        let mut again = Vec::new();
        for run in &suite.runs {
            let name = self.checker.name(&suite, run)?;
            again.extend(
                failed
                    .get(&name)
                    .map(|failures| self.rerun(&suite, run, failures))
                    .transpose()?,
            );
        }
        let mut report = Report::new("check", again, installed::version());
        // An agent that no longer starts would make them all unjudged, and only the whole check says why.
        if report.exit_code(self.output.deny) == 1 {
            self.output.print(&report)?;
        } else {
            let is_mended = !report.subjects.is_empty() && report.exit_code(self.output.deny) == 0;
            print(if is_mended {
                "What failed last now passes. Checking all.\n\n"
            } else {
                ""
            })?;
            report = (self.check)(&suite)?;
        }
        let counted = |subject: Subject| {
            let counts = |it: &Finding| it.counts_at(self.output.deny) && it.like.is_none();
            (
                subject.name,
                Vec::from_iter(subject.results.into_iter().filter(counts)),
            )
        };
        *failed = report
            .subjects
            .into_iter()
            .map(counted)
            .filter(|(_, failures)| !failures.is_empty())
            .collect();
        Ok(())
    }

    /// Each failure is played as the test that `--save` would make of it.
    fn rerun(&self, suite: &Suite, run: &SubjectConfig, failures: &[Finding]) -> Result<Subject> {
        let (own, found): (Vec<&Finding>, Vec<&Finding>) =
            failures.iter().partition(|it| it.rule == OWN_TEST.name);
        let found = Vec::from_iter(
            found
                .into_iter()
                .filter(|it| ocfkit_suite::require_rule_of_check(&it.id).is_ok()),
        );
        let mut tests = run.tests.clone();
        tests.retain(|test| own.iter().any(|it| it.key == test.name));
        let name_of = |failure: &Finding| format!("{} again", failure.id);
        for failure in &found {
            let steps = if failure.test.is_empty() {
                &[step_by_id(&failure.id)][..]
            } else {
                &failure.test
            };
            tests.extend(ocfkit_suite::tests_of(&name_of(failure), steps)?);
        }
        let trial = SubjectConfig {
            tests,
            waivers: Vec::new(),
            skip: Vec::new(),
            ..run.clone()
        };
        let mut subject = self.checker.only(OWN_TEST.name).check(suite, &trial)?;
        for result in &mut subject.results {
            let Some(old) = found.iter().find(|it| name_of(it) == result.key) else {
                continue;
            };
            let Finding {
                outcome,
                expected,
                seen,
                calls,
                place,
                unjudged,
                pacemaker,
                ..
            } = result.clone();
            let message = if seen == old.seen {
                old.message.clone()
            } else {
                "it still fails, in another way".into()
            };
            let message = if outcome == Outcome::Fail {
                message
            } else {
                result.message.clone()
            };
            // A step of such a test is in no file.
            let place = place.filter(|it| !it.file.is_empty());
            *result = Finding {
                outcome,
                message,
                expected,
                seen,
                calls,
                place,
                unjudged,
                pacemaker,
                ..(*old).clone()
            };
        }
        Ok(subject)
    }
}

/// Returns the names of the files that changed, once they have come to rest.
fn wait_for_change(known: &mut Stamps) -> Vec<String> {
    let mut last = known.clone();
    loop {
        std::thread::sleep(POLL);
        let now = stamps(known.keys().cloned());
        if now == last && now != *known {
            let changed = now.iter().filter(|(path, stamp)| known[*path] != **stamp);
            let names = changed
                .filter_map(|(path, _)| Some(path.file_name()?.to_string_lossy().into()))
                .collect();
            *known = now;
            return names;
        }
        last = now;
    }
}
