//! Expands the engine's `records.rs` into C++ declarations, so that Rust and the kernels cannot disagree.

/// Declares a field, given its Rust type.
fn field(name: &str, rust_type: &str) -> String {
    if let Some((item, len)) = rust_type.trim_matches(['[', ']']).split_once(';') {
        return field(&format!("{name}[{}]", len.trim()), item);
    }
    let c_type = match rust_type {
        "usize" => "u64",
        "isize" => "i64",
        "i32" => "int",
        "f32" => "float",
        "f64" => "double",
        same => same,
    };
    format!("    {c_type} {name};\n")
}

macro_rules! declare {
    (
        kernels { $($kernel:ident = $symbol:ident,)* }
        constants { $($(#[$constant_doc:meta])* $constant:ident = $value:literal;)* }
        enums { $($(#[$enum_doc:meta])* $enum:ident { $($variant:ident),* })* }
        records {$(
            $(#[$record_doc:meta])* $record:ident { $($(#[$field_doc:meta])* $field:ident: $type:ty),* $(,)? }
        )*}
    ) => {
        pub const KERNELS: &[&str] = &[$(stringify!($symbol)),*];

        fn declarations() -> Vec<String> {
            vec![
                format!("#define FOR_EACH_KERNEL(X) X({})\n", KERNELS.join(") X(")),
                [$(format!("const u32 {} = {};\n", stringify!($constant), $value)),*].concat(),
                $(format!("enum class {} : u8 {{ {} }};\n", stringify!($enum), [$(stringify!($variant)),*].join(", ")),)*
                $(format!(
                    "struct alignas(8) {} {{\n{}}};\n",
                    stringify!($record),
                    [$(field(stringify!($field), stringify!($type))),*].concat(),
                ),)*
            ]
        }
    };
}

include!("../../../engine/src/kernels/records.rs");

pub const FILE: &str = "../generated/records.cu";

pub fn text() -> String {
    let notice = "// Expanded from `records.rs`. Do not edit: run `cargo xtask generate`.";
    format!("{notice}\n\n{}", declarations().join("\n"))
}
