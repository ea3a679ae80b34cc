//! The role with which the nodes connect to each other.

use ocf_sdk::Result;
use postgres_protocol::escape::escape_identifier;
use postgres_protocol::password::scram_sha_256;

use crate::gather::{config, source};
use crate::local_node::LocalNode;
use crate::sql::{self, array, literal};

/// What pg_rewind calls on its source. They show only the data directory, which a replication role
/// can copy anyway.
const REWIND_FUNCTIONS: [&str; 4] = [
    "pg_ls_dir(text, boolean, boolean)",
    "pg_stat_file(text, boolean)",
    "pg_read_binary_file(text)",
    "pg_read_binary_file(text, bigint, bigint, boolean)",
];

/// What keeps the text of a session's later statements out of logs and statistics.
const NO_LOGGING: &str = "SET log_statement = none; SET log_min_error_statement = panic;
    SET log_min_duration_statement = -1; SET log_min_duration_sample = -1; SET log_transaction_sample_rate = 0;
    SET pg_stat_statements.track_utility = off";

fn role_name(local: LocalNode) -> Result<String> {
    let mut target = source::peer_target(local, &config::read(local)?, "", false)?;
    Ok(target.options.remove("user").unwrap_or_default())
}

/// The standby that needs the change may be the only one, so the commit cannot wait for it.
fn commit_locally(local: LocalNode, statements: &str) -> Result {
    sql::run(
        local,
        &format!(
            "SET LOCAL synchronous_commit = local; SET LOCAL lock_timeout = '1s'; {statements}"
        ),
    )
}

/// Creates the role, or gives it replication_password. A password that it has is the
/// administrator's to change.
pub fn provide(local: LocalNode) -> Result {
    let Some(password) = &local.parameters.replication_password else {
        return Ok(());
    };
    let role = role_name(local)?;
    let query = format!(
        "SELECT (SELECT rolpassword IS NULL FROM pg_authid WHERE rolname = {})",
        literal(&role)
    );
    let [lacks_password] = sql::row(local, &query)?;
    let statement = match &*lacks_password {
        "" => format!("CREATE ROLE {} LOGIN REPLICATION", escape_identifier(&role)),
        "t" => format!("ALTER ROLE {}", escape_identifier(&role)),
        _ => return Ok(()),
    };
    local.cx.info(format_args!(
        "giving the role {role} its replication_password"
    ));
    let verifier = scram_sha_256(password.expose().as_bytes());
    sql::run(local, NO_LOGGING)?;
    commit_locally(
        local,
        &format!("{statement} PASSWORD {}", literal(&verifier)),
    )
}

pub fn allow_rewind(local: LocalNode) -> Result {
    let grants = format!(
        "SELECT string_agg(format('GRANT EXECUTE ON FUNCTION %s TO %I', name, rolname), ';')
        FROM pg_roles, unnest({}) name
        WHERE rolname = {} AND rolreplication AND NOT has_function_privilege(oid, name, 'EXECUTE')",
        array(REWIND_FUNCTIONS),
        literal(&role_name(local)?)
    );
    let [grants] = sql::row(local, &grants)?;
    if !grants.is_empty() {
        commit_locally(local, &grants)?;
    }
    // pg_rewind sees a new timeline only after a checkpoint, which goes on if nobody waits for it.
    if sql::holds(
        local,
        "(pg_control_checkpoint()).redo_wal_file < left(pg_walfile_name(pg_current_wal_lsn()), 8)",
    )? {
        sql::run_detached(local, "CHECKPOINT")?;
    }
    Ok(())
}
