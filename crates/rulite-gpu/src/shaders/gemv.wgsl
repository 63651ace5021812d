// A workgroup makes 4 * ACROSS columns of one row. Its 16 lines of threads share out the depth, and then add up.

var<workgroup> partial_sums: array<array<vec4f, ACROSS>, 16>;

fn run(group: u32, thread: u32) {
    let tile = find_tile(group);
    let x = thread % ACROSS;
    let y = thread / ACROSS;
    let column = tile.first_column + 4u * x;
    let left_line = find_left(left_start(tile.product), tile.down);
    let right_first = right_start(tile.product);

    var sums = vec4f();
    for (var k = 4u * y; k < p.depth; k += 64u) {
        let rows = mat4x4f(
            right_quad(vec3u(right_first, k, 0u), column),
            right_quad(vec3u(right_first, k + 1u, 0u), column),
            right_quad(vec3u(right_first, k + 2u, 0u), column),
            right_quad(vec3u(right_first, k + 3u, 0u), column),
        );
        sums = accumulate(sums, left_quad(left_line, k), rows);
    }
    partial_sums[y][x] = sums;
    workgroupBarrier();
    if y == 0u {
        for (var other = 1u; other < 16u; other++) {
            sums += partial_sums[other][x];
        }
        store_quad(tile.product, tile.down, column, sums);
    }
}
