// A workgroup makes a tile of 64 rows and 4 * ACROSS columns, of which each thread keeps 4 by 4 in registers. In each
// round the threads fetch 16 steps of the depth together, so that memory is read once for the whole tile.

// The threads that fetch one left row.
const FETCHERS = ACROSS / 4u;

var<workgroup> left_tile: array<array<vec4f, 4>, 64>;
var<workgroup> right_tile: array<array<vec4f, ACROSS>, 16>;

fn run(group: u32, thread: u32) {
    let tile = find_tile(group);
    let x = thread % ACROSS;
    let y = thread / ACROSS;
    let column = tile.first_column + 4u * x;
    let fetched_row = thread / FETCHERS;
    let left_line = find_left(left_start(tile.product), min(64u * tile.down + fetched_row, p.rows - 1u));
    let right_first = right_start(tile.product);

    var sums = mat4x4f();
    for (var start = 0u; start < p.depth; start += 16u) {
        for (var quad = thread % FETCHERS; quad < 4u; quad += FETCHERS) {
            left_tile[fetched_row][quad] = left_quad(left_line, start + 4u * quad);
        }
        right_tile[y][x] = right_quad(vec3u(right_first, start + y, 0u), column);
        workgroupBarrier();
        for (var quad = 0u; quad < 4u; quad++) {
            let k = 4u * quad;
            let rows = mat4x4f(right_tile[k][x], right_tile[k + 1u][x], right_tile[k + 2u][x], right_tile[k + 3u][x]);
            sums[0] = accumulate(sums[0], left_tile[y][quad], rows);
            sums[1] = accumulate(sums[1], left_tile[y + 16u][quad], rows);
            sums[2] = accumulate(sums[2], left_tile[y + 32u][quad], rows);
            sums[3] = accumulate(sums[3], left_tile[y + 48u][quad], rows);
        }
        workgroupBarrier();
    }
    // A copy, so that the sums are never indexed by a variable, which could cost them their registers.
    var results = sums;
    for (var band = 0u; band < 4u; band++) {
        store_quad(tile.product, 64u * tile.down + 16u * band + y, column, results[band]);
    }
}
