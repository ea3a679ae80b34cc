//! A directory that the resource writes to is read-only or full.

use std::collections::BTreeSet;

use ocfkit_mocks::is_remembered;

use super::prelude::*;

const MAX_DIRECTORIES: usize = 3;

pub fn all(usage: &Usage) -> Vec<Disturbance> {
    let written = usage
        .held(ObjectKind::File)
        .filter(|it| usage.footprint.is_token(it))
        .map(|it| parent(&it.name));
    let temporary = usage
        .launches
        .iter()
        .any(|(_, it)| file_name(&it.program) == "mktemp")
        || usage.reads.iter().any(|path| {
            parent(path) == "/tmp" && *path != usage.lab.agent_path().to_string_lossy()
        });
    // What a mock remembers stands for something that is not on this node.
    let written = written.filter(|dir| !is_remembered(dir));
    let directories: BTreeSet<&str> = written.chain(temporary.then_some("/tmp")).collect();
    let mut all = Vec::new();
    for directory in directories.into_iter().take(MAX_DIRECTORIES) {
        let name = usage.name_of(directory);
        let dir = quote(directory);
        let unfit = |how: &str, circumstances: String| Disturbance {
            hinders_only_agent: true,
            ..Disturbance::new(Tolerance::Unfit, format!("{name}:{how}"), circumstances)
        };
        let read_only =
            format!("mkdir -p {dir}; mount --rbind {dir} {dir}; mount -o remount,bind,ro {dir}");
        all.push(
            unfit("read-only", format!("with {directory} read-only"))
                .shell(&read_only)
                .start()
                .monitor_and_stop(),
        );
        let later = unfit(
            "read-only-later",
            format!("after {directory} became read-only"),
        )
        .odds(Priority::Possible);
        all.push(later.start().shell(&read_only).monitor_and_stop());
        // Its files stay in view, under a layer that has no room.
        let full = format!(
            "mkdir -p {dir} /ocfkit/run/full; mount -t tmpfs -o size=64k full /ocfkit/run/full; mkdir /ocfkit/run/full/upper /ocfkit/run/full/work; \
             chmod --reference {dir} /ocfkit/run/full/upper; chown --reference {dir} /ocfkit/run/full/upper; cp -a {dir} /ocfkit/run/full.lower; \
             mount -t overlay -o lowerdir=/ocfkit/run/full.lower,upperdir=/ocfkit/run/full/upper,workdir=/ocfkit/run/full/work full {dir}; \
             ! cat /dev/zero >/ocfkit/run/full/filler 2>/dev/null"
        );
        let odds = if directory == "/tmp" {
            Priority::Remote
        } else {
            Priority::Possible
        };
        all.push(
            unfit("full", format!("with {directory} full"))
                .odds(odds)
                .shell(full)
                .start()
                .monitor_and_stop(),
        );
    }
    all
}
