//! What only Unix has: modes, links, devices, named pipes and a shell.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use super::spawn::through_shell;
use crate::config::{self, EXAMPLE};
use crate::sys::tests::starts_in_its_folder;

fn only_error(path: &Path) -> String {
    let report = config::load(path);
    assert_eq!((report.servers().len(), report.errors().count()), (0, 1), "{report:?}");
    report.errors().next().unwrap().message.clone()
}

#[test]
fn a_config_that_never_ends_or_never_starts_does_not_hang() {
    assert!(only_error(Path::new("/dev/zero")).contains("16 MiB"));
    let folder = tempfile::tempdir().unwrap();
    let pipe = folder.path().join("pipe");
    assert!(std::process::Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    assert!(only_error(&pipe).contains("is empty"));
}

#[test]
fn saving_a_config_keeps_a_link_and_gives_mode_600() {
    let folder = tempfile::tempdir().unwrap();
    let [real, link] = ["real.json", "mcp.json"].map(|name| folder.path().join(name));
    fs::write(&real, "old").unwrap();
    symlink(&real, &link).unwrap();
    config::save(&link, &EXAMPLE).unwrap();
    assert!(link.is_symlink());
    assert_eq!(config::load(&real).servers().len(), 2);
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[tokio::test]
async fn with_an_old_c_library_a_shell_starts_the_child_in_its_folder() {
    starts_in_its_folder(|command| through_shell(&command, command.cwd.as_ref().unwrap())).await;
}
