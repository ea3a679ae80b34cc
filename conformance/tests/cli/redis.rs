//! The Redis agent in a real cluster. scripts/soak also plays the other scenarios in
//! scenarios/redis.

use crate::support::*;

fn run_scenario(name: &str) {
    sdk_agent("redis");
    ocfkit(&["scenario", &repo(&format!("scenarios/redis/{name}.toml"))]).exits(0);
}

#[test]
fn without_a_password_other_machines_are_turned_away() {
    run_scenario("no-password");
}

#[test]
fn the_guides_floating_address_follows_the_primary() {
    run_scenario("guide");
}

/// SELinux's tools are mocks, so this shows what the agent asks of them, and not what a policy
/// allows.
#[test]
fn the_directories_that_it_creates_are_labelled_under_selinux() {
    let agent = sdk_agent("redis");
    let script = format!(
        r#"mkdir bin
        for tool in selinuxenabled chcon restorecon; do
            printf '#!/bin/sh\necho %s "$@" >>%s/calls\n' $tool "$PWD" >bin/$tool
            chmod +x bin/$tool
        done
        export PATH=$PWD/bin:$PATH OCF_RESOURCE_INSTANCE=cache OCF_RESKEY_directory=/var/lib/cache
        export OCF_RESKEY_CRM_meta_clone_max=1 OCF_RESKEY_CRM_meta_promoted_max=1 OCF_RESKEY_CRM_meta_notify=true
        {agent} start
        {agent} stop
        grep -x 'restorecon -- /var/lib/cache' calls
        grep -x 'chcon --no-dereference --type redis_var_run_t -- /run/redis-cache' calls"#
    );
    confined(&script).exits(0);
}
