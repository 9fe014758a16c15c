//! Has `peers.py` time the same cases.

use std::io::Write;
use std::process::{Command, Stdio};

use gpu_memcpy::Scalar;

use crate::cases::Case;
use crate::support::{Effect, Memory, Sample, Selection};

/// As in `peers.py`.
const WRONG_BYTES_STATUS: i32 = 3;

/// A side as JSON. The type's name is PyTorch's.
fn side_of(sample: &Sample, side: usize) -> String {
    let (layout, size) = (&sample.sides[side].layout, sample.sides[side].element_size);
    let name = match &sample.effect {
        Effect::Convert { scalars, .. } => match scalars[side] {
            Scalar::U8 => "uint8",
            Scalar::I8 => "int8",
            Scalar::U16 => "uint16",
            Scalar::I16 => "int16",
            Scalar::F16 => "float16",
            Scalar::BF16 => "bfloat16",
            _ => "float32",
        },
        _ => ["uint8", "int16", "int32", "int64"][size.ilog2() as usize],
    };
    format!("[{name:?}, {:?}, {:?}, {}]", layout.shape(), layout.strides(), layout.offset())
}

/// A case as one line of JSON.
fn line_of(case: &Case) -> String {
    let first = &case.samples[0];
    let (kind, axis) = match (&first.sides[0].selection, &first.sides[1].selection, &first.effect) {
        _ if case.index_memory != Memory::Device => ("other", 0),
        (Some(Selection::Checked(_)), ..) => ("other", 0),
        (Some(_), ..) => ("gather", first.selected_axis),
        (_, Some(_), _) => ("scatter", first.selected_axis),
        (.., Effect::Convert { axis: Some(axis), .. }) => ("scale", *axis),
        _ if case.samples.len() > 1 => ("join", case.joined_axis),
        _ => ("copy", 0),
    };
    let sources: Vec<_> = case.samples.iter().map(|sample| side_of(sample, 0)).collect();
    format!("[{kind:?}, {axis}, [{}], {}]\n", sources.join(", "), side_of(first, 1))
}

/// A peer's microseconds for each case that it can do. If it cannot run at all, this says so.
pub fn times(peer: &str, cases: &[Case]) -> Vec<Option<f64>> {
    let run = || -> Result<Vec<f64>, Box<dyn std::error::Error>> {
        let mut python = Command::new("python3");
        python
            .args(["-c", include_str!("peers.py"), peer])
            .env("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
            .env("JAX_ENABLE_X64", "1");
        let mut python =
            python.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        // If this fails, the script's own error says why.
        let _ = python.stdin.take().map(|mut input| {
            input.write_all(cases.iter().map(line_of).collect::<String>().as_bytes())
        });
        let output = python.wait_with_output()?;
        let errors = String::from_utf8_lossy(&output.stderr);
        match output.status.code() {
            Some(0) => Ok(crate::numbers(&String::from_utf8_lossy(&output.stdout), '\n')?),
            Some(WRONG_BYTES_STATUS) => panic!("{peer}: {errors}"),
            _ => Err(errors.trim().lines().last().unwrap_or_default().into()),
        }
    };
    match if cases.is_empty() { Ok(Vec::new()) } else { run() } {
        Ok(times) => {
            times.into_iter().map(|time| Some(time).filter(|time| time.is_finite())).collect()
        }
        Err(reason) => {
            println!("not run: {peer}: {reason}\n");
            vec![None; cases.len()]
        }
    }
}
