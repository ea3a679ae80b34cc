//! `ocfkit check --save`.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::checker::Checker;
use super::terminal::print;
use crate::check::{rule_of, step_by_id};
use crate::driver::Settings;
use crate::finding::{OWN_TEST, Outcome, Selection};
use crate::suite::editing::{HEADING, insert, spell_entry, spell_test};
use crate::suite::{self, Run, Suite};
use crate::text::{printable, quote, suggestion};
use crate::{files, toml_file};

/// Adds a test to the suite at `path`, once it has been seen to fail. `named` is an agent from the command line.
pub fn save(checker: &Checker, id: &str, path: &Path, named: Option<&str>, subject: Option<&str>) -> Result<u8> {
    suite::require_rule_of_check(id).map_err(|why| anyhow!(why))?;
    let mut text = match path.exists() || named.is_none() {
        true => String::from_utf8(files::read(path, toml_file::MAX_BYTES)?).ok(),
        false => Some(HEADING.into()),
    }
    .with_context(|| format!("{} is not UTF-8 text; save it as that", path.display()))?;
    let mut added = String::new();
    if let Some(agent) = named.filter(|agent| Suite::parse(path, &text).is_ok_and(|it| it.subject(agent).is_err())) {
        let is_near = agent.starts_with("ocf:") || path.parent().is_none_or(|dir| dir.as_os_str().is_empty());
        let located: String = if is_near { agent.into() } else { std::path::absolute(agent)?.to_string_lossy().into() };
        added = spell_entry(&located, &checker.settings);
        text = insert(&text, None, &added);
    }
    let suite = Suite::parse(path, &text)?;
    let run = match (subject.or(named), &suite.runs[..]) {
        (_, [.., last]) if !added.is_empty() => last,
        (Some(name), _) => suite.subject(name)?,
        (None, [only]) => only,
        (None, _) => bail!("say which agent of the suite it is, with --subject"),
    };
    ensure!(run.tests.iter().all(|test| test.name != id), "{} already has a test of that name", path.display());
    // The test must fail with what the suite says, and nothing more.
    let settings = Settings { unconfined: checker.settings.unconfined, ..Settings::default() };
    let checker = Checker { settings, ..checker.clone() };
    checker.build(&suite)?;
    let mut reason = String::new();
    for steps in spellings(&checker, &suite, run, id)? {
        let block = spell_test(&run.tail, id, &steps);
        let edited = insert(&text, run.tail.next_line, &block);
        let by_hand = || format!("cannot add the test to {}; add it by hand:\n\n{block}", path.display());
        let with_test = Suite::parse(path, &edited).with_context(by_hand)?;
        let mut trial = with_test.subject(run.name())?.clone();
        trial.tests.retain(|test| test.name == id);
        ensure!(!trial.tests.is_empty(), by_hand());
        let checked = checker.only(OWN_TEST.name).check(&suite, &Run { waivers: Vec::new(), ..trial })?;
        if checked.with(Outcome::Fail).next().is_some() {
            files::write(path, edited)?;
            let command = run.settings.origin.as_ref().map(|it| it.check_command()).unwrap_or_default();
            let shown = [added, block].join("\n");
            let next = format!("It fails for now. To run it alone:\n\n  {command} --test {}\n", quote(id));
            return print(&printable(&format!("Added to {}:\n\n{}\n{next}", path.display(), shown.trim_start())))
                .map(|()| 0);
        }
        let open = checked.results.iter().find(|it| it.outcome == Outcome::Skip).map(|it| it.message.clone());
        reason = open.or(checked.obstacle.map(|it| it.message)).map(|it| format!(" ({it})")).unwrap_or_default();
    }
    bail!("nothing was saved: with the settings in {}, {} has no failure {id}{reason}", path.display(), run.name())
}

/// Ways to say that the failure must not happen, the plainest first.
fn spellings(checker: &Checker, suite: &Suite, run: &Run, id: &str) -> Result<Vec<Vec<String>>> {
    let by_id = vec![step_by_id(id)];
    let Some(rule) = rule_of(id).filter(|rule| !rule.is_lint() && !rule.is_invariant()) else { return Ok(vec![by_id]) };
    let whole =
        Checker { selection: Selection { skip: vec![OWN_TEST.name.into()], only: Vec::new() }, ..checker.clone() };
    let checker = if rule.is_watch() { whole } else { checker.only(rule.name) };
    let checked = checker.check(suite, &Run { waivers: Vec::new(), skip: Vec::new(), ..run.clone() })?;
    let Some(found) = checked.with(Outcome::Fail).find(|it| it.id == id) else {
        let hint = suggestion(id, checked.with(Outcome::Fail).filter(|it| it.rule == rule.name).map(|it| &*it.id));
        let hint = checked.obstacle.map_or(hint, |it| format!("; {}", it.message));
        bail!("nothing was saved: {} has no failure {id}{hint}", run.name())
    };
    let mut all = vec![found.test.clone(), by_id];
    all.dedup();
    Ok(all)
}
