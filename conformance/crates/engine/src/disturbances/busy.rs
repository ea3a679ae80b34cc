//! The resource is in use when it is told to stop, with innocent processes nearby.

use super::prelude::*;

pub fn all(usage: &Usage) -> Vec<Disturbance> {
    let user = format!("exec {BYSTANDER} user");
    let mut uses: Vec<(&str, &str, String, Priority)> = Vec::new();
    let mut inner = String::new();
    if let Some(mount) = usage.held(ObjectKind::Mount).next() {
        let dir = quote(&mount.name);
        inner = format!("{}/inner", mount.name);
        uses.extend([
            (
                "working",
                "a process working in its mount",
                format!("cd {dir}; {user}"),
                Priority::Likely,
            ),
            (
                "holding",
                "a process that holds its mount open",
                format!("{user} <{dir}"),
                Priority::Likely,
            ),
            (
                "stubborn",
                "a user of its mount that ignores SIGTERM",
                format!("trap '' TERM; cd {dir}; {user}"),
                Priority::Possible,
            ),
        ]);
    } else if let Some(file) = usage
        .held(ObjectKind::File)
        .find(|it| usage.footprint.is_token(it))
    {
        let command = format!("{user} <{}", quote(&file.name));
        uses.push((
            "reading",
            "a process that has its file open",
            command,
            Priority::Possible,
        ));
    }
    let busy = |how: &str, phrase: &str| {
        let disturbance = Disturbance::new(
            Tolerance::Harmless,
            format!("busy:{how}"),
            format!("with {phrase}"),
        );
        disturbance
            .followed()
            .then(super::innocents::neighbours(usage))
            .start()
    };
    let in_use = |(how, phrase, command, odds): (&str, &str, String, Priority)| {
        let used = busy(how, phrase)
            .odds(odds)
            .giving_up(format!("{BYSTANDER} user"));
        used.shell(format!("({command}) >/dev/null 2>&1 &"))
            .monitor_and_stop()
    };
    let nested = (!inner.is_empty()).then(|| {
        let command = format!("mkdir {0}; mount -t tmpfs inner {0}", quote(&inner));
        let nested = busy("nested", "another mount inside its own")
            .at_most(Level::Advice)
            .odds(Priority::Possible);
        nested.giving_up(&inner).shell(command).monitor_and_stop()
    });
    uses.into_iter().map(in_use).chain(nested).collect()
}
