//! Starts a program with `posix_spawn`. `std::process` can set a session and a signal mask only
//! after a full `fork`, which copies a large host's page tables and runs its fork hooks.

use std::ffi::{CString, OsStr, OsString, c_char, c_int, c_short};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::{io, ptr};

use rustix::process::Pid;

use super::child::Child;
use super::kernel::SPAWN_FLAGS;
use crate::sys::Command;

type AddChdir = unsafe extern "C" fn(*mut libc::posix_spawn_file_actions_t, *const c_char) -> c_int;

/// Runs a program in a new session, with default signal handling.
pub(super) fn spawn(command: &Command, streams: [OwnedFd; 3]) -> io::Result<Child> {
    match (&command.cwd, add_chdir()) {
        (Some(cwd), None) => posix_spawn(&through_shell(command, cwd), streams, None),
        (_, add_chdir) => posix_spawn(command, streams, add_chdir),
    }
}

/// glibc has this function from 2.29 on. Linking to it would keep the library from loading on 2.28.
fn add_chdir() -> Option<AddChdir> {
    // A static program can look nothing up.
    #[cfg(target_env = "musl")]
    return Some(libc::posix_spawn_file_actions_addchdir_np);
    #[cfg(not(target_env = "musl"))]
    // SAFETY: the symbol is NULL, which is `None`, or a function of this type.
    unsafe {
        let symbol = libc::dlsym(libc::RTLD_DEFAULT, c"posix_spawn_file_actions_addchdir_np".as_ptr());
        std::mem::transmute::<*mut libc::c_void, Option<AddChdir>>(symbol)
    }
}

/// The same command, started by a shell that first changes to `cwd`. All that varies is passed as arguments.
pub(super) fn through_shell(command: &Command, cwd: &Path) -> Command {
    let shell = ["sh", "-c", r#"cd -P "$0" && exec "$@""#].map(OsString::from);
    // With `./` in front, neither can be taken for an option or looked for elsewhere.
    let places = [cwd, &command.program].map(|place| Path::new(".").join(place).into_os_string());
    let args = shell.into_iter().chain(places).chain(command.args.iter().skip(1).cloned()).collect();
    Command { program: "/bin/sh".into(), args, env: command.env.clone(), cwd: None }
}

fn posix_spawn(command: &Command, streams: [OwnedFd; 3], add_chdir: Option<AddChdir>) -> io::Result<Child> {
    // Given a relative program and a folder, macOS starts the program and yet reports a failure.
    let program = command.cwd.as_ref().map(|cwd| std::path::absolute(cwd.join(&command.program)));
    let program = c_string(program.transpose()?.as_ref().unwrap_or(&command.program).as_os_str())?;
    let cwd = command.cwd.as_ref().map(|cwd| c_string(cwd.as_os_str())).transpose()?;
    let args = command.args.iter().map(|arg| c_string(arg)).collect::<io::Result<Vec<_>>>()?;
    let env =
        command.env.iter().map(|(name, value)| c_string(&[name.as_os_str(), value].join(OsStr::new("="))));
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
                if let Some((cwd, add_chdir)) = cwd.as_ref().zip(add_chdir) {
                    check(add_chdir(actions, cwd.as_ptr()))?;
                }
                libc::sigemptyset(signals);
                check(libc::posix_spawnattr_setsigmask(attributes, signals))?;
                // Unlike sigfillset, this takes in the C library's own signals, which
                // posix_spawn would otherwise leave ignored.
                signals.write_bytes(0xff, 1);
                check(libc::posix_spawnattr_setsigdefault(attributes, signals))?;
                let flags =
                    (libc::POSIX_SPAWN_SETSIGMASK | libc::POSIX_SPAWN_SETSIGDEF) as c_short | SPAWN_FLAGS;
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
