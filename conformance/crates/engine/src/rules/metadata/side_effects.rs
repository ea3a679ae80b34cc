use ocfkit_source::text::list;

use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "metadata-no-side-effects",
    level: Level::Should,
    summary: "meta-data changes nothing and calls no cluster tool",
    source: "Good practice",
    explanation: "Listing agents runs this action for all of them, on any host. Pacemaker's controller may wait for \
                  it, so a cluster tool that needs the controller can deadlock. Answer meta-data before doing anything \
                  else.",
    needs: "",
    check: Check::Static(check),
};

fn check(lab: &RuleContext) -> RuleResult {
    let mut case = lab.case(State::Stopped)?;
    case.instance.parameters.clear();
    let before = case.machine.sandbox.files()?;
    let call = case.call(Action::MetaData)?;
    let mut written = call.touched.clone();
    // The sandbox also lists the host's directories that lie above a write.
    let after = case.machine.sandbox.files()?;
    let new_dirs = after
        .into_keys()
        .filter(|path| !before.contains_key(path) && !call.touched.contains(path));
    written.extend(
        new_dirs.filter(|path| path.starts_with("/run/") || !std::path::Path::new(path).exists()),
    );
    // Python writes its cache on any import.
    written.retain(|path| !path.contains("__pycache__") && !case.machine.is_ours(path));
    let seen = if let Some(tool) = call
        .tool_calls
        .iter()
        .find(|tool| !tool.command.iter().any(|word| word == "--version"))
    {
        format!("called `{}`", tool.command.join(" "))
    } else if !written.is_empty() {
        format!("wrote {}", list(&written))
    } else {
        match case.machine.lasting(&call.left)? {
            left if left.is_empty() => return Ok(()),
            left => format!("left {} running", name_processes(&left)),
        }
    };
    Err(case
        .failure(format!("meta-data {seen}"), "it only prints", seen)
        .into())
}
