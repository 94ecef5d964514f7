//! Access lists: one that admits this user alone, and whom a file's list admits.

use std::ffi::c_void;
use std::fs::File;
use std::os::windows::io::AsRawHandle;
use std::{io, ptr};

use windows_sys::Win32::Foundation::{ERROR_SUCCESS, LocalFree};
use windows_sys::Win32::Security::Authorization::{
    ConvertSidToStringSidW, ConvertStringSecurityDescriptorToSecurityDescriptorW, GetSecurityInfo,
    SDDL_REVISION_1, SE_FILE_OBJECT,
};
use windows_sys::Win32::Security::{
    ACCESS_ALLOWED_ACE, ACE_HEADER, DACL_SECURITY_INFORMATION, GetAce, GetTokenInformation, PSID,
    SECURITY_ATTRIBUTES, TOKEN_QUERY, TOKEN_USER, TokenUser,
};
use windows_sys::Win32::Storage::FileSystem::{FILE_READ_DATA, FILE_WRITE_DATA};
use windows_sys::Win32::System::Threading::{GetCurrentProcess, OpenProcessToken};

use super::{check, own, wide};

/// The system, the administrators and the file's owner, who can open any such file anyway.
const TRUSTED: [&str; 3] = ["S-1-5-18", "S-1-5-32-544", "S-1-3-4"];
const ACCESS_ALLOWED: u8 = 0;

/// Memory that the system allocated for us.
struct Local(*mut c_void);

impl Drop for Local {
    fn drop(&mut self) {
        // SAFETY: it is NULL or came from `LocalAlloc`, and is freed once.
        unsafe { LocalFree(self.0) };
    }
}

/// Gives this user every right, and takes over nobody's from the folder above.
pub(super) struct OwnerOnly(Local);

impl OwnerOnly {
    pub(super) fn new() -> io::Result<Self> {
        // The user is named, since an elevated process's files are owned by all administrators.
        Self::described(&format!("D:P(A;OICI;FA;;;{})", this_user()?))
    }

    pub(super) fn described(sddl: &str) -> io::Result<Self> {
        let (text, mut descriptor) = (wide(sddl)?, Local(ptr::null_mut()));
        // SAFETY: the text ends in NUL, and the result's place is writable.
        check(unsafe {
            ConvertStringSecurityDescriptorToSecurityDescriptorW(
                text.as_ptr(),
                SDDL_REVISION_1,
                &mut descriptor.0,
                ptr::null_mut(),
            )
        })?;
        Ok(Self(descriptor))
    }

    /// They point into `self`.
    pub(super) fn attributes(&self) -> SECURITY_ATTRIBUTES {
        let length = size_of::<SECURITY_ATTRIBUTES>() as u32;
        SECURITY_ATTRIBUTES { nLength: length, lpSecurityDescriptor: self.0.0, bInheritHandle: 0 }
    }
}

pub(crate) fn is_open_to_others(file: &File) -> io::Result<bool> {
    let (user, mut list, mut descriptor) = (this_user()?, ptr::null_mut(), Local(ptr::null_mut()));
    let (handle, wanted, unwanted) = (file.as_raw_handle(), DACL_SECURITY_INFORMATION, ptr::null_mut());
    // SAFETY: the list and its entries lie in the descriptor, which outlives their use. An entry is read
    // as one that allows access only when its header says that it is.
    unsafe {
        let code = GetSecurityInfo(
            handle,
            SE_FILE_OBJECT,
            wanted,
            unwanted,
            unwanted,
            &mut list,
            ptr::null_mut(),
            &mut descriptor.0,
        );
        if code != ERROR_SUCCESS {
            return Err(io::Error::from_raw_os_error(code.cast_signed()));
        }
        // No list, as on a FAT drive, admits everyone.
        if list.is_null() {
            return Ok(true);
        }
        for index in 0..(*list).AceCount {
            let mut entry = ptr::null_mut();
            check(GetAce(list, index.into(), &mut entry))?;
            let allowed = entry.cast::<ACCESS_ALLOWED_ACE>();
            if (*entry.cast::<ACE_HEADER>()).AceType == ACCESS_ALLOWED
                && (*allowed).Mask & (FILE_READ_DATA | FILE_WRITE_DATA) != 0
            {
                let who = sid_text((&raw mut (*allowed).SidStart).cast())?;
                if who != user && !TRUSTED.contains(&&*who) {
                    return Ok(true);
                }
            }
        }
    }
    Ok(false)
}

fn this_user() -> io::Result<String> {
    // Aligned for the structure, with room for the longest identifier after it.
    let mut buffer = [0_usize; 32];
    let (mut token, size) = (ptr::null_mut(), size_of_val(&buffer) as u32);
    // SAFETY: the token is new, and the buffer holds a `TOKEN_USER` once the call has succeeded.
    unsafe {
        check(OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &mut token))?;
        let token = own(token)?;
        check(GetTokenInformation(
            token.as_raw_handle(),
            TokenUser,
            buffer.as_mut_ptr().cast(),
            size,
            &mut 0,
        ))?;
        sid_text((*buffer.as_ptr().cast::<TOKEN_USER>()).User.Sid)
    }
}

/// # Safety
/// `sid` points to a security identifier.
unsafe fn sid_text(sid: PSID) -> io::Result<String> {
    let mut text = ptr::null_mut();
    // SAFETY: the caller vouches for the identifier, and the text that comes back ends in NUL.
    unsafe {
        check(ConvertSidToStringSidW(sid, &mut text))?;
        let _owned = Local(text.cast());
        Ok(String::from_utf16_lossy(std::slice::from_raw_parts(text, libc::wcslen(text))))
    }
}
