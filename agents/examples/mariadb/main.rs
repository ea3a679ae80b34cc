use ocf_sdk::*;

/// The server starts read-only and following nobody, and no timeout acknowledges a commit.
const OPTIONS: &str = "--user=mysql --read-only --skip-slave-start --log-bin=log --sync-binlog=1 \
    --log-slave-updates --gtid-strict-mode --rpl-semi-sync-master-wait-point=AFTER_SYNC \
    --rpl-semi-sync-master-timeout=3153600000000 --rpl-semi-sync-slave-kill-conn-timeout=1";
const DUMP_OPTIONS: &str = "-AER --single-transaction --master-data --gtid --flush-privileges";
const INSTALL_OPTIONS: [&str; 2] = ["--user=mysql", "--skip-test-db"];
const GTID_STATE: &str = "SELECT @@gtid_binlog_state";

/// Runs MariaDB with GTIDs and semi-synchronous replication, and loses no commit in a failover.
#[derive(Parameters)]
struct MariaDb {
    /// The option file. It gives each node its own server_id, and opens port 3306 to the others.
    config: std::path::PathBuf,
    /// The data directory. A repair keeps the old one beside it.
    #[ocf(unique)]
    datadir: std::path::PathBuf,
    /// The password of the account `replicator`, which may replicate and dump.
    password: Secret,
}

impl MariaDb {
    fn program(&self, cx: &Context, name: &str) -> Command {
        cx.command(name).option("--defaults-file", &self.config)
    }

    fn daemon<'a>(&'a self, cx: &'a Context) -> Result<Daemon<'a>> {
        let server = self.program(cx, "mariadbd").args(OPTIONS.split(' '));
        let server = server.option("--datadir", &self.datadir);
        let daemon = Daemon::new(server, cx.state_dir()?.join("pid"));
        Ok(daemon.ready_when(|| self.sql(cx, "DO 1").map(drop)))
    }

    fn sql(&self, cx: &Context, sql: &str) -> Result<String> {
        let client = self.program(cx, "mariadb").arg("--skip-column-names");
        Ok(client.input(sql).run()?.trim().into())
    }

    /// A field of the replica's status. On a server that follows nobody, it is empty.
    fn status(&self, cx: &Context, field: &str) -> Result<String> {
        let client = self.program(cx, "mariadb").input(r"SHOW SLAVE STATUS\G");
        let status = client.run()?;
        let rest = status.split(&format!(" {field}: ")).nth(1).unwrap_or("");
        Ok(rest.lines().next().unwrap_or("").into())
    }
}

impl Agent for MariaDb {
    fn observe(&self, cx: &Context) -> Result<State> {
        Ok(match self.daemon(cx)?.observe()? {
            State::Running if self.sql(cx, "SELECT @@read_only")? == "0" => State::Promoted,
            other => other,
        })
    }

    fn start(&self, cx: &Context) -> Result {
        self.daemon(cx)?.start()
    }

    fn stop(&self, cx: &Context) -> Result {
        self.daemon(cx)?.stop()
    }
}

impl Replicated for MariaDb {
    const FOLLOWS_REPLICAS: bool = true;
    const REPAIRS: bool = true;

    fn history(&self, cx: &Context) -> Result<History> {
        let mut history = History::default();
        for gtid in self.sql(cx, GTID_STATE)?.split_terminator(',') {
            let (domain_and_server, last) = gtid.rsplit_once('-').unwrap_or_default();
            history.add(domain_and_server, 1..=last.parse()?);
        }
        Ok(history)
    }

    fn follow(&self, cx: &Context, source: Option<Source>) -> Result {
        self.sql(cx, "SET GLOBAL read_only = 1; STOP SLAVE IO_THREAD")?;
        self.wait_for_replicas(cx, 0)?;
        // The relay log holds confirmed commits, and the reset drops it.
        let received = self.status(cx, "Gtid_IO_Pos")?;
        if self.sql(cx, &format!("SELECT MASTER_GTID_WAIT('{received}', 5)"))? != "0" {
            return Err(Error::attempt("it has yet to apply what it has received"));
        }
        self.sql(cx, "STOP SLAVE; RESET SLAVE ALL")?;
        let Some(Source { host, .. }) = source else {
            return Ok(());
        };
        let password = self.password.expose().replace('\\', r"\\");
        let password = password.replace('\'', "''");
        let sql = format!(
            "SET GLOBAL gtid_slave_pos = @@gtid_binlog_pos, GLOBAL rpl_semi_sync_slave_enabled = 1;
            CHANGE MASTER TO MASTER_HOST = '{host}', MASTER_USE_GTID = slave_pos,
            MASTER_USER = 'replicator', MASTER_PASSWORD = '{password}'; START SLAVE"
        );
        self.sql(cx, &sql).map(drop)
    }

    fn lead(&self, cx: &Context, _: u32) -> Result {
        self.sql(cx, "SET GLOBAL read_only = 0").map(drop)
    }

    fn is_receiving(&self, cx: &Context) -> Result<bool> {
        Ok(self.sql(cx, "SHOW STATUS LIKE 'Slave_running'")? == "Slave_running\tON")
    }

    fn synchrony(&self) -> Synchrony {
        Synchrony::WhilePossible(1)
    }

    fn wait_for_replicas(&self, cx: &Context, count: usize) -> Result {
        let sql = format!("SET GLOBAL rpl_semi_sync_master_enabled = {count}");
        self.sql(cx, &sql).map(drop)
    }

    fn needs_repair(&self, cx: &Context) -> Result<Option<String>> {
        let lacks_log = self.status(cx, "Last_IO_Errno")? == "1236";
        Ok(lacks_log.then(|| "the primary's log does not go on from its data".into()))
    }

    fn repair(&self, cx: &Context, source: Source, progress: &Progress) -> Result {
        let at_source = |name| {
            let client = cx.command(name).env("MYSQL_PWD", self.password.expose());
            client.args(["--no-defaults", "--user=replicator", "--host", source.host])
        };
        let state = at_source("mariadb").args(["-Ne", GTID_STATE]).run()?;
        if self.datadir.exists() {
            let now = std::time::UNIX_EPOCH.elapsed()?.as_secs().to_string();
            std::fs::rename(&self.datadir, self.datadir.with_extension(now))?;
        }
        let install = self.program(cx, "mariadb-install-db").args(INSTALL_OPTIONS);
        install.option("--datadir", &self.datadir).run()?;
        self.start(cx)?;
        progress.report("loading a dump");
        let dump = at_source("mariadb-dump").args(DUMP_OPTIONS.split(' '));
        let load = self.program(cx, "mariadb");
        dump.pipe_to(load.arg("--init-command=SET sql_log_bin = 0"))?;
        // The dump has only the last GTID of each domain.
        let sql = format!("SET @gtids = CONCAT('{},', @@gtid_slave_pos)", state.trim());
        let sql = format!("{sql}; SET GLOBAL gtid_binlog_state = TRIM(',' FROM @gtids)");
        self.sql(cx, &sql).map(drop)
    }
}

fn main() -> std::process::ExitCode {
    Definition::<MariaDb>::new(env!("CARGO_BIN_NAME")).run()
}
