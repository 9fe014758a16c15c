//! Reads the committed bindings as data, by expanding their source with other macros.
//!
//! Sizes, offsets and values are rustc's, taken from the types in `super::bindings`.

use super::model::{Api, Field, Item, Kind, Module, Version};

/// A struct or enum as rustc lays it out, in bytes.
pub struct Layout {
    pub name: &'static str,
    pub size: usize,
    pub alignment: usize,
    /// The offset and size of each field.
    pub fields: Vec<(usize, usize)>,
}

fn item(name: &str, kind: Kind) -> Item {
    Item { name: name.into(), kind }
}

/// The name or type as C has it. `overrides` holds it if it differs from ours, and is otherwise
/// empty.
fn as_in_c(ours: &str, overrides: &[&str]) -> String {
    overrides.first().unwrap_or(&ours).to_string()
}

fn layout<T>(name: &'static str, fields: Vec<(usize, usize)>) -> Layout {
    Layout { name, size: size_of::<T>(), alignment: align_of::<T>(), fields }
}

fn field_size<T, F>(_: fn(&T) -> &F) -> usize {
    size_of::<F>()
}

macro_rules! c_types {
    (
        version = ($major:literal, $minor:literal);
        opaque { $($(#[$_opaque:meta])* pub struct $opaque:ident;)* }
        aliases { $($(#[$_alias:meta])* pub type $alias:ident = $target:ty;)* }
        enums {$(
            $(#[doc = $_enum:literal])+ $(#[doc(alias = $enum_tag:literal)])? $(#[must_use])?
            pub struct $enum:ident { $($(#[$_variant:meta])* $variant:ident = $_value:literal,)* }
        )*}
        structs {$(
            $(#[doc = $_struct:literal])+ $(#[doc(alias = $struct_tag:literal)])?
            pub struct $struct:ident {$(
                $(#[doc = $_field:literal])+ $(#[doc(alias = $c_field:literal)])?
                pub $field:ident: $ty:ty $(as $c_type:ident)? $(=> $_format:ident)? $(where $_tag:ident)?,
            )*}
        )*}
        unions {$(
            $(#[$_union:meta])*
            pub union $union:ident { $($(#[$_member:meta])* pub $member:ident: $member_ty:ty = $_selector:path,)* }
        )*}
        constants { $($(#[$_constant:meta])* pub const $constant:ident: $constant_ty:ty = $_number:literal;)* }
    ) => {(
        Version($major, $minor),
        vec![
            $(item(stringify!($opaque), Kind::Opaque),)*
            $(item(stringify!($alias), Kind::Alias { target: stringify!($target).into() }),)*
            $(item(stringify!($enum), Kind::Enum {
                tag: as_in_c(stringify!($enum), &[$($enum_tag)?]),
                constants: vec![$((stringify!($variant).into(), $enum::$variant.0)),*],
            }),)*
            $(item(stringify!($struct), Kind::Struct {
                tag: as_in_c(stringify!($struct), &[$($struct_tag)?]),
                fields: vec![$(Field {
                    c_name: as_in_c(stringify!($field), &[$($c_field)?]),
                    ty: as_in_c(stringify!($ty), &[$(stringify!($c_type))?]),
                }),*],
                is_union: false,
            }),)*
            $(item(stringify!($union), Kind::Struct {
                tag: stringify!($union).into(),
                fields: vec![$(Field { c_name: stringify!($member).into(), ty: stringify!($member_ty).into() }),*],
                is_union: true,
            }),)*
            $(item(stringify!($constant), Kind::Constant {
                ty: stringify!($constant_ty).into(),
                value: $constant as u64,
            }),)*
        ],
        vec![
            $(layout::<$enum>(stringify!($enum), vec![]),)*
            $(layout::<$struct>(stringify!($struct), vec![
                $((std::mem::offset_of!($struct, $field), field_size(|value: &$struct| &value.$field))),*
            ]),)*
            $(layout::<$union>(stringify!($union), vec![$((0, size_of::<$member_ty>())),*]),)*
        ],
    )};
}

macro_rules! c_functions {
    (
        $(#[$_title:meta])*
        impl $_table:ident as $_family:ident;
        $(
            $(#[$_attribute:meta])*
            pub fn $name:ident($($_parameter:ident: $ty:ty),* $(,)?) -> $output:ty
            $(, twin $_twin:literal)?
            $(, symbol $symbol:literal in $since:literal..$($until:literal)?)?
            $(, overwrites $_overwritten:ident)?;
        )*
    ) => {
        vec![$(item(stringify!($name), Kind::Function {
            parameters: vec![$(stringify!($ty).into()),*],
            output: stringify!($output).into(),
            form: None$(.or(Some(($symbol.into(), $since..u32::MAX $(& $until)?))))?,
        })),*]
    };
}

macro_rules! functions {
    ($(#[$_meta:meta])* pub struct $_table:ident from $_vendor:path; $(mod $family:ident;)*) => {
        pub fn items() -> Vec<Item> {
            [$(include!(concat!(stringify!($family), ".rs"))),*].concat()
        }
    };
}

#[path = "../src/cuda/functions/mod.rs"]
mod cuda_functions;
#[path = "../src/cudart/functions/mod.rs"]
mod cudart_functions;
#[path = "../src/hip/functions/mod.rs"]
mod hip_functions;

fn describe(api: Api) -> (Module, Vec<Layout>) {
    use super::bindings::{cuda::*, cudart::*, hip::*};

    let ((version, types, layouts), functions) = match api {
        Api::Cuda => (include!("../src/generated/cuda.rs"), cuda_functions::items()),
        Api::Cudart => (include!("../src/generated/cudart.rs"), cudart_functions::items()),
        Api::Hip => (include!("../src/generated/hip.rs"), hip_functions::items()),
    };
    (Module { api, version, items: [types, functions].concat() }, layouts)
}

pub fn modules() -> Vec<Module> {
    Api::ALL.map(|api| describe(api).0).into()
}

pub fn layouts(api: Api) -> Vec<Layout> {
    describe(api).1
}
