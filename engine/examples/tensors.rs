//! Uploads, reorders and downloads tensors through cudarc and ndarray, with no unsafe code. Needs an
//! NVIDIA GPU.

#![forbid(unsafe_code)]

use gpu_memcpy::Layout;
use gpu_memcpy::cudarc_0_19::{Copier, Source};
use ndarray::{Array2, Array3, Array4, Axis};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let copier = Copier::for_gpu(0)?;
    let stream = copier.context().default_stream();

    let bgr = Array3::from_shape_fn((1080, 1920, 3), |(y, x, c)| (y * 7 + x * 3 + c * 85) as u8);
    let mut planar_rgb = bgr.view().permuted_axes([2, 0, 1]);
    planar_rgb.invert_axis(Axis(0));
    let planes = copier.contiguous(&stream, planar_rgb)?;
    assert!(stream.clone_dtoh(&planes)?.iter().eq(planar_rgb));
    println!("ok: an interleaved BGR image went up as planar RGB");

    let (batch, tokens, heads, depth) = (2, 128, 8, 64);
    let values: Vec<f32> = (0..batch * tokens * heads * depth).map(|i| i as f32).collect();
    let hidden = stream.clone_htod(&values)?;
    let by_head = Layout::packed(&[batch, tokens, heads, depth])?.permute(&[0, 2, 1, 3])?;
    let split = copier.contiguous(&stream, Source::new(&hidden, by_head))?;
    let expected = Array4::from_shape_vec((batch, tokens, heads, depth), values)?;
    assert!(stream.clone_dtoh(&split)?.iter().eq(&expected.permuted_axes([0, 2, 1, 3])));
    println!("ok: the attention heads were split on the GPU");

    let matrix = Array2::from_shape_fn((300, 500), |(row, column)| (row * 500 + column) as f32);
    let on_device = copier.contiguous(&stream, matrix.view())?;
    let columns = Layout::packed(matrix.shape())?.permute(&[1, 0])?;
    let mut transposed = Array2::zeros((500, 300));
    copier.copy(&stream, Source::new(&on_device, columns), transposed.view_mut())?;
    assert_eq!(transposed, matrix.t());
    println!("ok: a matrix came down transposed");
    Ok(())
}
