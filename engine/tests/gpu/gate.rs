use std::sync::mpsc;
use std::time::Duration;

use crate::rig::Rig;

/// Holds a stream still until it is opened, or for `patience`.
pub struct Gate(mpsc::SyncSender<()>);

impl Gate {
    pub fn close(rig: &Rig, patience: Duration) -> Self {
        unsafe extern "C" fn wait(state: *mut std::ffi::c_void) {
            let state = unsafe { Box::<(mpsc::Receiver<()>, Duration)>::from_raw(state.cast()) };
            let _ = state.0.recv_timeout(state.1);
        }
        let (sender, receiver) = mpsc::sync_channel::<()>(1);
        call!(
            rig.driver,
            cuLaunchHostFunc(
                rig.stream,
                Some(wait),
                Box::into_raw(Box::new((receiver, patience))).cast()
            )
        );
        Self(sender)
    }

    #[track_caller]
    pub fn open(self) {
        assert!(self.try_open(), "something waited for the stream");
    }

    /// Returns false if the stream has already gone on.
    pub fn try_open(self) -> bool {
        self.0.send(()).is_ok()
    }
}

pub const LONG: Duration = Duration::from_secs(10);
pub const SHORT: Duration = Duration::from_millis(50);
