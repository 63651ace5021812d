// What both forms of a matrix product share.

struct Tile {
    product: u32,
    down: u32,
    first_column: u32,
}

fn find_tile(group: u32) -> Tile {
    let line = group / p.tiles_across;
    return Tile(line / p.tiles_down, line % p.tiles_down, group % p.tiles_across * 4u * ACROSS);
}

// A line of the right matrix is the matrix's start, and a row.
fn right_place(line: vec3u, column: u32) -> u32 {
    return select(OUTSIDE, line.x + line.y * p.row_stride + column, (line.y < p.depth) & (column < p.columns));
}

// Adds four elements of a left row, each times its row of the right matrix.
fn accumulate(sums: vec4f, factors: vec4f, rows: mat4x4f) -> vec4f {
    return sums + factors.x * rows[0] + factors.y * rows[1] + factors.z * rows[2] + factors.w * rows[3];
}

fn store_quad(product: u32, row: u32, column: u32, sums: vec4f) {
    let first = output_start(product) + row * p.row_stride + column;
    for (var lane = 0u; lane < 4u; lane += WIDTH) {
        if row < p.rows && column + lane < p.columns {
            store((first + lane) / WIDTH, part(sums, lane));
        }
    }
}
