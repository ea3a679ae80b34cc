//! The server's user, and taking on that identity.

use ocf_sdk::{Error, Result};
use rustix::process::{Gid, Uid, geteuid};
use rustix::thread::{
    set_thread_gid, set_thread_groups, set_thread_res_gid, set_thread_res_uid, set_thread_uid,
};

pub struct Account {
    pub name: String,
    pub uid: Uid,
    pub gid: Gid,
}

impl Account {
    pub fn look_up(name: &str) -> Result<Self> {
        let missing = || Error::host(format!("there is no user {name}; set system_user"));
        let user = uzers::get_user_by_name(name).ok_or_else(missing)?;
        Ok(Self {
            name: name.into(),
            uid: Uid::from_raw(user.uid()),
            gid: Gid::from_raw(user.primary_group_id()),
        })
    }

    fn groups(&self) -> Vec<Gid> {
        let groups = uzers::get_user_groups(&self.name, self.gid.as_raw()).unwrap_or_default();
        groups
            .iter()
            .map(|group| Gid::from_raw(group.gid()))
            .collect()
    }

    /// Gives this thread alone the user's identity. An agent that is not root keeps its own.
    pub fn impersonate(&self) {
        let _ = set_thread_res_gid(None, self.gid, None);
        let _ = set_thread_groups(&self.groups());
        self.impersonate_uid();
    }

    pub fn impersonate_uid(&self) {
        let _ = set_thread_res_uid(None, self.uid, None);
    }

    /// Becomes the user for good. The process must have no other thread yet.
    pub fn switch_to(&self) -> Result {
        if self.uid != geteuid() {
            set_thread_groups(&self.groups())?;
            set_thread_gid(self.gid)?;
            set_thread_uid(self.uid)?;
        }
        Ok(())
    }
}
