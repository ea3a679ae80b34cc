//! Starts the server of a mocked HTTP service in a sandbox.

use std::net::IpAddr;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use ocfkit_sandbox::{Exec, Sandbox, SandboxFacts, Termination};
use rcgen::{CertificateParams, DnType, KeyPair};

use crate::http;
use crate::service::Service;
use crate::table::MOCKS_DIR;

const START_LIMIT: Duration = Duration::from_secs(60);

/// Gives a host its address and its name, makes clients trust its certificate, and starts its
/// server.
const START_SCRIPT: &str = r#"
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

/// The services that have a server in one sandbox.
#[derive(Default)]
pub struct StartedServices(Vec<Service>);

impl StartedServices {
    /// Does nothing if the service has a server already. That gets the environment and directory of
    /// `script_context`.
    pub fn start(
        &mut self,
        sandbox: &mut Sandbox,
        facts: &SandboxFacts,
        service: &Service,
        mock_number: usize,
        script_context: &Exec,
    ) -> Result<()> {
        ensure!(facts.confined, "a service needs the sandbox's own network");
        if self.0.contains(service) {
            return Ok(());
        }
        self.0.push(service.clone());
        let key_file = facts
            .work_dir
            .join(MOCKS_DIR)
            .join(format!("{mock_number}.pem"));
        if service.is_https {
            write_certificate(sandbox, &key_file, &service.host, mock_number)?;
        }
        let server = facts.work_dir.join("bin").join(http::NAME);
        let args = [
            "-ec",
            START_SCRIPT,
            "sh",
            &server.to_string_lossy(),
            &service.to_string(),
            &key_file.to_string_lossy(),
            &self.address_of(&service.host).to_string(),
            &service.host,
        ];
        let exec = Exec {
            env: script_context.env.clone(),
            cwd: script_context.cwd.clone(),
            ..Exec::new("/bin/sh", &args, START_LIMIT)
        };
        let result = sandbox.exec(exec.internal())?;
        ensure!(
            result.termination == Termination::Exited(0),
            "{}",
            result.stderr.trim()
        );
        Ok(())
    }

    /// Each name gets a loopback address of its own, which all its services share.
    fn address_of(&self, host: &str) -> IpAddr {
        if let Ok(address) = host.parse() {
            return address;
        }
        if host == "localhost" {
            return IpAddr::from([127, 0, 0, 1]);
        }
        let index = self.0.iter().position(|service| service.host == host);
        let [high, low] = (index.unwrap_or_default() as u16).to_be_bytes();
        IpAddr::from([127, 1, high, low])
    }
}

/// Writes a key with a self-signed certificate to `key_file`, and the certificate alone beside it.
fn write_certificate(
    sandbox: &mut Sandbox,
    key_file: &Path,
    host: &str,
    mock_number: usize,
) -> Result<()> {
    let mut params = CertificateParams::new([host.to_owned()])?;
    // Clients find a trusted certificate by this name, so no two may share it.
    let common_name = format!("ocfkit's mock {mock_number}");
    params
        .distinguished_name
        .push(DnType::CommonName, common_name);
    let key = KeyPair::generate()?;
    let certificate = params.self_signed(&key)?.pem();
    sandbox.write(key_file, key.serialize_pem() + &certificate, 0o600)?;
    sandbox.write(&key_file.with_extension("pem.crt"), certificate, 0o644)
}
