// A run's last dispatch. Reading what the one before it wrote makes it wait for that.
@group(0) @binding(0) var<storage, read> number: array<u32>;
@group(0) @binding(1) var<storage, read> last: array<u32>;
@group(0) @binding(2) var<storage, read_write> stamp: array<u32>;

@compute @workgroup_size(1)
fn main() {
    stamp[0] = number[0];
    stamp[1] = number[1];
    stamp[2] = last[0];
}
