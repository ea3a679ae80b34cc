use crate::support::*;

#[test]
fn the_packages_install_beside_resource_agents_and_work() {
    let scratch = Scratch::new();
    let binaries = sdk_agent("");
    shell(
        scratch.dir(),
        &format!("BINARIES={binaries} $REPO/scripts/package $PWD"),
    )
    .exits(0);
    confined(&format!(
        r#"
        dpkg --install {0}/*.deb
        needed=$(objdump -T /usr/bin/ocfkit | grep -v '\sw\s' | grep -o 'GLIBC_[0-9.]*' | sort -V | tail -n 1)
        dpkg-deb --field {0}/ocfkit_*.deb Depends | grep -F "libc6 (>= ${{needed#GLIBC_}})"
        [ "$(rpm -qlp {0}/*.rpm | grep -c 'resource.d/ocfkit/.')" = "$(ls /usr/lib/ocf/resource.d/ocfkit | wc -l)" ]
        dpkg-deb --fsys-tarfile {0}/ocfkit-agents_*.deb | tar -xO ./usr/share/man/man7/ocf_ocfkit_daemon.7.gz | zcat | man -l - | grep -q binfile
        /usr/sbin/ocfkit-pg status 2>&1 | grep 'has no resource of ocf:ocfkit:postgresql'
        /usr/lib/ocfkit/bin/ocf-tester -n t /usr/lib/ocf/resource.d/ocfkit/stateful
        /usr/bin/ocfkit lint /usr/lib/ocf/resource.d/ocfkit --deny advice
        /usr/bin/ocfkit check ocf:ocfkit:stateful --quick"#,
        scratch.path("")
    ))
    .exits(0);
}
