// The whole source of the kernels. It must follow a file that defines what is particular to a vendor.

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef long long i64;

// `../records.rs` explains each record's fields.
#include "../generated/records.cu"

#include "common.cu"
#include "table.cu"
#include "lists.cu"
#include "convert.cu"
#include "rows.cu"
#include "plain_rows.cu"
#include "tile_loading.cu"
#include "tile_transposing.cu"
#include "tiles.cu"
