//! What only Windows has: access lists, batch files and endings that make a program.

use std::ffi::OsStr;

use windows_sys::Win32::Storage::FileSystem::CREATE_NEW;

use super::files::{is_open_to_others, open};
use super::programs::{file_names, search_folders};
use super::security::OwnerOnly;
use crate::sys::tests::{all_of, as_child};
use crate::sys::{Command, Tree};

#[test]
fn a_file_that_everyone_may_read_is_open_to_others() {
    let folder = tempfile::tempdir().unwrap();
    let everyone = OwnerOnly::described("D:P(A;;FA;;;WD)").unwrap();
    assert!(is_open_to_others(&open(&folder.path().join("file"), CREATE_NEW, &everyone).unwrap()).unwrap());
}

#[test]
fn a_command_takes_the_runnable_endings_of_pathext_in_order() {
    assert_eq!(file_names("npx", Some(OsStr::new(".CMD;.JS;.EXE"))), ["npx.cmd", "npx.exe"]);
    assert_eq!(file_names("python3.12", None)[1], "python3.12.exe");
    assert_eq!(file_names("NPX.CMD", None), ["NPX.CMD"]);
}

#[test]
fn an_empty_entry_of_path_is_not_the_working_directory() {
    assert_eq!(search_folders(OsStr::new(r#";C:\a;;"D:\b;c";"#)).count(), 2);
}

/// Runs a batch file that passes its arguments on, as npm's do.
async fn stay_text_through_a_batch_file(args: &[&str]) {
    let folder = tempfile::TempDir::with_prefix("two words").unwrap();
    let mut command = as_child("arguments");
    let batch = folder.path().join("pass on.cmd");
    std::fs::write(&batch, format!("@\"{}\" %*\r\n", command.program.display())).unwrap();
    command.program = batch;
    command.args.extend(args.iter().map(Into::into));
    let (tree, mut streams) = Tree::spawn(&command).unwrap();
    assert_eq!(String::from_utf8(all_of(&mut streams.stderr).await).unwrap(), format!("{args:?}"));
    tree.end(true).await;
}

#[tokio::test]
async fn punctuation_stays_text_through_a_batch_file() {
    stay_text_through_a_batch_file(&["", "a&echo b", r#"{"a": "b|c"}"#, r"C:\a b\", "!OS!", "^<é>"]).await;
}

#[tokio::test]
async fn percent_signs_stay_text_through_a_batch_file() {
    stay_text_through_a_batch_file(&["%OS%", "https://example.test/a%20b?c=%40", "100%"]).await;
}

#[tokio::test]
async fn a_line_break_is_refused_for_a_batch_file_and_not_quoted() {
    let args = ["run", "fine", "hunter2\ncalc"].map(Into::into).into();
    let command = Command { program: r"C:\tools\run.CMD".into(), args, env: Vec::new(), cwd: None };
    let message = Tree::spawn(&command).err().unwrap().to_string();
    assert!(message.starts_with("args[1] holds a line break") && !message.contains("hunter2"), "{message}");
}
