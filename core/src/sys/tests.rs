//! What every system must do. The test program serves as its own child: see `child`.

use std::fs::{self, File, TryLockError};
use std::io::{IoSlice, Read};

use tokio::io::AsyncReadExt;
use tokio::time::timeout;

use super::*;

const ROLE: &str = "SYS_TEST_ROLE";
const PATIENCE: Duration = Duration::from_secs(30);

/// The test harness writes to stdout, so a child speaks on stderr.
#[test]
#[ignore = "it is the child process of other tests"]
fn child() {
    match std::env::var(ROLE).as_deref() {
        Ok("echo") => drop(io::copy(&mut io::stdin(), &mut io::stderr())),
        Ok("place") => eprint!("{}", std::env::current_dir().unwrap().display()),
        Ok("arguments") => eprint!("{:?}", std::env::args().skip(5).collect::<Vec<_>>()),
        Ok("parent") => {
            let mut again = std::process::Command::new(std::env::current_exe().unwrap());
            again.args(std::env::args().skip(1)).env(ROLE, "sleeper").spawn().map(drop).unwrap();
        }
        Ok("sleeper") => {
            eprint!("!");
            std::thread::sleep(2 * PATIENCE);
        }
        _ => return,
    }
    std::process::exit(7);
}

pub(super) fn as_child(role: &str) -> Command {
    let args = ["child", "--exact", "sys::tests::child", "--ignored", "--nocapture"];
    Command {
        program: std::env::current_exe().unwrap(),
        args: args.map(Into::into).into(),
        env: std::env::vars_os().chain([(ROLE.into(), role.into())]).collect(),
        cwd: None,
    }
}

/// Ends only when no process holds the other end.
pub(super) async fn all_of(pipe: &mut Pipe) -> Vec<u8> {
    let mut bytes = Vec::new();
    timeout(PATIENCE, pipe.read_to_end(&mut bytes)).await.unwrap().unwrap();
    bytes
}

#[tokio::test]
async fn more_than_a_pipe_holds_goes_both_ways_and_the_end_of_input_arrives() {
    let (mut tree, Streams { stdin, stdout: _stdout, mut stderr }) = Tree::spawn(&as_child("echo")).unwrap();
    let sent: Vec<u8> = (0..=250).cycle().take(1 << 20).collect();
    let writing = async {
        let mut rest = &sent[..];
        while !rest.is_empty() {
            match stdin.write(&[IoSlice::new(rest)]) {
                Ok(count) => rest = &rest[count..],
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => stdin.writable().await.unwrap(),
                Err(error) => panic!("{error}"),
            }
        }
        stdin.close();
    };
    let ((), echoed) = tokio::join!(writing, all_of(&mut stderr));
    assert!(echoed == sent, "{} bytes came back", echoed.len());
    assert_eq!(tree.exited().await.unwrap().code(), Some(7));
    tree.end(true).await;
}

#[tokio::test]
async fn ending_a_tree_ends_a_grandchild_whose_parent_has_gone() {
    let (mut tree, mut streams) = Tree::spawn(&as_child("parent")).unwrap();
    assert_eq!(streams.stderr.read_u8().await.unwrap(), b'!');
    assert_eq!(tree.exited().await.unwrap().code(), Some(7));
    tree.end(false).await;
    assert_eq!(all_of(&mut streams.stderr).await, b"");
}

/// Whether a child that is told to start in a folder does, after `adapt` has changed its command.
pub(super) async fn starts_in_its_folder(adapt: impl FnOnce(Command) -> Command) {
    let folder = tempfile::TempDir::with_prefix("a $folder & é ").unwrap();
    let command = adapt(Command { cwd: Some(folder.path().into()), ..as_child("place") });
    let (tree, mut streams) = Tree::spawn(&command).unwrap();
    let place = PathBuf::from(String::from_utf8(all_of(&mut streams.stderr).await).unwrap());
    assert_eq!(place.canonicalize().unwrap(), folder.path().canonicalize().unwrap());
    tree.end(true).await;
}

#[tokio::test]
async fn a_child_starts_in_a_folder_with_an_awkward_name() {
    starts_in_its_folder(|command| command).await;
}

#[test]
fn a_private_file_is_replaced_whole_however_long_its_path() {
    let top = tempfile::tempdir().unwrap();
    let folder = top.path().join("a b".repeat(50)).join("c".repeat(150));
    let path = folder.join("login.json");
    write_private(&path, b"old").unwrap();
    write_private(&path, b"new").unwrap();
    let (mut file, mut text) = (File::open(&path).unwrap(), String::new());
    file.read_to_string(&mut text).unwrap();
    assert_eq!((&*text, is_open_to_others(&file).unwrap()), ("new", false));

    assert!(write_private(&folder, b"a folder is in the way").is_err());
    assert_eq!(fs::read_dir(folder.parent().unwrap()).unwrap().count(), 1);
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

#[test]
fn a_lock_has_one_holder_at_a_time() {
    let folder = tempfile::tempdir().unwrap();
    let [first, second] = [(); 2].map(|()| open_lock(&folder.path().join("login.lock")).unwrap());
    first.try_lock().unwrap();
    assert!(matches!(second.try_lock(), Err(TryLockError::WouldBlock)));
    // Wine lets go, and yet reports a failure.
    let _ = first.unlock();
    second.try_lock().unwrap();
    assert!(!is_open_to_others(&second).unwrap());
}
