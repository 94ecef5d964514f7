//! Takes this process's standard input and output for a protocol, and gives them back.

use std::ffi::{CStr, c_int, c_void};
use std::fs::File;
use std::io::{self, Read};
use std::mem::transmute;
use std::os::windows::io::{AsHandle, AsRawHandle, IntoRawHandle};
use std::sync::Arc;

use bytes::BytesMut;
use windows_sys::Win32::Foundation::{HANDLE, HANDLE_FLAG_PROTECT_FROM_CLOSE, SetHandleInformation};
use windows_sys::Win32::System::Console::{
    GetStdHandle, STD_HANDLE, STD_INPUT_HANDLE, STD_OUTPUT_HANDLE, SetStdHandle,
};
use windows_sys::Win32::System::LibraryLoader::{GetModuleHandleA, GetProcAddress};

use super::blocking::{Reader, Writer};
use crate::sys::Claim;

const PIECE: usize = 64 << 10;
/// The shared C libraries, each of which has its own descriptors 0 and 1.
const C_LIBRARIES: [&CStr; 2] = [c"ucrtbase.dll", c"msvcrt.dll"];

/// The real input and output. While this exists, standard input is empty and standard output is stderr,
/// so that neither a stray print nor a child process can touch the protocol.
pub(crate) struct Standard {
    pub input: StandardInput,
    pub output: StandardOutput,
    _diversions: [Diversion; 2],
    _claim: Claim,
}

pub(crate) struct StandardInput(Reader<Vec<u8>>);

#[derive(Clone)]
pub(crate) struct StandardOutput(Arc<Writer>);

impl Standard {
    pub(crate) fn take() -> io::Result<Self> {
        let claim = Claim::new()?;
        let (input, output) = (copy(io::stdin())?, copy(io::stdout())?);
        let nothing = || File::options().read(true).write(true).open("NUL");
        let diversions = [
            Diversion::new(STD_INPUT_HANDLE, 0, nothing()?),
            Diversion::new(STD_OUTPUT_HANDLE, 1, copy(io::stderr()).or_else(|_| nothing())?),
        ];
        Ok(Self {
            input: StandardInput(Reader::start(input, read_piece)?),
            output: StandardOutput(Arc::new(Writer::start(output)?)),
            _diversions: diversions,
            _claim: claim,
        })
    }
}

fn copy(stream: impl AsHandle) -> io::Result<File> {
    if stream.as_handle().as_raw_handle().is_null() {
        return Err(io::Error::other("this process has no standard streams"));
    }
    stream.as_handle().try_clone_to_owned().map(File::from)
}

fn read_piece(mut file: &File) -> Option<Vec<u8>> {
    let mut piece = [0; PIECE];
    let count = file.read(&mut piece).ok().filter(|count| *count > 0)?;
    Some(piece[..count].to_vec())
}

impl StandardInput {
    /// Waits for input and appends it. Gives 0 at the end.
    pub(crate) async fn read(&mut self, buffer: &mut BytesMut) -> io::Result<usize> {
        let piece = self.0.next().await.unwrap_or_default();
        buffer.extend_from_slice(&piece);
        Ok(piece.len())
    }
}

impl StandardOutput {
    /// Starts a write, unless the last is still under way. It never blocks.
    pub(crate) fn write(&self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    pub(crate) async fn writable(&self) -> io::Result<()> {
        self.0.idle().await;
        Ok(())
    }

    /// Waits until all that was written has left this process.
    pub(crate) async fn flushed(&self) {
        self.0.idle().await;
    }
}

/// Points one standard stream elsewhere, for the system and for each C library, until it is dropped.
struct Diversion {
    stream: STD_HANDLE,
    descriptor: c_int,
    /// A handle, as a number so that it may change threads.
    original: usize,
    /// Each library's copy of its own descriptor.
    saved: Vec<(CLibrary, c_int)>,
    _substitute: File,
}

impl Diversion {
    fn new(stream: STD_HANDLE, descriptor: c_int, substitute: File) -> Self {
        // SAFETY: the handles are open. The original stays so: each C library knows it by the same number
        // and would close it, so it is protected meanwhile.
        unsafe {
            let original = GetStdHandle(stream);
            SetHandleInformation(original, HANDLE_FLAG_PROTECT_FROM_CLOSE, HANDLE_FLAG_PROTECT_FROM_CLOSE);
            let libraries = C_LIBRARIES.into_iter().filter_map(CLibrary::loaded);
            let saved = libraries.filter_map(|it| Some((it, it.divert(descriptor, &substitute)?))).collect();
            SetHandleInformation(original, HANDLE_FLAG_PROTECT_FROM_CLOSE, 0);
            SetStdHandle(stream, substitute.as_raw_handle());
            Self { stream, descriptor, original: original as usize, saved, _substitute: substitute }
        }
    }
}

impl Drop for Diversion {
    fn drop(&mut self) {
        // SAFETY: each saved descriptor is open in its library, and the original handle was never closed.
        unsafe {
            for (library, saved) in &self.saved {
                // What a C tool printed may still be buffered, and must not come out on the real output.
                (library.fflush)(std::ptr::null_mut());
                (library.dup2)(*saved, self.descriptor);
                (library.close)(*saved);
            }
            SetStdHandle(self.stream, self.original as HANDLE);
        }
    }
}

/// The host's C library need not be the one that we were linked with, so its functions are looked up.
#[derive(Clone, Copy)]
struct CLibrary {
    open_handle: unsafe extern "C" fn(isize, c_int) -> c_int,
    dup: unsafe extern "C" fn(c_int) -> c_int,
    dup2: unsafe extern "C" fn(c_int, c_int) -> c_int,
    close: unsafe extern "C" fn(c_int) -> c_int,
    fflush: unsafe extern "C" fn(*mut c_void) -> c_int,
}

impl CLibrary {
    #[allow(clippy::missing_transmute_annotations, reason = "the fields give the types")]
    fn loaded(name: &CStr) -> Option<Self> {
        // SAFETY: the names end in NUL, each function has its field's type, and a C library stays loaded.
        unsafe {
            let module = Some(GetModuleHandleA(name.as_ptr().cast())).filter(|module| !module.is_null())?;
            let function = |name: &CStr| GetProcAddress(module, name.as_ptr().cast());
            Some(Self {
                open_handle: transmute(function(c"_open_osfhandle")?),
                dup: transmute(function(c"_dup")?),
                dup2: transmute(function(c"_dup2")?),
                close: transmute(function(c"_close")?),
                fflush: transmute(function(c"fflush")?),
            })
        }
    }

    /// Points a standard descriptor at `file`, and gives a copy of what it was.
    fn divert(self, descriptor: c_int, file: &File) -> Option<c_int> {
        let handle = file.try_clone().ok()?.into_raw_handle();
        // SAFETY: the library takes the handle over, and each descriptor is open when it is used.
        unsafe {
            let substitute = Some((self.open_handle)(handle as isize, 0)).filter(|opened| *opened >= 0)?;
            let saved = Some((self.dup)(descriptor)).filter(|saved| *saved >= 0);
            if saved.is_some() {
                (self.dup2)(substitute, descriptor);
            }
            (self.close)(substitute);
            saved
        }
    }
}
