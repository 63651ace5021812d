//! The commands on a toy language model.

use std::fs::File;

use serde_json::json;

use crate::sandbox::Sandbox;

fn toy() -> Sandbox {
    Sandbox::with_model(include_bytes!("../../../rulite-lm/tests/toy.litertlm"))
}

#[test]
fn a_prompt_comes_from_the_arguments_a_pipe_or_messages_as_people_save_them() {
    let sandbox = toy();
    let expected = sandbox.json("chat model fig head --system c --json");
    assert_eq!(expected["prompt_ids"], json!([0, 1, 11, 3, 1, 14, 17, 15, 19, 16, 13, 9, 12, 3, 2]));
    assert_eq!(expected["stopped"], true);

    let messages =
        "\u{feff}[{\"role\": \"system\", \"content\": \"c\"},\r\n{\"role\": \"user\", \"content\": \"fig head\"}]\r\n";
    let utf16 = Vec::from_iter(messages.encode_utf16().flat_map(u16::to_le_bytes));
    for saved in [messages.as_bytes(), &utf16] {
        assert_eq!(sandbox.write("messages", saved).json("chat model --messages messages --json"), expected);
    }
    let prompt = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&prompt, "fig head\n").unwrap();
    let piped = sandbox.command("chat model --system c --json").stdin(File::open(&prompt).unwrap()).output().unwrap();
    assert_eq!(serde_json::from_slice::<serde_json::Value>(&piped.stdout).unwrap(), expected);
    assert_eq!(
        sandbox.json("chat model fig --raw --max-tokens 0 --json"),
        json!({"prompt_ids": [0, 14, 17, 15], "ids": [], "text": "", "stopped": false})
    );
}

#[test]
fn a_models_control_characters_are_escaped() {
    let (sandbox, mut all) = (toy(), String::new());
    for word in ["c", "d", "e", "f", "g", "h"] {
        let text = sandbox.json(&format!("chat model {word} --json"))["text"].as_str().unwrap().to_owned();
        assert_eq!(sandbox.succeed(&format!("chat model {word}")).out, text.replace('\x1b', r"\u{1b}") + "\n");
        all += &text;
    }
    assert!(all.contains('\x1b'));
}

#[test]
fn bad_input_is_told_its_cure() {
    let sandbox = toy();
    sandbox.refuse("chat model", "the prompt is empty");
    sandbox.refuse(&format!("chat model {}", "c".repeat(99)), "context holds 96");
    sandbox.refuse("chat model c --top-p 2", "at most 1");
    sandbox.refuse("bench model --prefill 90 --decode 9", "lower --prefill");
    sandbox.refuse("inspect model --member vision", "it has: prefill_decode");
    for (messages, cause) in [
        (&b"{}"[..], "must be a list"),
        (br#"[{"role": "user"}]"#, "message 1"),
        (br#"[{"role": "bot", "content": ""}]"#, "use system"),
        (b"\xE9", "UTF-8"),
    ] {
        sandbox.write("messages", messages).refuse("chat model --messages messages", cause);
    }
    sandbox.refuse("chat messages c", "not a language model");
}

#[test]
fn inspect_and_bench_take_the_file_or_a_graph_of_it() {
    let sandbox = toy();
    let report = sandbox.json("inspect model --json");
    assert_eq!([&report["context_length"], &report["obstacles"]], [&json!(96), &json!([])]);
    assert_eq!(report["members"][2]["signatures"], json!(["prefill_4", "prefill_20", "decode"]));
    assert!(sandbox.succeed("inspect model --member prefill_decode --signature decode").out.contains("kv_cache_k_0"));
    let report = sandbox.json("bench model --prefill 30 --decode 5 --json");
    assert!(
        ["prefill_tokens_per_s", "decode_tokens_per_s", "startup_us"]
            .iter()
            .all(|key| report[key].as_f64() > Some(0.0))
    );
}
