//! The ends of a tile: where its sums start, and how they leave the registers.

mod float;
mod integer;

pub(super) use self::float::FloatSink;
pub(super) use self::integer::IntegerSink;
use crate::simd::{Floats, Ints, Lane, Simd};

/// The columns of a tile: some whole vectors, and then one of `last` lanes.
#[derive(Clone, Copy)]
pub(super) struct Columns {
    pub(super) first: usize,
    pub(super) last: usize,
}

impl Columns {
    /// The columns in one of `V` vectors.
    #[inline(always)]
    fn count<S: Simd, const V: usize>(self, vector: usize) -> usize {
        if vector + 1 < V { S::LANES } else { self.last }
    }

    /// These columns of a row that has all channels.
    ///
    /// # Safety
    /// `row` reaches to the end of the columns.
    #[inline(always)]
    unsafe fn read<S: Simd, T: Lane, const V: usize>(self, simd: S, row: &[T]) -> [S::I32; V] {
        let mut lanes = [simd.splat_int(0); V];
        for vector in 0..V {
            // SAFETY: the vector ends with the columns or before them, and `row` reaches that far.
            lanes[vector] =
                unsafe { simd.read(row.as_ptr().add(self.first + vector * S::LANES), self.count::<S, V>(vector)) };
        }
        lanes
    }
}

/// The rows of a tile: `first`, and then every `pitch`-th.
#[derive(Clone, Copy)]
pub(super) struct Rows {
    pub(super) first: usize,
    pub(super) pitch: usize,
}

/// A matrix in memory, perhaps shared with threads that write other columns.
#[derive(Clone, Copy)]
pub(super) struct Destination {
    /// The address of row 0, column 0, whether or not that column is there.
    pub(super) origin: *mut u8,
    /// The elements from one row to the next.
    pub(super) stride: usize,
}

impl Destination {
    /// Where each of a tile's rows starts.
    #[inline(always)]
    fn starts<T, const R: usize>(self, rows: Rows, columns: Columns) -> [*mut T; R] {
        let mut starts = [self.origin.cast::<T>().wrapping_add(rows.first * self.stride + columns.first); R];
        for row in 1..R {
            starts[row] = starts[row - 1].wrapping_add(rows.pitch * self.stride);
        }
        starts
    }

    /// # Safety
    /// The tile lies within the matrix, whose elements are 32 bits wide.
    #[inline(always)]
    unsafe fn write<S: Simd, const R: usize, const V: usize>(
        self,
        simd: S,
        tile: [[S::I32; V]; R],
        rows: Rows,
        columns: Columns,
    ) {
        let starts = self.starts::<i32, R>(rows, columns);
        let write = {
            #[inline(always)]
            |vector: usize, count: usize| {
                for row in 0..R {
                    // SAFETY: each write is one of the tile's vectors, and stops at its last column.
                    unsafe { simd.write(tile[row][vector], starts[row].add(vector * S::LANES), count) };
                }
            }
        };
        for vector in 0..V - 1 {
            write(vector, S::LANES);
        }
        if columns.last == S::LANES {
            return write(V - 1, S::LANES);
        }
        // A short write has branches, so its loop may stay rolled. Only a copy is then kept in memory, and only here.
        let mut last = [tile[0][V - 1]; R];
        for row in 0..R {
            last[row] = tile[row][V - 1];
        }
        for row in 0..R {
            // SAFETY: as above.
            unsafe { simd.write(last[row], starts[row].add((V - 1) * S::LANES), columns.last) };
        }
    }
}

/// Takes the tiles of one band. Rows count from the band's first pixel.
pub(super) trait Sink: Copy {
    const IS_INTEGER: bool;

    /// What every row's sums start from.
    ///
    /// # Safety
    /// The columns lie within the layer that the sink was made for.
    unsafe fn start<S: Simd, const V: usize>(&self, simd: S, columns: Columns) -> [S::I32; V];

    /// Corrects the starting sums of each row, from `row` on.
    ///
    /// # Safety
    /// As for [`finish`](Self::finish).
    #[inline(always)]
    unsafe fn adjust<S: Simd, const R: usize, const V: usize>(
        &self,
        _: S,
        _tile: &mut [[S::I32; V]; R],
        _row: usize,
        _: Columns,
    ) {
    }

    /// Turns the sums into output.
    ///
    /// # Safety
    /// The rows and the columns lie within the band and the layer that the sink was made for.
    unsafe fn finish<S: Simd, const R: usize, const V: usize>(
        &self,
        simd: S,
        tile: [[S::I32; V]; R],
        rows: Rows,
        columns: Columns,
    );
}

#[derive(Clone, Copy)]
pub(super) enum AnySink<'a> {
    Float(FloatSink<'a>),
    Integer(IntegerSink<'a>),
}

impl<'a> AnySink<'a> {
    /// Finishes sums that started from zero, for one row's channels from `first` on.
    ///
    /// # Safety
    /// The row and the channels lie within the band and the layer that the sink was made for.
    #[inline(always)]
    pub(super) unsafe fn finish_row<S: Simd>(&self, simd: S, sums: &[i32], row: usize, first: usize) {
        let rows = Rows { first: row, pitch: 1 };
        for (index, sums) in sums.chunks(S::LANES).enumerate() {
            let (columns, sums) = (Columns { first: first + index * S::LANES, last: sums.len() }, simd.load_int(sums));
            // SAFETY: these columns are among the caller's.
            unsafe {
                match self {
                    Self::Float(sink) => {
                        let [start] = sink.start(simd, columns);
                        sink.finish(simd, [[(start.as_floats() + sums.as_floats()).as_ints()]], rows, columns);
                    }
                    Self::Integer(sink) => {
                        let [start] = sink.start(simd, columns);
                        sink.finish(simd, [[start + sums]], rows, columns);
                    }
                }
            }
        }
    }

    /// The sink of a kernel that is chosen only for integer filters.
    pub(super) fn into_integer(self) -> IntegerSink<'a> {
        match self {
            Self::Integer(sink) => sink,
            Self::Float(_) => unreachable!("a layer checks that its operands are of its filter's kind"),
        }
    }

    /// The sink of a kernel that is chosen only for float filters.
    pub(super) fn into_float(self) -> FloatSink<'a> {
        match self {
            Self::Float(sink) => sink,
            Self::Integer(_) => unreachable!("a layer checks that its operands are of its filter's kind"),
        }
    }
}
