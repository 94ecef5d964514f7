//! Standard folders, and files that only their owner can open.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{io, ptr};

use windows_sys::Win32::Foundation::{
    ERROR_ACCESS_DENIED, ERROR_SHARING_VIOLATION, GENERIC_READ, GENERIC_WRITE,
};
use windows_sys::Win32::Storage::FileSystem::{
    CREATE_NEW, CreateDirectoryW, CreateFileW, FILE_ATTRIBUTE_NORMAL, FILE_SHARE_DELETE, FILE_SHARE_READ,
    FILE_SHARE_WRITE, OPEN_ALWAYS,
};

use super::security::OwnerOnly;
pub(crate) use super::security::is_open_to_others;
use super::{check, own, wide};
use crate::sys::{folder_in, ours};

pub(crate) const HOME_VARIABLES: &[&str] = &["HOME", "USERPROFILE"];
pub(crate) const CONFIG_VARIABLES: &[&str] = &["XDG_CONFIG_HOME", "APPDATA"];
/// What to do about a file that is open to others.
pub(crate) const HOW_TO_RESTRICT: &str = "remove them under Properties, Security";

/// How long another program, such as a virus scanner, may keep a file from being replaced.
const BUSY_LIMIT: Duration = Duration::from_secs(1);

pub(crate) fn usual_secrets_folder() -> Option<PathBuf> {
    folder_in("LOCALAPPDATA").or_else(|| Some(std::env::home_dir()?.join(r"AppData\Local"))).map(ours)
}

pub(crate) fn usual_cache_folder() -> Option<PathBuf> {
    Some(usual_secrets_folder()?.join("cache"))
}

/// Makes a folder and its missing parents, for this user alone. One that exists is left as it is.
pub(crate) fn create_private_folder(folder: &Path) -> io::Result<()> {
    let (folder, access) = (std::path::absolute(folder)?, OwnerOnly::new()?);
    let missing: Vec<_> = folder.ancestors().take_while(|folder| !folder.is_dir()).collect();
    missing.into_iter().rev().try_for_each(|folder| {
        let name = long_name(folder)?;
        // SAFETY: the name ends in NUL, and the attributes outlive the call.
        let made = check(unsafe { CreateDirectoryW(name.as_ptr(), &access.attributes()) });
        if folder.is_dir() { Ok(()) } else { made }
    })
}

/// Fails if the file exists.
pub(crate) fn create_private(path: &Path) -> io::Result<File> {
    open(path, CREATE_NEW, &OwnerOnly::new()?)
}

/// Opens a file that `File::try_lock` takes, and makes it for this user alone if it is missing.
pub(crate) fn open_lock(path: &Path) -> io::Result<File> {
    open(path, OPEN_ALWAYS, &OwnerOnly::new()?)
}

/// Closes a file to others. Here that is left to its owner.
pub(crate) fn restrict(_: &File) -> io::Result<()> {
    Err(io::Error::other(format!("others can open it; {HOW_TO_RESTRICT}")))
}

pub(super) fn open(path: &Path, disposition: u32, access: &OwnerOnly) -> io::Result<File> {
    let (name, attributes) = (long_name(path)?, access.attributes());
    let (rights, sharing) =
        (GENERIC_READ | GENERIC_WRITE, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE);
    let (flags, template) = (FILE_ATTRIBUTE_NORMAL, ptr::null_mut());
    // SAFETY: the name ends in NUL, the attributes outlive the call, and the handle is new.
    unsafe { own(CreateFileW(name.as_ptr(), rights, sharing, &attributes, disposition, flags, template)) }
        .map(File::from)
}

/// The `\\?\` form of a path in a folder that exists, which may be longer than 260 characters.
fn long_name(path: &Path) -> io::Result<Vec<u16>> {
    let path = std::path::absolute(path)?;
    let (folder, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::NotFound)?;
    // Some virtual drives cannot give that form.
    wide(folder.canonicalize().map_or_else(|_| path.clone(), |folder| folder.join(name)))
}

/// Renames a file over another in the same folder.
pub(crate) fn replace(from: &Path, to: &Path) -> io::Result<()> {
    let deadline = Instant::now() + BUSY_LIMIT;
    loop {
        let outcome = fs::rename(from, to);
        let code = outcome.as_ref().err().and_then(io::Error::raw_os_error).map(i32::cast_unsigned);
        if !matches!(code, Some(ERROR_ACCESS_DENIED | ERROR_SHARING_VIOLATION)) || Instant::now() > deadline {
            return outcome;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Opening never waits here, not even for a pipe.
pub(crate) fn open_without_waiting(path: &Path) -> io::Result<File> {
    File::open(path)
}
