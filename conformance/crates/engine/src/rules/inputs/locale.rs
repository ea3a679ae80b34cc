use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "other-locale",
    level: Level::Should,
    summary: "the life cycle works in another language",
    source: "Good practice",
    explanation: "Pacemaker's daemons set LC_ALL=C, but other callers do not. An agent that reads the messages of a \
                  program should set it too.",
    needs: "probe-when-stopped start-when-stopped stop-when-running probe-when-running promote-when-running \
            demote-when-promoted",
    check: Check::Stress(check),
};

const LOCALE: &str = "de_DE.UTF-8";

fn check(lab: &RuleContext) -> RuleResult {
    let mut case = lab.case(State::Stopped)?;
    // Messages are translated under any locale that loads, so the name is lent to one that is always there.
    let locales = case.machine.facts.work_dir.join("run");
    case.machine
        .sandbox
        .symlink("/usr/lib/locale/C.utf8".as_ref(), &locales.join(LOCALE))?;
    case.disturb(format!("the locale becomes {LOCALE}"));
    case.alter = Some(Box::new(move |variables| {
        ["LANG", "LC_ALL"]
            .into_iter()
            .for_each(|name| variables.set(name, LOCALE));
        variables.set("LANGUAGE", "de");
        variables.set("LOCPATH", format!("{}:/usr/lib/locale", locales.display()));
    }));
    case.whole_life().given("in a German locale")
}
