//! Where the tests run.

use std::sync::{Arc, LazyLock, Mutex, PoisonError, mpsc};
use std::time::Duration;

use gpu_memcpy::cuda::Driver;
use gpu_memcpy::hip::Runtime;

use crate::fake::{self, Quirks};
use crate::support::{Library, Rig};

/// Makes each of these functions, which take a rig, a test on each of these platforms.
macro_rules! tests {
    ($platforms:tt: $($test:ident),+ $(,)?) => { $(tests!(@module $test $platforms);)+ };
    (@module $test:ident [$($platform:ident),+]) => { mod $test { $(tests!(@$platform $test);)+ } };
    (@fake $test:ident) => {
        #[test]
        fn on_the_fake_driver() {
            super::$test(&crate::platforms::fake_rig(Default::default()));
        }
    };
    (@nvidia $test:ident) => {
        #[test]
        #[ignore = "needs an NVIDIA GPU: run `cargo xtask test --gpu`"]
        fn on_gpu() {
            crate::platforms::on_nvidia(super::$test);
        }
    };
    (@hip $test:ident) => {
        #[test]
        #[ignore = "needs AMD's HIP library: run `cargo xtask matrix`"]
        fn on_hip() {
            crate::platforms::on_hip(super::$test);
        }
    };
}

pub fn fake_rig(quirks: Quirks) -> Rig {
    let join = fake::start(quirks);
    let mut rig = Rig::new(Library::Cuda(fake::driver())).unwrap();
    (rig.imitation, rig.watcher) = (Some(join), Some(fake::watch as _));
    rig
}

pub fn on_nvidia(test: fn(&Rig)) {
    static RIG: LazyLock<Rig> =
        LazyLock::new(|| Rig::new(Library::Cuda(unsafe { Driver::load() }.unwrap())).unwrap());
    in_turn(&RIG, test);
}

pub fn on_hip(test: fn(&Rig)) {
    static RIG: LazyLock<Rig> = LazyLock::new(|| {
        let mut rig = Rig::new(Library::Hip(unsafe { Runtime::load() }.unwrap())).unwrap();
        rig.imitation = std::env::var_os("HSA_STAND_IN").map(|_| Arc::new(|| ()) as _);
        rig
    });
    in_turn(&RIG, test);
}

/// Tests take turns, since captures and blocked streams affect the whole process.
fn in_turn(rig: &LazyLock<Rig>, test: fn(&Rig)) {
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    test(&rig.with_new_stream());
}

/// The first for an imitated GPU, which is slow, and the second for a real one.
pub fn by_speed<T>(rig: &Rig, imitated: T, real: T) -> T {
    if rig.imitation.is_some() { imitated } else { real }
}

/// Holds a stream still until it is opened, or for some time.
pub struct Gate(mpsc::SyncSender<()>);

impl Gate {
    /// A gate that nothing is to wait for.
    pub fn close(rig: &Rig) -> Self {
        Self::close_for(rig, Duration::from_secs(10))
    }

    /// A gate that only makes a missing wait show.
    pub fn close_briefly(rig: &Rig) -> Self {
        Self::close_for(rig, Duration::from_millis(30))
    }

    fn close_for(rig: &Rig, patience: Duration) -> Self {
        let (sender, receiver) = mpsc::sync_channel(1);
        rig.in_stream(move || _ = receiver.recv_timeout(patience));
        Self(sender)
    }

    #[track_caller]
    pub fn open(self) {
        assert!(self.0.send(()).is_ok(), "something waited for the stream");
    }
}
