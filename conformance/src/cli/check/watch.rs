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
use ocfkit_suite::{SubjectConfig, Suite, parse_test, require_rule_of_check};

use super::checker::Checker;
use crate::cli::report_args::ReportArgs;
use crate::cli::terminal::{print, print_error};

const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// By the subject's name.
type Failures = BTreeMap<String, Vec<Finding>>;

pub struct Watcher<'a> {
    pub checker: &'a Checker<'a>,
    pub report_args: &'a ReportArgs,
    pub suite_file: Option<&'a Path>,
    pub load_suite: &'a dyn Fn() -> Result<Suite>,
    /// Runs the whole check, and writes its reports.
    pub check_suite: &'a dyn Fn(&Suite) -> Result<Report>,
}

impl Watcher<'_> {
    /// Returns only with an error.
    pub fn run(&self) -> Result<u8> {
        let mut failures = Failures::new();
        let mut files = WatchedFiles::default();
        files.add(self.suite_file.map(PathBuf::from));
        let mut is_first_round = true;
        loop {
            match self.run_round(&failures, &mut files) {
                Ok(remaining) => failures = remaining,
                // No edit could mend these.
                Err(error)
                    if is_first_round && (files.is_empty() || error.is::<SandboxRefused>()) =>
                {
                    return Err(error);
                }
                Err(error) => print_error(&error),
            }
            is_first_round = false;
            let next = match failures.values().map(Vec::len).sum() {
                0 => "the check".into(),
                number => count(number, "failure") + " first",
            };
            let waiting = format!("\nWatching. A save reruns {next}; Ctrl-C ends.\n");
            print(&paint(DIM, &waiting))?;
            let changed = printable(&format!("{} changed", list(files.wait_for_change())));
            print(&format!("\n{}\n\n", paint(BOLD, &changed)))?;
        }
    }

    /// Tries what failed last, and the whole check once none of that does. Returns what fails.
    fn run_round(&self, failures: &Failures, files: &mut WatchedFiles) -> Result<Failures> {
        let suite = (self.load_suite)()?;
        self.checker.build(&suite)?;
        ocfkit_discovery::forget_listings();
        for config in &suite.subjects {
            files.add(self.checker.find_agent(&suite, config)?.source_files());
        }
        let mut retried = Vec::new();
        for config in &suite.subjects {
            let name = self.checker.subject_name(&suite, config)?;
            if let Some(failures) = failures.get(&name) {
                retried.push(self.retry(&suite, config, failures)?);
            }
        }
        let mut report = Report::new("check", retried, installed::version());
        let exit_code = report.exit_code(self.report_args.deny);
        // With 2, the agent may not start at all, and only the whole check says why.
        if exit_code == 1 {
            self.report_args.print(&report)?;
        } else {
            if exit_code == 0 && !report.subjects.is_empty() {
                print("What failed last now passes. Checking all.\n\n")?;
            }
            report = (self.check_suite)(&suite)?;
        }
        Ok(self.denied_failures(report))
    }

    fn denied_failures(&self, report: Report) -> Failures {
        let mut failures = Failures::new();
        for Subject {
            name, mut results, ..
        } in report.subjects
        {
            results.retain(|finding| {
                finding.counts_at(self.report_args.deny) && finding.same_cause_as.is_none()
            });
            if !results.is_empty() {
                failures.insert(name, results);
            }
        }
        failures
    }

    /// Runs the own tests that failed, and each other failure as the test that `--save` would make.
    fn retry(
        &self,
        suite: &Suite,
        config: &SubjectConfig,
        failures: &[Finding],
    ) -> Result<Subject> {
        let (of_own_tests, mut of_rules): (Vec<&Finding>, Vec<&Finding>) = failures
            .iter()
            .partition(|failure| failure.rule == OWN_TEST.name);
        of_rules.retain(|failure| require_rule_of_check(failure.id.as_str()).is_ok());

        let mut trial = config.clone();
        trial.waivers.clear();
        trial.skip.clear();
        trial
            .tests
            .retain(|test| of_own_tests.iter().any(|failure| failure.key == test.name));
        for failure in &of_rules {
            let steps = if failure.test_steps.is_empty() {
                vec![step_by_id(failure.id.as_str())]
            } else {
                failure.test_steps.clone()
            };
            trial
                .tests
                .extend(parse_test(&retry_name(failure), &steps)?);
        }

        let mut subject = self
            .checker
            .restricted_to(OWN_TEST.name)
            .check(suite, &trial)?;
        for result in &mut subject.results {
            if let Some(original) = of_rules
                .iter()
                .find(|failure| retry_name(failure) == result.key)
            {
                *result = update_finding(original, result.clone());
            }
        }
        Ok(subject)
    }
}

/// The name of the test that retries a failure.
fn retry_name(failure: &Finding) -> String {
    format!("{} again", failure.id)
}

/// The original finding, with what its retry saw.
fn update_finding(original: &Finding, retry: Finding) -> Finding {
    let message = if retry.outcome != Outcome::Fail {
        retry.message
    } else if retry.seen == original.seen {
        original.message.clone()
    } else {
        "it still fails, in another way".into()
    };
    Finding {
        outcome: retry.outcome,
        message,
        expected: retry.expected,
        seen: retry.seen,
        calls: retry.calls,
        // The steps of a retry are in no file.
        location: retry.location.filter(|location| !location.file.is_empty()),
        unjudged: retry.unjudged,
        pacemaker: retry.pacemaker,
        ..original.clone()
    }
}

/// Changes whether an editor writes a file in place or puts a new one there.
#[derive(Clone, PartialEq)]
struct FileStamp {
    inode: u64,
    changed_seconds: i64,
    changed_nanoseconds: i64,
}

impl FileStamp {
    fn read(path: &Path) -> Option<Self> {
        let metadata = path.metadata().ok()?;
        Some(Self {
            inode: metadata.ino(),
            changed_seconds: metadata.ctime(),
            changed_nanoseconds: metadata.ctime_nsec(),
        })
    }
}

/// A file that is absent has no stamp.
#[derive(Clone, Default, PartialEq)]
struct WatchedFiles(BTreeMap<PathBuf, Option<FileStamp>>);

impl WatchedFiles {
    fn add(&mut self, paths: impl IntoIterator<Item = PathBuf>) {
        for path in paths {
            let stamp = FileStamp::read(&path);
            self.0.insert(path, stamp);
        }
    }

    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns the names of the files that changed, once they have stopped changing.
    fn wait_for_change(&mut self) -> Vec<String> {
        let mut previous = self.clone();
        let current = loop {
            std::thread::sleep(POLL_INTERVAL);
            let mut current = Self::default();
            current.add(self.0.keys().cloned());
            if current == previous && current != *self {
                break current;
            }
            previous = current;
        };
        let names = current
            .0
            .iter()
            .filter(|(path, stamp)| self.0[*path] != **stamp)
            .filter_map(|(path, _)| Some(path.file_name()?.to_string_lossy().into()))
            .collect();
        *self = current;
        names
    }
}
