//! An open file, and whether it still holds what it held when it was opened.

use std::fs::{self, File, Metadata};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};
use std::{io, thread};

use crate::Error;

/// A file of this size is read whole, at once.
pub(super) const SMALL_FILE_BYTES: usize = 64 << 10;

/// Offsets count from the start of a range of the file.
#[derive(Clone)]
pub(crate) struct Handle {
    path: PathBuf,
    file: Arc<File>,
    opened: Metadata,
    start: usize,
    len: usize,
    /// Without positioned reads, threads must take turns at the cursor.
    #[cfg(not(unix))]
    cursor: Arc<std::sync::Mutex<()>>,
}

impl Handle {
    pub(super) fn open(path: &Path) -> Result<Self, Error> {
        let open = || {
            let file = open_regular(path)?;
            let opened = file.metadata()?;
            let len = usize::try_from(opened.len()).map_err(|_| io::ErrorKind::FileTooLarge)?;
            if len > SMALL_FILE_BYTES {
                outwait_last_write(&opened);
            }
            Ok(Self {
                path: std::path::absolute(path)?,
                file: Arc::new(file),
                opened,
                start: 0,
                len,
                #[cfg(not(unix))]
                cursor: Default::default(),
            })
        };
        open().map_err(|reason| Error::Io { path: path.to_owned(), reason })
    }

    /// `range` must lie within this one.
    pub(super) fn within(&self, range: Range<usize>) -> Self {
        Self { start: self.start + range.start, len: range.len(), ..self.clone() }
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// Fills `bytes` from `offset` on, with whatever the file holds now.
    pub(super) fn read(&self, offset: usize, bytes: &mut [u8]) -> Result<(), Error> {
        let (file, offset) = (&*self.file, (self.start + offset) as u64);
        #[cfg(unix)]
        let done = std::os::unix::fs::FileExt::read_exact_at(file, bytes, offset);
        #[cfg(not(unix))]
        let done = {
            use std::io::{Read, Seek};
            let _turn = self.cursor.lock();
            { file }.seek(io::SeekFrom::Start(offset)).and_then(|_| { file }.read_exact(bytes))
        };
        done.map_err(
            |reason| if reason.kind() == io::ErrorKind::UnexpectedEof { self.changed() } else { self.failed(reason) },
        )
    }

    /// What the range held when the file was opened.
    pub(super) fn read_to_vec(&self, range: Range<usize>) -> Result<Vec<u8>, Error> {
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(range.len()).map_err(|error| self.failed(error.into()))?;
        bytes.resize(range.len(), 0);
        self.read(range.start, &mut bytes)?;
        self.require_unchanged().map(|()| bytes)
    }

    /// Vouches for all reads so far: a write sets the file's times before it changes a byte.
    pub(super) fn require_unchanged(&self) -> Result<(), Error> {
        let (then, now) = (&self.opened, self.file.metadata().map_err(|reason| self.failed(reason))?);
        let is_same = (then.len(), then.modified().ok()) == (now.len(), now.modified().ok());
        if is_same && !self.is_backdated(&now) { Ok(()) } else { Err(self.changed()) }
    }

    /// `cp -p` and `tar` set the time of modification, but nothing can set that of the last change. A new name, owner
    /// or mode moves it too, and leaves the bytes alone.
    #[cfg(unix)]
    fn is_backdated(&self, now: &Metadata) -> bool {
        use std::os::unix::fs::MetadataExt;
        let attributes = |it: &Metadata| (it.dev(), it.ino(), it.nlink(), it.mode(), it.uid(), it.gid());
        last_change(now) != last_change(&self.opened)
            && fs::metadata(&self.path).is_ok_and(|named| attributes(&named) == attributes(&self.opened))
    }

    #[cfg(not(unix))]
    fn is_backdated(&self, _: &Metadata) -> bool {
        false
    }

    pub(super) fn changed(&self) -> Error {
        Error::FileChanged { path: self.path.clone() }
    }

    pub(super) fn failed(&self, reason: io::Error) -> Error {
        Error::Io { path: self.path.clone(), reason }
    }
}

/// Opening a pipe would wait for a writer.
pub(crate) fn open_regular(path: &Path) -> io::Result<File> {
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::new(io::ErrorKind::InvalidInput, "it is not a regular file"));
    }
    File::open(path)
}

fn last_change(metadata: &Metadata) -> Option<Duration> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        Some(Duration::new(metadata.ctime().try_into().ok()?, metadata.ctime_nsec().try_into().ok()?))
    }
    #[cfg(not(unix))]
    metadata.modified().ok()?.duration_since(SystemTime::UNIX_EPOCH).ok()
}

/// File systems tell the time in ticks, so a second write within the tick of the last would leave no trace.
fn outwait_last_write(metadata: &Metadata) {
    let now = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).ok();
    let Some((now, written)) = now.zip(last_change(metadata)) else { return };
    let tick = Duration::from_millis(if written.subsec_nanos() == 0 { 2000 } else { 20 });
    if let Some(rest) = now.checked_sub(written).and_then(|age| tick.checked_sub(age)) {
        thread::sleep(rest);
    }
}
