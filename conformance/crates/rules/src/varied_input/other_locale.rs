use crate::life_cycle::{
    demote_when_promoted, probe_when_running, probe_when_stopped, promote_when_running,
    start_when_stopped, stop_when_running,
};
use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "other-locale",
    level: Level::Should,
    summary: "the life cycle works in another language",
    source: "Good practice",
    explanation: "Pacemaker's daemons set LC_ALL=C, but other callers do not. An agent that reads \
                  the messages of a program should set it too.",
    builds_on: &[
        &probe_when_stopped::RULE,
        &start_when_stopped::RULE,
        &stop_when_running::RULE,
        &probe_when_running::RULE,
        &promote_when_running::RULE,
        &demote_when_promoted::RULE,
    ],
    check: Check::Stress(check),
};

const LOCALE: &str = "de_DE.UTF-8";

fn check(context: &RuleContext) -> RuleResult {
    let mut case = context.case(State::Stopped)?;
    // Messages are translated under any locale that loads, so the name is lent to one that is
    // always there.
    let locales = case.machine.facts.work_dir.join("run");
    case.machine
        .sandbox
        .symlink("/usr/lib/locale/C.utf8".as_ref(), &locales.join(LOCALE))?;
    case.record_unrepeatable(format!("the locale becomes {LOCALE}"));
    case.edit_environment = Some(Box::new(move |environment| {
        environment.set("LANG", LOCALE);
        environment.set("LC_ALL", LOCALE);
        environment.set("LANGUAGE", "de");
        environment.set("LOCPATH", format!("{}:/usr/lib/locale", locales.display()));
    }));
    case.expect_whole_life_cycle()
        .in_circumstances("in a German locale")
}
