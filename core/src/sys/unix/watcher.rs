//! Ends every server when the host dies, however it dies. One shell reads a socket that only the
//! host holds, and acts at end of input. It runs only while there are servers.

use std::fs::File;
use std::io;
use std::os::unix::net::UnixStream;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rustix::net::send;
use rustix::process::{Pid, Signal};

use super::child::Child;
use super::fork::{self, Private};
use super::kernel::{Kin, SEND_FLAGS};
use super::pipes::socket_pair;
use super::spawn::spawn;
use crate::sys::Command;

/// Reads `+ GROUP MARK` and `- GROUP MARK` lines. Servers get a second to leave, then two more after TERM.
/// Where there is a `/proc`, so does each process outside their groups that bears a mark: see `Kin`.
const SCRIPT: &str = r#"live=' ' marks='|'
while read -r change group mark; do
  case $change in
    +) live="$live$group " marks="$marks$mark|" ;;
    -) live="${live%% $group *} ${live#* $group }" marks="${marks%%"|$mark|"*}|${marks#*"|$mark|"}" ;;
  esac
done
[ "$marks" != '|' ] || exit 0
for signal in 0 0 0 0 0 TERM 0 0 0 0 0 0 0 0 0 KILL; do
  left= strays=
  for group in $live; do kill -s $signal -- -$group && left="$left $group"; done
  live=$left
  for file in $(grep -lE "^Max file locks +(x${marks}x) " /proc/[0-9]*/limits); do
    read -r stat <"${file%limits}stat" || continue
    set -- ${stat##*") "}
    case "$live " in *" $3 "*) continue ;; esac
    [ "$1" != Z ] && kill -s $signal "${stat%% *}" && strays=yes
  done
  [ -n "$live$strays" ] || exit 0
  sleep 0.2
done"#;

/// A server's process group, and the mark of its [`Kin`].
type Group = (Pid, u64);

#[derive(Default)]
pub(super) struct Watcher {
    groups: Vec<Group>,
    shell: Option<(Child, Private<UnixStream>)>,
}

pub(super) fn lock() -> MutexGuard<'static, Watcher> {
    static WATCHER: Mutex<Watcher> = Mutex::new(Watcher { groups: Vec::new(), shell: None });
    fork::depth();
    WATCHER.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Watcher {
    pub(super) fn watch(&mut self, group: Group) -> io::Result<()> {
        if self.tell('+', group).is_err() {
            self.restart(group)
                .map_err(|error| io::Error::other(format!("cannot run /bin/sh to watch over it: {error}")))?;
        }
        self.groups.push(group);
        Ok(())
    }

    /// After the last group, returns the shell, which is then on its way out and must be reaped.
    pub(super) fn forget(&mut self, group: Group) -> Option<Child> {
        if let Some(at) = self.groups.iter().position(|watched| *watched == group) {
            self.groups.swap_remove(at);
            // If someone has killed the shell, there is nothing left to forget.
            let _ = self.tell('-', group);
        }
        let (shell, socket) = self.shell.take_if(|_| self.groups.is_empty())?;
        let _ = socket.shutdown(std::net::Shutdown::Write);
        Some(shell)
    }

    fn tell(&self, change: char, (leader, mark): Group) -> io::Result<()> {
        let (_, socket) = self.shell.as_ref().ok_or(io::ErrorKind::NotConnected)?;
        let line = format!("{change} {} {mark}\n", leader.as_raw_nonzero());
        send(&**socket, line.as_bytes(), SEND_FLAGS).map(drop).map_err(Into::into)
    }

    fn restart(&mut self, new_group: Group) -> io::Result<()> {
        if let Some((shell, _socket)) = self.shell.take() {
            shell.signal_group(Signal::KILL);
            shell.reap_blocking();
        }
        let (socket, their_socket) = socket_pair()?;
        socket.set_write_timeout(Some(Duration::from_secs(1)))?;
        let command = Command {
            program: "/bin/sh".into(),
            args: ["sh", "-c", SCRIPT, "indusagi-mcp-watcher"].map(Into::into).into(),
            env: vec![("PATH".into(), "/usr/bin:/bin".into())],
            cwd: Some("/".into()),
        };
        let null = File::create("/dev/null")?;
        let shell = spawn(&command, [their_socket.into(), null.try_clone()?.into(), null.into()])?;
        // If this host is itself a server, its own host must leave the shell to finish its work.
        Kin::of(shell.pid());
        self.shell = Some((shell, Private::new(socket)));
        self.groups.iter().chain([&new_group]).try_for_each(|group| self.tell('+', *group))
    }
}
