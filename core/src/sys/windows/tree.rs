//! A server's tree of processes, in a Job Object that only the host has a handle to. The system ends the
//! job's processes when that handle closes, so they die with the host however it dies.

use std::io;
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::process::ExitStatus;
use std::ptr;
use std::time::Duration;

use tokio::process::Child;
use tokio::time::{sleep, timeout};
use windows_sys::Win32::Foundation::{HANDLE, NTSTATUS};
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION,
    JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE, JOBOBJECT_BASIC_ACCOUNTING_INFORMATION,
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JobObjectBasicAccountingInformation,
    JobObjectExtendedLimitInformation, QueryInformationJobObject, SetInformationJobObject,
    TerminateJobObject,
};
use windows_sys::Win32::System::Threading::{CREATE_NO_WINDOW, CREATE_SUSPENDED};

use super::{check, own, pipes, programs};
use crate::sys::{Command, GRACE, Streams};

#[link(name = "ntdll")]
unsafe extern "system" {
    /// `ResumeThread` needs the handle of the first thread, which the standard library keeps to itself.
    fn NtResumeProcess(process: HANDLE) -> NTSTATUS;
}

/// A server and all that it started.
pub(crate) struct Tree {
    /// Boxed, or it would make every transport as large.
    leader: Box<Child>,
    job: Job,
}

impl Tree {
    pub(crate) fn spawn(command: &Command) -> io::Result<(Self, Streams)> {
        // Windows would look for a relative program in the host's folder, not in the child's.
        let program = std::path::absolute(command.cwd.clone().unwrap_or_default().join(&command.program))?;
        let args = command.args.get(1..).unwrap_or_default();
        programs::check_arguments(&program, args)?;
        let (streams, [stdin, stdout, stderr]) = pipes::connect()?;
        // For a batch file, the standard library runs cmd.exe and escapes each argument so that it stays text.
        let mut process = tokio::process::Command::new(program);
        process.args(args).env_clear().envs(command.env.iter().map(|(name, value)| (name, value)));
        if let Some(cwd) = &command.cwd {
            process.current_dir(cwd);
        }
        // It gets a hidden console of its own, out of reach of the host's Ctrl-C. It joins the job before
        // it runs, so that nothing it starts is outside.
        process.creation_flags(CREATE_NO_WINDOW | CREATE_SUSPENDED).kill_on_drop(true);
        let job = Job::new()?;
        let leader = process.stdin(stdin).stdout(stdout).stderr(stderr).spawn()?;
        job.start(leader.raw_handle().ok_or(io::ErrorKind::NotFound)?)?;
        Ok((Self { leader: Box::new(leader), job }, streams))
    }

    /// Waits for the server itself to exit.
    pub(crate) async fn exited(&mut self) -> Option<ExitStatus> {
        self.leader.wait().await.ok()
    }

    /// Ends the tree, whose input the caller has closed. `patient` lets it leave by itself first.
    pub(crate) async fn end(mut self, patient: bool) {
        if patient {
            let _ = timeout(GRACE, self.exited()).await;
        }
        self.job.terminate();
        let emptied = async {
            self.exited().await;
            while self.job.has_processes() {
                sleep(Duration::from_millis(10)).await;
            }
        };
        let _ = timeout(GRACE, emptied).await;
    }
}

/// The signal that ended a process. Here each has an exit code.
pub(crate) fn fatal_signal(_: ExitStatus) -> Option<i32> {
    None
}

struct Job(OwnedHandle);

impl Job {
    /// Leaving the job is not allowed: Node, and so `npx`, would let its grandchildren do that unasked.
    fn new() -> io::Result<Self> {
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        // With the second flag, a server that crashes exits, where it would wait behind a dialog.
        limits.BasicLimitInformation.LimitFlags =
            JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION;
        let (class, size) = (JobObjectExtendedLimitInformation, size_of_val(&limits) as u32);
        // SAFETY: the handle is new, and the structure is of the class and size that are given.
        unsafe {
            let job = own(CreateJobObjectW(ptr::null(), ptr::null()))?;
            check(SetInformationJobObject(job.as_raw_handle(), class, (&raw const limits).cast(), size))?;
            Ok(Self(job))
        }
    }

    /// Takes a suspended process in, and lets it run.
    fn start(&self, process: HANDLE) -> io::Result<()> {
        // SAFETY: both handles are open.
        let status = unsafe {
            check(AssignProcessToJobObject(self.0.as_raw_handle(), process))?;
            NtResumeProcess(process)
        };
        if status < 0 {
            Err(io::Error::other(format!("it did not resume: status {status:#x}")))
        } else {
            Ok(())
        }
    }

    fn terminate(&self) {
        // SAFETY: the handle is open.
        unsafe { TerminateJobObject(self.0.as_raw_handle(), 1) };
    }

    fn has_processes(&self) -> bool {
        let mut counts = JOBOBJECT_BASIC_ACCOUNTING_INFORMATION::default();
        let (class, size) = (JobObjectBasicAccountingInformation, size_of_val(&counts) as u32);
        let job = self.0.as_raw_handle();
        // SAFETY: the handle is open, and the structure is of the class and size that are given.
        unsafe { QueryInformationJobObject(job, class, (&raw mut counts).cast(), size, ptr::null_mut()) };
        counts.ActiveProcesses > 0
    }
}
