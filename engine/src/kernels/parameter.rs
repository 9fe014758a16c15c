//! The parameter of a kernel that takes a table. It holds the table itself, or says where in memory that lies.

use super::Launch;
use super::records::{Divisor, Record, record};

/// The words in the parameter of a kernel for one job, and in that of a kernel for a batch. No driver
/// has to take more than the second.
pub const SINGLE_WORDS: usize = 128;
pub const BATCH_WORDS: usize = 512;
pub const HEAD_WORDS: usize = size_of::<TableHead>() / 8;

record! {
    pub struct TableHead {
        /// Where the table's words are, or 0 if they follow this head.
        pub address: usize,
        pub job_count: u32,
        /// The word at which each job has its `DirectoryEntry`. One more entry marks the end.
        pub directory: u32,
        /// A task is the work of one thread for rows, and of one block for tiles. A launch has `workers` such
        /// threads or blocks.
        pub tasks: u32,
        pub workers: u32,
        pub tasks_in_round: Divisor,
        pub block_threads: u16,
        pub waits_for_stores: u8,
        /// Each `Hint` is for 2 to the power of this many tasks of a round.
        pub hint_shift: u8,
        /// Where in shared memory a block that takes a tile of a batch puts its job.
        pub job_at: u16,
        /// The fields of the longest job, if the jobs are packed.
        pub field_count: u16,
    }
}

record! {
    pub struct DirectoryEntry { pub first_task: u32, pub job: u32 }
}

record! {
    /// The jobs that have some tasks. It saves most of the search, whose reads of memory are slow.
    struct Hint { first: u32, end: u32 }
}

/// A launch, before it is known where its table lies.
pub struct Prepared {
    pub(super) head: TableHead,
    /// Room for the head, and then the table's words.
    pub(super) parameter: Vec<u64>,
    pub(super) kernel: usize,
    pub(super) is_single: bool,
    pub(super) blocks: usize,
    pub(super) shared_bytes: usize,
}

impl Prepared {
    pub fn words(&self) -> &[u64] {
        &self.parameter[HEAD_WORDS..]
    }

    fn hints(&self) -> Vec<Hint> {
        let TableHead { directory, job_count, hint_shift, .. } = self.head;
        // The lower half of an entry is its first task.
        let (entries, mut job) = (&self.words()[directory as usize..], 0);
        let mut job_of = |task: u32| {
            while entries[job + 1] as u32 <= task {
                job += 1;
            }
            job as u32
        };
        let tasks = entries[job_count as usize] as u32;
        let firsts = (0..tasks).step_by(1 << hint_shift);
        firsts
            .map(|task| Hint {
                first: job_of(task),
                end: job_of(tasks.min(task + (1 << hint_shift)) - 1) + 1,
            })
            .collect()
    }

    /// The launch, with a copy of `words` at `address`. With 0, they must fit into the parameter.
    pub fn launch(&mut self, address: usize) -> Launch<'_> {
        if address != 0 {
            let hints = self.hints();
            self.parameter.splice(HEAD_WORDS.., hints.iter().map(|hint| hint.words()[0]));
        }
        self.parameter.resize(if self.is_single { SINGLE_WORDS } else { BATCH_WORDS }, 0);
        self.parameter[..HEAD_WORDS].copy_from_slice(TableHead { address, ..self.head }.words());
        Launch {
            kernel: self.kernel,
            blocks: self.blocks as u32,
            block_threads: self.head.block_threads.into(),
            shared_bytes: self.shared_bytes as u32,
            parameter: &self.parameter,
        }
    }
}
