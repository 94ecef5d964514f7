//! Windows has no `fork`, so there is no copy of the host to keep anything from.

use std::ops::{Deref, DerefMut};

/// How many forks lie between this process and the first: none.
pub(crate) fn depth() -> usize {
    0
}

pub(crate) struct Private<T>(T);

impl<T> Private<T> {
    pub(crate) fn new(handle: T) -> Self {
        Self(handle)
    }
}

impl<T> Deref for Private<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> DerefMut for Private<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}
