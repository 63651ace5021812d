@group(0) @binding(0) var<uniform> p: Parameters;

// In place of the index of an element that lies in padding.
const OUTSIDE = 0xffffffffu;

// The grid has two dimensions only because one holds too few workgroups.
@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let group = id.y * grid.x + id.x;
    if group < p.groups {
        run(group, thread);
    }
}
