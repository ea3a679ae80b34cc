//! The server's process: what it needs of the host, its start and its end.

mod host;
mod launch;
mod selinux;
mod shutdown;
