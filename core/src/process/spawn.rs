//! Starts a program with `posix_spawn`. `std::process` can set a session and a signal mask only
//! after a full `fork`, which copies a large host's page tables and runs its fork hooks.

use std::ffi::{CString, OsStr, OsString, c_char, c_int, c_short};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::{io, ptr};

use rustix::process::Pid;

use super::child::Child;

/// A program to run in a new session, with default signal handling and exactly this environment.
pub(crate) struct Command {
    pub program: PathBuf,
    /// Starts with the name that the program sees itself called by.
    pub args: Vec<OsString>,
    pub env: Vec<(OsString, OsString)>,
    pub cwd: Option<PathBuf>,
}

impl Command {
    pub(super) fn spawn(&self, streams: [OwnedFd; 3]) -> io::Result<Child> {
        let program = c_string(self.program.as_os_str())?;
        let cwd = self.cwd.as_ref().map(|cwd| c_string(cwd.as_os_str())).transpose()?;
        let args = self.args.iter().map(|arg| c_string(arg)).collect::<io::Result<Vec<_>>>()?;
        let env =
            self.env.iter().map(|(name, value)| c_string(&[name.as_os_str(), value].join(OsStr::new("="))));
        let env = env.collect::<io::Result<Vec<_>>>()?;
        // A host that closed its own standard streams hands out those numbers, and they would collide.
        let streams = streams
            .into_iter()
            .map(|fd| rustix::io::fcntl_dupfd_cloexec(fd, 3))
            .collect::<Result<Vec<_>, _>>()?;

        let mut actions = MaybeUninit::uninit();
        let mut attributes = MaybeUninit::uninit();
        let mut signals = MaybeUninit::uninit();
        let (actions, attributes, signals) =
            (actions.as_mut_ptr(), attributes.as_mut_ptr(), signals.as_mut_ptr());
        let mut pid = 0;
        // SAFETY: each of the three structures is initialised before use, stays in place, and is
        // destroyed once. Every string and descriptor outlives the call, and both arrays end in NULL.
        unsafe {
            check(libc::posix_spawn_file_actions_init(actions))?;
            let spawned = check(libc::posix_spawnattr_init(attributes)).and_then(|()| {
                let spawned = (|| {
                    for (target, stream) in (0..).zip(&streams) {
                        check(libc::posix_spawn_file_actions_adddup2(actions, stream.as_raw_fd(), target))?;
                    }
                    if let Some(cwd) = &cwd {
                        check(libc::posix_spawn_file_actions_addchdir_np(actions, cwd.as_ptr()))?;
                    }
                    libc::sigemptyset(signals);
                    check(libc::posix_spawnattr_setsigmask(attributes, signals))?;
                    // Unlike sigfillset, this takes in the C library's own signals, which
                    // posix_spawn would otherwise leave ignored.
                    signals.write_bytes(0xff, 1);
                    check(libc::posix_spawnattr_setsigdefault(attributes, signals))?;
                    let flags = (libc::POSIX_SPAWN_SETSIGMASK | libc::POSIX_SPAWN_SETSIGDEF) as c_short
                        | libc::POSIX_SPAWN_SETSID as c_short;
                    check(libc::posix_spawnattr_setflags(attributes, flags))?;
                    let (args, env) = (pointers(&args), pointers(&env));
                    check(libc::posix_spawn(
                        &mut pid,
                        program.as_ptr(),
                        actions,
                        attributes,
                        args.as_ptr(),
                        env.as_ptr(),
                    ))
                })();
                libc::posix_spawnattr_destroy(attributes);
                spawned
            });
            libc::posix_spawn_file_actions_destroy(actions);
            spawned?;
        }
        Pid::from_raw(pid).map(Child::new).ok_or_else(|| io::Error::other("the system gave no process id"))
    }
}

fn c_string(text: &OsStr) -> io::Result<CString> {
    CString::new(text.as_bytes())
        .map_err(|_| io::Error::other("the command, an argument or a variable holds a NUL character"))
}

fn pointers(strings: &[CString]) -> Vec<*mut c_char> {
    strings.iter().map(|string| string.as_ptr().cast_mut()).chain([ptr::null_mut()]).collect()
}

fn check(code: c_int) -> io::Result<()> {
    if code == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(code)) }
}
