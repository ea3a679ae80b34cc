//! How derived code finds out whether its type is promotable.
//!
//! It calls `roles` on a `RolesOf`. The compiler takes the inherent method if its bound holds, and
//! otherwise the trait's.

use std::marker::PhantomData;

use crate::Promotable;
use crate::roles::Roles;

#[doc(hidden)]
pub struct RolesOf<A>(pub PhantomData<A>);

impl<A: Promotable> RolesOf<A> {
    pub fn roles(self) -> Option<Roles<A>> {
        Some(Roles {
            promote: A::promote,
            demote: A::demote,
            score: A::score,
            replication: A::__replication_hooks(),
        })
    }
}

#[doc(hidden)]
pub trait NoRoles<A>: Sized {
    fn roles(self) -> Option<Roles<A>> {
        None
    }
}

impl<A> NoRoles<A> for RolesOf<A> {}
