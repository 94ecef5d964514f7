//! State that the whole process shares, made safe against `fork`.

use once_cell::race::OnceBox;

/// A value for a `static`, of which each process has its own. A fork copies a lock in whatever state it
/// is in, but not the thread that would release it, so a child starts afresh and never touches or drops
/// its parent's value.
pub struct PerProcess<T> {
    value: OnceBox<T>,
    forked: OnceBox<Self>,
}

impl<T: Default> PerProcess<T> {
    /// No process has its value yet.
    #[allow(clippy::new_without_default, reason = "it only ever initialises a static")]
    pub const fn new() -> Self {
        Self { value: OnceBox::new(), forked: OnceBox::new() }
    }

    /// This process's value.
    pub fn get(&self) -> &T {
        let own =
            (0..crate::sys::fork_depth()).fold(self, |at, _| at.forked.get_or_init(|| Box::new(Self::new())));
        own.value.get_or_init(Box::default)
    }
}
