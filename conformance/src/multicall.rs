//! In a sandbox, this program also runs under other names, such as `crm_attribute`. The name
//! decides what it does.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::Result;
use ocfkit_cib::builtin_fence_agent;
use ocfkit_cluster::{agent_wrapper, client, fence_agent};
use ocfkit_driver::{BYSTANDER, bystander, sabotage, saboteur};

/// Takes the program's name and its arguments, and returns the exit code.
type Main = fn(&str, &[String]) -> Result<u8>;

// The program may be a user's test, whose `main` knows nothing of this.
ocfkit_sandbox::before_main!(dispatch_by_name);

extern "C" fn dispatch_by_name() {
    // Only some C libraries have given Rust the arguments this early.
    let command_line = std::fs::read("/proc/self/cmdline").unwrap_or_default();
    let mut words = command_line
        .strip_suffix(b"\0")
        .unwrap_or_default()
        .split(|&byte| byte == 0)
        .map(OsStr::from_bytes);
    let program = Path::new(words.next().unwrap_or_default());
    let Some(name) = program.file_name().and_then(OsStr::to_str) else {
        return;
    };
    let Some(main) = find_main(name) else {
        return;
    };
    ocfkit_sandbox::ignore_broken_pipes();
    let args: Vec<String> = words.map(|word| word.to_string_lossy().into()).collect();
    let code = main(name, &args).unwrap_or_else(|error| {
        eprintln!("{name}: {error:#}");
        2
    });
    std::process::exit(code.into());
}

fn find_main(name: &str) -> Option<Main> {
    let main: Main = match name {
        ocfkit_sandbox::NAMESPACE_OWNER_PROGRAM => {
            |_, _| ocfkit_sandbox::namespace_owner_main().map(|()| 0)
        }
        ocfkit_sandbox::GUEST_PROGRAM => |_, _| ocfkit_sandbox::guest_main().map(|()| 0),
        BYSTANDER => |_, args| bystander::main(args),
        sabotage::SABOTEUR => |_, args| saboteur::main(args),
        ocfkit_mocks::command::NAME => |_, args| ocfkit_mocks::command::main(args),
        ocfkit_mocks::http::NAME => |_, args| ocfkit_mocks::http::main(args),
        client::NAME => |_, args| client::main(args),
        agent_wrapper::NAME => |_, args| agent_wrapper::main(args),
        builtin_fence_agent::NAME => |_, args| fence_agent::main(args),
        tool if ocfkit_stand_ins::is_stand_in(tool) => ocfkit_stand_ins::main,
        _ => return None,
    };
    Some(main)
}
