// The `p.lanes` threads that share a result lie `p.lane_stride` apart.

const SUM = 0u;
const PRODUCT = 1u;
const MAX = 2u;
const MIN = 3u;

var<workgroup> partial_results: array<f32, THREADS>;

fn lane_of(thread: u32) -> u32 {
    return thread / p.lane_stride % p.lanes;
}

fn result_of(group: u32, thread: u32) -> u32 {
    return group * (THREADS / p.lanes) + thread / (p.lane_stride * p.lanes) * p.lane_stride + thread % p.lane_stride;
}

// Threads past the last result have no terms, but must reach the barriers.
fn terms_of(result: u32) -> u32 {
    return select(0u, p.terms, result < p.results);
}

fn combine(reducer: u32, a: f32, b: f32) -> f32 {
    switch reducer {
        case SUM: { return a + b; }
        case PRODUCT: { return a * b; }
        case MAX: { return max(a, b); }
        default: { return min(a, b); }
    }
}

// Gives every lane the combination of all their values.
fn across_lanes(reducer: u32, thread: u32, value: f32) -> f32 {
    let lane = lane_of(thread);
    partial_results[thread] = value;
    workgroupBarrier();
    for (var apart = p.lanes / 2u; apart > 0u; apart /= 2u) {
        if lane < apart {
            let other = partial_results[thread + apart * p.lane_stride];
            partial_results[thread] = combine(reducer, partial_results[thread], other);
        }
        workgroupBarrier();
    }
    let total = partial_results[thread - lane * p.lane_stride];
    workgroupBarrier();
    return total;
}
