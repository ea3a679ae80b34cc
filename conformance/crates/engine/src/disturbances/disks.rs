//! A scratch disk is not there, is read-only or fails, from the beginning or while the resource runs.

use ocfkit_sandbox::DiskFault;

use super::prelude::*;

pub fn all(usage: &Usage) -> Vec<Disturbance> {
    let mut all = Vec::new();
    for (number, fault) in
        (1..=usage.lab.disks()).flat_map(|number| DiskFault::ALL.map(|fault| (number, fault)))
    {
        let word = fault.word();
        let made = [Step::Disk(number, fault)];
        let unfit = |id: &str, circumstances: String| {
            // What one disk of several shows, the next mostly shows again.
            let odds = if number == 1 {
                Priority::Likely
            } else {
                Priority::Remote
            };
            Disturbance::new(
                Tolerance::Unfit,
                format!("disk{number}:{id}"),
                circumstances,
            )
            .odds(odds)
        };
        let at_first =
            |id: &str| unfit(id, format!("with disk {number} {word}")).then(made.clone());
        if fault == DiskFault::Absent {
            // Shared storage is often attached by a resource that starts later, or on another node.
            all.push(
                Disturbance {
                    kind: Tolerance::Premature,
                    ..at_first("absent")
                }
                .probe_and_stop(),
            );
            all.push(
                at_first("lacking")
                    .start()
                    .monitor_and_stop()
                    .then(usage.validation()),
            );
        } else {
            all.push(at_first(word).short_life());
        }
        let later = unfit(
            &format!("{word}-later"),
            format!("with disk {number} {word} since the start"),
        );
        all.push(later.start().then(made).monitor_and_stop());
    }
    all
}
