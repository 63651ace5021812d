//! A copy of a model's file that leaves the large buffers out.

use std::ops::Range;

use memmap2::MmapMut;

use super::handle::{Handle, SMALL_FILE_BYTES};
use crate::{Bytes, Error, generated as fb};

const PAGE: usize = 4096;

/// Smaller buffers would free hardly a page.
const LEAST_HOLE: usize = 2 * PAGE;

pub(crate) struct Image {
    /// As long as the file. What was not read is zeros, and takes no memory.
    pub(super) bytes: Bytes,
    /// The pages that were not read: disjoint, in ascending order.
    holes: Vec<Range<usize>>,
}

impl Image {
    pub(super) fn empty() -> Self {
        Self { bytes: Bytes::new([]), holes: Vec::new() }
    }

    pub(super) fn of_model(file: &Handle) -> Result<Self, Error> {
        if file.len() <= SMALL_FILE_BYTES {
            return Ok(Self { bytes: Bytes::new(file.read_to_vec(0..file.len())?), holes: Vec::new() });
        }
        let memory = MmapMut::map_anon(file.len()).map_err(|reason| file.failed(reason))?;
        // A huge page would make the holes resident too.
        #[cfg(target_os = "linux")]
        memory.advise(memmap2::Advice::NoHugePage).ok();
        let mut pager = Pager { file, memory, is_read: vec![false; file.len().div_ceil(PAGE)] };
        pager.read(0..1)?;

        // Another kind of file is refused by its first bytes, and a damaged one by the verifier.
        let is_model = pager.memory[4..8] == *fb::MODEL_IDENTIFIER.as_bytes();
        let buffers = if is_model {
            pager.large_buffers().unwrap_or_default()
        } else {
            vec![Range { start: PAGE, end: file.len() }]
        };
        let holes = whole_pages(buffers);
        let mut next = 0;
        for hole in &holes {
            pager.read(next..hole.start)?;
            next = hole.end;
        }
        pager.read(next..pager.is_read.len())?;
        file.require_unchanged()?;
        Ok(Self { bytes: Bytes::new(pager.memory), holes })
    }

    /// Whether these bytes are the file's.
    pub(super) fn holds(&self, range: Range<usize>) -> bool {
        let next_hole = self.holes.get(self.holes.partition_point(|hole| hole.end * PAGE <= range.start));
        range.end <= self.bytes.len() && next_hole.is_none_or(|hole| range.end <= hole.start * PAGE)
    }
}

/// The pages that lie wholly within one of the ranges.
fn whole_pages(mut ranges: Vec<Range<usize>>) -> Vec<Range<usize>> {
    ranges.sort_unstable_by_key(|range| range.start);
    let mut next = 0;
    let pages = ranges.into_iter().map(|range| {
        let pages = range.start.div_ceil(PAGE).max(next)..range.end / PAGE;
        next = next.max(pages.end);
        pages
    });
    pages.filter(|pages| !pages.is_empty()).collect()
}

/// Follows a flatbuffer's offsets before it is verified, and reads just the pages that they lead to.
struct Pager<'a> {
    file: &'a Handle,
    memory: MmapMut,
    is_read: Vec<bool>,
}

impl Pager<'_> {
    fn read(&mut self, pages: Range<usize>) -> Result<(), Error> {
        let mut page = pages.start;
        for run in self.is_read[pages].chunk_by_mut(|a, b| a == b) {
            let bytes = page * PAGE..((page + run.len()) * PAGE).min(self.memory.len());
            if !run[0] {
                self.file.read(bytes.start, &mut self.memory[bytes])?;
                run.fill(true);
            }
            page += run.len();
        }
        Ok(())
    }

    fn number<const N: usize>(&mut self, at: usize) -> Option<[u8; N]> {
        let end = at.checked_add(N).filter(|&end| end <= self.memory.len())?;
        self.read(at / PAGE..end.div_ceil(PAGE)).ok()?;
        self.memory[at..].first_chunk().copied()
    }

    fn length(&mut self, at: usize) -> Option<usize> {
        Some(u32::from_le_bytes(self.number(at)?) as usize)
    }

    fn follow(&mut self, at: usize) -> Option<usize> {
        at.checked_add(self.length(at)?)
    }

    /// Where a table's field is, if it has it.
    fn field(&mut self, table: usize, slot: u16) -> Option<usize> {
        let layout = table.checked_add_signed((i32::from_le_bytes(self.number(table)?) as isize).checked_neg()?)?;
        (slot < u16::from_le_bytes(self.number(layout)?)).then_some(())?;
        let offset = u16::from_le_bytes(self.number(layout + usize::from(slot))?);
        (offset > 0).then(|| table + usize::from(offset))
    }

    fn large_buffers(&mut self) -> Option<Vec<Range<usize>>> {
        let model = self.follow(0)?;
        let list = self.field(model, fb::Model::VT_BUFFERS).and_then(|field| self.follow(field))?;
        let (mut found, len) = (Vec::new(), self.memory.len());
        for index in 0..self.length(list)?.min(crate::model::MAX_TABLES) {
            let buffer = self.follow(list + 4 + 4 * index)?;
            found.extend(self.data(buffer).filter(|data| data.len() >= LEAST_HOLE && data.end <= len));
        }
        Some(found)
    }

    fn data(&mut self, buffer: usize) -> Option<Range<usize>> {
        let (start, len): (usize, usize) = match self.field(buffer, fb::Buffer::VT_DATA) {
            Some(field) => {
                self.follow(field).and_then(|vector| Some((vector.checked_add(4)?, self.length(vector)?)))?
            }
            None => {
                let [offset, size] = [fb::Buffer::VT_OFFSET, fb::Buffer::VT_SIZE].map(|slot| {
                    let field = self.field(buffer, slot)?;
                    usize::try_from(u64::from_le_bytes(self.number(field)?)).ok()
                });
                (offset.filter(|&offset| offset > 1)?, size?)
            }
        };
        Some(start..start.checked_add(len)?)
    }
}
