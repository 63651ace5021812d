use rulite_lm::{Answer, Conversation, Ending, Error, Message, Result, Role};

use crate::toy::{self, Design, SLOTS, STOP, TEMPLATE};
use crate::writing::{container, field, number};

fn text(answer: Result<Answer<'_>>) -> String {
    answer.unwrap().collect::<Result<_>>().unwrap()
}

fn words() -> impl Iterator<Item = String> {
    ('a'..='i').flat_map(|first| ('c'..='i').map(move |second| format!("{first}{second}")))
}

#[test]
fn answers_stream_in_whole_characters_up_to_the_stop() {
    let (model, mut all) = (toy::model(), String::new());
    let mut chat = model.conversation().unwrap();
    for word in words() {
        chat.messages.clear();
        let mut answer = chat.send(&word).unwrap();
        let pieces = answer.by_ref().collect::<Result<Vec<_>>>().unwrap();
        assert_eq!(answer.prompt_ids(), model.encode(&format!("<u>{word}<e><a>")).unwrap());
        assert_eq!((answer.ids(), answer.ending()), (&*toy::answer(answer.prompt_ids()), Some(Ending::Stop)));
        assert_eq!(pieces.concat(), model.decode(answer.ids()).unwrap());
        assert!(pieces.iter().all(|piece| piece.chars().count() == 1), "{pieces:?}");
        assert_eq!(chat.messages, [Message::new(Role::User, word), Message::new(Role::Assistant, pieces.concat())]);
        all += &pieces.concat();
    }
    assert!(all.contains('é') && !all.contains(char::REPLACEMENT_CHARACTER), "{all}");
}

#[test]
fn a_completion_may_follow_a_character_of_several_tokens() {
    let model = toy::model();
    let mut chat = model.conversation().unwrap();
    chat.sampling.max_tokens = Some(2);
    let texts = Vec::from_iter(words().map(|word| text(chat.complete(&format!("{word}é")))));
    assert!(
        texts.iter().any(|text| text == "é") && !texts.iter().any(|text| text.starts_with('\u{FFFD}')),
        "{texts:?}"
    );
}

#[test]
fn a_new_turn_keeps_the_tokens_that_were_read() {
    let (model, mut respelled) = (toy::model(), false);
    for word in words().take(30) {
        let mut chat = model.conversation().unwrap();
        respelled |= text(chat.send(word)).contains("ab");
        let (read, mut clone) = (chat.tokens().to_vec(), chat.try_clone().unwrap());
        clone.sampling.max_tokens = Some(3);
        let mut answer = clone.send("c").unwrap();
        answer.by_ref().for_each(drop);
        assert_eq!(answer.prompt_ids(), [&read[..], &[STOP, 1, 11, STOP, 2]].concat());
        assert!(toy::answer(answer.prompt_ids()).starts_with(answer.ids()));
        assert_eq!((chat.messages.len(), chat.tokens()), (2, &*read), "the original is left alone");
    }
    assert!(respelled, "some answer is spelled otherwise than the tokenizer would");
}

#[test]
fn a_prompt_that_was_read_ahead_serves_clones_on_other_threads() {
    let (model, system) = (toy::model(), Message::new(Role::System, "fig head"));
    let mut chat = model.conversation().unwrap();
    chat.messages.push(system.clone());
    chat.read_ahead().unwrap();
    assert_eq!(chat.tokens(), model.encode("<u>fig head<e>").unwrap());
    let threads = ["c", "d"].map(|word| {
        let mut clone = chat.try_clone().unwrap();
        (word, std::thread::spawn(move || text(clone.send(word))))
    });
    for (word, thread) in threads {
        let prompt = model.encode(&format!("<u>fig head<e><u>{word}<e><a>")).unwrap();
        assert_eq!(thread.join().unwrap(), model.decode(&toy::answer(&prompt)).unwrap());
    }
}

/// A word whose answer is long, and that answer.
fn long_answer(chat: &mut Conversation) -> (String, Vec<u32>) {
    let answer = |word: String| Some((word.clone(), toy::answer(chat.complete(&word).unwrap().prompt_ids())));
    words().filter_map(answer).find(|(_, ids)| (8..40).contains(&ids.len()) && !ids[..8].contains(&4)).unwrap()
}

#[test]
fn limits_and_cancellation_end_an_answer() {
    let mut chat = toy::model().conversation().unwrap();
    let ((word, ids), canceller) = (long_answer(&mut chat), chat.canceller());
    let mut answer = chat.complete(&word).unwrap();
    answer.next();
    canceller.cancel();
    assert!(answer.next().is_none());
    assert_eq!((answer.ids(), answer.ending()), (&ids[..1], Some(Ending::Cancelled)));
    for most in [0, 5] {
        chat.sampling.max_tokens = Some(most);
        text(chat.complete(&word));
        assert_eq!(chat.answer().ids(), &ids[..most]);
        assert_eq!(chat.answer().ending(), Some(Ending::Limit));
    }
    assert_eq!(chat.messages, []);
}

#[test]
fn state_that_a_cancelled_step_left_half_changed_is_read_again() {
    let graph = toy::graph(Design { recurrent: true, embedded: false });
    let mut chat = toy::load(container(&toy::sections(toy::metadata(""), graph))).unwrap().conversation().unwrap();
    chat.sampling.max_tokens = Some(1);
    for steps in 0..40 {
        let mut steps = 0..steps;
        chat.complete("fig head").unwrap().next_while(|| steps.next().is_some());
        text(chat.complete("fig headed"));
        let answer = chat.answer();
        assert_eq!(answer.ids().first().unwrap_or(&STOP), &toy::next(answer.prompt_ids(), true));
    }
}

#[test]
fn a_stop_of_several_tokens_is_held_back_and_a_false_start_is_not() {
    let (word, ids) = long_answer(&mut toy::model().conversation().unwrap());
    let stop = |ids: &[u32]| field(2, field(1, field(1, Vec::from_iter(ids.iter().map(|&id| id as u8)))));
    let model = toy::with_metadata([toy::metadata(""), stop(&[ids[0], ids[1], 17]), stop(&ids[4..8])].concat());
    assert_eq!(text(model.conversation().unwrap().complete(&word)), model.decode(&ids[..4]).unwrap());
    assert_eq!(toy::model().stops(), [[STOP]]);
}

#[test]
fn the_files_sampler_and_suppressed_tokens_apply() {
    let sampler = field(4, [number(1, 1), number(2, 12), number(5, 7)].concat());
    let model = toy::with_metadata([toy::metadata(""), sampler, field(9, field(1, [3, 9]))].concat());
    let mut chat = model.conversation().unwrap();
    assert_eq!((chat.sampling.temperature, chat.sampling.top_k, chat.sampling.seed), (1.0, Some(12), Some(7)));
    chat.sampling.max_tokens = Some(60);
    let first = text(chat.complete("c"));
    assert!(chat.answer().ids().len() == 60 && !chat.answer().ids().contains(&9));
    assert_eq!(text(chat.complete("c")), first);
    chat.sampling.seed = Some(8);
    assert_ne!(text(chat.complete("c")), first);
    chat.sampling.top_p = 0.0;
    assert!(matches!(chat.complete("c"), Err(Error::Invalid(_))));
}

#[test]
fn a_failed_turn_leaves_the_conversation_as_it_was() {
    let mut chat =
        toy::with_metadata([toy::metadata(TEMPLATE), field(9, field(1, [3]))].concat()).conversation().unwrap();
    chat.sampling.max_tokens = Some(2);
    text(chat.send("c"));
    let (messages, mut untroubled) = (chat.messages.clone(), chat.try_clone().unwrap());

    assert!(chat.send("bad").unwrap_err().to_string().contains("no bad words"));
    assert!(matches!(chat.send("c".repeat(SLOTS)), Err(Error::PromptTooLong { limit: SLOTS, .. })));
    assert!(chat.send("c".repeat(1 << 20)).unwrap_err().to_string().contains("shorten"));
    chat.sampling.max_tokens = None;
    assert!(matches!(chat.send("d").unwrap().last(), Some(Err(Error::ContextFull { limit: SLOTS }))));
    assert_eq!(chat.messages, messages);

    chat.sampling.max_tokens = Some(2);
    assert_eq!(text(chat.send("e")), text(untroubled.send("e")));
}
