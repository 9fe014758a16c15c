//! How a kernel or a thread that meets an index out of range tells the caller, whose call may have returned long ago.
//!
//! It writes the index and a label to a cell of host memory. The label has all else that the error needs, so the CPU
//! keeps no record of the copies that are in flight. A copy whose indices are good never touches the cell.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};

use crate::cells::Cell;

/// A graph reports at each replay, so its serial number is never taken for one that was seen before.
const SERIAL_OF_GRAPHS: u16 = u16::MAX;

/// A label has these many bits for the length of the axis.
const LEN_BITS: u32 = 44;

/// An index that lay outside its axis. [`CopyError::bad_index`](crate::CopyError::bad_index) returns it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct BadIndex {
    /// The index. If several were out of range, this is any one of them.
    pub value: i128,
    /// The number of indices that the selected axes have. A number of 2⁴⁴ or more is given as 2⁴⁴ − 1.
    pub axis_len: usize,
    /// Whether the index belongs to an earlier call. The call that returned the error has then written nothing.
    pub is_of_earlier_copy: bool,
}

/// The size and the sign of an index.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IndexType {
    pub bytes: usize,
    pub is_signed: bool,
}

impl IndexType {
    pub const USIZE: Self = Self { bytes: size_of::<usize>(), is_signed: false };

    /// The value of an index whose bits were read as an unsigned number.
    pub fn value_of(self, bits: u64) -> i128 {
        let unused = 64 - 8 * self.bytes;
        if self.is_signed { ((bits << unused) as i64 >> unused).into() } else { bits.into() }
    }

    /// The reverse of `value_of`. It is `None` if this type has no such value.
    pub fn bits_of(self, value: i128) -> Option<u64> {
        Some(value as u64 & u64::MAX >> (64 - 8 * self.bytes))
            .filter(|bits| self.value_of(*bits) == value)
    }
}

/// A cell for bad indices. Each call that uses it has a serial number, so that the call is reported only once,
/// however many of its threads write the cell.
pub struct Report {
    pub cell: Cell,
    next_serial: AtomicU16,
    reported_serial: AtomicU16,
}

/// Where one side of one copy reports a bad index.
#[derive(Clone)]
pub struct Reporter {
    pub report: Arc<Report>,
    /// From the highest bit down, it has the serial number, the side, the index's sign and size, and the
    /// length of the axis. It is never 0, since no serial number is.
    pub label: u64,
}

impl Report {
    pub fn new(cell: Cell) -> Self {
        cell.words()[1].store(0, Ordering::Relaxed);
        Self { cell, next_serial: 1.into(), reported_serial: 0.into() }
    }

    pub fn new_serial(&self, is_for_graph: bool) -> u16 {
        if is_for_graph {
            return SERIAL_OF_GRAPHS;
        }
        loop {
            let serial = self.next_serial.fetch_add(1, Ordering::Relaxed);
            if ![0, SERIAL_OF_GRAPHS, self.reported_serial.load(Ordering::Relaxed)]
                .contains(&serial)
            {
                return serial;
            }
        }
    }

    /// Empties the cell, and returns the bad index that it held, with its side.
    pub fn take(&self, is_of_earlier_copy: bool) -> Option<(BadIndex, usize)> {
        let [index, label] = self.cell.words();
        if label.load(Ordering::Relaxed) == 0 {
            return None;
        }
        let (label, bits) = (label.swap(0, Ordering::Acquire), index.load(Ordering::Relaxed));
        let (serial, flags) = ((label >> 48) as u16, (label >> LEN_BITS) as usize);
        let is_new = |serial| self.reported_serial.swap(serial, Ordering::Relaxed) != serial;
        let index_type = IndexType { bytes: 1 << (flags & 3), is_signed: flags & 4 != 0 };
        let bad = BadIndex {
            value: index_type.value_of(bits),
            axis_len: label as usize % (1 << LEN_BITS),
            is_of_earlier_copy,
        };
        (serial == SERIAL_OF_GRAPHS || serial != 0 && is_new(serial))
            .then_some((bad, flags >> 3 & 1))
    }
}

impl Reporter {
    pub fn new(
        report: Arc<Report>,
        serial: u16,
        side: usize,
        index_type: IndexType,
        axis_len: usize,
    ) -> Self {
        let flags =
            side << 3 | usize::from(index_type.is_signed) << 2 | index_type.bytes.ilog2() as usize;
        let label =
            usize::from(serial) << 48 | flags << LEN_BITS | axis_len.min((1 << LEN_BITS) - 1);
        Self { report, label: label as u64 }
    }

    /// Does on the CPU what `report_bad_index` does in a kernel.
    #[cold]
    pub fn write(&self, bits: u64) {
        let [index, label] = self.report.cell.words();
        if label.load(Ordering::Relaxed) != self.label {
            index.store(bits, Ordering::Relaxed);
            label.store(self.label, Ordering::Release);
        }
    }
}

impl fmt::Debug for Reporter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reporter").field("label", &self.label).finish_non_exhaustive()
    }
}
