//! Other ways to name the same file or directory.

use super::prelude::*;

pub fn all(usage: &Usage) -> Vec<Disturbance> {
    let mut all = Vec::new();
    for input in usage
        .given_paths()
        .filter(|input| input.path != "/" && !input.path.ends_with('/'))
    {
        let name = &input.name;
        let path = usage.lab.expand(&input.path);
        let above = parent(&path);
        let last = file_name(&path);
        let mut respell =
            |how: &str, phrase: &str, value: String, link: Option<(&str, &str)>, odds: Priority| {
                let disturbance = Disturbance::new(
                    Tolerance::Harmless,
                    format!("{name}:{how}"),
                    format!("with {name} {phrase}"),
                );
                let linking = link
                    .map(|(from, to)| Step::Shell(format!("ln -s {} {}", quote(to), quote(from))));
                all.push(usage.whole_life(disturbance.odds(odds).then(linking).set(name, value)));
            };
        let is_made_dir = usage.footprint.running.held.iter().any(|it| match it.sort {
            ObjectKind::Mount => it.name == path,
            _ => it.sort == ObjectKind::File && parent(&it.name) == path,
        });
        if input.leads == Leads::Dir || is_made_dir {
            respell(
                "trailing-slash",
                "ending in a slash",
                format!("{path}/"),
                None,
                Priority::Likely,
            );
        }
        if input.leads != Leads::Nowhere {
            let link = format!("{path}.link");
            respell(
                "symlink",
                "naming a symbolic link",
                link.clone(),
                Some((&link, &path)),
                Priority::Likely,
            );
        }
        let alias = usage.lab.expand(&format!("{DIR}/alias"));
        // A link to a directory that start is yet to make would dangle.
        if input.leads != Leads::Nowhere || above == usage.lab.expand(DIR) {
            let value = format!("{alias}/{last}");
            respell(
                "linked-parent",
                "leading through a symbolic link",
                value,
                Some((&alias, above)),
                Priority::Likely,
            );
        }
        respell(
            "double-slash",
            "holding a doubled slash",
            format!("{above}//{last}"),
            None,
            Priority::Possible,
        );
        respell(
            "dot",
            "holding a dot",
            format!("{above}/./{last}"),
            None,
            Priority::Remote,
        );
    }
    all
}
