use std::process::Command;

use super::{in_project, run};
use crate::support::*;

/// `package.sh` has the steps. They need root, for a mount namespace in which to be harmless.
#[test]
fn the_package_installs_runs_and_keeps_data_through_upgrade_removal_and_purge() {
    let folder = tempfile::tempdir().unwrap();
    for revision in ["1", "2"] {
        run(Command::new(in_project("scripts/build-deb"))
            .env("DPKG_DEB_COMPRESSOR_TYPE", "none")
            .env_remove("DEBFULLNAME")
            .args(["--binary", env!("CARGO_BIN_EXE_feedkeeper"), "--revision", revision])
            .arg("--output")
            .arg(folder.path()));
    }
    let (db, push, admin) = (Database::new(Engine::Mariadb), Port::claim(), Port::claim());
    let sudo = (!rustix::process::geteuid().is_root()).then_some(["sudo", "-n"]);
    let steps = run(Command::new("env")
        .args(sudo.iter().flatten())
        .args(["unshare", "--mount", "--pid", "--kill-child", "bash"])
        .args([in_project("tests/it/deploy/package.sh"), folder.path().to_owned()])
        .args([db.url.clone(), push.address(), admin.address()]));
    assert_mentions(&steps, &["Every step held."]);
    assert_eq!(db.column("SELECT name FROM sport ORDER BY id"), ["Sport 1", "Sport 2", "Sport 3"]);
}
