mod errors;
mod folders;
mod watching;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use tempfile::TempDir;

use super::*;

struct Site {
    spool: std::sync::Arc<Spool>,
    config: Config,
    root: TempDir,
}

impl Site {
    fn new() -> Self {
        Self::with(|_, _| {})
    }

    fn with(adjust: impl FnOnce(&mut Config, &Path)) -> Self {
        let root = tempfile::tempdir().unwrap();
        let mut config = Config { data_dir: root.path().join("data"), ..Config::default() };
        adjust(&mut config, root.path());
        Self { spool: Spool::open(&config).unwrap().into(), config, root }
    }

    /// Writes a file into the inbox, and returns it as a worker would know it.
    fn drop_file(&self, name: &str, content: &str) -> (InboxFile, Fingerprint) {
        let path = self.spool.inbox_path(name);
        fs::write(&path, content).unwrap();
        (self.spool.inbox_file(name).unwrap(), Fingerprint::of(&path.metadata().unwrap()))
    }

    async fn push(&self, content: &[u8]) -> InboxFile {
        let mut upload = Upload::new(self.spool.clone());
        upload.write(content).await.unwrap();
        upload.commit().await.unwrap()
    }

    fn archive(&self, name: &str, content: &str) -> PathBuf {
        let (file, read) = self.drop_file(name, content);
        destination(self.spool.archive(&file, &read))
    }

    fn reject(&self, name: &str, content: &str, reason: &str) -> String {
        let (file, read) = self.drop_file(name, content);
        parsed::name_of(&destination(self.spool.reject(&file, &read, reason)))
    }
}

fn destination(moved: Result<Moved, SpoolError>) -> PathBuf {
    match moved.unwrap() {
        Moved::To(path) => path,
        other => panic!("not moved: {other:?}"),
    }
}

fn names_of(files: &[InboxFile]) -> Vec<&str> {
    files.iter().map(|file| file.name.as_str()).collect()
}

fn text(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap()
}

fn entries(folder: &Path) -> usize {
    fs::read_dir(folder).unwrap().count()
}

fn latin1_name() -> &'static OsStr {
    OsStr::from_bytes(b"Malm\xf6.xml")
}
