//! What the commands print.

use rulite::internal::schema::{Builtin, ModelWriter, Options, Subgraph, Tensor};
use serde_json::{Value, json};

use crate::sandbox::{Sandbox, affine, bytes, echo, float, published, running_sum, zipped};

fn column<'a>(rows: &'a Value, key: &str) -> Vec<&'a Value> {
    rows.as_array().unwrap().iter().map(|row| &row[key]).collect()
}

#[test]
fn the_demo_reads_its_digits() {
    let out = Sandbox::with_model("").succeed("demo").out;
    let words: Vec<_> = out.split_whitespace().collect();
    let answers: String = words.windows(2).filter(|pair| pair[1].ends_with("%)")).map(|pair| pair[0]).collect();
    assert_eq!(answers, "01234567");
}

#[test]
fn classes_are_named_by_the_model_or_by_a_file() {
    let sandbox = Sandbox::with_model(published(float(&[1, 3]), "ant\nbee\ncat\n"));
    sandbox.write("x.bin", bytes(&[0.25f32, 0.125, 0.5]));
    let top =
        |flags: &str| sandbox.json(&format!("run model -i x.bin --top 2 --json {flags}"))["outputs"][0]["top"].take();

    assert_eq!(
        top(""),
        json!([{ "index": 2, "score": 0.5, "label": "cat" }, { "index": 0, "score": 0.25, "label": "ant" }])
    );
    sandbox.write("three", "a\nb\nc").write("two", "b\nc").write("one", "c");
    assert_eq!(column(&top("--labels three"), "label"), ["c", "a"]);
    assert_eq!(column(&top("--labels two"), "label"), ["c", "background"]);
    sandbox.refuse("run model -i x.bin --labels one", "has 1 label,");
    sandbox.write("four", "__background__\na\nb\nc").write("none", "\n");
    assert_eq!(column(&top("--labels four"), "label"), ["c", "a"]);
    sandbox.write("four", "a\nb\nc\nd").refuse("run model -i x.bin --labels four", "has 4 labels");
    sandbox.refuse("run model -i x.bin --labels none", "it is empty");
    sandbox.write("gap", "a\n\nb\nc").refuse("run model -i x.bin --labels gap", "an empty line counts");
}

#[test]
fn a_detector_s_objects_get_their_labels_and_boxes() {
    let model = echo([float(&[1, 2, 4]), float(&[1, 2]), float(&[1, 2]), float(&[1])]);
    let model = model.metadata("TFLITE_METADATA", include_bytes!("detector.bin")).finish();
    let sandbox = Sandbox::with_model([model, zipped(&[("labels.txt", b"ant\nbee\ncat")])].concat());
    sandbox.write("boxes.bin", bytes(&[0f32, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]));
    sandbox.write("classes.bin", bytes(&[2f32, 1.0])).write("scores.bin", bytes(&[0.25f32, 0.5]));
    let found = |count: f32| {
        sandbox.write("count.bin", bytes(&[count]));
        sandbox.json("run model boxes.bin classes.bin scores.bin count.bin --json")["outputs"][2]["top"].take()
    };

    assert_eq!(found(2.0)[0], json!({ "index": 1, "score": 0.5, "label": "bee", "box": [4.0, 5.0, 6.0, 7.0] }));
    assert_eq!(column(&found(1.0), "label"), ["cat"], "rows past the count are padding");
}

#[test]
fn runs_share_their_state() {
    let mut graph = Subgraph::default();
    let (x, sum) = (graph.input(float(&[1, 1])), graph.tensor(float(&[1, 1]).variable()));
    let [one, zero] = [Tensor::constant(&[1, 1], &[1f32]), Tensor::constant(&[1], &[0f32])].map(|it| graph.tensor(it));
    graph.outputs = vec![graph.apply(Builtin::Rnn, &[x, one, one, zero, sum], Options::None, float(&[1, 1]))];
    let sandbox = Sandbox::with_model(ModelWriter::from(graph).finish());

    assert_eq!(sandbox.write("x.bin", bytes(&[2f32])).outputs("-i x.bin --runs 3")[0].2, bytes(&[6f32]));
}

#[test]
fn bench_reports_the_whole_and_each_step() {
    let sandbox = Sandbox::with_model(affine(1.0).finish());
    let report = sandbox.json("bench model --seconds 0 --isa portable --no-fusion --profile --trace trace --json");

    assert_eq!((&report["runs"], &report["isa"]), (&json!(3), &json!("portable")));
    assert!(report["median_us"].is_f64() && report["startup_us"].is_f64());
    assert_eq!(report["memory_bytes"].is_u64(), cfg!(target_os = "linux"));
    assert_eq!(column(&report["profile"], "nodes"), [&json!([0]), &json!([1])]);

    let trace: Value = serde_json::from_slice(&sandbox.read("trace")).unwrap();
    let marks_of_steps = column(&trace["traceEvents"], "name").iter().filter(|&&name| name == "ADD").count();
    assert_eq!(marks_of_steps, 12, "two steps begin and end in each of three invokes");
}

#[test]
fn inspect_shows_ports_operators_and_metadata() {
    let sandbox = Sandbox::with_model(affine(1.0).signature("main", 0, &[("in", 0)], &[("out", 3)]).finish());
    let report = sandbox.json("inspect model --json");
    assert_eq!(
        (&report["inputs"][0]["name"], &report["signatures"][0]["inputs"][0]["name"]),
        (&json!("x"), &json!("in"))
    );
    assert_eq!(report["operators"], json!([{ "name": "ADD", "node_count": 2, "versions": [1] }]));
    assert_eq!(report["obstacles"], json!([]));
    assert!(report["arena_lower_bound_bytes"].as_u64().unwrap() <= report["arena_bytes"].as_u64().unwrap());

    let text = sandbox.write("model", published(float(&[-1, 3]), "ant")).succeed("inspect model").out;
    for fact in ["Echo", "[?, 3]", "mean 100, std 10", "labels in labels.txt", "labels.txt (3 B)", "Ready to run"] {
        assert!(text.contains(fact), "{fact} is not in:\n{text}");
    }
}

#[test]
fn the_page_links_each_stretch_of_the_arena_to_its_step() {
    let page = Sandbox::with_model(affine(1.0).finish()).succeed("inspect model --html --no-fusion").out;
    for part in
        ["<title>tensor 2 double: 8 B at 0, steps 0 to 1</title>", "href=\"#step0\"", "<tr id=step0>", "<tr id=step1>"]
    {
        assert!(page.contains(part), "{part} is not in:\n{page}");
    }
}

#[test]
fn the_page_shows_a_partition_as_one_step() {
    let sandbox = Sandbox::with_model(affine(1.0).finish());
    let page = sandbox.succeed("inspect model --html --delegate loopback --claim ADD").out;
    assert!(page.contains("<tr id=step0 class=delegated>"), "{page}");
    assert!(
        page.contains("<td>delegate loopback<small>2 ADD</small><td>0-1<td>") && !page.contains("id=step1"),
        "{page}"
    );
}

#[test]
fn inspect_lists_every_obstacle() {
    let mut graph = Subgraph::default();
    let x = graph.input(float(&[1]));
    graph.outputs = ["First", "Second"].map(|name| graph.apply(name, &[x], Options::None, float(&[1]))).into();
    let report = Sandbox::with_model(ModelWriter::from(graph).finish()).json("inspect model --json");

    let obstacles = report["obstacles"].to_string();
    assert!(obstacles.contains("First") && obstacles.contains("Second"), "{obstacles}");
    assert!(obstacles.contains("supply a kernel from Rust or C"), "{obstacles}");
    assert!(report["arena_bytes"].is_null());
}

#[test]
fn diff_finds_the_first_tensor_that_parts() {
    let sandbox = Sandbox::with_model(affine(1.0).finish());
    sandbox.write("other", affine(1.5).finish()).write("x.bin", bytes(&[0.5f32; 2]));

    let report = sandbox.json("diff model other -i x.bin --json");
    assert_eq!(column(&report["tensors"], "relative_error"), [0.0, 0.25]);
    assert_eq!(report["first_difference"]["name"], "y");
    assert_eq!(report["largest_rise"]["node"], 1);
    assert!(sandbox.json("diff model other -i x.bin --tolerance 0.3 --json")["first_difference"].is_null());
    assert!(sandbox.succeed("diff model -- --isa portable").out.contains("All 2 tensors agree"));
}

#[test]
fn names_from_a_model_stay_text() {
    const NAME: &str = "\x1b]0;title\x07</title><script>";
    let sandbox = Sandbox::with_model(echo([float(&[2]).named(NAME)]).signature(NAME, 0, &[(NAME, 0)], &[]).finish());
    sandbox.write("x.bin", "").write("labels", format!("{NAME}\n{NAME}"));
    for words in ["inspect model", "run model --labels labels", "run model -i x.bin", "run model --signature other"] {
        let outcome = sandbox.run(words);
        let text = outcome.out + &outcome.errors;
        assert!(text.contains(r"\u{1b}]0;title") && !text.contains(['\x1b', '\x07']), "{words}: {text:?}");
    }
    let page = sandbox.succeed("inspect model --html").out;
    assert!(page.contains("&lt;script>") && !page.contains("<script"), "{page}");
}

#[test]
fn a_bundle_of_several_models_is_listed() {
    let (one, other) = (affine(0.0).finish(), echo([float(&[7])]).finish());
    let sandbox = Sandbox::with_model(zipped(&[("a.tflite", &one), ("b.tflite", &other), ("c.tflite", b"junk")]));
    let members = &sandbox.json("inspect model --json")["members"];
    assert_eq!(
        (members[1]["name"].as_str(), members[1]["inputs"][0]["shape"][0].as_u64()),
        (Some("b.tflite"), Some(7))
    );
    assert!(members[0]["obstacles"][0].is_null() && members[2]["obstacles"][0].is_string());
    assert!(sandbox.succeed("inspect model").out.contains("float32 [7]"));
}

#[test]
fn a_signature_s_names_are_mapped_to_tensors_and_the_graph_is_drawn() {
    let sandbox = Sandbox::with_model(affine(1.0).signature("main", 0, &[("in", 0)], &[("out", 3)]).finish());
    let text = sandbox.succeed("inspect model").out;
    assert!(text.lines().any(|line| line.split_whitespace().take(4).eq(["output", "out", "3", "\"y\""])), "{text}");
    let page = sandbox.succeed("inspect model --html").out;
    let graph = page.split_once("<h2>Graph").unwrap().1;
    // An input, two nodes and an output. The first node reads its input twice.
    assert_eq!([graph.matches("<circle").count(), graph.matches("<path").count()], [4, 4]);
    assert!(graph.contains("href=#step0"));
}

#[test]
fn the_features_that_a_model_needs_are_named() {
    let sandbox = Sandbox::with_model(running_sum(1).finish());
    assert_eq!(sandbox.json("inspect model --json")["features"], json!(["recurrent"]));
    assert_eq!(sandbox.write("model", affine(0.0).finish()).json("inspect model --json")["features"], json!([]));
}
