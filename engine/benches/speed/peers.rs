//! Has `peers.py` time the same cases.

use std::io::Write;
use std::process::{Command, Stdio};

use gpu_memcpy::{Options, Scalar};

use crate::cases::Case;
use crate::support::{Effect, Memory, Request, Sample, Selection, Side};

/// As in `peers.py`.
const WRONG_BYTES_STATUS: i32 = 3;

/// PyTorch's name of a type.
fn dtype_of(scalar: Scalar) -> &'static str {
    match scalar {
        Scalar::Bool => "bool",
        Scalar::U8 => "uint8",
        Scalar::I8 => "int8",
        Scalar::U16 => "uint16",
        Scalar::I16 => "int16",
        Scalar::U32 => "uint32",
        Scalar::I32 => "int32",
        Scalar::U64 => "uint64",
        Scalar::I64 => "int64",
        Scalar::F8E4M3 => "float8_e4m3fn",
        Scalar::F8E5M2 => "float8_e5m2",
        Scalar::F16 => "float16",
        Scalar::BF16 => "bfloat16",
        Scalar::F32 => "float32",
        _ => "float64",
    }
}

/// The widest of PyTorch's integers that the elements of a plain copy or a fill are made of.
fn word_bytes(Sample { sides: [src, dst], .. }: &Sample) -> usize {
    1 << (dst.element_size | 8 | src.skipped | dst.skipped).trailing_zeros()
}

/// A side as JSON. An element of a size that PyTorch has no type for becomes a last axis of words.
fn side_of(sample: &Sample, side: usize) -> String {
    let Side { layout, element_size, skipped, selection } = &sample.sides[side];
    let (dtype, word) = match &sample.effect {
        Effect::Convert { scalars, .. } => (dtype_of(scalars[side]), *element_size),
        _ => {
            let word = word_bytes(sample);
            (["uint8", "int16", "int32", "int64"][word.ilog2() as usize], word)
        }
    };
    let words = element_size / word;
    let (mut shape, mut strides) = (
        layout.shape().to_vec(),
        Vec::from_iter(layout.strides().iter().map(|stride| stride * words as isize)),
    );
    if words > 1 {
        shape.push(words);
        strides.push(1);
    }
    let (axis, count) =
        (sample.selected_axis, sample.shape.get(sample.selected_axis).unwrap_or(&0));
    let indices = match selection {
        None => "null".into(),
        Some(Selection::Checked(_)) => format!(r#"["host", {axis}, 1, {count}, []]"#),
        Some(Selection::By { along: Some(layout), .. }) => {
            let strides = [layout.strides(), &[0][..usize::from(words > 1)]].concat();
            format!(r#"["along", {axis}, 1, {count}, {strides:?}]"#)
        }
        Some(Selection::By { axes, .. }) => format!(r#"["by", {axis}, {axes}, {count}, []]"#),
    };
    format!(
        "[{dtype:?}, {shape:?}, {strides:?}, {}, {indices}]",
        layout.offset() * words + skipped % 512 / word
    )
}

/// PyTorch has only these kinds of memory.
fn memory_of(memory: Memory) -> Option<&'static str> {
    match memory {
        Memory::Device | Memory::Pool | Memory::Vmm => Some("device"),
        Memory::Pinned | Memory::Registered => Some("pinned"),
        Memory::Pageable => Some("pageable"),
        _ => None,
    }
}

/// A request as one line of JSON. With a `joined_axis`, its copies are one join.
fn line_of(request: &Request, joined_axis: Option<usize>) -> String {
    let has_lookups = request.samples.iter().any(|sample| {
        sample.scale_bytes().is_some()
            || sample.sides.iter().any(|side| side.index_bytes().is_some())
    });
    let memories = [
        request.memories[0],
        request.memories[1],
        if has_lookups { request.index_memory } else { Memory::Device },
    ];
    let Some(memories) = memories
        .map(memory_of)
        .into_iter()
        .collect::<Option<Vec<_>>>()
        .filter(|_| !request.is_captured)
    else {
        return "null\n".into();
    };
    let copy_of = |sample: &Sample| {
        let (effect, axis) = match &sample.effect {
            Effect::Fill(element) if element.len() > word_bytes(sample) => ("pattern", -1),
            Effect::Fill(_) => ("fill", -1),
            Effect::Convert { scales, axis, .. } if !scales.is_empty() => (
                if sample.scale_bytes().is_some() { "stored_scale" } else { "scale" },
                axis.map_or(-1, |axis| axis as isize),
            ),
            _ => ("copy", -1),
        };
        format!("[{effect:?}, {axis}, {}, {}]", side_of(sample, 0), side_of(sample, 1))
    };
    let copies: Vec<_> = request.samples.iter().map(copy_of).collect();
    format!(
        "[{memories:?}, {}, {}, [{}]]\n",
        request.is_in_place,
        joined_axis.map_or(-1, |axis| axis as isize),
        copies.join(", ")
    )
}

/// A peer's microseconds on the GPU for each case that it can do.
pub fn times(peer: &str, cases: &[Case]) -> Vec<Option<f64>> {
    let line = |case: &Case| {
        let request = Request {
            samples: case.samples.clone(),
            index_memory: case.index_memory,
            ..Request::of(case.samples[0].clone(), [Memory::Device; 2])
        };
        line_of(&request, (case.samples.len() > 1).then_some(case.joined_axis))
    };
    run(&[peer, "events"], cases.iter().map(line).collect())
}

/// PyTorch's microseconds of wall time for each request that it can do, with as many threads as a copier has.
pub fn wall_times<'a>(requests: impl Iterator<Item = &'a Request>) -> Vec<Option<f64>> {
    run(
        &["torch", &Options::default().threads.to_string()],
        requests.map(|request| line_of(request, None)).collect(),
    )
}

/// If the peer cannot run at all, this says so.
fn run(arguments: &[&str; 2], lines: Vec<String>) -> Vec<Option<f64>> {
    let peer = arguments[0];
    let run = || -> Result<Vec<f64>, Box<dyn std::error::Error>> {
        let mut python = Command::new("python3");
        python
            .args(["-c", include_str!("peers.py")])
            .args(arguments)
            .env("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
            .env("JAX_ENABLE_X64", "1");
        let mut python =
            python.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        // If this fails, the script's own error says why.
        let _ = python.stdin.take().map(|mut input| input.write_all(lines.concat().as_bytes()));
        let output = python.wait_with_output()?;
        let errors = String::from_utf8_lossy(&output.stderr);
        match output.status.code() {
            Some(0) => Ok(crate::numbers(&String::from_utf8_lossy(&output.stdout), '\n')?),
            Some(WRONG_BYTES_STATUS) => panic!("{peer}: {errors}"),
            _ => Err(errors.trim().lines().last().unwrap_or_default().into()),
        }
    };
    match if lines.is_empty() { Ok(Vec::new()) } else { run() } {
        Ok(times) => {
            times.into_iter().map(|time| Some(time).filter(|time| time.is_finite())).collect()
        }
        Err(reason) => {
            println!("not run: {peer}: {reason}\n");
            vec![None; lines.len()]
        }
    }
}
