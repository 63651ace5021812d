//! Folders, and several files for one input.

use crate::sandbox::{Outcome, Sandbox, echo, float, npy, published};

fn pair(first: f32, second: f32) -> Vec<u8> {
    npy("<f4", "1, 2", &[first, second])
}

#[test]
fn a_folder_is_run_by_name_without_what_is_no_input() {
    let sandbox = Sandbox::with_model(echo([float(&[1, 2])]).finish());
    sandbox.write("in/b.npy", pair(3.0, 4.0)).write("in/a.npy", pair(1.0, 2.0)).write("in/more/c.csv", "5,6");
    for other in ["in/README.txt", "in/.DS_Store", "in/._a.npy", "in/cover.jpg", "in/.cache/d.npy"] {
        sandbox.write(other, "1 thing");
    }
    assert_eq!(sandbox.rows("in"), [[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]]);
    assert_eq!(sandbox.rows("in/b.npy in/README.txt in/a.npy"), [[3.0, 4.0], [1.0, 2.0]]);
    assert_eq!(sandbox.outputs("in")[0].1, [3, 2]);
    sandbox.write("none/README.txt", "").refuse("run model none", "no input for this model");
}

#[test]
fn a_damaged_file_is_reported_and_the_rest_go_on() {
    let sandbox = Sandbox::with_model(echo([float(&[1, 2])]).finish());
    sandbox.write("in/a.npy", "").write("in/b.npy", pair(1.0, 2.0)).write("in/c.npy", "garbage");
    sandbox.write("in/d.npy", pair(3.0, 4.0));
    let Outcome { code, out, errors } = sandbox.run("run model in absent.npy");
    assert_eq!((code, out.lines().count()), (Some(1), 2));
    assert!(["a.npy", "c.npy", "absent.npy", "3 of 5 files failed"].iter().all(|it| errors.contains(it)), "{errors}");

    assert_eq!(sandbox.run("run model in -o rows.csv").code, Some(1));
    assert_eq!(String::from_utf8(sandbox.read("rows.csv")).unwrap().lines().count(), 3);
}

#[test]
fn names_in_csv_stay_text() {
    let sandbox = Sandbox::with_model(published(float(&[1, 2]), "@ant\nbee, \"big\""));
    sandbox.write("=1+1.npy", pair(0.75, 0.25)).write("b.npy", pair(-1.0, 0.5));
    let expected = r#""file","class","label","score","class_2","label_2","score_2"
"'=1+1.npy",0,"'@ant",0.75,1,"bee, ""big""",0.25
"b.npy",1,"bee, ""big""",0.5,0,"'@ant",-1.0
"#;
    assert_eq!(sandbox.succeed("run model =1+1.npy b.npy --csv").out, expected);
    assert_eq!(sandbox.succeed("run model =1+1.npy b.npy").out.lines().last(), Some("b.npy     bee, \"big\" (0.500)"));
}

#[test]
fn a_note_is_not_repeated_for_each_file() {
    let (sandbox, doubles) = (Sandbox::with_model(echo([float(&[1, 2])]).finish()), npy("<f8", "1, 2", &[1f64, 2.0]));
    sandbox.write("in/a.npy", &doubles).write("in/b.npy", &doubles);
    assert_eq!(sandbox.succeed("run model in").errors.matches("converted").count(), 1);
}
