use crate::check::prelude::*;
use crate::finding::secrets::MASK;

pub const RULE: Rule = Rule {
    name: "secrets-kept",
    level: Level::Should,
    summary: "a password reaches no command line and no log",
    source: "Good practice",
    explanation: "Any local user can read command lines, and logs travel. Hand a secret over in the environment, on \
                  standard input or in a protected file. ocfkit gives each password-like parameter a marked value and \
                  follows every command that runs.",
    needs: "",
    check: Check::Stress(check),
};

const MARKED: &str = "Marked7Secret4Value";

fn check(lab: &Lab) -> Judged {
    let names: Vec<&str> = lab.metadata.parameters.iter().filter(|it| it.is_secret()).map(|it| &*it.name).collect();
    if names.is_empty() {
        return Halt::inapplicable("it has no password-like parameter");
    }
    lab.each(names, |name| {
        // The real value gets further, if it is distinct enough to search for.
        let elsewhere = |value: &str| lab.parameters.iter().any(|(other, text)| other != name && text.contains(value));
        let real = lab.given(name).filter(|value| value.len() >= 8 && !elsewhere(value));
        Halt::gravest([Some(MARKED), real].into_iter().flatten().map(|secret| follow(lab, name, secret)))
    })
}

fn follow(lab: &Lab, name: &str, secret: &str) -> Judged {
    let mut case = lab.troubled_case(State::Stopped)?;
    case.instance.parameters.insert(name.into(), secret.into());
    case.disturb(format!("{name} gets a marked value"));
    let roles =
        if lab.survey.promotes { vec![Op::Promote.into(), Move::Monitor(None), Op::Demote.into()] } else { Vec::new() };
    let depths =
        lab.metadata.monitors().filter(|monitor| monitor.depth > 0).map(|monitor| Move::Monitor(Some(monitor.depth)));
    let first = [Action::ValidateAll, Action::Probe, Action::Start, Action::Monitor].map(Move::from);
    let moves = first.into_iter().chain(depths).chain(roles).chain([Op::Stop.into()]);
    for made in moves {
        let call = case.call(made)?;
        let running = call.left.iter().map(|process| process.command.clone());
        let commands = call.outcome.commands.iter().map(|(words, _)| words.join(" ")).chain(running);
        let mut leaks: Vec<(&str, String)> = commands.map(|command| ("a command line", command)).collect();
        leaks.extend([call.output(), call.outcome.syslog.clone()].map(|text| ("its output or log", text)));
        for path in call.touched.iter().filter(|path| is_log(path)).take(20) {
            leaks.push(("a log file", case.machine.sandbox.read(path.as_ref(), 0, 1 << 20)?));
        }
        let found =
            leaks.iter().find_map(|(place, text)| Some((place, text.lines().find(|line| line.contains(secret))?)));
        if let Some((place, line)) = found {
            let seen = crate::text::shorten(&crate::text::printable(&line.replace(secret, MASK)), 200);
            return Err(case
                .failure(format!("{} puts {name} in {place}", call.label), "the value stays private", seen)
                .causing("any local user or reader of logs learns it")
                .into());
        }
    }
    Ok(())
}
