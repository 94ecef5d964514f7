//! What a host's event loop waits on. It is a socket, the one thing that every loop on Windows can watch.

use std::ffi::c_int;
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::windows::io::AsRawSocket;

use windows_sys::Win32::Networking::WinSock::{POLLRDNORM, SOCKET, WSAPOLLFD, WSAPoll};

/// How long `clear` waits for the byte of `set`, in case that is still on its way.
const TRANSIT_MS: i32 = 1000;

/// A socket that is readable from `set` until `clear`. The two must take turns.
pub struct Wakeup {
    reader: TcpStream,
    writer: TcpStream,
}

impl Wakeup {
    /// Makes one that is clear.
    pub fn new() -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let writer = TcpStream::connect(listener.local_addr()?)?;
        writer.set_nodelay(true)?;
        loop {
            // Any local program could have connected first.
            let (reader, peer) = listener.accept()?;
            if peer == writer.local_addr()? {
                reader.set_nonblocking(true)?;
                return Ok(Self { reader, writer });
            }
        }
    }

    /// The `SOCKET` to wait on. As with every handle, only its low 32 bits count.
    pub fn descriptor(&self) -> c_int {
        self.reader.as_raw_socket() as c_int
    }

    /// Makes it readable.
    pub fn set(&mut self) {
        let _ = self.writer.write(&[1]);
    }

    /// Makes it unreadable.
    pub fn clear(&mut self) {
        if self.reader.read(&mut [0]).is_err() {
            let fd = self.reader.as_raw_socket() as SOCKET;
            // SAFETY: there is one entry, and its socket is open.
            unsafe { WSAPoll(&mut WSAPOLLFD { fd, events: POLLRDNORM, revents: 0 }, 1, TRANSIT_MS) };
            let _ = self.reader.read(&mut [0]);
        }
    }
}
