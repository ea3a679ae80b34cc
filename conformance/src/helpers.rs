//! The parts that this program plays inside its sandboxes, chosen by the name under which it runs.

use std::net::TcpListener;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use ocfkit_cluster::{client, fence_agent, spy};
use ocfkit_driver::{BYSTANDER, sabotage};

// It may be a user's test, whose `main` knows nothing of this.
ocfkit_sandbox::before_main!(play_part);

extern "C" fn play_part() {
    // Only some C libraries have told Rust the arguments by now.
    let line = std::fs::read("/proc/self/cmdline").unwrap_or_default();
    let mut words = line
        .strip_suffix(b"\0")
        .unwrap_or_default()
        .split(|&byte| byte == 0)
        .map(std::ffi::OsStr::from_bytes);
    let Some(name) = words
        .next()
        .and_then(|program| Path::new(program).file_name()?.to_str())
    else {
        return;
    };
    let part: fn(&str, &[String]) -> anyhow::Result<u8> = match name {
        ocfkit_sandbox::KEEPER => |_, _| ocfkit_sandbox::keeper_main().map(|()| 0),
        ocfkit_sandbox::GUEST => |_, _| ocfkit_sandbox::guest_main().map(|()| 0),
        BYSTANDER => |_, args| bystander(args),
        sabotage::SABOTEUR => |_, args| sabotage::main(args),
        ocfkit_mocks::command::NAME => |_, args| ocfkit_mocks::command::main(args),
        ocfkit_mocks::http::NAME => |_, args| ocfkit_mocks::http::main(args),
        client::NAME => |_, args| client::main(args),
        spy::NAME => |_, args| spy::main(args),
        fence_agent::NAME => |_, args| fence_agent::main(args),
        tool if ocfkit_stand_ins::is_stand_in(tool) => ocfkit_stand_ins::main,
        _ => return,
    };
    ocfkit_sandbox::ignore_broken_pipes();
    let code = part(
        name,
        &Vec::from_iter(words.map(|word| word.to_string_lossy().into_owned())),
    );
    std::process::exit(
        code.inspect_err(|error| eprintln!("{name}: {error:#}"))
            .map_or(2, i32::from),
    );
}

/// Does nothing for ever. With `listen PORT` it holds that port meanwhile.
fn bystander(args: &[String]) -> anyhow::Result<u8> {
    let _listener = match args {
        [verb, port] if verb == "listen" => Some(TcpListener::bind(("0.0.0.0", port.parse()?))?),
        _ => None,
    };
    loop {
        std::thread::park();
    }
}
