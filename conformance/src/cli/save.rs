//! `ocfkit check --save`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use ocfkit_discovery::Agent;
use ocfkit_engine::step_by_id;
use ocfkit_findings::{OWN_TEST, Outcome, Selection};
use ocfkit_rules::RULE_SET;
use ocfkit_settings::{ReleaseSet, Settings};
use ocfkit_source::text::{list, printable, quote, suggestion};
use ocfkit_source::{files, toml_file};
use ocfkit_suite::editing::{insert, spell_entry, spell_heading, spell_test};
use ocfkit_suite::{SubjectConfig, Suite};

use super::checker::Checker;
use super::terminal::print;

/// Adds a test to the suite at `path`, once it has been seen to fail. `named` is an agent from the command line.
pub fn save(
    checker: &Checker,
    id: &str,
    path: &Path,
    named: Option<&SubjectConfig>,
    subject: Option<&str>,
) -> Result<u8> {
    ocfkit_suite::require_rule_of_check(id).map_err(|why| anyhow!(why))?;
    let dir = path.parent().unwrap_or(path).join(".");
    ensure!(
        dir.is_dir(),
        "cannot write {}: it is not a file in an existing directory",
        path.display()
    );
    let mut text = match path.exists() || named.is_none() {
        true => String::from_utf8(files::read(path, toml_file::MAX_BYTES)?).ok(),
        false => Some(spell_heading(
            checker
                .root
                .as_deref()
                .map(|root| relative(root, &dir))
                .transpose()?
                .as_deref(),
        )),
    }
    .with_context(|| format!("{} is not UTF-8 text; save it as that", path.display()))?;
    let (name, added) = choose(checker, &Suite::parse(path, &text)?, named, subject)?;
    text = if added.is_empty() {
        text
    } else {
        insert(&text, None, &added)
    };
    let suite = Suite::parse(path, &text)?;
    let run = suite.subject(&name)?;
    ensure!(
        run.tests.iter().all(|test| test.name != id),
        "{} already has a test of that name",
        path.display()
    );
    // The test must fail with what the suite says, and nothing more.
    let settings = Settings {
        unconfined: checker.settings.unconfined,
        ..Settings::default()
    };
    let root = checker.root.clone().filter(|_| named.is_none());
    let checker = Checker {
        settings,
        root,
        chosen: ReleaseSet::default(),
        ..checker.clone()
    };
    checker.build(&suite)?;
    let mut reason = String::new();
    for steps in spellings(&checker, &suite, run, id)? {
        let block = spell_test(&run.tail, id, &steps);
        let edited = insert(&text, run.tail.next_line, &block);
        let by_hand = || {
            format!(
                "cannot add the test to {}; add it by hand:\n\n{block}",
                path.display()
            )
        };
        let with_test = Suite::parse(path, &edited).ok().with_context(by_hand)?;
        let mut trial = with_test.subject(run.name())?.clone();
        trial.tests.retain(|test| test.name == id);
        ensure!(!trial.tests.is_empty(), by_hand());
        let checked = checker.only(OWN_TEST.name).check(
            &suite,
            &SubjectConfig {
                waivers: Vec::new(),
                ..trial
            },
        )?;
        if checked.with(Outcome::Fail).next().is_some() {
            let secrets = run.settings.secrets();
            let gains_secret = secrets.shows_in(&added);
            if gains_secret {
                files::write_private(path, edited)
            } else {
                files::write(path, edited)
            }?;
            let command = run
                .settings
                .origin
                .as_ref()
                .map(|it| it.check_command())
                .unwrap_or_default();
            let warning =
                "It holds a secret that the agent needs, so only you may read the file now.\n";
            let mut parts = vec![secrets.mask(&added), block];
            parts.extend(gains_secret.then(|| warning.into()));
            let shown = parts.join("\n");
            let next = format!(
                "It fails for now. To run it alone:\n\n  {command} --test {}\n",
                quote(id)
            );
            return print(&printable(&format!(
                "Added to {}:\n\n{}\n{next}",
                path.display(),
                shown.trim_start()
            )))
            .map(|()| 0);
        }
        let open = checked
            .results
            .iter()
            .find(|it| it.outcome == Outcome::Skip)
            .map(|it| it.message.clone());
        reason = open
            .or(checked.obstacle.map(|it| it.message))
            .map(|it| format!(" ({it})"))
            .unwrap_or_default();
    }
    bail!(
        "nothing was saved: with the settings in {}, {} has no failure {id}{reason}",
        path.display(),
        run.name()
    )
}

/// The name of the subject that gets the test, and its entry if the suite lacks one with these settings.
fn choose(
    checker: &Checker,
    suite: &Suite,
    named: Option<&SubjectConfig>,
    subject: Option<&str>,
) -> Result<(String, String)> {
    let spell = |settings: &Settings| spell_entry("", None, settings, &ReleaseSet::default());
    let Some(SubjectConfig {
        agent,
        settings: Settings { recipe, .. },
        ..
    }) = named
    else {
        let is_plain =
            spell(&checker.settings) == spell(&Settings::default()) && checker.chosen.is_empty();
        ensure!(
            is_plain,
            "the test would run without these options; put them into the suite first"
        );
        let names = list(suite.runs.iter().map(|run| quote(run.name())));
        return match (subject, &suite.runs[..]) {
            (Some(name), _) => Ok((name.into(), String::new())),
            (None, [only]) => Ok((only.name().into(), String::new())),
            (None, _) => {
                bail!("say with --subject which of the suite's agents it is; it has {names}")
            }
        };
    };
    let source = Agent::find(agent, checker.root.as_deref())?
        .source
        .canonicalize()?;
    let is_it = |run: &&SubjectConfig| {
        checker
            .agent(suite, run)
            .is_ok_and(|it| it.source.canonicalize().is_ok_and(|it| it == source))
    };
    let has_releases = |run: &&SubjectConfig| {
        checker.chosen.is_empty() || checker.chosen == *run.chosen.or(&suite.chosen)
    };
    let mut alike = suite.runs.iter().filter(is_it).filter(has_releases);
    let mut wanted = named.map(|run| run.settings.clone()).unwrap_or_default();
    wanted.extend(checker.settings.clone());
    if let Some(run) = alike.find(|run| spell(&run.settings) == spell(&wanted)) {
        return Ok((run.name().into(), String::new()));
    }
    let located = if agent.starts_with("ocf:") {
        agent.clone()
    } else {
        relative(agent.as_ref(), &suite.dir.join("."))?
    };
    let is_taken = |name: &String| suite.runs.iter().any(|run| run.name() == name);
    let name = is_taken(&located)
        .then(|| {
            (2..)
                .map(|number| format!("{located} {number}"))
                .find(|it| !is_taken(it))
        })
        .flatten();
    let entry = spell_entry(
        &located,
        name.as_deref(),
        &checker.settings,
        &checker.chosen,
    );
    Ok((
        name.unwrap_or(located),
        entry
            + if recipe.is_some() {
                "recipe = true\n"
            } else {
                ""
            },
    ))
}

/// The way from a directory to a path, so that a suite can move with its tree.
fn relative(path: &Path, dir: &Path) -> Result<String> {
    let place = std::path::absolute(path)?;
    let parent = place.parent().unwrap_or(&place).canonicalize()?;
    let dir = dir.canonicalize()?;
    let shared = parent.iter().zip(&dir).take_while(|(a, b)| a == b).count();
    let way: PathBuf = dir
        .iter()
        .skip(shared)
        .map(|_| "..".as_ref())
        .chain(parent.iter().skip(shared))
        .collect();
    // What has only the root in common with the suite is no part of its tree.
    Ok((if shared > 1 { way } else { parent })
        .join(place.file_name().unwrap_or_default())
        .to_string_lossy()
        .into())
}

/// Ways to say that the failure must not happen, the plainest first.
fn spellings(
    checker: &Checker,
    suite: &Suite,
    run: &SubjectConfig,
    id: &str,
) -> Result<Vec<Vec<String>>> {
    let by_id = vec![step_by_id(id)];
    let Some(rule) = RULE_SET
        .rule_of(id)
        .filter(|rule| !rule.is_lint() && !rule.is_invariant())
    else {
        return Ok(vec![by_id]);
    };
    let whole = Checker {
        selection: Selection {
            skip: vec![OWN_TEST.name.into()],
            only: Vec::new(),
        },
        ..checker.clone()
    };
    let checker = if rule.is_watch() {
        whole
    } else {
        checker.only(rule.name)
    };
    let checked = checker.check(
        suite,
        &SubjectConfig {
            waivers: Vec::new(),
            skip: Vec::new(),
            ..run.clone()
        },
    )?;
    let Some(found) = checked.with(Outcome::Fail).find(|it| it.id == id) else {
        let hint = suggestion(
            id,
            checked
                .with(Outcome::Fail)
                .filter(|it| it.rule == rule.name)
                .map(|it| &*it.id),
        );
        let hint = checked
            .obstacle
            .map_or(hint, |it| format!("; {}", it.message));
        bail!(
            "nothing was saved: {} has no failure {id}{hint}",
            run.name()
        )
    };
    let mut all = vec![found.test.clone(), by_id];
    all.retain(|steps| !steps.is_empty());
    all.dedup();
    Ok(all)
}
