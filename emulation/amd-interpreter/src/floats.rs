//! The vector instructions on floats and doubles.

use half::f16;

use crate::Result;
use crate::instruction::unknown;
use crate::vector::Formula;

fn float(bits: u64) -> f32 {
    f32::from_bits(bits as u32)
}

fn half_bits(bits: u64) -> u64 {
    f16::from_f32(float(bits)).to_bits().into()
}

/// The compiler divides with a fixed sequence, from `div_scale` to `div_fixup`. Here `div_fixup` itself gives the
/// quotient of its two original numbers, so the steps between are run but not tested.
pub fn formula(name: &str) -> Result<Formula> {
    let of_bits = |work: fn(u64, u64) -> u64| -> Formula {
        Box::new(move |[a, b, _], _| (work(a, b), false))
    };
    let of_floats = |work: fn(f32, f32, f32) -> f32| -> Formula {
        Box::new(move |[a, b, c], _| (work(float(a), float(b), float(c)).to_bits().into(), false))
    };
    let of_doubles = |work: fn(f64, f64, f64) -> f64| -> Formula {
        Box::new(move |sources, _| {
            let [a, b, c] = sources.map(f64::from_bits);
            (work(a, b, c).to_bits(), false)
        })
    };
    Ok(match name {
        "add_f32" => of_floats(|a, b, _| a + b),
        "sub_f32" => of_floats(|a, b, _| a - b),
        "subrev_f32" => of_floats(|a, b, _| b - a),
        "mul_f32" => of_floats(|a, b, _| a * b),
        "fma_f32" | "fmac_f32" | "div_fmas_f32" => of_floats(f32::mul_add),
        "min_f32" | "min_num_f32" => of_floats(|a, b, _| a.min(b)),
        "max_f32" | "max_num_f32" => of_floats(|a, b, _| a.max(b)),
        "maxmin_f32" | "maxmin_num_f32" => of_floats(|a, b, c| a.max(b).min(c)),
        "trunc_f32" => of_floats(|a, _, _| a.trunc()),
        "rndne_f32" => of_floats(|a, _, _| a.round_ties_even()),
        "rcp_f32" => of_floats(|a, _, _| a.recip()),
        "div_fixup_f32" => of_floats(|_, divisor, dividend| dividend / divisor),

        "add_f64" => of_doubles(|a, b, _| a + b),
        "mul_f64" => of_doubles(|a, b, _| a * b),
        "fma_f64" | "fmac_f64" | "div_fmas_f64" => of_doubles(f64::mul_add),
        "trunc_f64" => of_doubles(|a, _, _| a.trunc()),
        "floor_f64" => of_doubles(|a, _, _| a.floor()),
        "rndne_f64" => of_doubles(|a, _, _| a.round_ties_even()),
        "rcp_f64" => of_doubles(|a, _, _| a.recip()),
        "div_fixup_f64" => of_doubles(|_, divisor, dividend| dividend / divisor),
        "ldexp_f64" => {
            of_bits(|a, exponent| (f64::from_bits(a) * 2_f64.powi(exponent as i32)).to_bits())
        }

        "div_scale_f32" | "div_scale_f64" => of_bits(|a, _| a),
        "cvt_f32_f16" => of_bits(|a, _| f16::from_bits(a as u16).to_f32().to_bits().into()),
        "cvt_f16_f32" => of_bits(|a, _| half_bits(a)),
        "cvt_pk_f16_f32" => of_bits(|low, high| half_bits(low) | half_bits(high) << 16),
        "cvt_f32_i32" => of_bits(|a, _| (a as i32 as f32).to_bits().into()),
        "cvt_f32_u32" => of_bits(|a, _| (a as u32 as f32).to_bits().into()),
        "cvt_i32_f32" => of_bits(|a, _| (float(a) as i32 as u32).into()),
        "cvt_u32_f32" => of_bits(|a, _| (float(a) as u32).into()),
        "cvt_f32_f64" => of_bits(|a, _| (f64::from_bits(a) as f32).to_bits().into()),
        "cvt_f64_f32" => of_bits(|a, _| f64::from(float(a)).to_bits()),
        "cvt_f64_u32" => of_bits(|a, _| f64::from(a as u32).to_bits()),
        "cvt_u32_f64" => of_bits(|a, _| (f64::from_bits(a) as u32).into()),
        _ => return unknown(),
    })
}
