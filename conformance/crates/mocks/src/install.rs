//! The driver's end of the mocks in one sandbox.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};
use ocfkit_findings::UnjudgedCause;
use ocfkit_sandbox::scratch::expand;
use ocfkit_sandbox::{
    Exec, FileKind, ForbiddenCalls, Sandbox, SandboxFacts, Termination, WORK_DIR,
};
use rustix::fs::StatVfsMountFlags;

use crate::command::{self, Stub};
use crate::http;
use crate::model::{Mock, MockCall, Service, Target};
use crate::table::{STATE, TABLE, TURNS, Table, USES};

const MAX_USES_BYTES: u64 = 1 << 20;
const MAX_USES_KEPT: usize = 200;

/// Gives a host its address and its name, makes clients trust its certificate, and starts its server.
const OPEN_SERVICE: &str = r#"
server=$1 url=$2 keys=$3 address=$4 host=$5
case $address in 127.* | ::1) ;; *) ip address replace "$address" dev lo ;; esac
[ "$host" = "$address" ] || echo "$address $host" >>/etc/hosts
for bundle in /etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt /etc/ssl/ca-bundle.pem; do
    [ -f "$keys" ] && [ -f "$bundle" ] || continue
    cat "$bundle" "$keys.crt" >"$keys.${bundle##*/}"
    mount --bind "$keys.${bundle##*/}" "$bundle"
done
exec "$server" "$url" "$keys" "$address"
"#;

/// Whether a path in a confined sandbox is part of what scripts remember.
pub fn is_remembered(path: &str) -> bool {
    Path::new(path).starts_with(Path::new(WORK_DIR).join(STATE))
}

pub struct Mocks<'a> {
    facts: &'a SandboxFacts,
    table: Table,
    added: usize,
    /// The numbers of those that have answered.
    asked: BTreeSet<usize>,
    services: Vec<Service>,
}

impl<'a> Mocks<'a> {
    pub fn new(facts: &'a SandboxFacts) -> Self {
        Self {
            facts,
            table: Table::default(),
            added: 0,
            asked: BTreeSet::new(),
            services: Vec::new(),
        }
    }

    /// Puts mocks before those that are in force. Scripts of services get `env`.
    pub fn add(&mut self, sandbox: &mut Sandbox, mocks: &[Mock], env: &Exec) -> Result<()> {
        if mocks.is_empty() {
            return Ok(());
        } else if self.added == 0 {
            sandbox.make_dir(&self.path("mocks"), 0o777)?;
            for name in [command::NAME, http::NAME] {
                sandbox.symlink("ocfkit".as_ref(), &self.path("bin").join(name))?;
            }
            self.forget(sandbox)?;
        }
        for mut mock in mocks.iter().rev().cloned() {
            let ready = match &mut mock.target {
                Target::Command { program, args } => {
                    args.iter_mut()
                        .chain([&mut *program])
                        .for_each(|text| *text = expand(text, self.facts));
                    self.displace(sandbox, program)
                }
                Target::Http { service, .. } => self.open(sandbox, service, env),
            };
            ready.map_err(|why| {
                UnjudgedCause::Settings.because(format!("cannot mock {}: {why:#}", mock.name()))
            })?;
            for answer in &mut mock.answers {
                let texts = [&mut answer.output, &mut answer.complaint]
                    .into_iter()
                    .chain(&mut answer.script);
                texts.for_each(|text| *text = expand(text, self.facts));
            }
            self.table.0.insert(0, (self.added, mock));
            self.added += 1;
        }
        self.publish(sandbox)
    }

    pub fn remove_newest(&mut self, sandbox: &mut Sandbox) -> Result<()> {
        self.table.0.remove(0);
        self.publish(sandbox)
    }

    /// Every sequence of answers begins anew.
    pub fn forget(&self, sandbox: &mut Sandbox) -> Result<()> {
        [USES, TURNS]
            .iter()
            .try_for_each(|name| sandbox.write(&self.path(name), "", 0o666))
    }

    pub fn is_idle(&self) -> bool {
        self.added == 0
    }

    /// Mocks are numbered from 0, as they are added.
    pub fn next_number(&self) -> usize {
        self.added
    }

    pub fn was_asked(&self, number: usize) -> bool {
        self.asked.contains(&number)
    }

    pub fn new_uses(&mut self, sandbox: &mut Sandbox) -> Result<Vec<MockCall>> {
        let text = if self.is_idle() {
            String::new()
        } else {
            sandbox.drain(&self.path(USES), MAX_USES_BYTES)?
        };
        let mut uses: Vec<MockCall> = text
            .lines()
            .filter_map(|line| serde_json::from_str(line).ok())
            .collect();
        self.asked
            .extend(uses.iter().filter_map(|it| it.answered_by));
        uses.truncate(MAX_USES_KEPT);
        Ok(uses)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.facts.work_dir.join(name)
    }

    fn publish(&self, sandbox: &mut Sandbox) -> Result<()> {
        // A command that is mocked by its name may be installed where no stub can take its place.
        let by_name = self
            .table
            .0
            .iter()
            .filter(|(_, mock)| !mock.name().contains('/'));
        let calls = by_name.filter_map(|(_, mock)| mock.calls()).collect();
        sandbox.bar(ForbiddenCalls {
            calls,
            stub_heading: format!("#!{}/", self.path("bin").display()),
        })?;
        sandbox.write(
            &self.path(TABLE),
            serde_json::to_string(&self.table)?,
            0o644,
        )
    }

    /// Puts a stub wherever the command is found, or else where it would be installed.
    fn displace(&self, sandbox: &mut Sandbox, program: &str) -> Result<()> {
        let mut places = Vec::new();
        for path in Exec::PATH
            .split(':')
            .map(|dir| Path::new(dir).join(program))
        {
            places.extend(
                (sandbox.kind(&path)? == Some(FileKind::File) && !places.contains(&path))
                    .then_some(path),
            );
        }
        if !self.facts.confined && !Path::new(program).starts_with(&self.facts.work_dir) {
            ensure!(
                !program.contains('/'),
                "outside the sandbox, only a command's name can be mocked"
            );
            let mount = rustix::fs::statvfs(&self.facts.work_dir)?;
            let can_run_stubs = !mount.f_flag.contains(StatVfsMountFlags::NOEXEC);
            ensure!(
                can_run_stubs,
                "the directory for temporary files is mounted noexec; set TMPDIR to another"
            );
            let place = self.path("bin").join(program);
            let real = sandbox.link_target(&place)?.or(places.into_iter().next());
            return self.replace(sandbox, &place, real);
        } else if places.is_empty() {
            let place = Path::new("/usr/bin").join(program);
            if let Some(dir) = place
                .parent()
                .filter(|dir| sandbox.kind(dir).is_ok_and(|kind| kind.is_none()))
            {
                sandbox.make_dir(dir, 0o755)?;
            }
            return self.replace(sandbox, &place, None);
        }
        for (index, place) in places.iter().enumerate() {
            let first_line = self.first_line();
            if sandbox.read(place, 0, first_line.len() as u64)? == first_line {
                continue;
            }
            // One program may go by many names, of which only this one is meant.
            if let Some(real) = sandbox.link_target(place)? {
                self.replace(sandbox, place, Some(real))?;
                continue;
            }
            let shelf = self.path(&format!("mocks/{}-{index}", self.added));
            let stub = shelf.with_extension("stub");
            let real = sandbox.set_aside(place, &shelf)?;
            self.replace(sandbox, &stub, Some(real))?;
            sandbox.cover(place, &stub)?;
        }
        Ok(())
    }

    fn first_line(&self) -> String {
        format!("#!{}\n", self.path("bin").join(command::NAME).display())
    }

    fn replace(&self, sandbox: &mut Sandbox, place: &Path, real: Option<PathBuf>) -> Result<()> {
        let stub = serde_json::to_string(&Stub {
            work_dir: self.facts.work_dir.clone(),
            real,
        })?;
        sandbox.remove(place)?;
        sandbox.write(place, self.first_line() + &stub, 0o755)
    }

    fn open(&mut self, sandbox: &mut Sandbox, service: &Service, env: &Exec) -> Result<()> {
        ensure!(
            self.facts.confined,
            "a service needs the sandbox's own network"
        );
        if self.services.contains(service) {
            return Ok(());
        }
        self.services.push(service.clone());
        let number = self
            .services
            .iter()
            .position(|it| it.host == service.host)
            .unwrap_or_default();
        let named = if service.host == "localhost" {
            [127, 0, 0, 1]
        } else {
            [127, 1, (number >> 8) as u8, number as u8]
        };
        let address = service
            .host
            .parse()
            .unwrap_or(IpAddr::from(named))
            .to_string();
        let keys = self.path(&format!("mocks/{}.pem", self.added));
        if service.is_secure {
            let mut wanted = rcgen::CertificateParams::new([service.host.clone()])?;
            // Clients find a trusted certificate by this name, so no two may share it.
            wanted.distinguished_name.push(
                rcgen::DnType::CommonName,
                format!("ocfkit's mock {}", self.added),
            );
            let key = rcgen::KeyPair::generate()?;
            let certificate = wanted.self_signed(&key)?.pem();
            sandbox.write(&keys, key.serialize_pem() + &certificate, 0o600)?;
            sandbox.write(&keys.with_added_extension("crt"), certificate, 0o644)?;
        }
        let server = self.path("bin").join(http::NAME);
        let url = service.to_string();
        let [server, keys] = [&server, &keys].map(|it| it.to_string_lossy());
        let args = [
            "-ec",
            OPEN_SERVICE,
            "sh",
            &server,
            &url,
            &keys,
            &address,
            &service.host,
        ];
        let exec = Exec {
            env: env.env.clone(),
            cwd: env.cwd.clone(),
            ..Exec::new("/bin/sh", &args, Duration::from_secs(60))
        };
        let outcome = sandbox.exec(exec.ours())?;
        ensure!(
            outcome.ending == Termination::Exited(0),
            "{}",
            outcome.stderr.trim()
        );
        Ok(())
    }
}
