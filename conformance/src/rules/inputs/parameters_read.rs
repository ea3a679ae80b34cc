use crate::rules::variation::Leads;
use crate::rules::prelude::*;

pub const RULE: Rule = Rule {
    info: RuleInfo {
        name: "parameters-are-read",
        level: Level::Should,
        summary: "a parameter that names a file of the service is not ignored",
        source: "Good practice",
        explanation: "If the metadata spells a name differently from the code, the setting is silently lost. This is reported \
            when the resource creates a file of the same kind elsewhere, and none where the parameter says.",
    },
    needs: &["instances-independent", ],
    check: Check::Stress(check),
};

fn check(lab: &Lab) -> Judged {
    let mut case = lab.case(State::Running)?;
    let written = case.written_files()?;
    let pid_files = case.pid_files()?;
    let outputs = || lab.survey.paths.iter().filter(|input| input.given && input.leads == Leads::Nowhere);
    let claimed = |path: &str| outputs().any(|input| path.starts_with(&lab.rig.expand(&input.path)));
    for input in outputs() {
        let wanted = lab.rig.expand(&input.path);
        if written.iter().any(|(path, _)| path.starts_with(&wanted)) || case.sandbox.kind(wanted.as_ref())?.is_some() {
            continue;
        }
        let default = lab.metadata.parameter(&input.name).and_then(|parameter| parameter.default.as_deref()).map(|default| default.replace("/var/run/", "/run/").replace("//", "/"));
        let is_twin = |path: &str| default.as_deref() == Some(path) || (input.name.contains("pid") && pid_files.iter().any(|file| file.path.as_os_str() == path));
        if let Some((path, _)) = written.iter().find(|(path, _)| is_twin(path) && !claimed(path)) {
            let failure = case.failure(format!("the parameter {} has no effect", input.name), format!("a file at {wanted}"), format!("one at {path}"));
            return Err(failure.causing("the setting is silently lost, and two resources share one file").into());
        }
    }
    if outputs().next().is_none() { Halt::inapplicable("no given parameter names a file to create") } else { Ok(()) }
}
