use std::path::Path;

use ocfkit_source::text::list;

use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "metadata-no-side-effects",
    level: Level::Should,
    summary: "meta-data changes nothing and calls no cluster tool",
    source: "Good practice",
    explanation: "Listing agents runs this action for all of them, on any host. Pacemaker's \
                  controller may wait for it, so a cluster tool that needs the controller can \
                  deadlock. Answer meta-data before doing anything else.",
    builds_on: &[],
    check: Check::EvenIfStartFails(check),
};

fn check(context: &RuleContext) -> RuleResult {
    let mut case = context.case(State::Stopped)?;
    case.instance.parameters.clear();
    let Some(effect) = find_side_effect(&mut case)? else {
        return Ok(());
    };
    let message = format!("meta-data {effect}");
    Err(case.failure(message, "it only prints", effect).into())
}

fn find_side_effect(case: &mut Case) -> RuleResult<Option<String>> {
    let files_before = case.machine.sandbox.written_files()?;
    let call = case.call(Action::MetaData)?;
    for tool in &call.tool_calls {
        if !tool.command.iter().any(|word| word == "--version") {
            return Ok(Some(format!("called `{}`", tool.command.join(" "))));
        }
    }

    let mut written = call.touched_paths.clone();
    for path in case.machine.sandbox.written_files()?.into_keys() {
        let is_new_dir = !files_before.contains_key(&path) && !call.touched_paths.contains(&path);
        // The sandbox also lists the host's directories that lie above a write.
        if is_new_dir && (path.starts_with("/run/") || !Path::new(&path).exists()) {
            written.push(path);
        }
    }
    // Python writes its cache on any import.
    written.retain(|path| !path.contains("__pycache__") && !case.machine.is_internal_path(path));
    if !written.is_empty() {
        return Ok(Some(format!("wrote {}", list(&written))));
    }

    let left = case.machine.lasting_processes(&call.live_processes)?;
    Ok((!left.is_empty()).then(|| format!("left {} running", list_processes(&left))))
}
