use rulite_lm::{Message, Result, Role};

use crate::toy;
use crate::writing::field;

fn prompt(metadata: Vec<u8>) -> Result<String> {
    let model = toy::with_metadata(metadata);
    let mut chat = model.conversation()?;
    chat.messages = [(Role::System, "c"), (Role::User, "d"), (Role::Assistant, "e")]
        .map(|(role, text)| Message::new(role, text))
        .into();
    model.decode(chat.send("f")?.prompt_ids())
}

#[test]
fn templates_get_content_in_the_form_that_they_expect() {
    for (why, body) in [
        ("a string", "{{ '' + m['content'].strip() }}"),
        ("a string, which a list would print as", "{{ m.content }}"),
        (
            "parts, which a string would leave out",
            "{% for part in m.content if part.type == 'text' %}{{ part.text }}{% endfor %}",
        ),
        ("parts, or else it fails", "{{ m.content[0].get('text') }}"),
        (
            "blocks take their line with them",
            "  {% if strftime_now('%Y') | int > 2000 %}\n{{ m.content }}{% endif %}\n",
        ),
    ] {
        let template = format!("{{{{ bos_token }}}}{{% for m in messages %}}\n{body}{{% endfor %}}{{{{ eos_token }}}}");
        assert_eq!(prompt(toy::metadata(&template)).unwrap(), "<s>cdef<e>", "{why}");
    }
}

#[test]
fn older_files_have_affixes() {
    let affixes = |role, prefix, suffix| field(3, field(role, [field(1, prefix), field(2, suffix)].concat()));
    let all = [affixes(1, "<u>", "g"), affixes(2, "<a>", "h"), affixes(3, "i", "i")].concat();
    assert_eq!(prompt([toy::metadata(""), all].concat()).unwrap(), "<s>ici<u>dg<a>eh<u>fg<a>");
    assert_eq!(prompt([toy::metadata(""), affixes(1, "<u>", "<a>")].concat()).unwrap(), "<s><u>c\n\nd<a>e<e><u>f<a>");
}

#[test]
fn a_bad_template_is_an_error_and_plain_text_still_works() {
    for (template, cause) in [
        ("{% for", "syntax"),
        ("{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}", "does not end"),
        (
            "{% set n = namespace(s='ab') %}{% for a in range(99) %}{% set n.s = n.s ~ n.s %}{% endfor %}",
            "does not end",
        ),
        ("{% macro again() %}{{ again() }}{% endmacro %}{{ again() }}", "recursion"),
        ("{% include '/etc/passwd' %}", "not found"),
    ] {
        let mut chat = toy::with_metadata(toy::metadata(template)).conversation().unwrap();
        let error = chat.send("c").unwrap_err().to_string();
        assert!(error.contains("template") && error.contains(cause), "{error}");
        assert!(chat.complete("c").unwrap().all(|piece| piece.is_ok()));
    }
}
